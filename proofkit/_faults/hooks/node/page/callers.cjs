// The lines of the app's source that a page's request comes from, given the stacks that DevTools has for it.
"use strict";

const { readFileSync, statSync } = require("node:fs");
const { frames, scripts } = require("../stack.cjs");

const MAY_HOLD_SCRIPT = /\.(?:[cm]?js|html?|jinja2?|j2|njk|ejs|hbs|erb|tmpl|php|py|rb|go|ts)$/;
const [LARGEST, SHORTEST_LINE] = [2_000_000, 12];

/** Where the checkout has a line of a script with no map: in the file that was served, or in a template. */
function written(text, line, paths) {
  const wanted = text.split("\n", line)[line - 1]?.trim() ?? "";
  const found = [];
  for (const path of paths.filter((each) => MAY_HOLD_SCRIPT.test(each))) {
    const stats = statSync(path, { throwIfNoEntry: false });
    const source = stats?.isFile() && stats.size < LARGEST && readFileSync(path, "utf8");
    if (source === text) return { path, line, isWhole: true };
    if (!source || wanted.length < SHORTEST_LINE) continue;
    source.split("\n").forEach((each, index) => each.includes(wanted) && found.push({ path, line: index + 1 }));
  }
  return found.length === 1 ? found[0] : null;
}

class Callers {
  #places = new Map();

  /** `paths` lists the checkout's files. */
  constructor(paths) {
    this.paths = paths;
  }

  /** From the first stack that has a line of the app's own, since a library may send a request much later. */
  of(stacks) {
    const described = stacks.map((stack) => frames(stack.flatMap((frame) => this.#site(frame) ?? [])));
    return described.find((each) => each.some(([, , , inLibrary]) => !inLibrary)) ?? described[0] ?? [];
  }

  #site({ functionName, url, lineNumber, columnNumber }) {
    const script = scripts.get(url)?.();
    const site = { name: functionName || "<anonymous>", file: url, at: [lineNumber + 1, columnNumber + 1] };
    if (!script || script.map) return script && site;
    const key = `${url} ${lineNumber}`;
    if (!this.#places.has(key)) this.#places.set(key, written(script.text, lineNumber + 1, this.paths()));
    const place = this.#places.get(key);
    if (place?.isWhole) scripts.set(place.path, () => script);
    return place && { ...site, file: place.path, at: [place.line, site.at[1]] };
  }
}

module.exports = { Callers };
