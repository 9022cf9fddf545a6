// Draws what a cell has put out. None of it is trusted: it is text, a picture, or HTML in a frame with no origin.
import { joined } from "./document.js";

const TABLE = "application/vnd.stoker.table+json";
const TALLEST_FRAME = 600;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A terminal's colours are dropped, and a carriage return starts its line over, as progress bars expect.
const plain = (text) => joined(text).replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").split("\n").map((line) => line.replace(/\r+$/, "").split("\r").at(-1)).join("\n");

const scrolling = (className, label, child) => element("div", { className, role: "region", ariaLabel: label, tabIndex: 0 }, child);

function table({ columns, rows, truncated }) {
  const align = columns.map(({ type }) => (/^(\w*int|float|double|decimal.*)$/.test(type) ? "end" : ""));
  const head = columns.map(({ name, type }, i) => element("th", { scope: "col", className: align[i] }, `${name} `, element("span", {}, String(type).slice(0, 24))));
  const body = rows.map((row) => element("tr", {}, ...row.map((value, i) => element("td", { className: `${align[i]} ${value === null ? "null" : ""}` }, String(value).slice(0, 500)))));
  const count = `${truncated ? "The first " : ""}${rows.length.toLocaleString("en")} row${rows.length === 1 ? "" : "s"}`;
  return element("div", {},
    scrolling("rows", "Rows", element("table", { className: "table data" }, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body))),
    element("p", { className: "help" }, count));
}

function frame(html) {
  const made = element("iframe", { title: "Output", src: "/workspace/notebook/frame", onload: () => made.contentWindow.postMessage(html, "*") });
  made.sandbox = "allow-scripts";
  return made;
}

addEventListener("message", ({ source, data }) => {
  const from = [...document.querySelectorAll(".outputs iframe")].find((one) => one.contentWindow === source);
  if (from) from.height = Math.min(Number(data) || 0, TALLEST_FRAME);
});

const text = (content, className = "") => scrolling("text", "Output", element("pre", { className }, plain(content).trimEnd()));

function draw(output) {
  const data = output.data ?? {};
  const picture = ["image/png", "image/jpeg", "image/gif"].find((type) => data[type]);
  const alt = joined(data["text/plain"]);
  if (output.output_type === "error") return text(output.traceback?.join("\n") ?? `${output.ename}: ${output.evalue}`, "error");
  if (output.output_type === "stream") return text(output.text, output.name === "stderr" ? "muted" : "");
  if (data[TABLE]) return table(data[TABLE]);
  if (picture) return element("img", { src: `data:${picture};base64,${joined(data[picture])}`, alt });
  if (data["image/svg+xml"]) return element("img", { src: `data:image/svg+xml,${encodeURIComponent(joined(data["image/svg+xml"]))}`, alt });
  if (data["text/html"]) return frame(joined(data["text/html"]));
  return text(alt || `This page does not show ${Object.keys(data).join(", ")}.`);
}

// Only the outputs that have changed are drawn again, so that a table stays where it was scrolled to.
const drawnFrom = new WeakMap();
export function showOutputs(holder, outputs) {
  outputs.forEach((output, i) => {
    const shown = holder.children[i], key = JSON.stringify(output);
    if (shown && drawnFrom.get(shown) === key) return;
    let drawn;
    try {
      drawn = draw(output);
    } catch {
      drawn = text("This output is malformed.", "muted");
    }
    drawnFrom.set(drawn, key);
    shown ? shown.replaceWith(drawn) : holder.append(drawn);
    if (output.output_type === "stream") drawn.scrollTop = drawn.scrollHeight;
  });
  while (holder.children.length > outputs.length) holder.lastChild.remove();
}
