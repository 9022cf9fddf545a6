// The notebook as Jupyter keeps it, and its saving. Until the server has an edit, this browser keeps a draft.
import { newID, request } from "./request.js";

const SAVE_AFTER_MS = 1000;
const RETRY_AFTER_MS = 3000;

const { path, digest: opened, home, user } = document.getElementById("cells").dataset;
// Each page has a draft of its own, and takes over one that another has left.
const drafts = `draft:${user}:${path}\n`, draftKey = drafts + newID();
const left = Object.keys(localStorage).find((key) => key.startsWith(drafts));
const draft = left && JSON.parse(localStorage.getItem(left));

export const notebook = draft?.notebook ?? JSON.parse(document.getElementById("document").textContent);
notebook.metadata ??= {};

let digest = draft?.digest ?? opened;
let unanswered = draft?.unanswered ?? []; // checksums of the saves that the server may have got without saying so
let edits = 0, savedEdits = 0, timer, saving, draftKept = true;

// Jupyter keeps text whole, or as a list of lines.
export const joined = (text) => (Array.isArray(text) ? text.join("") : String(text ?? ""));

function keepDraft() {
  // Outputs are left out if they do not fit, since they can be had again.
  const bare = () => ({ ...notebook, cells: notebook.cells.map((cell) => (cell.outputs ? { ...cell, outputs: [] } : cell)) });
  draftKept = [() => notebook, bare].some((version) => {
    try {
      localStorage.setItem(draftKey, JSON.stringify({ digest, unanswered, notebook: version() }));
      return true;
    } catch {
      return false;
    }
  });
}

function tell(status, trouble) {
  document.getElementById("saved").textContent = status;
  if (trouble === undefined) return;
  document.getElementById("unsaved").hidden = !trouble;
  document.getElementById("unsaved-why").textContent = trouble;
}

const text = () => new TextEncoder().encode(JSON.stringify(notebook, null, 1) + "\n");
const fnv1a = (bytes) => bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5) >>> 0;
const send = (query, content) => request(`/workspace/notebook/save?${new URLSearchParams(query)}`, content);

async function save() {
  timer = null;
  if (saving) return;
  saving = true;
  const sent = edits, content = text();
  unanswered = [...new Set([...unanswered, fnv1a(content)])];
  if (unanswered.length > 100) unanswered.splice(50, 1);
  keepDraft();
  try {
    ({ digest } = await send({ path, digest, unanswered }, content));
    [savedEdits, unanswered] = [sent, []];
    tell("Saved", "");
    if (edits === sent) localStorage.removeItem(draftKey);
    else changed();
  } catch (refusal) {
    tell("Not saved", refusal.status === 409 ? "Somebody else, or another tab, has changed this notebook." : refusal.message);
    if (refusal.passing) timer ??= setTimeout(save, RETRY_AFTER_MS);
  }
  saving = false;
}

export function changed() {
  edits++;
  tell("Saving…");
  timer ??= setTimeout(save, SAVE_AFTER_MS);
}

function leave(to) {
  savedEdits = edits;
  localStorage.removeItem(draftKey);
  location.assign(to);
}

export async function saveCopy() {
  const name = path.split("/").at(-1).replace(/\.ipynb$/i, "");
  const now = new Date().toISOString().slice(0, 19).replace("T", " ").replaceAll(":", ".");
  leave((await send({ path: `${home}/${name} ${now}.ipynb` }, text())).address);
}

export const discard = () => leave(location.href);

addEventListener("beforeunload", (event) => {
  if (edits === savedEdits) return;
  keepDraft();
  if (!draftKept) event.preventDefault();
});
document.addEventListener("visibilitychange", () => edits !== savedEdits && save());

if (draft) {
  localStorage.removeItem(left);
  keepDraft();
  changed();
}
