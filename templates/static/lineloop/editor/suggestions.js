// Autocompletion inside {{ }}: the paths that the expression may read or, after a |, the filters.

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
  // Suggest nothing inside quotes, or after an operand, where an operator must follow.
  const isInQuotes = /['"]/.test(lead.slice(lead.lastIndexOf("{{")).replace(/'[^']*'|"[^"]*"/g, ""));
  if (isInQuotes || /^\d/.test(word) || !/(?:[{|(\[,:+\-*/%~=<>]|\b(?:and|or|not|in|if|else))$/.test(lead)) return null;
  const available = JSON.parse(document.getElementById("suggestion-data").textContent);
  const groups = lead.endsWith("|") ? ["filters"] : field.dataset.suggest.split(" ");
  const typed = word.toLowerCase();
  const rank = ([path]) => (path.toLowerCase().startsWith(typed) || path.toLowerCase().endsWith(`.${typed}`) ? 0 : 1);
  const found = groups.flatMap((group) => available[group] ?? []).filter(([path]) => path.toLowerCase().includes(typed));
  const matches = found.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_SHOWN);
  return matches.length && !(matches.length === 1 && matches[0][0] === word) ? { field, start, matches, at: 0 } : null;
}

function show(next) {
  offer?.field.removeAttribute("aria-activedescendant");
  offer = next;
  list.hidden = !offer;
  if (!offer) return;
  list.replaceChildren(...offer.matches.map(option));
  const { left, top, bottom, width } = offer.field.getBoundingClientRect();
  const above = bottom + list.offsetHeight > innerHeight;
  Object.assign(list.style, { left: `${left}px`, width: `${width}px`, top: `${above ? top - list.offsetHeight : bottom}px` });
  offer.field.setAttribute("aria-controls", list.id);
  offer.field.setAttribute("aria-activedescendant", `suggestion-${offer.at}`);
  list.children[offer.at].scrollIntoView({ block: "nearest" });
}

function option([path, preview], index) {
  const element = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  element.ariaSelected = index === offer.at;
  element.append(path, Object.assign(document.createElement("small"), { textContent: preview }));
  element.addEventListener("click", () => accept(index));
  return element;
}

function accept(index) {
  const { field, start, matches } = offer;
  const rest = field.value.slice(field.selectionStart);
  const isClosed = rest.split("{{")[0].includes("}}");
  const text = `${field.value.slice(0, start).endsWith("{{") ? " " : ""}${matches[index][0]}`;
  field.setRangeText(text + (isClosed ? "" : " }}"), start, field.selectionStart);
  field.setSelectionRange(start + text.length, start + text.length);
  field.isUnsent = true;
  show(null);
}

editor.addEventListener("input", ({ target }) => show("suggest" in target.dataset ? offerFor(target) : null));
editor.addEventListener("focusout", () => show(null));
editor.addEventListener("pointerdown", () => show(null));
// The field keeps the focus while its list is clicked.
list.addEventListener("mousedown", (event) => event.preventDefault());

editor.addEventListener("keydown", (event) => {
  if (!offer || event.isComposing) return;
  const { at, matches } = offer;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) show({ ...offer, at: (at + step + matches.length) % matches.length });
  else if (["Enter", "Tab"].includes(event.key) && !event.shiftKey) accept(at);
  else if (event.key === "Escape") show(null);
  else return ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key) && show(null);
  event.preventDefault();
});
