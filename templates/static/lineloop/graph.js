// Scales a pipeline's drawing to its frame: to a readable size, or to fit entirely after "Show all".

const MIN_READABLE_ZOOM = 0.7;
let showsAll = false;

/**
 * Scale the drawing, and scroll to the selected node or else the first one with a status.
 * A `scrolled` position is restored instead, unless `mustShow` is set and that node would be out of view.
 */
export function fitGraph(scrolled = null, mustShow = true) {
  const view = document.querySelector(".graph-view");
  const graph = view.querySelector(".graph");
  const fitWidth = Math.min(1, (view.clientWidth - 32) / parseInt(graph.style.width));
  const fitAll = Math.min(fitWidth, parseInt(getComputedStyle(view).maxHeight) / (parseInt(graph.style.height) + 34));
  const readable = Math.max(fitWidth, MIN_READABLE_ZOOM);
  graph.style.zoom = showsAll ? fitAll : readable;
  Object.assign(document.querySelector(".graph-fit"), { hidden: fitAll >= readable, textContent: showsAll ? "Zoom in" : "Show all" });
  if (scrolled) view.scrollTo(scrolled);
  const relevant = view.querySelector(".selected") ?? view.querySelector('.graph-box:not([data-status=""])') ?? view;
  const [box, frame] = [relevant.querySelector(".graph-node"), view].map((each) => each.getBoundingClientRect());
  const isInView = box.bottom > frame.top && box.top < frame.bottom && box.right > frame.left && box.left < frame.right;
  if (scrolled && (isInView || !mustShow)) return;
  view.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y - frame.y - frame.height / 2);
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".graph-fit")) return;
  showsAll = !showsAll;
  fitGraph();
});
