// Telling proofkit what is shown and clicked during a recording.

const CONTEXT = 1024; // characters sent on either side of a change, which may complete a secret
const tell = (kind, value) => proofkitHears(JSON.stringify({ kind, value }));

let watching = null;

// A recording that has just begun needs to be told `everything`, even if another has heard it already.
function watch(everything) {
  if (!watching) {
    const observer = new MutationObserver(noteChanges);
    watching = { observer, changed: new Set(), fields: new Map(), told: "", timer: null };
  }
  if (everything) watching.told = "";
  lookAgain();
}

function unwatch() {
  if (!watching) return;
  lookAgain();
  watching.observer.disconnect();
  clearTimeout(watching.timer);
  watching = null;
}

function noteChanges(records) {
  if (!watching.changed.size) requestAnimationFrame(readChanges);
  for (const { type, target, addedNodes } of records) {
    for (const node of type === "childList" ? addedNodes : [target]) watching.changed.add(node);
  }
  markStale();
}

function markStale() {
  if (!watching) return;
  watching.stale = true;
  planPoll();
}

// A page with no fields and no changes is left asleep.
function planPoll() {
  if (watching.stale || watching.fields.size) watching.timer ??= setTimeout(poll, 100);
}

// Runs just before a frame is painted, so it sees what lasts for only that frame.
function readChanges() {
  if (!watching) return;
  if (performance.now() >= watching.notBefore) return lookAgain();
  // Restyling a large part of the page can happen on every frame. That is left to the next whole look.
  const isSmall = (node) => !(node instanceof Element) || node.getElementsByTagName("*").length < 200;
  const texts = [...watching.changed].filter((node) => node.isConnected && isSmall(node)).map(textOf);
  const news = texts.filter((text) => !watching.told.includes(text));
  watching.changed.clear();
  if (news.length) tell("text", news.join("\n"));
}

// A script can fill a field without any mutation or event.
function poll() {
  watching.timer = null;
  for (const [field, text] of watching.fields) {
    if (fieldText(field) !== text) noteChanges([{ target: field }]);
    watching.fields.set(field, fieldText(field));
  }
  if (watching.stale && performance.now() >= watching.notBefore) lookAgain();
  planPoll();
}

function lookAgain() {
  const began = performance.now();
  watching.fields.clear();
  for (const root of roots()) {
    watching.observer.observe(root, EVERY_MUTATION);
    for (const field of root.querySelectorAll("input, textarea")) watching.fields.set(field, fieldText(field));
  }
  const text = textOf();
  if (text !== watching.told) tell("text", changedPart(watching.told, text));
  watching.changed.clear();
  // However large the page, reading it takes no more than a tenth of its time.
  const notBefore = performance.now() + Math.max(100, 10 * (performance.now() - began));
  Object.assign(watching, { told: text, stale: false, notBefore });
  planPoll();
}

function changedPart(before, after) {
  let [start, end] = [0, 0];
  while (start < after.length && before[start] === after[start]) start++;
  while (end < after.length - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  return after.slice(Math.max(0, start - CONTEXT), after.length - end + CONTEXT).toWellFormed();
}

// These can reveal text through CSS alone.
for (const type of ["pointerover", "focusin", "change", "toggle", "transitionrun", "animationstart"]) {
  addEventListener(type, markStale, { capture: true, passive: true });
}

addEventListener(
  "pointerdown",
  ({ isTrusted, clientX, clientY }) => {
    if (!watching || !isTrusted) return;
    const { offsetLeft, offsetTop, scale } = visualViewport;
    tell("click", [(clientX - offsetLeft) * scale, (clientY - offsetTop) * scale]);
  },
  { capture: true, passive: true },
);
