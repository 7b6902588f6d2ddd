// Who is calling.
"use strict";

const { findSourceMap } = require("node:module");
const { fileURLToPath } = require("node:url");
const { shown } = require("./launch.cjs");

const MOST_FRAMES = 8;

/** The whole stack, awaiting callers included, less the hook's own frames. */
function callSites() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  try {
    Error.prepareStackTrace = (_, sites) => sites;
    Error.stackTraceLimit = Infinity;
    Error.captureStackTrace(holder);
    // While V8 formats another stack, which is when source-map-support reads files, it gives only text.
    if (!Array.isArray(holder.stack)) return [];
    return holder.stack.filter((site) => !site.getFileName()?.startsWith(__dirname));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** "Jobs.run" for a method, "run" for a function. */
function nameOf(site) {
  const name = site.getFunctionName() ?? site.getMethodName();
  if (!name) return "<anonymous>";
  const type = site.isToplevel() || site.isConstructor() ? null : site.getTypeName();
  return type && !["Object", "Module", "Function"].includes(type) && !name.includes(".") ? `${type}.${name}` : name;
}

/** A qualifier must agree only where the frame has one: V8 knows none for a plain object, or after an await. */
function isNamed(site, wanted) {
  const [name, qualifier] = nameOf(site).split(".").reverse();
  const [wantedName, wantedQualifier] = wanted.split(".").reverse();
  return name === wantedName && (!qualifier || !wantedQualifier || qualifier === wantedQualifier);
}

/** Where a frame was written, and whether the app's authors wrote it. Null for one of Node's own. */
function placeOf(site) {
  let [file, line] = [site.getFileName(), site.getLineNumber()];
  if (!file || file.startsWith("node:")) return null;
  const original = findSourceMap(file)?.findEntry(line - 1, site.getColumnNumber() - 1);
  if (original?.originalSource) [file, line] = [original.originalSource, original.originalLine + 1];
  file = shown(file.startsWith("file:///") ? fileURLToPath(file) : file);
  const inPackage = file.replace(/^(?:.*\/)?node_modules\//, "");
  const own = inPackage === file && !file.startsWith("/");
  return { own, text: `${nameOf(site)} (${inPackage.replace(/^\/(?:.*\/)?/, "")}:${line})` };
}

/** The nearest of the app's frames, or else of its dependencies', as "follow (relay/jobs.ts:40)". */
function frames(sites) {
  const [own, others] = [[], []];
  for (const site of sites) {
    const place = placeOf(site);
    if (place) (place.own ? own : others).push(place.text);
    if (own.length === MOST_FRAMES) break;
  }
  return own.length ? own : others.slice(0, MOST_FRAMES);
}

module.exports = { callSites, frames, isNamed, nameOf };
