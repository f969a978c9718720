// Submits each posted form once, and only when the server can take it.
// The browser would otherwise leave for the login or an error page, and drop what was typed.

import { notice, untilConnected } from "./connection.js";

// The second request of a double click would be refused, hiding the first result.
const PAUSE_MILLISECONDS = 10_000;
const withdrawButton = notice?.querySelector("button");
// When each form was last sent.
const sentAt = new Map();
// The submit event that waits for the connection.
let held = null;
let isReleasing = false;

function hold(event) {
  if (held) held.target.inert = false;
  held = event;
  // A form that waits cannot be edited, or it might be sent with half a number in it.
  if (held) held.target.inert = true;
  withdrawButton.hidden = !event;
}

async function submitWhenConnected(event) {
  hold(event);
  await untilConnected();
  if (held !== event) return;
  hold(null);
  isReleasing = true;
  event.target.requestSubmit(event.submitter);
  isReleasing = false;
}

/** Give the form the token of the latest login, which may have been in another tab. */
function renewToken(form) {
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token) form.elements.csrfmiddlewaretoken.value = token;
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (event.timeStamp - sentAt.get(form) < PAUSE_MILLISECONDS) event.preventDefault();
  else if (isReleasing) sentAt.set(form, event.timeStamp);
  else if (!notice || form.matches("#login-form, #logout-form")) {
    renewToken(form);
    sentAt.set(form, event.timeStamp);
  } else {
    event.preventDefault();
    submitWhenConnected(event);
  }
});

withdrawButton?.addEventListener("click", () => hold(null));
addEventListener("pageshow", () => sentAt.clear());
// The user has stopped the request, and may want to send it again.
window.navigation?.addEventListener("navigateerror", () => sentAt.clear());
