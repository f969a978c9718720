// Previews the chosen file whenever a setting changes, and sends the confirmation.

import { whenConnected } from "./connection.js";
import { untilReleased } from "./pointer.js";

const form = document.querySelector("#import");
const failure = form.querySelector("#failure");
// The last request, which the next one waits for.
let queue = Promise.resolve();
let pending = 0;

function request(button) {
  // Remember what the button confirms now, since a preview that is under way will replace it.
  const confirmed = button?.name ? button.value : null;
  form.ariaBusy = true;
  pending += 1;
  queue = queue.then(async () => {
    // A preview is not worth making if another request follows it.
    if (confirmed || pending === 1) await send(confirmed).catch(showFailure);
    pending -= 1;
    if (!pending) form.ariaBusy = null;
  });
}

function post(confirmed) {
  const body = new FormData(form);
  if (confirmed) body.set("confirmed", confirmed);
  return fetch(location.href, { method: "POST", body, headers: { "X-Requested-With": "fetch" } });
}

async function send(confirmed) {
  const response = await whenConnected(() => post(confirmed));
  if (!response.ok) throw response;
  if (response.headers.get("Content-Type") === "application/json") {
    location.assign((await response.json()).next);
    // The page is being left, so hold up the requests that follow.
    return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  await untilReleased();
  const hadFocus = form.querySelector("#preview").contains(document.activeElement);
  failure.hidden = true;
  form.querySelector("#preview").replaceChildren(...page.querySelector("#preview").childNodes);
  if (hadFocus) form.querySelector("#preview button").focus({ preventScroll: true });
  if (confirmed || document.activeElement === form.elements.file) form.querySelector("#preview").scrollIntoView({ block: "nearest" });
}

function showFailure({ status }) {
  // A browser refuses to send a file that has changed on the disk.
  failure.textContent = !status
    ? "The file could not be sent. If you have changed it since you chose it, choose it again."
    : status === 413
      ? "The file is too large."
      : `The server returned status ${status}. Try again; nothing will be imported twice.`;
  failure.hidden = false;
}

// That choice was made for the cells of one file.
form.elements.file.addEventListener("change", () => (form.elements.shortened_codes.value = ""));
form.addEventListener("change", () => form.elements.file.files.length && request());
// Without this, choosing the same file again after editing it would not count as a change.
form.elements.file.addEventListener("cancel", () => form.elements.file.files.length && request());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  request(event.submitter);
});
