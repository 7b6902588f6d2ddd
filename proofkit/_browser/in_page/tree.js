// Walking the document as it is rendered, through shadow roots. Each frame runs a copy of its own.

const closedRoots = new WeakMap(); // by host; only DevTools can find these
const rootOf = (element) => element.shadowRoot ?? closedRoots.get(element);

function adopt(root) {
  closedRoots.set(root.host, root);
}

function childrenOf(node) {
  if (node instanceof HTMLDetailsElement && !node.open) return node.querySelectorAll(":scope > summary");
  const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
  return assigned.length ? assigned : (rootOf(node) ?? node).childNodes;
}

// Every node from `start` down, in reading order, except within elements that are not displayed.
function* rendered(start = document.documentElement) {
  const stack = start ? [start] : [];
  while (stack.length) {
    const node = stack.pop();
    if (node instanceof Element && getComputedStyle(node).display === "none") continue;
    yield node;
    const children = childrenOf(node);
    for (let index = children.length - 1; index >= 0; index--) stack.push(children[index]);
  }
}

const elements = () => [...rendered()].filter((node) => node instanceof Element);

function roots(root = document, found = []) {
  found.push(root);
  for (const element of root.querySelectorAll("*")) if (rootOf(element)) roots(rootOf(element), found);
  return found;
}

const EVERY_MUTATION = { subtree: true, childList: true, characterData: true, attributes: true };
const PSEUDOS = ["::before", "::after"];
