// Makes the page equal to the server's HTML but keeps its elements, and so the focus, scrolling and unsaved typing.

const identity = (node) => `${node.nodeName}#${node.id ?? ""}`;

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("input, textarea, select")) return morphControl(old, fresh);
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  // Whether a <details> is open is the user's choice.
  const isOurs = ({ name }) => name !== "open";
  for (const { name } of [...old.attributes].filter(isOurs)) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of [...fresh.attributes].filter(isOurs)) {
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
    // An element that moves loses the focus, so what is in its way is removed instead.
    let match = at;
    while (match && identity(match) !== identity(child) && (child.id || !(match.id && wanted.has(identity(match))))) {
      match = match.nextSibling;
    }
    if (match && identity(match) === identity(child)) {
      while (at !== match) at = removed(at);
      morph(match, child);
      at = match.nextSibling;
    } else {
      old.insertBefore(child, at);
    }
  }
  while (at) at = removed(at);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
