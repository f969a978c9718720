// Tells when a page may change. A button that moves or is replaced between a press and its release loses the click.

export let isPressed = false;
const waiting = [];

/** Wait until no pointer button is down, and the click that follows has been handled. */
export async function untilReleased() {
  while (isPressed) await new Promise((resolve) => waiting.push(resolve));
}

function release() {
  isPressed = false;
  for (const resolve of waiting.splice(0)) setTimeout(resolve);
}

// The list of a <select> swallows the release.
addEventListener("pointerdown", ({ target }) => (target.closest("select") ? release() : (isPressed = true)), true);
for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, release);
// The button may have been released where the page could not see it.
addEventListener("pointermove", ({ buttons }) => buttons || release());
