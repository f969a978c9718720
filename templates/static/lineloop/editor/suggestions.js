// Within {{ }}, offers what the expression may read, and after a | the filters.

import { editor } from "./server.js";

const list = document.getElementById("suggestions");
const MAX_SHOWN = 200;
const WORD = /(?:[\p{L}\p{N}_.]|\[[^\]]*\])*$/u;
let offer = null;

function offerFor(field) {
  const before = field.value.slice(0, field.selectionStart);
  if (before.lastIndexOf("{{") <= before.lastIndexOf("}}")) return null;
  const [word] = before.slice(before.lastIndexOf("{{")).match(WORD);
  const start = before.length - word.length;
  const lead = before.slice(0, start).trimEnd();
  // After an operand an operator is due, and within quotes nothing is.
  const isInQuotes = /['"]/.test(lead.slice(lead.lastIndexOf("{{")).replace(/'[^']*'|"[^"]*"/g, ""));
  if (isInQuotes || /^\d/.test(word) || !/(?:[{|(\[,:+\-*/%~=<>]|\b(?:and|or|not|in|if|else))$/.test(lead)) return null;
  const readable = JSON.parse(document.getElementById("readable").textContent);
  const groups = lead.endsWith("|") ? ["filters"] : field.dataset.reads.split(" ");
  const typed = word.toLowerCase();
  const rank = ([path]) => (path.toLowerCase().startsWith(typed) || path.toLowerCase().endsWith(`.${typed}`) ? 0 : 1);
  const found = groups.flatMap((group) => readable[group] ?? []).filter(([path]) => path.toLowerCase().includes(typed));
  const entries = found.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_SHOWN);
  return entries.length && !(entries.length === 1 && entries[0][0] === word) ? { field, start, entries, at: 0 } : null;
}

function show(next) {
  offer?.field.removeAttribute("aria-activedescendant");
  offer = next;
  list.hidden = !offer;
  if (!offer) return;
  list.replaceChildren(...offer.entries.map(option));
  const { left, top, bottom, width } = offer.field.getBoundingClientRect();
  const above = bottom + list.offsetHeight > innerHeight;
  Object.assign(list.style, { left: `${left}px`, width: `${width}px`, top: `${above ? top - list.offsetHeight : bottom}px` });
  offer.field.setAttribute("aria-controls", list.id);
  offer.field.setAttribute("aria-activedescendant", `suggestion-${offer.at}`);
  list.children[offer.at].scrollIntoView({ block: "nearest" });
}

function option([path, glimpse], index) {
  const element = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  element.ariaSelected = index === offer.at;
  element.append(path, Object.assign(document.createElement("small"), { textContent: glimpse }));
  element.addEventListener("click", () => accept(index));
  return element;
}

function accept(index) {
  const { field, start, entries } = offer;
  const rest = field.value.slice(field.selectionStart);
  const isClosed = rest.split("{{")[0].includes("}}");
  const text = `${field.value.slice(0, start).endsWith("{{") ? " " : ""}${entries[index][0]}`;
  field.setRangeText(text + (isClosed ? "" : " }}"), start, field.selectionStart);
  field.setSelectionRange(start + text.length, start + text.length);
  field.isUnsent = true;
  show(null);
}

editor.addEventListener("input", ({ target }) => show("reads" in target.dataset ? offerFor(target) : null));
editor.addEventListener("focusout", () => show(null));
editor.addEventListener("pointerdown", () => show(null));
// The field keeps the focus while its list is clicked.
list.addEventListener("mousedown", (event) => event.preventDefault());

editor.addEventListener("keydown", (event) => {
  if (!offer || event.isComposing) return;
  const { at, entries } = offer;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) show({ ...offer, at: (at + step + entries.length) % entries.length });
  else if (["Enter", "Tab"].includes(event.key) && !event.shiftKey) accept(at);
  else if (event.key === "Escape") show(null);
  else return ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key) && show(null);
  event.preventDefault();
});
