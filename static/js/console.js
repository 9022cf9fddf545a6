// The behaviour that every page shares. Markup asks for it with data- attributes.
import { showTimes } from "./format.js";
import { connect } from "./live.js";

const on = (type, selector, handle, options) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  }, options);

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
  document.dispatchEvent(new Event("theme"));
});

on("click", "[data-copy]", async (button) => {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source); // without HTTPS there is no clipboard, but there is Ctrl-C
  await navigator.clipboard?.writeText(source.textContent);
  const label = button.querySelector("span");
  label.textContent = navigator.clipboard ? "Copied" : "Selected";
  setTimeout(() => (label.textContent = "Copy"), 1500);
});

on("click", "[data-dismiss]", (button) => button.closest(".notice").remove());

on("click", "[data-close]", (button) => button.closest("dialog").close());

on("change", "[data-select-all]", (all) => {
  for (const box of all.closest("table").querySelectorAll("[name=selected]")) box.checked = all.checked;
});

// A menu stays beside its button, also when the button's row moves, and arrow keys walk it.
function placeMenu() {
  const menu = document.querySelector(".menu:popover-open");
  if (!menu) return;
  const button = document.querySelector(`[popovertarget="${menu.id}"]`).getBoundingClientRect();
  const below = button.bottom + 4 + menu.offsetHeight < innerHeight;
  menu.style.top = `${below ? button.bottom + 4 : Math.max(4, button.top - 4 - menu.offsetHeight)}px`;
  menu.style.left = `${Math.max(4, button.right - menu.offsetWidth)}px`;
}
for (const type of ["scroll", "resize", "live:morphed"]) addEventListener(type, placeMenu, { capture: true });
on("toggle", ".menu", (menu, event) => {
  if (event.newState !== "open") return;
  placeMenu();
  menu.querySelector("a, button").focus();
}, { capture: true });
on("click", ".menu > *", (item) => item.parentElement.hidePopover());
on("keydown", ".menu", (menu, event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const items = [...menu.querySelectorAll("a, button")];
  items.at((items.indexOf(document.activeElement) + step) % items.length).focus();
});

// A filter goes into the URL, and the page's socket, reopened there, brings what matches.
let typing;
const applyFilter = (form) => {
  const chosen = [...new FormData(form)].filter(([, value]) => value !== "");
  history.replaceState(null, "", `${location.pathname}${chosen.length ? "?" : ""}${new URLSearchParams(chosen)}`);
  connect();
};
on("input", "form[data-filter]", (form) => {
  clearTimeout(typing);
  typing = setTimeout(applyFilter, 150, form);
});
on("submit", "form[data-filter]", (form, event) => {
  event.preventDefault();
  applyFilter(form);
});

// The server moves a live page to another address of its own, and what is typed on it stays.
document.addEventListener("moved", ({ detail }) => {
  history.replaceState(null, "", detail.value);
  connect();
});
on("keydown", "form[data-shortcut]", (form, event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());

document.addEventListener("htmx:confirm", (event) => {
  const { question, elt, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = elt.dataset.consequence;
  dialog.querySelector("[value=yes]").textContent = elt.dataset.verb;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && issueRequest(true);
  dialog.showModal();
});
document.addEventListener("htmx:sendError", () => {
  document.getElementById("toasts").replaceChildren(document.getElementById("unreachable").content.cloneNode(true));
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  showTimes(document);
  if (target.id === "sheet" && !target.open) target.showModal();
});

showTimes(document);
setInterval(() => showTimes(document), 1000);
connect();
