// Where things are. A box is [left, top, right, bottom] in this frame's viewport.

const TOP_LAYER = ":modal, :popover-open";
const DIALOGS = "dialog, [role=dialog], [role=alertdialog]";
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
const edges = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);
const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];

function holds(outer, inner) {
  while (inner && inner !== outer) inner = parentOf(inner);
  return Boolean(inner);
}

// Whether an ancestor with this style is what an absolute or a fixed element is placed in. When in doubt, it is not.
function places(style, position) {
  const isTransformed = ["transform", "translate", "scale", "rotate"].some((name) => style[name] !== "none");
  const placesAll = (isTransformed || /paint|layout|content|strict/.test(style.contain)) && style.display !== "inline";
  return style.display !== "contents" && (placesAll || (position === "absolute" && style.position !== "static"));
}

// The part of `box` that `element` and the panes round it leave in view. When in doubt, more of it.
function clipped(box, element, { itself = true, position = "static" } = {}) {
  // `position` becomes that of the nearest element so far that `box` moves with.
  for (let at = element; at && at !== document.documentElement; at = parentOf(at)) {
    const style = getComputedStyle(at);
    if (["absolute", "fixed"].includes(position) && !places(style, position)) {
      if (at.matches(TOP_LAYER)) break;
      continue;
    }
    if (itself || at !== element) box = overlap(box, leftInView(at, style));
    if (at.matches(TOP_LAYER)) break;
    position = style.display === "contents" ? "static" : style.position;
  }
  return box;
}

function leftInView(pane, style) {
  // The body's overflow is the viewport's, unless the root has one of its own.
  const isViewports = pane === document.body && getComputedStyle(document.documentElement).overflow === "visible";
  const canClip = /block|flex|grid|flow-root|list-item|table-cell/.test(style.display) && !isViewports;
  const containsPaint = /paint|content|strict/.test(style.contain);
  const cuts = (overflow) => canClip && (overflow !== "visible" || containsPaint) && style.overflowClipMargin === "0px";
  const [left, top, right, bottom] = edges(pane.getBoundingClientRect());
  const [x, y] = [style.overflowX, style.overflowY].map((overflow) => (cuts(overflow) ? 0 : Infinity));
  return [left - x, top - y, right + x, bottom + y];
}

// Like `clipped`, for one of the rectangles of `element` or of its text.
function inView(rect, element, options) {
  const [a, b, c, d] = clipped(edges(rect), element, options);
  // A closed shadow root can move it out of a pane unseen.
  const [x, y] = [rect.left + rect.width / 2, rect.top + rect.height / 2];
  const isCut = x < a - 1 || x > c + 1 || y < b - 1 || y > d + 1;
  return isCut && holds(element, element.getRootNode().elementFromPoint(x, y)) ? edges(rect) : [a, b, c, d];
}

// The part of an element that is in view, in shares of its width and height.
function visiblePart(element) {
  const rect = element.getBoundingClientRect();
  const { left, top, width, height } = rect;
  const [a, b, c, d] = inView(rect, element, { itself: false });
  return [(a - left) / width, (b - top) / height, (c - left) / width, (d - top) / height];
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
