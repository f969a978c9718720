// Drag gestures: adding a node from the palette, moving a node, connecting a port to a node, and panning.

import { canvas, nameOf } from "./canvas.js";
import { editor, request } from "./server.js";

const THRESHOLD = 5;
const SCROLL_MARGIN = 28;

editor.addEventListener("pointerdown", (down) => {
  const begin = down.button === 0 && gestureAt(down.target);
  if (!begin) return;
  const listening = new AbortController();
  const on = (type, listener) => addEventListener(type, listener, { signal: listening.signal, capture: true });
  let gesture = null;
  const end = (event) => {
    listening.abort();
    if (!gesture) return;
    gesture.end(event);
    swallowClick();
  };
  on("pointermove", (event) => {
    if (Math.hypot(event.x - down.x, event.y - down.y) > THRESHOLD) gesture ??= begin(down);
    gesture?.move(event);
  });
  on("pointerup", end);
  on("pointercancel", () => end(null));
  on("keydown", (event) => event.key === "Escape" && end(null));
});

function swallowClick() {
  const swallow = (event) => event.stopPropagation();
  addEventListener("click", swallow, true);
  setTimeout(() => removeEventListener("click", swallow, true));
}

/** Return the function that starts the gesture for a drag from `element`, if there is one. */
function gestureAt(element) {
  const type = element.closest("#palette [data-type]")?.dataset.type;
  if (type) return () => startDrag(type, { action: "add", type }, spotAt);
  if ("editable" in editor.dataset && element.closest(".port, .graph-node")) {
    const node = nameOf(element);
    if (element.matches(".port")) return (down) => startDrag(node, { action: "connect", node }, nodeAt, wireFrom(down));
    return () => startDrag(node, { action: "move", node }, spotAt);
  }
  return canvas.contains(element) && startPan;
}

function startPan(down) {
  const { scrollLeft, scrollTop } = canvas;
  return { move: ({ x, y }) => canvas.scrollTo(scrollLeft + down.x - x, scrollTop + down.y - y), end() {} };
}

/** Show `label` at the pointer. On drop, post `change` with the fields of the target that `targetAt` finds. */
function startDrag(label, change, targetAt, wire = null) {
  const ghost = Object.assign(document.body.appendChild(document.createElement("div")), { className: "ghost" });
  const own = [...canvas.querySelectorAll(".graph-box")].find((box) => box.dataset.node === change.node);
  const find = ({ x, y }) => {
    const element = document.elementFromPoint(x, y);
    return canvas.contains(element) && !own?.contains(element) ? targetAt(element) : null;
  };
  const unmark = () => canvas.querySelector(".target")?.classList.remove("target");
  own?.classList.toggle("lifted", !wire);
  const mark = (event) => {
    const target = find(event);
    unmark();
    target?.element?.classList.add("target");
    ghost.textContent = `${label} ${target?.words ?? ""}`;
  };
  let pointer = null;
  // Scroll on a timer, because a pointer that rests at the border sends no events.
  const scrolling = setInterval(() => scrollNearEdges(pointer) && mark(pointer), 30);
  return {
    move(event) {
      pointer = event;
      mark(event);
      Object.assign(ghost.style, { left: `${event.x}px`, top: `${event.y}px` });
      wire?.firstChild.setAttribute("x2", event.x);
      wire?.firstChild.setAttribute("y2", event.y);
    },
    end(event) {
      clearInterval(scrolling);
      const target = event && find(event);
      unmark();
      own?.classList.remove("lifted");
      ghost.remove();
      wire?.remove();
      if (target) request({ change: { ...change, ...target.fields } });
    },
  };
}

function spotAt(element) {
  const edge = element.closest(".graph [data-edge]");
  if (edge) return { element: edge, fields: { into: edge.dataset.edge }, words: "into this edge" };
  const box = element.closest(".graph-box");
  if (!box) return { fields: {}, words: "on its own" };
  const name = box.dataset.node;
  if (element.matches(".port")) return { element, fields: { after: name }, words: `after ${name}` };
  if (box.matches(".graph-container")) return { element: box, fields: { parent: name }, words: `inside ${name}` };
  return { element: box, fields: { after: name }, words: `after ${name}` };
}

function nodeAt(element) {
  const box = element.closest(".graph-box");
  return box && { element: box, fields: { target: box.dataset.node }, words: `→ ${box.dataset.node}` };
}

function wireFrom({ x, y }) {
  document.body.insertAdjacentHTML("beforeend", `<svg class="wire"><line x1="${x}" y1="${y}"/></svg>`);
  return document.body.lastChild;
}

function scrollNearEdges({ x, y }) {
  const { left, right, top, bottom } = canvas.getBoundingClientRect();
  if (x < left || x > right || y < top || y > bottom) return false;
  const step = (at, low, high) => (at < low + SCROLL_MARGIN ? -14 : at > high - SCROLL_MARGIN ? 14 : 0);
  canvas.scrollBy(step(x, left, right), step(y, top, bottom));
  return true;
}
