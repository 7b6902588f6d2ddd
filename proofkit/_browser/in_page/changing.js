// Naming the element that changes within a box, by a selector that `mask=` takes.

function selectorOf(element) {
  const root = element.getRootNode();
  const isOnly = (selector) => root.querySelectorAll(selector).length === 1;
  const prefix = root.host ? `${selectorOf(root.host)} ` : "";
  const classes = [...element.classList].map((name) => `${element.localName}.${CSS.escape(name)}`);
  const testId = element.dataset?.testid && `[data-testid="${CSS.escape(element.dataset.testid)}"]`;
  const name = [element.id && `#${CSS.escape(element.id)}`, testId, ...classes].filter(Boolean).find(isOnly);
  if (name) return prefix + name;
  const tag = CSS.escape(element.localName);
  if (element === document.body || element === document.documentElement) return tag;
  const siblings = [...element.parentNode.children].filter((each) => each.localName === element.localName);
  const step = siblings.length > 1 ? `${tag}:nth-of-type(${siblings.indexOf(element) + 1})` : tag;
  return element.parentElement ? `${selectorOf(element.parentElement)} > ${step}` : prefix + step;
}

// A locator cannot look into a closed shadow root, so its host is what gets masked.
function reachable(element) {
  for (let root = element.getRootNode(); root.host; root = root.host.getRootNode()) {
    if (root.mode === "closed") element = root.host;
  }
  return element;
}

function changing(box) {
  const boxOf = (element) => edges(element.getBoundingClientRect());
  const smallest = (candidates) => candidates.sort((a, b) => area(boxOf(a)) - area(boxOf(b)))[0];
  const share = (element) => area(overlap(box, boxOf(element))) / area(box);
  const isPart = (element) => element !== document.body && element !== document.documentElement;
  const all = elements().filter(isPart).reverse(); // of two with one size, the inner comes first
  const running = roots().flatMap((root) => root.getAnimations().filter((each) => each.playState === "running"));
  const animationOf = (element) => running.find(({ effect }) => effect.target === element);
  const isActive = (element) => animationOf(element) || frozen?.mutated.has(element);
  const active = smallest(all.filter((element) => isActive(element) && share(element) > 0));
  const around = smallest(all.filter((element) => share(element) > 0.99));
  const element = active ?? around ?? smallest(all.filter((each) => share(each) > 0.5)) ?? document.documentElement;
  const timing = animationOf(element)?.effect.getComputedTiming();
  return {
    name: selectorOf(element),
    mask: selectorOf(reachable(share(element) > 0.99 ? element : (around ?? element))),
    secondsLeft: timing ? (timing.endTime - timing.localTime) / 1000 : null,
  };
}
