// Showing what a still is of, wherever the page is scrolled, and knowing when it has arrived.

let pictured = null; // the element that a still is of, or the frame that holds it
addEventListener("proofkit-pictured", (event) => (pictured = event.composedPath()[0]), true);

// Chromium puts off drawing some things until they are near the viewport.
function drawOffScreen() {
  const skippable = elements().filter((element) => getComputedStyle(element).contentVisibility === "auto");
  for (const element of skippable) {
    const { contain } = getComputedStyle(element);
    muted.add(element);
    // What `auto` contains stays contained, or margins and overflow would move.
    const containment = contain === "strict" || contain.includes("size") ? {} : { contain: "content" };
    onThaw(insist(element, { contentVisibility: "visible", ...containment }));
  }
}

// Starts the lazy images and frames within `box`, as scrolling there would.
function loadLazy(box) {
  for (const element of frozen.roots.flatMap((root) => [...root.querySelectorAll("[loading=lazy i]")])) {
    if (element.complete || frozen.started.has(element) || !element.checkVisibility()) continue;
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const itsBox = clipped([left, top, right + 1, bottom + 1], element); // It may have no size yet.
    if (!area(overlap(box, itsBox)) || area(overlap(itsBox, [0, 0, innerWidth, innerHeight]))) continue;
    frozen.started.add(element);
    element.loading = "eager";
    element.loading = "lazy";
  }
}

// The URLs of the players that have nothing to show yet. Their requests cannot tell: those may never end.
function loadingMedia() {
  const players = (frozen?.roots ?? []).flatMap((root) => [...root.querySelectorAll("video, audio[controls]")]);
  const isWaiting = (player) =>
    player.seeking || (player.networkState === player.NETWORK_LOADING && player.readyState < player.HAVE_CURRENT_DATA);
  return players.filter((player) => isWaiting(player) && player.checkVisibility()).map((player) => player.currentSrc);
}

// Whether `element` is drawn over the pictured one anywhere in `box`.
function isOver(element, box) {
  const [left, top, right, bottom] = overlap(box, edges(element.getBoundingClientRect()));
  if (right - left < 1 || bottom - top < 1) return false;
  const steps = [0.02, 0.25, 0.5, 0.75, 0.98];
  const topAt = (x, y) => element.getRootNode().elementFromPoint(left + x * (right - left), top + y * (bottom - top));
  return steps.some((x) => steps.some((y) => holds(element, topAt(x, y))));
}

// A header, footer or sidebar, which lies over the element only because of where the page is scrolled.
function isBar(element) {
  const message = `${DIALOGS}, [popover], [role=alert], [role=status]`;
  if (element.matches(message)) return false;
  if (getComputedStyle(element).position === "sticky") return true;
  const { left, top, right, bottom, height } = element.getBoundingClientRect();
  const { clientWidth } = document.documentElement;
  return left < 1 && right > clientWidth - 1 && height < innerHeight / 2 && (top < 1 || bottom > innerHeight - 1);
}

// Hides the bars over the pictured element. A dialog or a toast may be the point, so that stays, and is named.
function uncover(box) {
  const isApart = (element) => !holds(element, pictured) && !holds(pictured, element);
  const floats = (element) => ["fixed", "sticky"].includes(getComputedStyle(element).position);
  const floating = pictured ? elements().filter((each) => floats(each) && isApart(each) && isSeen(each)) : [];
  const over = floating.filter((element) => isOver(element, box));
  pictured = null;
  for (const bar of over.filter(isBar)) onThaw(insist(bar, { opacity: "0" }));
  return { hidden: over.filter(isBar).length, over: over.filter((each) => isSeen(each)).map(selectorOf) };
}

function reveal(box) {
  loadLazy(box);
  const isForeign = window !== top && (origin === "null" || origin !== [...location.ancestorOrigins].at(-1));
  return { ...uncover(box), foreign: isForeign ? location.href : null };
}
