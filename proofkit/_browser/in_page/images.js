// Looping images show their first frame: by the image-animation property, or where that fails as a still copy.

const IMAGE_PROPERTIES = ["backgroundImage", "borderImageSource", "listStyleImage", "maskImage", "content"];
const CSS_URL = /url\("((?:[^"\\]|\\.)*)"\)/g;
const unescaped = (url) => url.replace(/\\(.)/g, "$1");

let uses = [];

// The URLs of the images in use.
function imageUrls() {
  uses = [];
  for (const element of elements()) {
    if (element instanceof HTMLImageElement && element.naturalWidth) {
      const { width, height } = getComputedStyle(element);
      const value = `url("${element.currentSrc.replace(/["\\]/g, "\\$&")}")`;
      uses.push({ element, pseudo: null, property: "content", value, size: { width, height } });
    }
    for (const pseudo of [null, ...PSEUDOS]) {
      const style = getComputedStyle(element, pseudo);
      if (pseudo && style.content === "none") continue;
      const properties = IMAGE_PROPERTIES.filter((property) => style[property]?.includes("url("));
      uses.push(...properties.map((property) => ({ element, pseudo, property, value: style[property] })));
    }
  }
  return [...new Set(uses.flatMap(({ value }) => [...value.matchAll(CSS_URL)].map(([, url]) => unescaped(url))))];
}

// `copies` has a data: URL for each of `imageUrls()` that loops, and "finite" for each that plays to an end.
function holdImages(copies) {
  for (const { element, pseudo, property, value, size } of uses) {
    const isCanvas = element === document.body || element === document.documentElement;
    const stops = (size || property === "backgroundImage") && !isCanvas && CSS.supports("image-animation", "stopped");
    const style = {};
    const covered = value.replace(CSS_URL, (whole, url) => {
      const copy = copies[unescaped(url)];
      if (copy === "finite") style.imageAnimation = "running";
      return copy?.startsWith(stops ? "data:image/svg" : "data:") ? `url("${copy}")` : whole;
    });
    if (covered !== value) Object.assign(style, size, { [property]: covered });
    const key = JSON.stringify([pseudo, style]);
    if (!Object.keys(style).length || frozen.covers.some((each) => each.element === element && each.key === key)) continue;
    frozen.covers.push({ element, key });
    once(frozen.covers.at(-1), () => restyle(element, pseudo, style));
  }
  once(document, () => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(":root { image-animation: stopped }");
    document.adoptedStyleSheets.push(sheet);
    return () => (document.adoptedStyleSheets = document.adoptedStyleSheets.filter((each) => each !== sheet));
  });
}
