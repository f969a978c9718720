// A double click sends a form once. The second request would be refused, and only that refusal would be shown.

const PAUSE_MILLISECONDS = 10_000;
let sentAt = -Infinity;

addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - sentAt < PAUSE_MILLISECONDS) event.preventDefault();
  else sentAt = event.timeStamp;
});
addEventListener("pageshow", () => (sentAt = -Infinity));
