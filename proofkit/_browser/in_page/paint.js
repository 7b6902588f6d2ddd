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

// A ::before or ::after, as a node. The DOM gives it no box, so that is worked out from its style.
class Generated {
  constructor(host, name, style) {
    Object.assign(this, { parentElement: host, name, style, isPlaced: ["absolute", "fixed"].includes(style.position) });
  }

  // One in the flow of other content lies beside that, and covers nothing.
  static *of(node) {
    for (const name of node instanceof HTMLElement && !node.matches(REPLACED) ? PSEUDOS : []) {
      const style = getComputedStyle(node, name);
      if (style.content === "none" || style.display === "none" || style.visibility !== "visible") continue;
      const generated = new Generated(node, name, style);
      const isAlone = () => !node.children.length && !node.textContent.trim();
      if (style.opacity > 0 && (generated.isPlaced || isAlone())) yield generated;
    }
  }

  getBoundingClientRect() {
    if (!this.isPlaced) return this.parentElement.getBoundingClientRect();
    const sum = (...names) => names.reduce((total, name) => total + (parseFloat(this.style[name]) || 0), 0);
    const rim = (...sides) => sides.flatMap((side) => [`padding${side}`, `border${side}Width`]);
    const size = (name, ...sides) => sum(name, ...(this.style.boxSizing === "border-box" ? [] : rim(...sides)));
    const [width, height] = [size("width", "Left", "Right"), size("height", "Top", "Bottom")];
    const [x, y] = this.style.transformOrigin.split(" ").map(parseFloat);
    const shift = this.style.translate.split(" ").map((by, axis) => {
      return (parseFloat(by) || 0) * (by.endsWith("%") ? [width, height][axis] / 100 : 1);
    });
    const [left, top] = this.#origin();
    const moved = new DOMMatrix()
      .translate(left + sum("left", "marginLeft") + x + shift[0], top + sum("top", "marginTop") + y + (shift[1] ?? 0))
      .multiply(new DOMMatrix(this.style.transform));
    const { p1, p2, p3, p4 } = DOMQuad.fromRect({ x: -x, y: -y, width, height });
    return new DOMQuad(...[p1, p2, p3, p4].map((corner) => moved.transformPoint(corner))).getBounds();
  }

  getClientRects() {
    return [this.getBoundingClientRect()];
  }

  // The corner of the block in which it is placed.
  #origin() {
    const { position } = this.style;
    const [block] = [...ancestry(this.parentElement)].find(([, style]) => places(style, position)) ?? [];
    if (!block) return position === "fixed" ? [0, 0] : [-scrollX, -scrollY];
    const { left, top } = block.getBoundingClientRect();
    return [left + block.clientLeft - block.scrollLeft, top + block.clientTop - block.scrollTop];
  }
}

// Like `rendered`, with what the styles generate.
function* painted(start) {
  const waiting = []; // each ::after, until the rest of its element has been given
  for (const node of rendered(start)) {
    while (waiting.length && !holds(waiting.at(-1).parentElement, node)) yield waiting.pop();
    yield node;
    for (const each of Generated.of(node)) each.name === "::after" ? waiting.push(each) : yield each;
  }
  yield* waiting.reverse();
}

// How much of what lies behind a node it can hide, from 0 to 1.
function density(node) {
  if (node instanceof Generated) {
    const { content, backgroundColor, backgroundImage, opacity } = node.style;
    return opacity * (/^"\s*"$/.test(content) && backgroundImage === "none" ? alphaOf(backgroundColor) : 1);
  }
  if (!(node instanceof Element)) return Number(node instanceof Text && /\S/.test(node.data));
  const { backgroundColor, backgroundImage } = getComputedStyle(node);
  const isDrawn = node.matches(REPLACED) || node instanceof SVGGeometryElement || backgroundImage !== "none";
  return isDrawn || ownText(node) ? 1 : alphaOf(backgroundColor);
}

function extentOf(node) {
  if (node instanceof Element || node instanceof Generated) return node;
  const range = new Range();
  range.selectNode(node);
  return range;
}

// One box for each line of a node that wraps.
function boxesInView(node) {
  const options = { itself: !(node instanceof Element), position: node instanceof Generated ? node.style.position : "" };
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
    for (const node of painted()) {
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
    const itself = node instanceof Generated ? [[node, node.style]] : [];
    for (const [at, style] of [...itself, ...ancestry(elementOf(node))]) {
      const isItem = parentOf(at) && /flex|grid/.test(getComputedStyle(parentOf(at)).display);
      const z = style.zIndex !== "auto" && (style.position !== "static" || isItem) ? Number(style.zIndex) : null;
      const isLayer = z !== null || isStackingContext(style) || (style.position !== "static" && depth.length === 2);
      if (at.matches?.(TOP_LAYER)) depth.unshift(Infinity, orderOf(at));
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
