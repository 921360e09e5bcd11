// Makes one tree like another, and changes only what differs, so that scrolling, typing, focus,
// selected text and opened queries stay as they are.

// These belong to the reader and to the clock, not to the server.
const ownAttributes = ["open", "data-ago"];

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!ownAttributes.includes(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map(child => [spare.get(identity(child))?.shift(), child]);
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  pairs.forEach(([match, child], i) => {
    // Moving a node would end its selection and its focus, so the others make way for it.
    if (match?.parentNode === old && old.childNodes[i] !== match && inUse(match)) {
      while (old.childNodes[i] !== match) old.childNodes[i].remove();
    }
    if (!match || old.childNodes[i] !== match) old.insertBefore(match ?? child, old.childNodes[i] ?? null);
    if (match) patch(match, child);
  });
}

// A node becomes only another of the same identity. So a row stays its rollout's, and a command is never
// rewritten: what a person has selected is copied as it was, or is gone.
function identity(node) {
  return [node.nodeName, node.id, node.nodeName === "CODE" ? node.textContent : ""].join(" ");
}

function inUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
}
