// V8's stack frames as plain data, which keeps none of the app's objects alive. This file also runs in pages.
"use strict";

/** "Jobs.run" for a method, "run" for a function. */
function nameOf(site) {
  const name = site.getFunctionName() ?? site.getMethodName();
  if (!name) return "<anonymous>";
  const type = site.isToplevel() || site.isConstructor() ? null : site.getTypeName();
  return type && !["Object", "Module", "Function"].includes(type) && !name.includes(".") ? `${type}.${name}` : name;
}

/** `at` is the line and column of the call, and `start` those of the function around it, all from 1. */
const plain = (site) => ({
  name: nameOf(site),
  file: site.getScriptNameOrSourceURL() ?? "",
  at: [site.getLineNumber(), site.getColumnNumber()],
  start: [site.getEnclosingLineNumber(), site.getEnclosingColumnNumber()],
});

module.exports = { plain };
