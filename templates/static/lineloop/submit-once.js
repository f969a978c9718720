// Stops a double click from submitting a form twice. The second request would be refused, hiding the first result.

const PAUSE_MILLISECONDS = 10_000;
let sentAt = -Infinity;

addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - sentAt < PAUSE_MILLISECONDS) event.preventDefault();
  else sentAt = event.timeStamp;
});
addEventListener("pageshow", () => (sentAt = -Infinity));
