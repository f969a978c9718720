// The canvas: selection, zoom and keyboard navigation.

import { editor, request, select } from "./server.js";

export const canvas = document.getElementById("canvas");
const DIRECTIONS = { ArrowDown: [0, 1], ArrowUp: [0, -1], ArrowRight: [1, 0], ArrowLeft: [-1, 0] };
let zoom = 1;
let revealed = "";

export const selection = () => ({ node: editor.dataset.node, edge: editor.dataset.edge });
export const nameOf = (element) => element.closest(".graph-box").dataset.node;
const selectedNode = () => canvas.querySelector("[aria-pressed=true]");

export function focusCanvas() {
  (selectedNode() ?? canvas.querySelector(".graph-node")).focus();
}

canvas.addEventListener("click", ({ target }) => {
  const edge = target.closest(".graph [data-edge]");
  if (edge) select({ edge: edge.dataset.edge });
  else select(target.closest(".graph-box") ? { node: nameOf(target) } : {});
});

canvas.addEventListener("keydown", (event) => {
  const { key } = event;
  const node = event.target.closest(".graph-node");
  if (node && key in DIRECTIONS) {
    const next = neighbour(node, DIRECTIONS[key]) ?? node;
    next.focus();
    select({ node: nameOf(next) });
  } else if (node && ["Enter", " "].includes(key)) {
    select({ node: nameOf(node) }, key === "Enter" ? "node-name" : "");
  } else if (["Delete", "Backspace"].includes(key) && "editable" in editor.dataset) {
    // Edges are identified by index. While a change is pending (the panel is inert), it may mean another edge.
    const change = node ? { node: nameOf(node) } : editor.querySelector(".panel").inert ? {} : selection();
    if (change.node || change.edge) request({ change: { action: "remove", ...change } });
  } else return;
  event.preventDefault();
});

function neighbour(node, [right, down]) {
  const centre = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: x + width / 2, y: y + height / 2 };
  };
  const from = centre(node);
  const candidates = [...canvas.querySelectorAll(".graph-node")].map((other) => {
    const [x, y] = [centre(other).x - from.x, centre(other).y - from.y];
    return { other, ahead: x * right + y * down, sideways: Math.abs(x * down + y * right) };
  });
  const distance = ({ ahead, sideways }) => ahead + sideways * (down ? 0.3 : 3);
  return candidates.filter(({ ahead }) => ahead > 4).sort((a, b) => distance(a) - distance(b))[0]?.other;
}

function zoomTo(factor) {
  const frame = canvas.getBoundingClientRect();
  const [x, y] = [frame.x + frame.width / 2, frame.y + frame.height / 2];
  const graph = canvas.querySelector(".graph");
  const before = graph.getBoundingClientRect();
  zoom = Math.min(Math.max(factor, 0.2), 1.5);
  document.body.style.setProperty("--zoom", zoom);
  // Keep the same point at the centre of the view.
  const after = graph.getBoundingClientRect();
  const growth = after.width / before.width;
  canvas.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
}

function zoomsToFit() {
  const { width, height } = canvas.querySelector(".graph").style;
  return [(canvas.clientWidth - 50) / parseInt(width), (canvas.clientHeight - 60) / (parseInt(height) + 32)];
}

document.getElementById("zoom").addEventListener("click", ({ target }) => {
  zoomTo({ in: zoom * 1.2, out: zoom / 1.2, fit: Math.min(1, ...zoomsToFit()) }[target.dataset.zoom] ?? zoom);
});

canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomTo(zoom * (event.deltaY < 0 ? 1.1 : 1 / 1.1));
});

function revealSelection(block) {
  if (editor.dataset.node !== revealed) selectedNode()?.scrollIntoView({ block, inline: "nearest" });
  revealed = editor.dataset.node;
}

editor.addEventListener("shown", () => revealSelection("nearest"));
zoomTo(Math.max(0.7, Math.min(1, zoomsToFit()[0])));
canvas.scrollTo((canvas.scrollWidth - canvas.clientWidth) / 2, 0);
revealSelection("center");
