// Fits a pipeline's picture to its frame: at a size that can be read, or whole when the button asks for that.

const READABLE = 0.7;
let showsAll = false;

/** It stays where it was `scrolled` to, unless the node that matters must be shown and is out of sight there. */
export function fitGraph(scrolled = null, mustShow = true) {
  const view = document.querySelector(".graph-view");
  const graph = view.querySelector(".graph");
  const across = Math.min(1, (view.clientWidth - 32) / parseInt(graph.style.width));
  const whole = Math.min(across, parseInt(getComputedStyle(view).maxHeight) / (parseInt(graph.style.height) + 34));
  const readable = Math.max(across, READABLE);
  graph.style.zoom = showsAll ? whole : readable;
  Object.assign(document.querySelector(".graph-fit"), { hidden: whole >= readable, textContent: showsAll ? "Zoom in" : "Show all" });
  if (scrolled) view.scrollTo(scrolled);
  const telling = view.querySelector(".selected") ?? view.querySelector('.graph-box:not([data-status=""])') ?? view;
  const [box, frame] = [telling.querySelector(".graph-node"), view].map((each) => each.getBoundingClientRect());
  const isInSight = box.bottom > frame.top && box.top < frame.bottom && box.right > frame.left && box.left < frame.right;
  if (scrolled && (isInSight || !mustShow)) return;
  view.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y - frame.y - frame.height / 2);
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".graph-fit")) return;
  showsAll = !showsAll;
  fitGraph();
});
