// Keeps the run's drawing in sync with the panel beside it.

import { fitGraph } from "./graph.js";

let scrolled = null;
let selected = null;
// The line number input, if the user is typing in it while the page refreshes.
let typed = null;

function showSelected() {
  const name = document.querySelector("#panel").dataset.node;
  for (const box of document.querySelectorAll(".graph-box")) box.classList.toggle("selected", box.dataset.node === name);
  fitGraph(scrolled, name !== selected);
  selected = name;
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== location.pathname) {
    // The session has ended, and the response is the login page.
    detail.shouldSwap = false;
    location.reload();
  }
  const canvas = document.querySelector(".graph-view");
  scrolled = { left: canvas.scrollLeft, top: canvas.scrollTop };
  typed = detail.target.id === "run" ? document.querySelector("input[name=line]:focus") : null;
});

document.addEventListener("htmx:afterSwap", () => {
  const fresh = typed && document.getElementById(typed.id);
  if (fresh) fresh.value = typed.value;
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  showSelected();
  if (target.id !== "panel") return;
  if (target.getBoundingClientRect().top < 0) target.scrollIntoView();
  showFirstFailure();
});

function showFirstFailure() {
  const row = document.querySelector("#panel tbody.error");
  const box = row?.closest(".scrolls");
  box?.scrollBy(0, row.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3);
  const cell = row?.querySelector("td.error");
  if (cell) box.scrollBy(Math.max(0, cell.getBoundingClientRect().right - box.getBoundingClientRect().left - box.clientWidth), 0);
}

showSelected();
showFirstFailure();
