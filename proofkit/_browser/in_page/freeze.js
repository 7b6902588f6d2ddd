// Holding still whatever would move for ever, in ways that the app cannot notice, and letting it go again.

const SMIL = "animate, animateMotion, animateTransform, set";
const OWN_DOING = "play playing pause seeking seeked timeupdate waiting canplay canplaythrough".split(" ");
OWN_DOING.push("beginEvent", "repeatEvent", "endEvent", "contentvisibilityautostatechange", "scroll", "scrollend");
const CLEAR = "rgba(0, 0, 0, 0)";

let frozen = null;
const muted = new Set(); // elements whose events are proofkit's doing
const echoes = new Set(); // the events that detaching and attaching a CSS animation will cause

function mute(event) {
  if (muted.has(event.target) || muted.has(event.target.closest?.("svg"))) event.stopImmediatePropagation();
}

function muteEcho(event) {
  const echo = [...echoes].find((each) => Object.keys(each).every((key) => each[key] === event[key]));
  if (echoes.delete(echo)) event.stopImmediatePropagation();
}

function muteIn(target) {
  for (const type of OWN_DOING) target.addEventListener(type, mute, true);
  for (const type of ["animationcancel", "animationstart"]) target.addEventListener(type, muteEcho, true);
}

async function unmuteAfter(steps) {
  await Promise.allSettled(steps);
  await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve, 100)); // their last events are still queued
  if (frozen) return;
  muted.clear();
  echoes.clear();
}

muteIn(window); // before the app's own listeners

// Safe to call again: it takes in whatever has appeared since. Returns how many mutations it has seen.
function freeze() {
  if (!frozen) {
    const observer = new MutationObserver(noteMutations);
    frozen = { observer, mutations: 0, mutated: new Set(), standIns: new Map(), undo: new Map(), covers: [] };
    frozen.started = new Set();
  }
  expectMasks();
  frozen.roots = roots();
  for (const root of frozen.roots) {
    frozen.observer.observe(root, EVERY_MUTATION);
    if (root !== document) muteIn(root);
    for (const video of root.querySelectorAll("video")) if (video.loop && !video.paused) once(video, holdVideo);
    for (const svg of root.querySelectorAll("svg")) if (!svg.ownerSVGElement) once(svg, holdSmil);
    for (const progress of root.querySelectorAll("progress:indeterminate")) once(progress, holdProgress);
    hideCaret(root);
  }
  holdAnimations();
  return frozen.mutations;
}

function thaw() {
  if (!frozen) return;
  const { observer, frame, standIns, undo } = frozen;
  frozen = null;
  cancelAnimationFrame(frame);
  observer.disconnect();
  standIns.forEach((release) => release());
  unmuteAfter([...undo.values()].reverse().map((step) => step()));
}

function noteMutations(records) {
  frozen.mutations += records.length;
  for (const { target } of records) frozen.mutated.add(target instanceof Element ? target : parentOf(target));
}

const onThaw = (undo) => frozen.undo.set(undo, undo);

function once(key, hold) {
  const undo = frozen.undo.has(key) ? null : hold(key);
  if (undo) frozen.undo.set(key, undo);
}

// Unlike a style, an animation changes no attribute and starts no transition.
function restyle(element, pseudoElement, style) {
  const animation = element.animate([style, style], { pseudoElement, fill: "both" });
  animation.persist();
  return () => animation.cancel();
}

// `restyle` loses to !important, and only the style attribute wins. Values are as getComputedStyle spells them.
function insist(element, style) {
  const undo = restyle(element, null, style);
  if (Object.entries(style).every(([name, value]) => getComputedStyle(element)[name] === value)) return undo;
  undo();
  return setImportant(element, style);
}

function setImportant(element, style) {
  const hadAttribute = element.hasAttribute("style");
  const resetTransitions = setInline(element, { transitionDuration: "0s", transitionDelay: "0s" });
  const reset = setInline(element, style);
  return () => {
    reset();
    getComputedStyle(element).color; // applies that while transitions are still off
    resetTransitions();
    if (!hadAttribute && !element.getAttribute("style")) element.removeAttribute("style");
  };
}

function setInline({ style }, values) {
  const before = Object.entries(values).map(([camelCase, value]) => {
    const name = camelCase.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    const was = [name, style.getPropertyValue(name), style.getPropertyPriority(name)];
    style.setProperty(name, value, "important");
    return was;
  });
  return () => before.forEach((was) => style.setProperty(...was));
}

// In an editor the caret has the colour of the innermost element round it.
function hideCaret(root) {
  const { activeElement } = root;
  if (!activeElement || !(isField(activeElement) || activeElement.isContentEditable)) return;
  for (const element of [activeElement, ...activeElement.querySelectorAll("*")]) {
    const { caretColor, forcedColorAdjust } = getComputedStyle(element);
    if (matchMedia("(forced-colors: active)").matches && forcedColorAdjust !== "none") once(element, blendCaret);
    else if (caretColor !== CLEAR) onThaw(insist(element, { caretColor: CLEAR }));
  }
}

// Forced colours allow only the system's own. So the caret takes that of its background, and stops blinking.
function blendCaret(element) {
  return setImportant(element, { caretColor: isField(element) ? "Field" : "Canvas", caretAnimation: "manual" });
}

// On every frame, since an app that renders again starts its spinner again.
function holdAnimations() {
  cancelAnimationFrame(frozen.frame);
  frozen.frame = requestAnimationFrame(holdAnimations);
  const animations = frozen.roots.flatMap((root) => root.getAnimations());
  for (const [animation, release] of frozen.standIns) {
    if (animation.playState === "running") continue;
    release();
    frozen.standIns.delete(animation);
  }
  const endless = animations.filter(
    ({ effect, playState }) => playState === "running" && effect.getComputedTiming().endTime === Infinity,
  );
  for (const animation of endless) frozen.standIns.set(animation, replaceWithPose(animation));
  if (endless.length) redrawLayers();
}

// The compositor plays animations ahead of the page, and goes on showing its own last value unless the page's changes.
// A pose that equals what the page last computed would never appear. So for one frame everything gets a clip that
// cuts nothing off, and as that comes and goes every layer is drawn afresh.
function redrawLayers() {
  const unclip = restyle(document.documentElement, null, { clipPath: "inset(-1000000px)" });
  onThaw(unclip); // A hidden frame is never drawn.
  requestAnimationFrame(() => requestAnimationFrame(unclip));
}

// Detach the effect: pause() would stop the page's own CSS from controlling the animation afterwards.
function replaceWithPose(animation) {
  const { effect, animationName } = animation;
  const { target, pseudoElement } = effect;
  const expect = (type) => animationName && echoes.add({ type, target, animationName });
  expect("animationcancel");
  const pose = new Animation(new KeyframeEffect(effect), null);
  effect.target = null;
  // With no iterations the pose is over at once. A paused one would keep a layer, whose pixels depend on its past.
  const strike = (phase) => pose.effect.updateTiming({ delay: 0, fill: "both", iterations: 0, iterationStart: phase });
  const opacityAt = (phase) => {
    strike(phase);
    const { opacity, visibility } = getComputedStyle(target, pseudoElement);
    return visibility === "visible" ? Number(opacity) : 0;
  };
  pose.currentTime = 0;
  // Something that blinks or pulses is shown at its most visible.
  strike([0, 0.25, 0.5, 0.75].reduce((best, phase) => (opacityAt(phase) > opacityAt(best) ? phase : best)));
  return () => {
    pose.cancel();
    if (animation.playState !== "idle") expect("animationstart");
    effect.target = target;
  };
}

function holdVideo(video) {
  const { currentTime } = video;
  muted.add(video);
  video.pause();
  video.currentTime = 0;
  return async () => {
    const sought = new Promise((resolve) => {
      const timer = setInterval(() => video.seeking || resolve(clearInterval(timer)), 10);
    });
    video.currentTime = currentTime;
    await Promise.all([video.play(), sought]);
  };
}

function holdSmil(svg) {
  const isEndless = (each) =>
    ["repeatCount", "repeatDur"].some((name) => each.getAttribute(name) === "indefinite") ||
    /\.(begin|end)/.test(each.getAttribute("begin"));
  const animations = [...svg.querySelectorAll(SMIL)];
  if (svg.animationsPaused() || !animations.some(isEndless)) return null;
  svg.pauseAnimations();
  // They share one clock, and turning it back would play the finite ones again.
  if (!animations.every(isEndless)) return () => svg.unpauseAnimations();
  const time = svg.getCurrentTime();
  muted.add(svg);
  svg.setCurrentTime(0);
  return () => {
    svg.setCurrentTime(time);
    svg.unpauseAnimations();
  };
}

// Chromium paints this bar from the wall clock, which nothing stops. So it is drawn again as it looks at its start.
function holdProgress(progress) {
  const { appearance, backgroundColor, borderTopStyle, accentColor, height } = getComputedStyle(progress);
  if (appearance === "none" || backgroundColor !== CLEAR || borderTopStyle !== "none") return null;
  const accent = accentColor === "auto" ? "#0075ff" : accentColor;
  return restyle(progress, null, {
    appearance: "none",
    contentVisibility: "hidden",
    background: `linear-gradient(to right, ${accent} 20%, light-dark(#e4e4e4, #3b3b3b) 20%)`,
    clipPath: `inset(25% 0 round calc(${height} / 4))`,
  });
}
