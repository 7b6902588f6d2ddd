// An app that fills the viewport scrolls in a pane, and not as a document. For a full page the pane is made tall.

const ROUNDS = 3; // of growing, since a pane may hold another, or fill itself for ever

function overflowOf(element) {
  const isViewports = element === document.body && getComputedStyle(document.documentElement).overflow === "visible";
  const scrolls = /auto|scroll/.test(getComputedStyle(element).overflowY) && !isViewports && !isField(element);
  if (element instanceof HTMLIFrameElement) {
    const inner = element.contentDocument?.scrollingElement;
    return inner ? inner.scrollHeight - inner.clientHeight : 0;
  }
  return scrolls && element !== document.documentElement ? element.scrollHeight - element.clientHeight : 0;
}

// A small pane, such as a log or a menu, is meant to be seen as it is.
function largePanes() {
  const isLarge = (element) => element.clientHeight >= innerHeight / 2 && element.clientWidth >= innerWidth / 3;
  const isInView = (element) => boxesInView(element).some(([left, , right]) => left < innerWidth && right > 0);
  return elements().filter((each) => isLarge(each) && overflowOf(each) > 1 && isSeen(each) && isInView(each));
}

// Returns whether any has grown, and the large panes that still hold more than they show.
function unrollPanes() {
  frozen.isShell ??= view().whole[3] - view().whole[1] < 1.5 * innerHeight;
  frozen.rounds ??= 0;
  const canGrow = (pane) => [...ancestry(pane)].at(-1)[0] === document.documentElement; // not in the top layer
  while (frozen.isShell && frozen.rounds < ROUNDS) {
    const panes = largePanes().filter(canGrow);
    if (!panes.length) break;
    frozen.rounds++;
    grow(panes);
  }
  return { grown: frozen.rounds > 0, cut: largePanes().map(selectorOf) };
}

// Lays the page out as a taller window would. The window stays as it is, since the app would see that change.
function grow(panes) {
  const root = document.documentElement;
  const heights = new Map();
  for (const pane of panes) {
    for (const [at, { height }] of ancestry(pane)) {
      const wanted = Math.ceil(Math.max(parseFloat(height), at === root ? innerHeight : 0) + overflowOf(pane));
      if (wanted > (heights.get(at) ?? 0)) heights.set(at, wanted);
    }
  }
  muted.add(document);
  for (const scroller of [...heights.keys()].map((each) => each.contentDocument?.scrollingElement ?? each)) {
    const top = scroller.scrollTop;
    muted.add(scroller);
    onThaw(() => scroller.scrollTo({ top, behavior: "instant" }));
  }
  onThaw(restyle(root, null, { translate: "0px" })); // so that what is fixed is placed in the root
  for (const [element, height] of heights) {
    onThaw(insist(element, { minHeight: `${height}px` }));
    if (!panes.includes(element)) onThaw(restyle(element, null, { height: `${height}px` })); // for those that fill it
  }
}
