// The request queue. Sends one request at a time, each with the revision from the previous response.
// Only the last response is shown. Without a connection or a login, the queue waits.

import { csrfToken, whenConnected } from "../connection.js";
import { morph } from "../morph.js";
import { isPressed, untilReleased } from "../pointer.js";
import { quote, removeQuotes, removeSavedQuotes, showError, typedIn } from "./notices.js";

export const editor = document.getElementById("editor");
const NODE_NAMES = ["node", "target", "after", "parent"];
// After these actions the side panel shows something else, or its rows and edges have new positions.
const PANEL_CHANGING_ACTIONS = ["add", "move", "remove", "undo", "redo", "discard", "enter remove", "enter up"];

const queue = [];
// Until the page shows a new name, its controls still send the old one.
const renamed = new Map();
let view = viewOf(editor);
let pendingRender = null;
let whenIdle = null;

function viewOf({ dataset: { revision, node, edge, passes } }) {
  return { revision, node, edge, passes };
}

/**
 * Queue a request. `change` is posted, if given. `viewChange` replaces parts of the view, such as the selection.
 * `typed` is quoted if the change is not made.
 */
export function request({ change = null, viewChange = {}, focus = "", typed = null }) {
  const queued = { change, viewChange, focus, typed, focusedBefore: document.activeElement };
  whenIdle = null;
  followRenames(queued, renamed);
  queue.push(queued);
  editor.setAttribute("aria-busy", "true");
  const what = change?.action === "enter" ? `enter ${change.operation}` : change?.action;
  // Disable the panel until the response is shown, because its controls would change the wrong thing.
  if ("node" in viewChange || PANEL_CHANGING_ACTIONS.includes(what)) editor.querySelector(".panel").inert = true;
  if (queue.length === 1) sendQueued();
}

export const select = (viewChange, focus = "") => request({ viewChange: { node: "", edge: "", ...viewChange }, focus });
const isBusy = () => queue.length > 0;
/** Whether a request has not been answered, or its answer has not been shown. */
export const isUnsettled = () => isBusy() || pendingRender !== null;
export const unsentFields = () => [...editor.querySelectorAll("[data-do]")].filter((field) => field.isUnsent);

/** Call `action` once the queue's outcome is shown, unless a change was refused or the user has gone on. */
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
    for (const { typed } of queue.splice(0)) if (typed?.text) quote(typed);
    whenIdle = null;
    show();
    editor.removeAttribute("aria-busy");
    editor.querySelector(".panel").inert = false;
    showError(`Your last change may not be saved: ${error.message}. Try it again, or reload the page to see the draft.`);
  }
}

async function send({ change, viewChange }) {
  const url = `?${new URLSearchParams({ ...view, ...viewChange })}`;
  const options = change ? { method: "POST", body: new FormData() } : {};
  for (const [name, value] of Object.entries(change ?? {})) options.body.append(name, value);
  // A change is safe to repeat: once it is made, its revision is out of date.
  const attempt = () => fetch(url, { ...options, headers: { "X-Requested-With": "fetch", "X-CSRFToken": csrfToken() } });
  const response = await whenConnected(attempt).catch(() => {
    throw new Error("the server did not respond");
  });
  if (response.redirected) throw new Error("you are logged out");
  if (!response.ok) throw new Error(response.status === 413 ? "it is too large" : `the server returned status ${response.status}`);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("editor");
  if (!fresh) throw new Error("the server's answer was incomplete");
  return fresh;
}

function receive(fresh, queued) {
  // Until somebody else's change is shown, keep the old revision, so that whatever the user does meanwhile is refused.
  view = { ...viewOf(fresh), ...("stale" in fresh.dataset && { revision: view.revision }) };
  if (queued.typed && !("refused" in fresh.dataset)) removeQuotes(queued.typed);
  else if (queued.typed?.text) quote(queued.typed);
  if (fresh.dataset.renamedFrom) {
    const names = new Map([[fresh.dataset.renamedFrom, fresh.dataset.node]]);
    for (const [old, name] of renamed) if (names.has(name)) renamed.set(old, fresh.dataset.node);
    renamed.set(...[...names][0]);
    for (const later of queue.slice(1)) followRenames(later, names);
  }
  if (pendingRender) keepUnseenNotice(pendingRender.fresh, fresh);
  pendingRender = { fresh, focus: queued.focus || fresh.dataset.focus, focusedBefore: queued.focusedBefore };
}

/** Move the notice of a response that was never shown into the next one, unless that has as much to say. */
function keepUnseenNotice(earlier, fresh) {
  const notice = fresh.querySelector("#notice");
  const isOnlyEarlierRefused = "refused" in earlier.dataset && !("refused" in fresh.dataset);
  if (isOnlyEarlierRefused) fresh.dataset.refused = "";
  if (isOnlyEarlierRefused || notice.hidden) notice.replaceWith(earlier.querySelector("#notice"));
}

/**
 * Take the typing out of a form that is about to show somebody else's change, and return where to go on.
 * Its fields may then hold other values, or belong to other rows.
 */
function interruptTyping() {
  let next = document.activeElement.closest(".panel") && document.getElementById("notice");
  for (const field of unsentFields()) {
    field.isUnsent = false;
    next = quote(typedIn(field));
    next.setSelectionRange(field.selectionStart, field.selectionEnd);
  }
  return next;
}

function show() {
  if (!pendingRender || isBusy()) return;
  if (isPressed) return untilReleased().then(show);
  const { fresh, focus, focusedBefore } = pendingRender;
  const hasMovedOn = ![focusedBefore, document.body].includes(document.activeElement);
  pendingRender = null;
  renamed.clear();
  const wasInert = editor.querySelector(".panel").inert;
  const interruptedAt = "stale" in fresh.dataset && interruptTyping();
  view = viewOf(fresh);
  morph(editor, fresh);
  if ("stale" in fresh.dataset) removeSavedQuotes([...editor.querySelectorAll(".panel :is(input, textarea)")]);
  if (wasInert && !hasMovedOn) focusedBefore.focus({ preventScroll: true });
  const kept = Object.entries(view).filter(([name, value]) => value && name !== "revision");
  history.replaceState(null, "", `${location.pathname}${kept.length ? "?" : ""}${new URLSearchParams(kept)}`);
  editor.dispatchEvent(new CustomEvent("shown", { detail: { focus: hasMovedOn ? "" : focus } }));
  if (interruptedAt) interruptedAt.focus();
  if (!("refused" in fresh.dataset)) whenIdle?.();
  whenIdle = null;
}
