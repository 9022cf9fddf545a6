// The widgets that cells have declared. They and their values are kept with the notebook.
import { changed, notebook } from "./document.js";
import { element } from "./outputs.js";

const WIDGET = "application/vnd.stoker.widget+json";

const all = () => (Array.isArray(notebook.metadata.stoker_widgets) ? notebook.metadata.stoker_widgets : []);

export const widgetValues = () => Object.fromEntries(all().map((widget) => [widget.name, String(widget.value ?? widget.default)]));

export function showWidgets() {
  document.getElementById("widgets").replaceChildren(...all().map((widget, i) => {
    const input = element("input", { value: widget.value ?? widget.default, oninput: () => ((widget.value = input.value), changed()) });
    input.setAttribute("list", `choices-${i}`);
    const choices = element("datalist", { id: `choices-${i}` }, ...[widget.choices].flat().map((value) => element("option", { value })));
    return element("label", { className: "field" }, String(widget.label || widget.name), input, choices);
  }));
}

// takeWidgets returns the outputs that are not declarations.
export function takeWidgets(outputs) {
  const before = JSON.stringify(all());
  let widgets = all();
  for (const declared of outputs.map((output) => output.data?.[WIDGET]).filter(Boolean)) {
    const known = widgets.find(({ name }) => name === declared.name);
    if (declared.removed) widgets = widgets.filter((widget) => widget !== known);
    else if (known) Object.assign(known, declared);
    else widgets = [...widgets, declared];
  }
  if (JSON.stringify(widgets) !== before) {
    notebook.metadata.stoker_widgets = widgets;
    showWidgets();
  }
  return outputs.filter((output) => !output.data?.[WIDGET]);
}
