// A live page opens a websocket at its own address. The server sends the page's changing regions,
// whole, and they are morphed into place. Charts and logs listen for the other messages.
import { showTimes } from "./format.js";

const SILENCE_MS = 12000; // the server speaks at least every few seconds
const SIGNED_OUT_OR_GONE = 4000;
const TOO_MANY_PAGES = 4001;

// What the user did to the page, which the server knows nothing of.
const usersOwn = new Set(["open", "checked", "style"]);

let socket, watchdog;
let retryMs = 250;

// A page's own request, such as signing out or deleting, can close its socket before the answer has led on.
// A reload would then cut that short.
const underWay = new Set();
document.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
  underWay.add(xhr);
  xhr.addEventListener("loadend", () => xhr.getAllResponseHeaders().includes("hx-redirect") || underWay.delete(xhr));
});
addEventListener("pagehide", () => underWay.clear());

function reloadUnlessLeaving() {
  clearTimeout(watchdog);
  if (underWay.size) watchdog = setTimeout(reloadUnlessLeaving, 250);
  else location.reload();
}

function morph(html) {
  const regions = document.createElement("template");
  regions.innerHTML = html;
  showTimes(regions.content);
  for (const region of [...regions.content.children]) {
    const shown = document.getElementById(region.id);
    if (!shown) continue;
    Idiomorph.morph(shown, region, { callbacks: { beforeAttributeUpdated: (name) => !usersOwn.has(name) } });
    htmx.process(document.getElementById(region.id));
  }
  document.dispatchEvent(new Event("live:morphed"));
}

function setStale(stale) {
  document.body.toggleAttribute("data-stale", stale);
  document.getElementById("stale").hidden = !stale;
}

function setCrowded(reason) {
  const notice = document.getElementById("crowded");
  notice.hidden = !reason;
  notice.querySelector("p span").textContent = reason;
}

function expectWithin(ms) {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    setStale(true);
    retryMs = Math.min(retryMs * 2, 4000);
    connect();
  }, ms);
}

export function connect() {
  if (!("live" in document.body.dataset)) return;
  if (socket) {
    socket.onmessage = socket.onclose = null;
    const old = socket;
    if (old.readyState === WebSocket.CONNECTING) old.onopen = () => old.close();
    else old.close();
  }
  socket = new WebSocket(location.href.replace(/^http/, "ws").replace(/#.*/, ""));
  expectWithin(SILENCE_MS);
  socket.onmessage = ({ data }) => {
    retryMs = 250;
    setStale(false);
    setCrowded("");
    expectWithin(SILENCE_MS);
    const { html, ...feeds } = JSON.parse(data);
    if (html) morph(html);
    for (const [name, detail] of Object.entries(feeds)) document.dispatchEvent(new CustomEvent(`live:${name}`, { detail }));
  };
  socket.onclose = ({ code, reason }) => {
    if (code === SIGNED_OUT_OR_GONE) return reloadUnlessLeaving();
    if (code !== TOO_MANY_PAGES) return expectWithin(retryMs);
    setStale(false);
    setCrowded(reason);
    clearTimeout(watchdog);
    watchdog = setTimeout(connect, SILENCE_MS);
  };
}
