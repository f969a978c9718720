// Keeps the run's picture in step with the panel beside it.

let scrolled = null;

function showSelected() {
  const name = document.querySelector("#panel").dataset.node;
  for (const box of document.querySelectorAll(".graph-box")) box.classList.toggle("selected", box.dataset.node === name);
}

function fitGraph() {
  const canvas = document.querySelector(".run-canvas");
  const graph = canvas.querySelector(".graph");
  graph.style.zoom = Math.max(0.7, Math.min(1, (canvas.clientWidth - 32) / parseInt(graph.style.width)));
  if (scrolled) return canvas.scrollTo(scrolled);
  const [box, frame] = [canvas.querySelector(".selected .graph-node"), canvas].map((each) => each.getBoundingClientRect());
  canvas.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y - frame.y - frame.height / 2);
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== location.pathname) {
    // The session has ended, and the answer is the login page.
    detail.shouldSwap = false;
    location.reload();
  }
  const canvas = document.querySelector(".run-canvas");
  scrolled = { left: canvas.scrollLeft, top: canvas.scrollTop };
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  showSelected();
  if (target.id === "run") fitGraph();
  if (target.id !== "panel") return;
  if (target.getBoundingClientRect().top < 0) target.scrollIntoView();
  showFirstFailure();
});

function showFirstFailure() {
  const row = document.querySelector("#panel tbody.error");
  const box = row?.closest(".scrolls");
  box?.scrollBy(0, row.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3);
}

showSelected();
fitGraph();
showFirstFailure();
