// Who is calling.
"use strict";

const { findSourceMap } = require("node:module");
const { fileURLToPath } = require("node:url");
const { shown } = require("./launch.cjs");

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

/** The nearest caller outside Node itself, as "follow (relay/jobs.ts:40)". */
function describe(sites) {
  const site = sites.find((each) => !(each.getFileName() ?? "node:").startsWith("node:"));
  if (!site) return "";
  let [file, line] = [site.getFileName(), site.getLineNumber()];
  const original = findSourceMap(file)?.findEntry(line - 1, site.getColumnNumber() - 1);
  if (original?.originalSource) [file, line] = [original.originalSource, original.originalLine + 1];
  return `${nameOf(site)} (${shown(file.startsWith("file:///") ? fileURLToPath(file) : file)}:${line})`;
}

module.exports = { callSites, describe, isNamed, nameOf };
