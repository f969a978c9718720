// Warns before the YAML tab is left with text that is not in the draft.

const form = document.querySelector("form.yaml");
const text = form.elements.definition;
let isSending = false;

form.addEventListener("formdata", () => (isSending = true));
addEventListener("pageshow", () => (isSending = false));
addEventListener("beforeunload", (event) => {
  if (!isSending && ("refused" in form.dataset || text.value !== text.defaultValue)) event.preventDefault();
});
