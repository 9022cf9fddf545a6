// The notebook page: its cells, and what its buttons and keys do.
import { attach, follow, interrupt, isActive, notes, onProgress, run } from "./commands.js";
import { changed, discard, joined, notebook, saveCopy } from "./document.js";
import { element, showOutputs } from "./outputs.js";
import { newID, request } from "./request.js";
import { showWidgets } from "./widgets.js";

const list = document.getElementById("cells");
const views = new Map(); // of each cell
const cellAt = (node) => notebook.cells.find((cell) => views.get(cell).contains(node));
const editorOf = (cell) => views.get(cell).querySelector("textarea");

function toast(message, ...buttons) {
  const made = document.getElementById("toast").content.cloneNode(true);
  made.querySelector(".notice > div").replaceChildren(element("div", { className: "row" }, message, ...buttons));
  if (buttons.length) made.querySelector(".notice").dataset.tone = "neutral";
  document.getElementById("toasts").replaceChildren(made);
}

onProgress((cell) => {
  const view = views.get(cell);
  view.toggleAttribute("data-active", isActive(cell));
  view.querySelector("footer").textContent = notes.get(cell) ?? "";
  showOutputs(view.querySelector(".outputs"), cell.outputs ?? []);
  document.getElementById("interrupt").disabled = !notebook.cells.some(isActive);
});

function fit(editor) {
  editor.rows = editor.value.split("\n").length;
}

// Text is shown as the server renders it, which is without HTML of its own.
async function typeset(cell) {
  if (cell.cell_type !== "markdown" || !joined(cell.source).trim()) return;
  const view = views.get(cell);
  view.querySelector(".prose").innerHTML = (await request("/workspace/notebook/markdown", JSON.stringify(joined(cell.source)))).html;
  if (document.activeElement !== editorOf(cell)) view.dataset.typeset = "";
}

function edit(cell) {
  delete views.get(cell).dataset.typeset;
  editorOf(cell).focus();
}

function draw(cell) {
  const view = document.getElementById("cell").content.firstElementChild.cloneNode(true);
  views.set(cell, view);
  view.dataset.type = cell.cell_type;
  const editor = editorOf(cell);
  editor.value = joined(cell.source);
  editor.wrap = "off";
  fit(editor);
  showOutputs(view.querySelector(".outputs"), cell.outputs ?? []);
  typeset(cell).catch(() => {}); // its source is shown meanwhile
  return view;
}

function insert(cell, index) {
  const next = views.get(notebook.cells[index]) ?? null;
  notebook.cells.splice(index, 0, cell);
  list.insertBefore(views.get(cell) ?? draw(cell), next);
  changed();
}

function take(cell) {
  const index = notebook.cells.indexOf(cell);
  notebook.cells.splice(index, 1);
  views.get(cell).remove();
  changed();
  return index;
}

function blank(type) {
  const id = notebook.nbformat_minor >= 5 && { id: newID() };
  return { cell_type: type, ...id, metadata: {}, source: [], ...(type === "code" && { execution_count: null, outputs: [] }) };
}

function add(type, after) {
  const cell = blank(type);
  insert(cell, after ? notebook.cells.indexOf(after) + 1 : notebook.cells.length);
  edit(cell);
}

function move(cell, by) {
  const to = notebook.cells.indexOf(cell) + by;
  if (to < 0 || to >= notebook.cells.length) return;
  take(cell);
  insert(cell, to);
}

const actions = {
  attach, saveCopy, discard,
  run: (cell) => (isActive(cell) ? interrupt([cell]) : run([cell])),
  runAll: () => run(notebook.cells),
  interrupt: () => interrupt(),
  addCode: (after) => add("code", after),
  addText: () => add("markdown"),
  moveUp: (cell) => move(cell, -1),
  moveDown: (cell) => move(cell, +1),
  remove(cell) {
    const index = take(cell);
    const undo = () => (insert(cell, Math.min(index, notebook.cells.length)), document.getElementById("toasts").replaceChildren());
    toast("The cell was deleted.", element("button", { className: "button", onclick: undo }, "Undo"));
    return interrupt([cell]);
  },
  clearOutputs() {
    for (const cell of notebook.cells.filter(({ outputs }) => outputs)) {
      Object.assign(cell, { outputs: [], execution_count: null });
      showOutputs(views.get(cell).querySelector(".outputs"), []);
    }
    changed();
  },
};

async function perform(action, cell) {
  try {
    await action(cell);
  } catch ({ message }) {
    toast(message);
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-do]");
  if (button) perform(actions[button.dataset.do], cellAt(button));
});
list.addEventListener("dblclick", ({ target }) => target.closest(".prose") && edit(cellAt(target)));
list.addEventListener("focusout", ({ target }) => target.matches("textarea") && cellAt(target) && perform(typeset, cellAt(target)));
list.addEventListener("input", ({ target }) => {
  cellAt(target).source = target.value.split(/(?<=\n)/);
  fit(target);
  changed();
});
list.addEventListener("keydown", (event) => {
  const { target, key, shiftKey, ctrlKey, metaKey } = event, cell = cellAt(target);
  const typing = target.matches("textarea");
  if (key === "Enter" && target.matches(".prose") && !shiftKey) edit(cell);
  else if (key === "Enter" && (shiftKey || ctrlKey || metaKey)) {
    perform(run, [cell]);
    const next = notebook.cells[notebook.cells.indexOf(cell) + 1];
    if (shiftKey) next ? views.get(next).querySelector("typeset" in views.get(next).dataset ? ".prose" : "textarea").focus() : add("code");
  } else if (typing && key === "Enter") {
    const line = target.value.slice(0, target.selectionStart).split("\n").at(-1);
    document.execCommand("insertText", false, `\n${line.match(/^\s*/)[0]}${line.endsWith(":") ? "    " : ""}`); // unlike setRangeText, it can be undone
  } else if (typing && key === "Tab" && !shiftKey && target.selectionStart === target.selectionEnd) document.execCommand("insertText", false, "    ");
  else if (typing && key === "Escape") views.get(cell).querySelector(".tools button").focus();
  else return;
  event.preventDefault();
});

if (notebook.cells.length === 0) notebook.cells.push(blank("code"));
list.append(...notebook.cells.map(draw));
showWidgets();
for (const cell of notebook.cells) follow(cell, false);
