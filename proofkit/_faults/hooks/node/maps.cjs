// Source maps: where a built file's map is, and which files its sources are. The finder uses this too.
"use strict";

const { existsSync, readFileSync, realpathSync, statSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const { unescape } = require("node:querystring");

const mapAddress = (text) =>
  /^\/\/[#@] sourceMappingURL=(\S+)/.exec(text.slice(Math.max(text.lastIndexOf("sourceMappingURL=") - 4, 0)))?.[1];

/** The map of `text` as {text, path}, or null. Its sources are relative to `path`, which may be a URL. */
function mapOf(text, path) {
  const address = mapAddress(text) ?? "";
  if (address.startsWith("data:")) {
    const payload = address.slice(address.indexOf(",") + 1);
    return { path, text: address.includes("base64,") ? Buffer.from(payload, "base64").toString() : unescape(payload) };
  }
  try {
    // Bundlers can leave the comment out and still write the map.
    const beside = address ? resolve(dirname(path), unescape(address)) : `${path}.map`;
    return path.startsWith("/") && statSync(beside).isFile()
      ? { path: beside, text: readFileSync(beside, "utf8") }
      : null;
  } catch {
    return null;
  }
}

function sectionsOf(payload) {
  return payload.sections ? payload.sections.flatMap(({ map }) => sectionsOf(map)) : [payload];
}

/** The names of a map's sources. A damaged map is as good as none. */
function sourcesOf(map) {
  try {
    return map ? sectionsOf(JSON.parse(map.text)).flatMap(({ sources }) => sources.filter(Boolean)) : [];
  } catch {
    return [];
  }
}

/** A source's name or a script's URL, without what bundlers and development servers put around a path. */
function pathPart(name) {
  return unescape(name.replace(/\?.*/, ""))
    .replace(/^webpack[\w-]*:\/\/.*?\/(?=\.\.?\/)/, "")
    .replace(/^file:\/\/|^(?:https?:\/\/[^/]*)?\/@fs(?=\/)/, "")
    .replace(/^[\w-]+:\/\/[^/]*\/(?:\[project\]\/|\([\w-]+\)\/)?/, "");
}

function* upwards(folder, root) {
  for (; folder.startsWith(root) && folder !== dirname(folder); folder = dirname(folder)) yield folder;
}

/**
 * The file that the map at `from` calls `name`. Many bundlers give paths from the project's folder, which they do not
 * name, so that is sought above the map, or above the file `near` if the map was served.
 */
function sourcePath(name, { from, checkout, near = `${checkout}/.` }) {
  const isServed = !from.startsWith("/");
  const part = pathPart(
    isServed && !name.includes("://") && URL.canParse(name, from) ? new URL(name, from).href : name,
  );
  const folder = dirname(isServed ? near : from);
  const parts = [part, part.replace(/^(?:\.\.\/)+/, "")];
  const candidates = [folder, ...upwards(folder, checkout)].flatMap((each) => parts.map((tail) => resolve(each, tail)));
  const found = candidates.find((each) => existsSync(each));
  return found ? realpathSync.native(found) : resolve(isServed ? checkout : folder, part);
}

module.exports = { mapAddress, mapOf, pathPart, sectionsOf, sourcePath, sourcesOf };
