// Where a mask belongs: on what can be seen of its element, less its holes, where something lies in front of that.

let scene = null;
let announced = []; // {mask, element, covers}
const hiding = []; // how to undo `hideMasked`

// Python names each element by this event, since Playwright's selectors cannot be run here.
function hearMask(event) {
  const [element] = event.composedPath();
  event.stopImmediatePropagation();
  if (!scene?.nodes.has(element)) scene = new Scene();
  announced.push({ mask: event.detail, element, covers: coversOf(element) });
  event.preventDefault();
}

// Begins a picture.
function expectMasks() {
  addEventListener("proofkit-masked", hearMask, true); // anew, since document.open() drops every listener
  showMasked();
  [scene, announced] = [null, []];
}

// A line of text is often a little taller than its element, with nothing painted in the difference.
function isWithin([left, top, right, bottom], outer) {
  const slack = Math.min((bottom - top) / 4, 8);
  return left > outer[0] - 1 && right < outer[2] + 1 && top >= outer[1] - slack && bottom <= outer[3] + slack;
}

// Its own boxes, and those of whatever it holds that is painted outside them.
function coversOf(element) {
  const covers = [];
  const isCovered = (box) => covers.some((each) => isWithin(box, each.box));
  for (const node of painted(element)) {
    if (node !== element && (isCovered(edges(extentOf(node).getBoundingClientRect())) || !density(node))) continue;
    const boxes = isSeen(elementOf(node)) ? boxesInView(node).filter((box) => !isCovered(box)) : [];
    covers.push(...boxes.map((box) => ({ box, holes: holesIn(box, node, element) })));
  }
  return covers;
}

// A dialog's backdrop, or a faint tint, makes no hole.
function isVeil(node) {
  const isLarge = area(edges(node.getBoundingClientRect())) >= (innerWidth * innerHeight) / 2;
  return density(node) * opacityOf(elementOf(node)) < (isLarge ? 0.95 : 0.4);
}

function holesIn(box, node, whole) {
  const inFront = [...scene.inFrontOf(node, box, whole)];
  return inFront.flatMap((other) => {
    const isText = other instanceof Text;
    if (!isText && isVeil(other)) return [];
    // The lines above and below a mask reach into it.
    const isOver = ([left, top, right, bottom], itsBox) =>
      right - left >= 1 && bottom - top >= (isText ? (itsBox[3] - itsBox[1]) / 2 : 1);
    return boxesInView(other).filter((itsBox) => isOver(overlap(box, itsBox), itsBox));
  });
}

// Each masked element's covers, and the messages that they hide because those are part of it.
function masked() {
  return announced.map(({ mask, element, covers }) => {
    const messages = [...element.querySelectorAll(DIALOGS)].filter(isSeen).map(selectorOf);
    return { mask, covers, messages };
  });
}

// The covers that a mask of the whole of this frame element would have.
function frameCovers(frame) {
  scene ??= new Scene();
  return coversOf(frame);
}

// Through a hole one might see what is masked, so that is not painted at all. Then a wrong hole gives nothing away.
function hideMasked() {
  onThaw(showMasked);
  for (const { element } of announced) {
    const isOutermost = (part) => ![...ancestry(part)].some(([at]) => at !== part && holds(element, at));
    for (const part of [...rendered(element)].filter((node) => node instanceof Element && isOutermost(node))) {
      hiding.push(insist(part, getComputedStyle(part).display === "contents" ? { color: CLEAR } : { opacity: "0" }));
    }
  }
}

function showMasked() {
  while (hiding.length) hiding.pop()();
}

// A secret cannot be taken out of its text, so its mask has holes only where nothing at all can show through.
function solidOver(node, box) {
  scene ??= new Scene();
  const isPlain = ({ filter, maskImage, mixBlendMode }) =>
    filter === "none" && maskImage === "none" && mixBlendMode === "normal";
  return [...scene.inFrontOf(node, box, node)].flatMap((other) => {
    if (!(other instanceof HTMLElement) || opacityOf(other) < 1) return [];
    const { backgroundColor, backgroundClip, borderRadius } = getComputedStyle(other);
    if (alphaOf(backgroundColor) < 1 || backgroundClip !== "border-box" || borderRadius.includes("%")) return [];
    if (![...ancestry(other)].every(([, style]) => isPlain(style))) return [];
    const inset = Math.max(...borderRadius.match(/[\d.]+/g)) / 3 + 2; // clear of its corners, however pixels round
    const [a, b, c, d] = edges(other.getBoundingClientRect());
    const mask = [box[0] - 2, box[1] - 2, box[2] + 2, box[3] + 2];
    const hole = overlap(mask, [a + inset, b + inset, c - inset, d - inset]);
    const isOnTop = (x, y) => holds(other, other.getRootNode().elementFromPoint(hole[x], hole[y]));
    return area(hole) && [0, 2].every((x) => [1, 3].every((y) => isOnTop(x, y))) ? [hole] : [];
  });
}
