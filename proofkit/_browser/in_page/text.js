// What a reader could make out. A piece is {text, node, element}.

const UNREADABLE_INPUTS = ["password", "hidden", "checkbox", "radio", "range", "color", "image"];
const isField = (node) => node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;

function fieldText(field) {
  if (field.type === "file") return [...field.files].map((file) => file.name).join("\n");
  if (!field.value) return field.placeholder;
  return UNREADABLE_INPUTS.includes(field.type) ? "" : field.value;
}

// The text that an element draws itself, with no text node for it.
function ownText(element) {
  if (isField(element)) return fieldText(element);
  if (element instanceof HTMLSelectElement) {
    const shown = element.multiple || element.size > 1 ? element.options : element.selectedOptions;
    return [...shown].map((option) => option.label).join("\n");
  }
  if (element instanceof HTMLImageElement) return element.naturalWidth ? "" : element.alt;
  const contents = PSEUDOS.map((pseudo) => getComputedStyle(element, pseudo).content);
  return contents.flatMap((content) => content.replace(/url\(".*?"\)/g, "").match(/(?<=").+(?=")/) ?? []).join("\n");
}

function isShown(element, options) {
  while (element && getComputedStyle(element).display === "contents") element = parentOf(element);
  return element?.checkVisibility(options);
}

function pieces(start, { opacityProperty = false } = {}) {
  const found = [];
  for (const node of rendered(start)) {
    const element = node instanceof Element ? node : parentOf(node);
    const text = node instanceof Element ? ownText(node) : node instanceof Text && !isField(element) ? node.data : "";
    if (/\S/.test(text) && isShown(element, { visibilityProperty: true, opacityProperty })) {
      found.push({ text: text.toWellFormed(), node, element });
    }
  }
  return found;
}

// Line breaks between pieces do not hide a secret that is spread over several: redaction reads through them.
const textOf = (start) => pieces(start).map(({ text }) => text).join("\n");

let lastRead = [];

// Each piece in view as [text, box].
function read() {
  lastRead = pieces(undefined, { opacityProperty: true });
  return lastRead.map(({ text, node, element }) => {
    const range = new Range();
    range.selectNode(node);
    return [text, clipped(edges((node === element ? element : range).getBoundingClientRect()), element)];
  });
}

// The covers for some characters of a piece from the last `read`. Python counts code points.
function secretCovers(index, start, end) {
  const piece = lastRead[index];
  return boxesOf(piece, start, end).map((box) => ({ box, holes: solidOver(piece.node, box) }));
}

function boxesOf({ text, node, element }, start, end) {
  if (node === element || node.data !== text) return [clipped(edges(element.getBoundingClientRect()), element)];
  const range = new Range();
  range.setStart(node, [...text].slice(0, start).join("").length);
  range.setEnd(node, [...text].slice(0, end).join("").length);
  return [...range.getClientRects()].map((rect) => clipped(edges(rect), element));
}
