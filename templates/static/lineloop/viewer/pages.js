// The viewer's pages: loads those that are in sight, zooms them, and draws boxes on them.
// A box is [left, top, right, bottom] in fractions of its page, and a place is {page, box}, with pages from 1.

import { whenConnected } from "../connection.js";

const ZOOMS = [1, 1.5, 2, 3, 4];
// The longer side of a page's normal image, as in ingest/admin/documents.py.
const NORMAL_PIXELS = 1600;
// Pages that only fly past while the user scrolls are not loaded.
const SETTLE_MILLISECONDS = 80;
const MARGIN_PIXELS = 24;
const VIEW_KEY = "lineloop-viewer";

export const viewer = document.getElementById("viewer");
export const scroller = viewer.querySelector(".pages");
export const pages = [...scroller.querySelectorAll(".page")];
const numberField = viewer.querySelector("[data-page-number]");
const nearby = new Set();
const words = new Map();
let zoom = 1;
let loadTimer = null;

/** Return a page's words as {index, shown, upright, element}. There are none until it has loaded. */
export const wordsOf = (page) => words.get(page) ?? [];

export const boxAround = (boxes) => [Math.min, Math.min, Math.max, Math.max].map((pick, edge) => pick(...boxes.map((box) => box[edge])));

export async function getJSON(url) {
  const response = await whenConnected(() => fetch(url));
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

export function createBox(className) {
  return Object.assign(document.createElement("span"), { className });
}

/** Put an element on a page, over a box. */
export function draw(element, page, [left, top, right, bottom]) {
  element.style.inset = [top, 1 - right, 1 - bottom, left].map((fraction) => `${fraction * 100}%`).join(" ");
  page.append(element);
}

/** Scroll the pages, but not the window, until the element is in sight. */
export function reveal(element) {
  const frame = scroller.getBoundingClientRect();
  const box = element.getBoundingClientRect();
  // At the top of the window's scroll range, the viewer's end is below the screen.
  const [top, bottom] = [Math.max(frame.top, 0), Math.min(frame.top + scroller.clientHeight, innerHeight)];
  const offset = (start, end, min, max) => (start < min + MARGIN_PIXELS || end > max - MARGIN_PIXELS ? (start + end - min - max) / 2 : 0);
  scroller.scrollBy(offset(box.left, box.right, frame.left, frame.left + scroller.clientWidth), offset(box.top, box.bottom, top, bottom));
  const hidden = element.getBoundingClientRect().bottom + MARGIN_PIXELS - innerHeight;
  // The last page cannot scroll any higher by itself, so give it room below.
  if (hidden > 0 && frame.bottom > innerHeight && frame.top < innerHeight) {
    scroller.style.paddingBottom = `${frame.bottom - innerHeight}px`;
    scroller.scrollBy(0, hidden);
  }
}

function loadSoon() {
  clearTimeout(loadTimer);
  loadTimer = setTimeout(() => nearby.forEach(load), SETTLE_MILLISECONDS);
}

function load(page) {
  loadImage(page);
  if (!words.has(page)) loadWords(page);
}

function loadImage(page) {
  let image = page.querySelector("img");
  if (!image) {
    image = Object.assign(new Image(), { alt: `Page ${page.dataset.number}`, draggable: false });
    image.addEventListener("error", () => (image.alt = `Page ${page.dataset.number} could not be shown.`));
    image.addEventListener("load", () => setRatio(page, image.naturalWidth / image.naturalHeight));
    page.prepend(image);
  }
  const needsLarge = Math.max(page.clientWidth, page.clientHeight) * devicePixelRatio > NORMAL_PIXELS * 1.2;
  const url = page.dataset.image + (needsLarge ? "?large" : "");
  const hasFailed = image.complete && !image.naturalWidth;
  if (hasFailed || !image.getAttribute("src").startsWith(url)) image.src = url;
}

/** Give a page the shape of its image. Pages that have not loaded yet are assumed to be like the first that has. */
function setRatio(page, ratio) {
  resize(() => {
    page.style.setProperty("--ratio", ratio);
    if (!scroller.style.getPropertyValue("--ratio")) scroller.style.setProperty("--ratio", ratio);
  }, 0);
}

async function loadWords(page) {
  const loaded = [];
  words.set(page, loaded);
  try {
    const answer = await getJSON(page.dataset.words);
    if (words.get(page) !== loaded) return;
    for (const [index, { text, shown, upright }] of answer.words.entries()) {
      const element = Object.assign(createBox("word"), { textContent: text, ariaHidden: "true" });
      draw(element, page, shown);
      loaded.push({ index, shown, upright, element });
    }
    // If the connection was lost for a while, the image has failed.
    loadImage(page);
    viewer.dispatchEvent(new Event("words"));
  } catch {
    words.delete(page);
  }
}

function unload(page) {
  words.delete(page);
  for (const element of page.querySelectorAll("img, .word")) element.remove();
}

/**
 * Make a change to the size of the pages, without losing the highlighted box or the user's position.
 * `anchor` is the point of the view that stays put: 0 for its top left corner, and 0.5 for its middle.
 */
function resize(change, anchor) {
  const frame = scroller.getBoundingClientRect();
  const highlight = scroller.querySelector(".highlight");
  const wasInSight = highlight && highlight.getBoundingClientRect().bottom > frame.top && highlight.getBoundingClientRect().top < frame.bottom;
  const [x, y] = [frame.left + scroller.clientWidth * anchor, frame.top + scroller.clientHeight * anchor];
  const page = pageAt(y);
  const [before, oldHeight] = [page.getBoundingClientRect(), scroller.scrollHeight];
  change();
  if (scroller.scrollHeight === oldHeight && !anchor) return;
  const after = page.getBoundingClientRect();
  scroller.scrollBy(after.left + ((x - before.left) * after.width) / before.width - x, after.top + ((y - before.top) * after.height) / before.height - y);
  if (wasInSight) reveal(highlight);
}

function zoomBy(steps) {
  zoom = ZOOMS[ZOOMS.indexOf(zoom) + steps] ?? zoom;
  resize(applyZoom, 0.5);
  loadSoon();
}

function applyZoom() {
  scroller.style.setProperty("--zoom", zoom);
  viewer.querySelector(".zoom output").value = `${zoom * 100}%`;
}

/** Remember the zoom and the position, because adding a line loads the whole page again. */
function saveView() {
  const ratios = [scroller, ...pages].map((element) => element.style.getPropertyValue("--ratio"));
  const view = { path: location.pathname, zoom, ratios, left: scroller.scrollLeft, top: scroller.scrollTop };
  sessionStorage.setItem(VIEW_KEY, JSON.stringify(view));
}

function restoreView() {
  const view = JSON.parse(sessionStorage.getItem(VIEW_KEY));
  if (view?.path !== location.pathname) return;
  [scroller, ...pages].forEach((element, index) => element.style.setProperty("--ratio", view.ratios[index]));
  zoom = view.zoom;
  applyZoom();
  scroller.scrollTo(view.left, view.top);
}

function pageAt(y) {
  return pages.find((page) => page.getBoundingClientRect().bottom > y) ?? pages.at(-1);
}

restoreView();
addEventListener("pagehide", saveView);

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) nearby.add(target);
      else if (nearby.delete(target)) unload(target);
    }
    loadSoon();
  },
  { root: scroller, rootMargin: "100% 0px" },
);
pages.forEach((page) => observer.observe(page));

scroller.addEventListener("scroll", () => {
  const page = pageAt(scroller.getBoundingClientRect().top + scroller.clientHeight / 3);
  if (document.activeElement !== numberField) numberField.value = page.dataset.number;
});

numberField.addEventListener("input", () => {
  const page = pages[numberField.valueAsNumber - 1];
  if (page) scroller.scrollBy(0, page.getBoundingClientRect().top - scroller.getBoundingClientRect().top);
});

for (const button of viewer.querySelectorAll("[data-zoom]")) button.addEventListener("click", () => zoomBy(Number(button.dataset.zoom)));

viewer.querySelector("[data-fold]").addEventListener("click", ({ target }) => {
  const isFolded = viewer.classList.toggle("folded");
  target.ariaExpanded = String(!isFolded);
  target.textContent = isFolded ? "Show" : "Hide";
});
