// Sends requests one at a time, each with the revision that the one before it led to, and shows the last answer.

import { morph } from "./morph.js";

export const editor = document.getElementById("editor");
const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
const NODE_NAMES = ["node", "target", "after", "parent"];
// After these the side panel is about something else, or its rows and edges have other positions.
const SHIFTING = ["add", "move", "remove", "undo", "redo", "discard", "enter remove", "enter raise"];

const queue = [];
// Until the page shows a new name, its controls still send the old one.
const renamed = new Map();
let view = viewOf(editor);
let unshown = null;
let isPointerDown = false;
let whenIdle = null;

function viewOf({ dataset: { revision, node, edge, passes } }) {
  return { revision, node, edge, passes };
}

/** `change` is posted, if there is one. `look` replaces parts of the view, such as the selection. */
export function ask({ change = null, look = {}, focus = "" }) {
  const request = { change, look, focus, askedFrom: document.activeElement };
  followRenames(request, renamed);
  queue.push(request);
  editor.setAttribute("aria-busy", "true");
  const what = change?.action === "enter" ? `enter ${change.entry}` : change?.action;
  // Until the answer is shown, its controls would change the wrong thing.
  if ("node" in look || SHIFTING.includes(what)) editor.querySelector(".panel").inert = true;
  if (queue.length === 1) work();
}

export const select = (look, focus = "") => ask({ look: { node: "", edge: "", ...look }, focus });
export const isBusy = () => queue.length > 0;

export function afterSaving(action) {
  whenIdle = action;
}

function followRenames({ change, look }, names) {
  for (const fields of [change ?? {}, look]) {
    for (const key of NODE_NAMES) if (names.has(fields[key])) fields[key] = names.get(fields[key]);
  }
}

async function work() {
  try {
    while (queue.length) {
      take(await send(queue[0]), queue[0]);
      queue.shift();
    }
    show();
  } catch (error) {
    queue.length = 0;
    whenIdle = null;
    show();
    editor.removeAttribute("aria-busy");
    const notice = document.getElementById("notice");
    notice.dataset.severity = "fault";
    notice.textContent = `Your last change may not be saved: ${error.message}. Reload the page to see the draft.`;
  }
}

async function send({ change, look }) {
  const options = { headers: { "X-Requested-With": "fetch", "X-CSRFToken": token } };
  if (change) {
    options.method = "POST";
    options.body = new FormData();
    for (const [name, value] of Object.entries(change)) options.body.append(name, value);
  }
  const response = await fetch(`?${new URLSearchParams({ ...view, ...look })}`, options).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.redirected) throw new Error("you are logged out");
  if (!response.ok) throw new Error(response.status === 413 ? "it is too large" : `the server said ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("editor");
}

function take(fresh, request) {
  view = viewOf(fresh);
  const notice = fresh.querySelector("#notice");
  // Somebody else has changed the draft, so what is still queued was meant for another one.
  if ("stale" in fresh.dataset) queue.length = 1;
  if ("stale" in fresh.dataset || notice.dataset.severity === "fault") whenIdle = null;
  if (fresh.dataset.renamedFrom) {
    const names = new Map([[fresh.dataset.renamedFrom, fresh.dataset.node]]);
    for (const [old, name] of renamed) if (names.has(name)) renamed.set(old, fresh.dataset.node);
    renamed.set(...[...names][0]);
    for (const later of queue.slice(1)) followRenames(later, names);
  }
  const earlierNotice = unshown?.fresh.querySelector("#notice");
  if (earlierNotice?.textContent && !notice.textContent) notice.replaceWith(earlierNotice);
  unshown = { fresh, focus: request.focus || fresh.dataset.focus, askedFrom: request.askedFrom };
}

function show() {
  // Between pressing and releasing, the page must hold still.
  if (!unshown || isPointerDown || isBusy()) return;
  const { fresh, focus, askedFrom } = unshown;
  const hasMovedOn = ![askedFrom, document.body].includes(document.activeElement);
  unshown = null;
  renamed.clear();
  const wasInert = editor.querySelector(".panel").inert;
  morph(editor, fresh);
  if (wasInert && !hasMovedOn) askedFrom.focus({ preventScroll: true });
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
    // After the click that follows.
    setTimeout(show);
  });
}
