// What a user would make of the page. Nothing that was typed leaves it: a field is known by its name.

const BUSY = 'progress:not([value]), [role="progressbar"]:not([aria-valuenow]), [aria-busy="true"]';
const BUSY_NAME = /spinner|skeleton|(^|[\s_-])loader($|\s)/i;
const BUSY_TEXT = /^(loading|saving|sending|please wait)\W*$|^\w+ing\b[\w ]{0,30}(…|\.\.\.)$/i;
const COMPLAINT =
  /\b(errors?|fail\w*|sorry|unable|unavailable|unsaved|offline|cannot|not|problem|wrong|again|retry\w*|lost)\b|n['’]t\b/i;
const ASSURANCE =
  /\b(saved|sent|placed|submitted|added|updated|created|deleted|done|success\w*)\W*$|^(saved (to|at|as)|thank)/i;
const LONGEST = 120; // characters of a message
const MOST = 20;

const typed = new Map(); // by field, what the user last put there

addEventListener(
  "input",
  (event) => {
    const [field] = event.composedPath();
    if (isField(field) && [...UNREADABLE_INPUTS, "file", "search"].every((type) => field.type !== type)) {
      typed.set(field, field.value.trim());
    }
  },
  { capture: true, passive: true },
);

function takesSpace(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && isShown(element, { visibilityProperty: true, opacityProperty: true });
}

function turnsForEver({ effect, playState }) {
  const turns = ({ transform, rotate }) => rotate || transform?.includes("rotate");
  return playState === "running" && effect.getTiming().iterations === Infinity && effect.getKeyframes().some(turns);
}

const isBusy = (element) =>
  element.matches(BUSY) ||
  BUSY_NAME.test(`${element.id} ${element.getAttribute("class") ?? ""}`) ||
  element.getAnimations().some(turnsForEver);

function state() {
  const shown = pieces(undefined, { opacityProperty: true });
  const messages = shown
    .filter(({ element, text }) => !isField(element) && text.trim().length <= LONGEST)
    .map(({ element, text }) => ({ element, text: text.trim() }));
  const saying = (test) => [...new Set(messages.filter(test).map(({ text }) => text))].slice(0, MOST);
  const complains = ({ element, text }) =>
    COMPLAINT.test(text) || (element.closest('[role="alert"], [class*="error" i]') && !ASSURANCE.test(text));
  const all = elements();
  const spinners = all.filter((element) => isBusy(element) && takesSpace(element));
  const isPicture = (element) => element.matches("img, svg, canvas, video, iframe, input, textarea, button");
  const showsAnything = shown.length || spinners.length || all.filter(isPicture).some(takesSpace);
  const everything = shown.map(({ text }) => text).join("\n");
  const entered = [...typed].filter(([, value]) => value.length > 1);
  const nameOfField = ([field]) => field.labels?.[0]?.innerText.trim() || field.name || field.id || field.localName;
  return {
    is_blank: /^http/.test(location.protocol) && !showsAnything,
    spinners: [
      ...new Set(spinners.map(({ localName, id }) => (id ? `<${localName} id="${id}">` : `<${localName}>`))),
      ...saying(({ text }) => BUSY_TEXT.test(text)),
    ].slice(0, MOST),
    complaints: saying(complains),
    assurances: saying((message) => ASSURANCE.test(message.text) && !complains(message)),
    typed: entered.filter(([, value]) => everything.includes(value)).map(nameOfField),
    gone: entered.filter(([, value]) => !everything.includes(value)).map(nameOfField),
  };
}
