// What is painted where, and what lies in front of what. Hit testing cannot tell: it misses whatever is inert, ignores
// the pointer, or lies outside the viewport.

const REPLACED = "img, video, canvas, iframe, object, embed, input, textarea, select, progress, meter";
const elementOf = (node) => (node instanceof Element ? node : parentOf(node));
const alphaOf = (colour) => Number(colour.match(/(?:^rgba\(.*,|\/) ([\d.]+)\)$/)?.[1] ?? 1);

// From `element` outwards, as far as the effects of its ancestors reach it.
function* ancestry(element) {
  for (let at = element; at; at = at.matches(TOP_LAYER) ? null : parentOf(at)) {
    const style = getComputedStyle(at);
    if (style.display !== "contents") yield [at, style];
  }
}

const opacityOf = (element) => [...ancestry(element)].reduce((product, [, { opacity }]) => product * opacity, 1);
const isSeen = (element) =>
  getComputedStyle(element).visibility === "visible" && isShown(element) && opacityOf(element) > 0;

// How much of what lies behind a node it can hide, from 0 to 1.
function density(node) {
  if (!(node instanceof Element)) return Number(node instanceof Text && /\S/.test(node.data));
  const { backgroundColor, backgroundImage } = getComputedStyle(node);
  const isDrawn = node.matches(REPLACED) || node instanceof SVGGeometryElement || backgroundImage !== "none";
  return isDrawn || ownText(node) ? 1 : alphaOf(backgroundColor);
}

function extentOf(node) {
  if (node instanceof Element) return node;
  const range = new Range();
  range.selectNode(node);
  return range;
}

// One box for each line of a node that wraps.
function boxesInView(node) {
  const options = { itself: !(node instanceof Element) };
  return [...extentOf(node).getClientRects()].map((rect) => inView(rect, elementOf(node), options)).filter(area);
}

function isStackingContext(style) {
  const effects = "transform translate scale rotate perspective filter backdropFilter clipPath maskImage".split(" ");
  return (
    effects.some((name) => style[name] !== "none") ||
    style.opacity < 1 ||
    style.isolation === "isolate" ||
    style.mixBlendMode !== "normal" ||
    ["fixed", "sticky"].includes(style.position) ||
    /paint|layout|content|strict|transform|opacity|filter/.test(style.contain + style.willChange)
  );
}

// The page as it is at one moment.
class Scene {
  constructor() {
    this.nodes = new Map();
    for (const node of rendered()) {
      this.nodes.set(node, { node, order: this.nodes.size, box: edges(extentOf(node).getBoundingClientRect()) });
    }
    this.all = [...this.nodes.values()];
  }

  // A quick first cut, since a mask may match thousands of elements.
  near([, top, , bottom]) {
    return this.all.filter(({ box }) => box[1] < bottom && box[3] > top);
  }

  // A level and a place in the document for each layer that holds `node`, outermost first, as CSS paints them.
  depth(node) {
    const orderOf = (each) => this.nodes.get(each)?.order ?? Infinity;
    const depth = [0, orderOf(node)];
    for (const [at, style] of ancestry(elementOf(node))) {
      const isItem = parentOf(at) && /flex|grid/.test(getComputedStyle(parentOf(at)).display);
      const z = style.zIndex !== "auto" && (style.position !== "static" || isItem) ? Number(style.zIndex) : null;
      const isLayer = z !== null || isStackingContext(style) || (style.position !== "static" && depth.length === 2);
      if (at.matches(TOP_LAYER)) depth.unshift(Infinity, orderOf(at));
      else if (isLayer && at !== document.documentElement) depth.unshift(z < 0 ? z : z + 1, orderOf(at));
    }
    return depth;
  }

  // The nodes that are painted over `node` within `box`, other than those that `whole` holds or is held by.
  *inFrontOf(node, box, whole) {
    const own = this.depth(node);
    for (const { node: other, box: itsBox } of this.near(box)) {
      if (!area(overlap(box, itsBox)) || holds(whole, other) || holds(other, whole)) continue;
      if (!density(other) || !isSeen(elementOf(other))) continue;
      const theirs = this.depth(other);
      const index = theirs.findIndex((step, at) => step !== own[at]);
      if (theirs[index] > own[index]) yield other;
    }
  }
}
