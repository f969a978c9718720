// The editor's entry point. The page has no editing logic: it posts what the user did, and shows the response.

import { focusCanvas, selection } from "./canvas.js";
import "./dragging.js";
import { typedIn } from "./notices.js";
import { afterSaving, editor, isUnsettled, request, select, unsentFields } from "./server.js";
import "./suggestions.js";

const search = document.getElementById("palette-search");
const fieldsOf = (query) => Object.fromEntries(new URLSearchParams(query));
const isTyping = (element) => element.matches("textarea, input:not([type=file])");

function perform(control, more = {}, typed = null) {
  const change = { ...(control.closest("[data-on-selected]") && selection()), ...fieldsOf(control.dataset.do), ...more };
  request({ change, typed, viewChange: change.action === "try" ? { passes: "" } : {} });
}

function save(control) {
  control.isUnsent = false;
  const value = control.type === "file" ? { file: control.files[0] } : { text: control.value };
  perform(control, value, isTyping(control) ? typedIn(control) : null);
}

function showPass(control, number) {
  const others = editor.dataset.passes;
  request({ viewChange: { passes: `${others}${control.closest("[data-container]").dataset.container}:${Math.max(number - 1, 0)}` } });
}

editor.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.do) perform(button);
  else if (button?.dataset.pass) showPass(button, button.dataset.pass);
  else if (button && "select" in button.dataset) select(fieldsOf(button.dataset.select), "settings");
});

// Pressing a link saves the field that was being typed in. The answer may come before or after the click.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || !isUnsettled()) return;
  event.preventDefault();
  afterSaving(() => location.assign(link.href));
});

editor.addEventListener("input", ({ target }) => {
  if (isTyping(target)) target.isUnsent = true;
  if (target === search) filterPalette();
});

editor.addEventListener("change", ({ target }) => {
  if ("pass" in target.dataset) {
    target.isUnsent = false;
    showPass(target, target.value);
  } else if (target.dataset.do && !isTyping(target)) save(target);
});

editor.addEventListener("focusout", ({ target }) => target.isUnsent && target.dataset.do && save(target));

editor.addEventListener("submit", (event) => {
  event.preventDefault();
  perform(event.target, Object.fromEntries(new FormData(event.target)));
});

addEventListener("beforeunload", (event) => {
  if (isUnsettled() || unsentFields().length) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.defaultPrevented || event.isComposing) return;
  if (key === "Escape") focusCanvas();
  else if (target === search && ["Enter", "ArrowDown"].includes(key)) takeFirstMatch(key);
  else if (key === "Enter" && !event.shiftKey && isTyping(target) && target.dataset.do) (target.isUnsent || target.value) && save(target);
  else if (isTyping(target) || !search) return;
  else if (key === "/") search.select();
  else if ((event.ctrlKey || event.metaKey) && ["z", "y"].includes(key.toLowerCase())) {
    request({ change: { action: key === "y" || event.shiftKey ? "redo" : "undo" } });
  } else return;
  event.preventDefault();
});

const paletteButtons = () => [...editor.querySelectorAll("#palette [data-type]")];

function filterPalette() {
  const words = search.value.trim().toLowerCase();
  const buttons = paletteButtons();
  const named = buttons.filter((button) => button.dataset.type.includes(words));
  for (const button of buttons) {
    button.hidden = named.length ? !named.includes(button) : !button.title.toLowerCase().includes(words);
  }
}

function takeFirstMatch(key) {
  const first = paletteButtons().find((button) => !button.hidden);
  if (key === "ArrowDown") return first?.focus();
  first?.click();
  if (first) search.value = "";
}

editor.addEventListener("shown", ({ detail: { focus } }) => {
  if (search) filterPalette();
  // After a move, the focused element may show a different node, which Delete would then remove.
  const isFocusStale = !focus && editor.dataset.node && document.activeElement.matches(".graph-node");
  if (focus === "canvas" || isFocusStale) return focusCanvas();
  const area = document.getElementById(focus);
  const controls = "input, textarea, select";
  const control = area?.matches(controls) ? area : area?.querySelector(controls);
  (control ?? area)?.focus();
  if (control?.matches("input")) control.select();
});
