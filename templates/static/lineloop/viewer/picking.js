// Lets the user pick words on a page: one by a click, or several by dragging over them or by a click with Shift.

import { boxAround, createBox, draw, scroller, viewer, wordsOf } from "./pages.js";

const DRAG_PIXELS = 4;
// How far beside a word a click still counts. A finger is less exact than a mouse.
const REACH_PIXELS = { mouse: 3, pen: 6, touch: 12 };

const band = createBox("band");
// Does the job of Shift on a touch screen, where dragging scrolls.
const severalBox = viewer.querySelector(".several input");
let picked = { page: null, words: [] };
let drag = null;

const overlaps = (one, other) => one[0] <= other[2] && other[0] <= one[2] && one[1] <= other[3] && other[1] <= one[3];
const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2, (left + right) / 2, (top + bottom) / 2];

/** Return the pointer's position on the page, as a box without extent. */
function pointOn(page, { clientX, clientY }) {
  const { left, top, width, height } = page.getBoundingClientRect();
  const point = [(clientX - left) / width, (clientY - top) / height].map((fraction) => Math.min(Math.max(fraction, 0), 1));
  return [...point, ...point];
}

function wordAt(page, event) {
  const [x, y] = pointOn(page, event);
  const gap = ([left, top, right, bottom]) => Math.hypot(Math.max(left - x, x - right, 0) * page.clientWidth, Math.max(top - y, y - bottom, 0) * page.clientHeight);
  const near = wordsOf(page).filter((word) => gap(word.shown) <= (REACH_PIXELS[event.pointerType] ?? 3));
  // The boxes of close lines overlap, so the nearer middle decides between them.
  return near.sort((one, other) => gap(one.shown) - gap(other.shown) || gap(middleOf(one.shown)) - gap(middleOf(other.shown)))[0];
}

/** Return these words and those between them. The upright boxes follow the lines of a skewed scan. */
function wordsBetween(page, words) {
  const around = boxAround(words.map((word) => word.upright));
  return wordsOf(page).filter((word) => overlaps(middleOf(word.upright), around));
}

/** Return the words that a dragged box touches. Only their middle half counts, so as not to catch the next line. */
function wordsUnder(page, box) {
  return wordsOf(page).filter(({ shown: [left, top, right, bottom] }) => {
    const isOnLine = top <= box[1] && box[3] <= bottom;
    const inset = isOnLine ? 0 : Math.min(bottom - top, right - left) / 4;
    return overlaps([left, top + inset, right, bottom - inset], box);
  });
}

function mark(page, words) {
  for (const word of picked.words) word.element.classList.remove("picked");
  picked = { page, words };
  for (const word of words) word.element.classList.add("picked");
}

/** Forget the picked words, so that the next click with Shift starts anew. */
export function forgetWords() {
  mark(null, []);
}

/** Call `take(page, words)` whenever the user has picked words. */
export function onPick(take) {
  scroller.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const { page, isDragging } = drag;
    endDrag();
    if (!isDragging) {
      const word = wordAt(page, event);
      if (!word) return;
      const extendsPick = (event.shiftKey || severalBox.checked) && picked.page === page;
      mark(page, extendsPick ? wordsBetween(page, [...picked.words, word]) : [word]);
    }
    if (picked.words.length) take(page, picked.words);
  });
}

function endDrag() {
  drag = null;
  band.remove();
}

// The field keeps the focus, so that the user can go on with Tab.
scroller.addEventListener("mousedown", (event) => event.target.closest(".page") && event.preventDefault());

scroller.addEventListener("pointerdown", (event) => {
  const page = event.target.closest(".page");
  if (!page || event.button !== 0) return;
  drag = { page, start: pointOn(page, event), x: event.clientX, y: event.clientY, isDragging: false };
  page.setPointerCapture(event.pointerId);
});

scroller.addEventListener("pointermove", (event) => {
  if (!drag || event.pointerType === "touch") return;
  drag.isDragging ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > DRAG_PIXELS;
  if (!drag.isDragging) return;
  const box = boxAround([drag.start, pointOn(drag.page, event)]);
  draw(band, drag.page, box);
  mark(drag.page, wordsUnder(drag.page, box));
});

scroller.addEventListener("pointercancel", endDrag);
