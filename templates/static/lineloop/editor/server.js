// The request queue. Sends one request at a time, each with the revision from the previous response.
// Only the last response is shown.

import { morph } from "./morph.js";

export const editor = document.getElementById("editor");
const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
const NODE_NAMES = ["node", "target", "after", "parent"];
// After these actions the side panel shows something else, or its rows and edges have new positions.
const PANEL_CHANGING_ACTIONS = ["add", "move", "remove", "undo", "redo", "discard", "enter remove", "enter up"];

const queue = [];
// Until the page shows a new name, its controls still send the old one.
const renamed = new Map();
let view = viewOf(editor);
let pendingRender = null;
let isPointerDown = false;
let whenIdle = null;

function viewOf({ dataset: { revision, node, edge, passes } }) {
  return { revision, node, edge, passes };
}

/** Queue a request. `change` is posted, if given. `viewChange` replaces parts of the view, such as the selection. */
export function request({ change = null, viewChange = {}, focus = "" }) {
  const queued = { change, viewChange, focus, focusedBefore: document.activeElement };
  followRenames(queued, renamed);
  queue.push(queued);
  editor.setAttribute("aria-busy", "true");
  const what = change?.action === "enter" ? `enter ${change.operation}` : change?.action;
  // Disable the panel until the response is shown, because its controls would change the wrong thing.
  if ("node" in viewChange || PANEL_CHANGING_ACTIONS.includes(what)) editor.querySelector(".panel").inert = true;
  if (queue.length === 1) sendQueued();
}

export const select = (viewChange, focus = "") => request({ viewChange: { node: "", edge: "", ...viewChange }, focus });
export const isBusy = () => queue.length > 0;

export function afterSaving(action) {
  whenIdle = action;
}

function followRenames({ change, viewChange }, names) {
  for (const fields of [change ?? {}, viewChange]) {
    for (const key of NODE_NAMES) if (names.has(fields[key])) fields[key] = names.get(fields[key]);
  }
}

async function sendQueued() {
  try {
    while (queue.length) {
      receive(await send(queue[0]), queue[0]);
      queue.shift();
    }
    show();
  } catch (error) {
    queue.length = 0;
    whenIdle = null;
    show();
    editor.removeAttribute("aria-busy");
    const notice = document.getElementById("notice");
    notice.dataset.severity = "error";
    notice.textContent = `Your last change may not be saved: ${error.message}. Reload the page to see the draft.`;
  }
}

async function send({ change, viewChange }) {
  const options = { headers: { "X-Requested-With": "fetch", "X-CSRFToken": token } };
  if (change) {
    options.method = "POST";
    options.body = new FormData();
    for (const [name, value] of Object.entries(change)) options.body.append(name, value);
  }
  const response = await fetch(`?${new URLSearchParams({ ...view, ...viewChange })}`, options).catch(() => {
    throw new Error("the server did not respond");
  });
  if (response.redirected) throw new Error("you are logged out");
  if (!response.ok) throw new Error(response.status === 413 ? "it is too large" : `the server returned status ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("editor");
}

function receive(fresh, queued) {
  view = viewOf(fresh);
  const notice = fresh.querySelector("#notice");
  // Somebody else has changed the draft, so drop the queued requests, which were meant for the old revision.
  if ("stale" in fresh.dataset) queue.length = 1;
  if ("stale" in fresh.dataset || notice.dataset.severity === "error") whenIdle = null;
  if (fresh.dataset.renamedFrom) {
    const names = new Map([[fresh.dataset.renamedFrom, fresh.dataset.node]]);
    for (const [old, name] of renamed) if (names.has(name)) renamed.set(old, fresh.dataset.node);
    renamed.set(...[...names][0]);
    for (const later of queue.slice(1)) followRenames(later, names);
  }
  const earlierNotice = pendingRender?.fresh.querySelector("#notice");
  if (earlierNotice?.textContent && !notice.textContent) notice.replaceWith(earlierNotice);
  pendingRender = { fresh, focus: queued.focus || fresh.dataset.focus, focusedBefore: queued.focusedBefore };
}

function show() {
  // Do not update the page while a pointer button is down.
  if (!pendingRender || isPointerDown || isBusy()) return;
  const { fresh, focus, focusedBefore } = pendingRender;
  const hasMovedOn = ![focusedBefore, document.body].includes(document.activeElement);
  pendingRender = null;
  renamed.clear();
  const wasInert = editor.querySelector(".panel").inert;
  morph(editor, fresh);
  if (wasInert && !hasMovedOn) focusedBefore.focus({ preventScroll: true });
  const kept = Object.entries(view).filter(([name, value]) => value && name !== "revision");
  history.replaceState(null, "", `${location.pathname}${kept.length ? "?" : ""}${new URLSearchParams(kept)}`);
  editor.dispatchEvent(new CustomEvent("shown", { detail: { focus: hasMovedOn ? "" : focus } }));
  whenIdle?.();
  whenIdle = null;
}

addEventListener("pointerdown", ({ target }) => (isPointerDown = !target.closest("select")), true);
for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(type, () => {
    isPointerDown = false;
    // Wait for the click event that follows.
    setTimeout(show);
  });
}
