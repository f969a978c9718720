// The notices under the canvas. The server's is replaced by each response. A quote holds typed text that was not
// saved, and stays until it is closed or its field is saved.

const notices = document.getElementById("notices");
const quotes = document.getElementById("quotes");

/** Describe what a field holds now, while the page still shows the node that it belongs to. */
export function typedIn(field) {
  const { node } = field.closest("#editor").dataset;
  const label = `${field.getAttribute("aria-label")}${node ? ` of ${node}` : ""}`;
  return { label, place: `${label} ${field.id}`, text: field.value };
}

/** Show text that was not saved, and return the box that holds it. */
export function quote({ label, place, text }) {
  const message = document.getElementById("quote").content.firstElementChild.cloneNode(true);
  message.dataset.place = place;
  message.querySelector("b").textContent = label;
  message.querySelector("textarea").textContent = text;
  return quotes.appendChild(message).querySelector("textarea");
}

export function removeQuotes({ place }) {
  for (const message of [...quotes.children]) if (message.dataset.place === place) message.remove();
}

/** Remove the quotes whose field holds that very text. It was saved after all, and only the answer was lost. */
export function removeSavedQuotes(fields) {
  const saved = fields.map(typedIn);
  for (const message of [...quotes.children]) {
    const isSame = ({ place, text }) => place === message.dataset.place && text === message.querySelector("textarea").value;
    if (saved.some(isSame)) message.remove();
  }
}

export function showError(text) {
  const notice = document.getElementById("notice");
  notice.querySelector("p").textContent = text;
  notice.querySelector("[data-do]")?.remove();
  notice.dataset.severity = "error";
  notice.hidden = false;
}

notices.addEventListener("click", ({ target }) => {
  if (target.matches(".close")) target.closest(".message").hidden = true;
});
