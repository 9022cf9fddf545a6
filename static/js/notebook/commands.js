// Sends cells to the notebook's context, and follows them. A command lives on the cluster, and its cell is saved
// with its address, so a page that is opened later picks it up.
import { changed, joined, notebook } from "./document.js";
import { newID, pause, request } from "./request.js";
import { takeWidgets, widgetValues } from "./widgets.js";

const FASTEST_MS = 60;

export const notes = new WeakMap(); // what each cell's footer says
let show = () => {};
export const onProgress = (handle) => (show = handle);

const addressOf = (cell) => (/^\/contexts\/\d+\/commands\/\w+$/.test(cell.metadata?.stoker_command) ? cell.metadata.stoker_command : null);
export const isActive = (cell) => addressOf(cell) !== null || unsent.has(cell);

// One at a time, so that cells are queued in order, and few connections are held.
let sending = Promise.resolve(), following = Promise.resolve();
const unsent = new Set();

export async function attach() {
  const bar = document.getElementById("attachment"), cluster = document.getElementById("cluster")?.value;
  if (bar.dataset.context === "0" && !cluster) throw new Error("There is no cluster to run this on.");
  if (bar.dataset.context === "0") {
    const query = new URLSearchParams({ path: document.getElementById("cells").dataset.path });
    bar.dataset.context = (await request(`/workspace/notebook/attach?${query}`, new URLSearchParams({ cluster }))).context;
  }
  return bar.dataset.context;
}

function note(cell, text) {
  notes.set(cell, text);
  show(cell);
}

// insist tries again for as long as the refusal may pass and the work is still wanted.
async function insist(cell, attempt, wanted = () => true) {
  for (let first = true; wanted(); first = false) {
    try {
      return await attempt(first);
    } catch (refusal) {
      if (!refusal.passing) throw refusal;
      note(cell, refusal.message);
      await pause(1000);
    }
  }
}

export function run(cells) {
  const batch = newID(), parameters = widgetValues();
  const { language } = notebook.metadata["application/vnd.databricks.v1+notebook"] ?? notebook.metadata.kernelspec ?? {};
  const due = cells.filter((cell) => cell.cell_type === "code" && joined(cell.source).trim() && !isActive(cell)).map((cell) => [cell, joined(cell.source)]);
  for (const [cell] of due) unsent.add(cell), note(cell, "Waiting");
  const sent = sending.then(async () => {
    for (const [i, [cell, code]] of due.entries()) {
      const address = `/contexts/${await attach()}/commands/${newID()}`;
      const body = (first) => JSON.stringify({ code, batch, parameters, language: language?.toLowerCase(), wake: first && i === 0 });
      if (!(await insist(cell, (first) => request(address, body(first)), () => unsent.has(cell)))) continue;
      if (!unsent.has(cell)) await request(`${address}/cancel`, ""); // it was interrupted on its way
      (cell.metadata ??= {}).stoker_command = address;
      unsent.delete(cell);
      changed();
      follow(cell, true);
    }
  }).finally(() => due.forEach(([cell]) => unsent.delete(cell) && note(cell, "")));
  sending = sent.catch(() => {});
  return sent;
}

export function follow(cell, sentHere) {
  const address = addressOf(cell);
  if (!address) return;
  note(cell, "Waiting");
  following = following.then(async () => {
    const began = performance.now();
    let last = "", refused = false;
    try {
      for (let state = { version: 0, status: "Queued" }; ["Queued", "Running"].includes(state.status); await pause(last ? 0 : FASTEST_MS)) {
        state = await insist(cell, () => request(`${address}?seen=${state.version}`));
        if (state.execution_count || state.outputs) Object.assign(cell, { outputs: takeWidgets(state.outputs ?? []), execution_count: state.execution_count ?? null });
        const took = `${((performance.now() - began) / 1000).toFixed(1)} s`;
        last = { Finished: took, Error: `Failed after ${took}`, Cancelled: state.execution_count ? "Interrupted" : "Skipped" }[state.status];
        note(cell, last ?? (state.status === "Running" ? "Running" : "Waiting"));
      }
    } catch (refusal) {
      [last, refused] = [sentHere ? refusal.message : "", true];
    }
    delete cell.metadata.stoker_command;
    note(cell, last);
    if (sentHere || (!refused && document.hasFocus())) changed(); // a page that only looks on must not get in its author's way
  });
}

// The last goes first, so that none starts in the place of one that was stopped.
export async function interrupt(cells = notebook.cells) {
  for (const cell of cells) if (unsent.delete(cell)) note(cell, "");
  for (const address of cells.map(addressOf).filter(Boolean).reverse()) await request(`${address}/cancel`, "");
}
