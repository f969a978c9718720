// Updates the page in place to match the server's HTML. Reusing elements keeps focus, scrolling and unsaved typing.

const identity = (node) => `${node.nodeName}#${node.id ?? ""}`;

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // The page's scripts are in charge of this element for as long as the server sends it.
  if ("keep" in old.dataset) return;
  if (old.matches("input, textarea, select")) return morphControl(old, fresh);
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  // Whether a <details> is open is the user's choice.
  const isCopied = ({ name }) => name !== "open";
  for (const { name } of [...old.attributes].filter(isCopied)) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of [...fresh.attributes].filter(isCopied)) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function morphControl(old, fresh) {
  const typed = old.value;
  const wanted = fresh.value;
  copyAttributes(old, fresh);
  if (old.innerHTML !== fresh.innerHTML) old.replaceChildren(...fresh.childNodes);
  const value = old.isUnsent ? typed : wanted;
  if (old.value !== value) old.value = value;
}

function morphChildren(old, fresh) {
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(identity));
  let at = old.firstChild;
  for (const child of children) {
    const match = findMatch(child, at, wanted);
    if (match) {
      // Moving an element would take away its focus, so remove the nodes before it instead.
      while (at !== match) at = removeAndAdvance(at);
      morph(match, child);
      at = match.nextSibling;
    } else {
      old.insertBefore(child, at);
    }
  }
  while (at) at = removeAndAdvance(at);
}

/** Find the old node, from `start` on, that can become `child`. The nodes before it will be removed. */
function findMatch(child, start, wanted) {
  for (let node = start; node; node = node.nextSibling) {
    if (identity(node) === identity(child)) return node;
    // Reusing text is not worth an element, and an element without an id is not worth one whose id is still wanted.
    if (child.nodeType !== Node.ELEMENT_NODE || (!child.id && node.id && wanted.has(identity(node)))) break;
  }
  return null;
}

function removeAndAdvance(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
