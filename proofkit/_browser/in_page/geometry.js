// Where things are. A box is [left, top, right, bottom] in this frame's viewport.

const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
const edges = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);
const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];

// The part of `box` that the scrolling elements from `element` upwards leave in view. When in doubt, more of it.
function clipped(box, element) {
  for (; element && element !== document.body && element !== document.documentElement; element = parentOf(element)) {
    const { overflowX, overflowY, display, position } = getComputedStyle(element);
    const clips = [overflowX, overflowY].every((overflow) => ["auto", "scroll", "hidden"].includes(overflow));
    if (clips && /block|flex|grid|flow-root/.test(display)) box = overlap(box, edges(element.getBoundingClientRect()));
    if (position === "absolute" || position === "fixed") break;
  }
  return box;
}

function visibleShare(element) {
  const box = edges(element.getBoundingClientRect());
  const escapes = ["absolute", "fixed"].includes(getComputedStyle(element).position);
  return escapes ? 1 : area(clipped(box, parentOf(element))) / (area(box) || 1);
}

// What the user sees of this frame, and its whole document. On a phone the first can be smaller than the viewport.
function view() {
  const { offsetLeft, offsetTop, width, height, scale } = visualViewport;
  const { scrollWidth = width, scrollHeight = height } = document.scrollingElement ?? {};
  // A document that is read from the right or from the bottom overflows the other way.
  const { direction, writingMode } = getComputedStyle(document.body ?? document.documentElement);
  const [vertical, reversed] = [writingMode !== "horizontal-tb", direction === "rtl"];
  const left = ((vertical ? writingMode.endsWith("-rl") : reversed) ? innerWidth - scrollWidth : 0) - scrollX;
  const top = (vertical && reversed ? innerHeight - scrollHeight : 0) - scrollY;
  const whole = [left, top, left + scrollWidth, top + scrollHeight];
  return { offset: [offsetLeft, offsetTop], size: [width, height], scale, whole, innerWidth };
}
