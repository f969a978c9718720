// Connects the viewer with the sheet beside it: a focused cell shows its place, and picked words fill that cell.

import { boxAround, createBox, draw, getJSON, pages, reveal, viewer } from "./pages.js";
import { forgetWords, onPick } from "./picking.js";

// As in viewer.py.
const MAX_PICKED_WORDS = 300;

const sheet = document.querySelector("form .sheet");
const form = sheet.closest("form");
const hint = viewer.querySelector("[role=status]");
const highlight = createBox("highlight");
// The <td> that had the focus last.
let current = null;
// The pick whose meaning the server has yet to tell, by the <input> that it is for.
const pending = new Map();

const inputOf = (cell) => cell?.querySelector("[data-cell]");

/** Return where a cell's value is printed: at the words that it was filled from, or else where it was read. */
function placeOf(cell) {
  const [page, ...box] = (inputOf(cell)?.dataset.picked || cell.dataset.place || "").split(" ").map(Number);
  return pages[page - 1] && box.length === 4 ? { page: pages[page - 1], box } : null;
}

function say(text, tone = "", buttons = []) {
  hint.className = tone;
  hint.replaceChildren(text, ...buttons);
}

function explain() {
  const input = inputOf(current);
  const canFill = Boolean(viewer.querySelector(".word") && sheet.querySelector("[data-cell]"));
  viewer.classList.toggle("fills", canFill && Boolean(input));
  viewer.querySelector(".several").hidden = !canFill;
  if (hint.className) return;
  if (canFill && input) say(`Click a word, or drag over several, to fill ${input.ariaLabel}.`);
  else if (canFill) say("Choose a field, and then click its value here.");
  else say(sheet.querySelector("[data-place]") ? "Choose a field to see where it was read." : "");
}

function showPlace() {
  const place = current && placeOf(current);
  if (!place) return highlight.remove();
  draw(highlight, place.page, place.box);
  reveal(highlight);
}

function choose(cell) {
  if (cell !== current) forgetWords();
  current?.classList.remove("current");
  current = cell;
  current?.classList.add("current");
  say("");
  explain();
  showPlace();
}

/** Return the type that the server should read the words as. The user may have chosen another kind for the cell. */
function typeOf(input) {
  const kind = form.querySelector("[data-kind-menu]").value;
  return (kind === "text" && input.dataset.type) || kind;
}

function fill(input, { text, kind }, place) {
  input.dispatchEvent(new CustomEvent("fill", { bubbles: true, detail: { text, kind, place } }));
  if (input !== inputOf(current)) return;
  // A focus would open the keyboard of a phone, over the page.
  if (matchMedia("(pointer: fine)").matches) input.focus({ preventScroll: true });
  say(`${input.ariaLabel} is now ${text}.`, "filled");
  const { page, box } = placeOf(current);
  draw(highlight, page, box);
}

function ask(input, { printed, choices }, place) {
  const buttons = choices.map((choice) => {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "button", textContent: choice.label });
    button.addEventListener("click", () => fill(input, choice, place));
    return button;
  });
  say(`What does “${printed}” mean for ${input.ariaLabel}?`, "question", buttons);
}

onPick(async (page, words) => {
  const input = inputOf(current);
  if (!input) {
    forgetWords();
    if (sheet.querySelector("[data-cell]")) say("First choose the field to fill.", "question");
    return;
  }
  if (words.length > MAX_PICKED_WORDS) return say(`Pick ${MAX_PICKED_WORDS} words at most.`, "refusal");
  const query = new URLSearchParams({ words: words.map((word) => word.index), type: typeOf(input), locale: viewer.dataset.locale });
  const place = [page.dataset.number, ...boxAround(words.map((word) => word.shown))].join(" ");
  pending.set(input, query);
  const answer = await getJSON(`${page.dataset.pick}?${query}`).catch((error) => ({ choices: [], refusal: error.message }));
  // The user has since typed in the field, or picked other words for it.
  if (pending.get(input) !== query) return;
  pending.delete(input);
  if (answer.choices.length === 1) fill(input, answer.choices[0], place);
  else if (answer.choices.length) ask(input, answer, place);
  else say(`${answer.refusal} ${input.ariaLabel} is unchanged.`, "refusal");
});

document.addEventListener("focusin", ({ target }) => {
  const cell = sheet.contains(target) && target.matches("[data-cell], [data-place]") ? target.closest("td") : null;
  // The viewer's controls and those of the cell leave it chosen.
  if (cell || !target.closest("#viewer, .cell-status")) choose(cell);
});
// A click on the field that has the focus already brings its place back into sight.
sheet.addEventListener("click", ({ target }) => target.closest("td") === current && showPlace());
sheet.addEventListener("input", ({ target }) => pending.delete(target));
form.addEventListener("submit", (event) => {
  if (!pending.size) return;
  event.preventDefault();
  say("Nothing was sent, because a field was still being filled. Check it, and press the button again.", "question");
});
viewer.addEventListener("words", explain);

for (const cell of sheet.querySelectorAll("td[data-place]")) {
  if (!inputOf(cell)) cell.tabIndex = 0;
  const place = cell.matches(".error, .warning") && placeOf(cell);
  if (place) draw(createBox("doubted"), place.page, place.box);
}
choose(sheet.contains(document.activeElement) ? document.activeElement.closest("td") : null);
