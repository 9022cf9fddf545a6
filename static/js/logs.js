// Fills the log viewer from the socket. A log is only ever text.
const KEPT_PIECES = 2000;
const KEPT_CHARACTERS = 1 << 20;

const log = document.getElementById("log");
const follow = document.getElementById("follow");

function highlighted(text, search) {
  if (!search) return text ? [text] : [];
  const pattern = new RegExp(`(${search.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i");
  return text.split(pattern).filter((piece, i) => piece || i % 2).map((piece) =>
    piece.toLowerCase() === search.toLowerCase() ? Object.assign(document.createElement("mark"), { textContent: piece }) : piece);
}

document.addEventListener("live:log", ({ detail }) => {
  if (detail.replace) {
    log.replaceChildren();
    log.dataset.empty = detail.empty;
    document.getElementById("log-note").textContent = detail.note;
  }
  const pieces = document.createDocumentFragment();
  for (const piece of highlighted(detail.text, detail.search)) pieces.append(piece);
  log.append(pieces);
  while (!detail.replace && (log.childNodes.length > KEPT_PIECES || log.textContent.length > KEPT_CHARACTERS)) log.firstChild.remove();
  if (follow.checked) log.scrollTop = log.scrollHeight;
});

// Scrolling up to read stops following, and scrolling back down resumes it.
log?.addEventListener("scroll", () => (follow.checked = log.scrollHeight - log.scrollTop - log.clientHeight < 40));
follow?.addEventListener("change", () => follow.checked && (log.scrollTop = log.scrollHeight));
