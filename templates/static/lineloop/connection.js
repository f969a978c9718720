// Gets a page through a lost connection or an expired login: says so, waits, and goes on.
// The user logs in again in another tab, so this page keeps everything, even its chosen files.
//
// - A script wraps its request in `whenConnected`.
// - An htmx element adds `reconnected` to its hx-trigger, unless it polls anyway.
// - A plain form needs nothing: submit-once.js holds it back.

const CHECK_MILLISECONDS = 1000;
const TIMEOUT_MILLISECONDS = 15_000;
// No response at all, or that of a proxy or a server whose database is down.
const UNREACHABLE = [0, 502, 503, 504];

// Null on the pages that need no login.
export const notice = document.getElementById("connection");
let waiting = null;

const tokenFields = () => document.querySelectorAll("[name=csrfmiddlewaretoken]");
const isLogin = (url) => Boolean(url) && new URL(url).pathname === notice.dataset.login;
// A new login changes the CSRF token, and the old one is then refused with 403.
const mayBeCutOff = ({ status, url }) => [...UNREACHABLE, 403].includes(status) || isLogin(url);

/** Return the current CSRF token. Read it for each request, because it changes with a login. */
export const csrfToken = () => tokenFields()[0].value;

/** Wait until the server answers and the user is logged in. Resolve to whether anything was wrong. */
export function untilConnected() {
  waiting ??= checkUntilConnected().finally(() => (waiting = null));
  return waiting;
}

/**
 * Call `send` until it gets through, and return its response, which needs a `status` and a `url` like that of `fetch`.
 * The request must be safe to repeat, since it may have been only the response that was lost.
 * If it fails twice although the connection is fine, the second outcome is returned or thrown.
 */
export async function whenConnected(send) {
  do {
    const response = await send().catch(() => null);
    if (response && !mayBeCutOff(response)) return response;
  } while (await untilConnected());
  return send();
}

async function checkUntilConnected() {
  let wasCutOff = false;
  for (let trouble; (trouble = await findTrouble()); wasCutOff = true) {
    for (const text of notice.querySelectorAll("[data-trouble]")) text.hidden = text.dataset.trouble !== trouble;
    notice.hidden = false;
    await new Promise((resolve) => setTimeout(resolve, CHECK_MILLISECONDS));
  }
  notice.hidden = true;
  return wasCutOff;
}

/** Return the name of what is wrong. If nothing is, bring the page's CSRF tokens up to date and return null. */
async function findTrouble() {
  try {
    const response = await fetch(notice.dataset.session, {
      headers: { Accept: "application/json" },
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
    });
    if (response.type === "opaqueredirect") return "logged-out";
    const session = await response.json();
    // What one person has typed must not be sent in the name of another.
    if (session.user !== notice.dataset.user) return "other-user";
    for (const field of tokenFields()) field.value = session.csrfToken;
    return null;
  } catch {
    return "offline";
  }
}

async function triggerWhenConnected(element) {
  if (await untilConnected()) element.dispatchEvent(new Event("reconnected"));
}

for (const type of ["htmx:sendError", "htmx:timeout"]) addEventListener(type, ({ target }) => triggerWhenConnected(target));

addEventListener("htmx:beforeOnLoad", (event) => {
  const { status, responseURL: url } = event.detail.xhr;
  if (!mayBeCutOff({ status, url })) return;
  // Keep the login page out of this one.
  event.preventDefault();
  triggerWhenConnected(event.target);
});
