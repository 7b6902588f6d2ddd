// Who is calling, in the names and places of the app's source.
"use strict";

const { readFileSync } = require("node:fs");
const { SourceMap, findSourceMap } = require("node:module");
const { basename } = require("node:path");
const { runInNewContext } = require("node:vm");
const { enclosingName } = require("./enclosing.cjs");
const { config, shown } = require("./launch.cjs");
const { mapOf, pathPart, sectionsOf, sourcePath } = require("./maps.cjs");
const { plain } = require("./sites.cjs");

const { parse } = JSON;
// While V8 formats another stack, which is when source-map-support reads files, it gives no frames.
const FORMATTING = [];
const MOST_FRAMES = 8;
const MOST_LIBRARY_FRAMES = 3;
const UNNAMED = /^(?:<anonymous>|try|catch)$/; // as in `Effect.tryPromise({ try: () => … })`
const NAMED = /^(?:(?:export|default|async|static|get|set|function|const|let)\b[\s*]*)*(#?[\w$]+)\s*(?:[(<]|=(?!>))/;
const ASSIGNED = /(#?[\w$]+)\s*(?::[^=:(]+=|[=:])\s*(?:async\s*)?\(?$/;

/**
 * What is known of a script beyond its file, by the name that stack frames give it: a function that gives its `text`
 * before it was patched, the patch's `edits`, its `map`, and a file `near` its sources if it was served.
 */
const scripts = new Map();
const mappers = new Map();
const described = new Map();
let capture;

// A realm of its own leaves the app's Error alone, which may be frozen or have a formatter.
function captureIn(limit, top) {
  const holder = {};
  Error.prepareStackTrace = (_, sites) => sites;
  Error.stackTraceLimit = limit;
  Error.captureStackTrace(holder, top);
  return holder.stack;
}

/** The stack below the function `top`, awaiting callers included, less the hook's own frames. */
function rawSites(top, limit = Infinity) {
  const sites = (capture ??= runInNewContext(`(${captureIn})`, {}, __filename))(limit, top);
  return typeof sites === "string"
    ? FORMATTING
    : [...sites].filter((site) => !site.getFileName()?.startsWith(__dirname));
}

const callSites = (top) => rawSites(top).map(plain);

/** Where a position of the patched text lay before, from 0. A patch adds to lines, and never adds one. */
function beforePatch({ text, edits = [] }, [line, column]) {
  let start = 0;
  for (let left = edits.length && line - 1; left > 0; left--) start = text.indexOf("\n", start) + 1;
  let offset = column - 1;
  for (const [from, to, inserted] of edits) {
    if (from >= start && from - start < offset) offset = Math.max(from - start, offset - inserted.length + to - from);
  }
  return [line - 1, offset];
}

const pathOf = (file) => (file.includes("://") ? pathPart(file).replace(/^\.\//, "") : file);

function scriptOnDisk(path) {
  const text = /^\/.*\.[cm]?js$/.test(path) && !path.includes("/node_modules/") ? readFileSync(path, "utf8") : "";
  return { text, map: text && mapOf(text, path) };
}

/** A function from a position in a script to its place in the source, if the script has a map. */
function mapperOf(file) {
  try {
    const script = (scripts.get(file) ?? scripts.get(pathOf(file)))?.() ?? scriptOnDisk(pathOf(file));
    const payload = script.map ? parse(script.map.text) : null;
    const map = payload ? new SourceMap(payload) : findSourceMap(file);
    const sections = payload ? sectionsOf(payload) : [];
    const origin = { from: script.map?.path ?? pathOf(file), near: script.near, checkout: config.checkout };
    const lines = payload ? script.text.split("\n") : [];
    return (position, isStart) => {
      const [line, column] = beforePatch(payload ? script : {}, position);
      const around = (from, to) => lines[line]?.slice(Math.max(column + from, 0), column + to) ?? "";
      // A function's name is always mapped, and its keywords only by some tools.
      const keywords = isStart ? /^(?:async )?function[* ]+(?=[\w$])/.exec(around(0, 20))?.[0].length : 0;
      const entry = map?.findEntry(line, column + (keywords ?? 0));
      if (!entry?.originalSource) return null;
      const section = sections.find(({ sources }) => sources.includes(entry.originalSource));
      return {
        file: sourcePath(entry.originalSource, origin),
        line: entry.originalLine,
        column: entry.originalColumn,
        content: section?.sourcesContent?.[section.sources.indexOf(entry.originalSource)],
        isBuilt: Boolean(payload),
        endsFunction: /\}\)?$/.test(around(-2, 0)),
      };
    };
  } catch {
    return () => null; // evaluated text, or a damaged map
  }
}

function sourceText({ file, content }) {
  try {
    return content ?? readFileSync(file, "utf8");
  } catch {
    return ""; // the source is gone
  }
}

/** The name of the function that starts at a place in the source, which a minifier may have taken from it. */
function writtenName(start, running) {
  const { line, column } = start;
  const text = sourceText(start).split("\n", line + 1)[line] ?? "";
  const named = NAMED.exec(text.slice(column))?.[1].replace(/^(?:async|function)$/, "");
  const name = named || ASSIGNED.exec(text.slice(Math.max(column - 200, 0), column))?.[1];
  const isKept = running.split(".").every((part) => part.length > 2) && (!name || running.endsWith(name));
  return isKept ? running : (name ?? "<anonymous>");
}

/** The name of what encloses a frame's function. `start` is where that begins in the source, if a map tells. */
function nameAround(site, start) {
  if (start) return enclosingName(sourceText(start), start.line, start.column);
  const script = (scripts.get(site.file) ?? scripts.get(pathOf(site.file)))?.() ?? {};
  return enclosingName(
    sourceText({ file: pathOf(site.file), content: script.text }),
    ...beforePatch(script, site.start ?? site.at),
  );
}

/** A frame's name, its record, and whether the app's authors wrote it. */
function describe(site) {
  if (!mappers.has(site.file)) mappers.set(site.file, mapperOf(site.file));
  const mapper = mappers.get(site.file);
  const [call, start] = [mapper(site.at, false), site.start && mapper(site.start, true)];
  // A minifier moves a function to its only call, and the map then takes that call for the function's end.
  const at = call?.endsFunction && start ? start : call;
  const file = shown(at?.file ?? pathOf(site.file));
  // DevTools does not say where a function starts, so what encloses the call replaces a minified name.
  const isMade = !site.start && call && !(site.name.length > 2 && sourceText(call).includes(site.name));
  const running = isMade ? "<anonymous>" : site.name;
  const written = start?.isBuilt && !file.includes("node_modules/") ? writtenName(start, running) : running;
  const inPackage = file.replace(/^(?:.*\/)?node_modules\//, "");
  const isOutside = inPackage.startsWith("/");
  const own = inPackage === file && !isOutside;
  const name = (own && UNNAMED.test(written) && nameAround(site, site.start ? start : call)) || written;
  return { name, own, record: [name, isOutside ? basename(file) : inPackage, at ? at.line + 1 : site.at[0], !own] };
}

/** The frames outside Node itself, innermost first. */
function* outsideNode(sites) {
  for (const site of sites) {
    if (!site.file || site.file.startsWith("node:")) continue;
    const key = `${site.name} ${site.file} ${site.at}`;
    if (!described.has(key)) described.set(key, describe(site));
    yield described.get(key);
  }
}

const namesOn = (sites) => [...new Set(Array.from(outsideNode(sites), ({ name }) => name))];

/** A qualifier must agree only where the frame has one: V8 knows none for a plain object, or after an await. */
function isNamed(sites, wanted) {
  const [wantedName, wantedQualifier] = wanted.split(".").reverse();
  return [...sites.map(({ name }) => name), ...namesOn(sites)].some((each) => {
    const [name, qualifier] = each.split(".").reverse();
    return name === wantedName && (!qualifier || !wantedQualifier || qualifier === wantedQualifier);
  });
}

/** The nearest of the app's frames, or else of its dependencies', each as [name, file, line, in a library]. */
function frames(sites) {
  const [own, others] = [[], []];
  for (const frame of outsideNode(sites)) {
    (frame.own ? own : others).push(frame.record);
    if (own.length === MOST_FRAMES) break;
  }
  return own.length ? own : others.slice(0, MOST_FRAMES);
}

/** The nearest of the frames that lie between the target and the app's own code. If there is none, `frames` has them. */
function libraryFrames(sites, most = MOST_LIBRARY_FRAMES) {
  const found = [];
  for (const { own, record } of outsideNode(sites)) {
    if (own) return found.slice(0, most);
    found.push(record);
  }
  return [];
}

module.exports = { FORMATTING, callSites, frames, isNamed, libraryFrames, namesOn, rawSites, scripts };
