// Sees each file that is loaded as a module, and gives its loader the patched text.
//
// The swap is made where a loader reads the file, which is below every compiler (tsx, ts-node, type stripping) in
// whatever order they were registered. Module hooks could sit above one, and on Node 20 they cost a thread.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { fileURLToPath } = require("node:url");
const { isMainThread, parentPort } = require("node:worker_threads");
const { config, isUnder, report } = require("./launch.cjs");
const { callSites } = require("./stack.cjs");

const IN_LOADER_THREAD = !isMainThread && parentPort === null;
const LOADER = /^node:internal\/modules\/(?:cjs\/loader|customization_hooks|esm\/(?:load|hooks|translators))$/;
const DEPENDENCY = /\/(?:node_modules|site-packages)\//;

/** Whether a loader is reading, rather than the app, which must get the file as it is. */
function loaderIsReading() {
  if (IN_LOADER_THREAD) return true;
  for (const site of callSites()) {
    const file = site.getFileName() ?? "";
    if (file.startsWith("node:internal/modules/") && !file.endsWith("/helpers")) {
      return LOADER.test(file) && !/_compile|loadCJSModule/.test(site.getFunctionName());
    }
  }
  return false;
}

function isForeign(file) {
  return (
    !isUnder(file, config.checkout) &&
    config.repositories.some((root) => isUnder(file, root) && !DEPENDENCY.test(file.slice(root.length)))
  );
}

function pathOf(given) {
  if (typeof given === "string") return given;
  return given?.protocol === "file:" && !given.hostname ? fileURLToPath(given.href) : null;
}

/** `patches` is null in a launch that is only watched. */
function intercept(patches) {
  function substitute(given) {
    const file = pathOf(given);
    if (file === null) return given;
    // The ESM loader reads by URL. What CommonJS loads is seen in _compile.
    if (file !== given && isForeign(file) && loaderIsReading()) report("loaded", { file });
    const patch = patches?.of(file);
    return (patch && loaderIsReading() && patch.copy()) || given;
  }

  // Some loaders hold on to the original readFileSync, but that opens its file through fs.openSync.
  for (const [owner, name] of [
    [fs, "readFileSync"],
    [fs, "openSync"],
    [fs.promises, "readFile"],
  ]) {
    const read = owner[name];
    owner[name] = {
      [name](file, ...rest) {
        return read.call(this, substitute(file), ...rest);
      },
    }[name];
  }

  // CommonJS that an ES module imports was read by a route that cannot be intercepted.
  const compile = Module.prototype._compile;
  Module.prototype._compile = function _compile(text, file, ...rest) {
    if (typeof file !== "string") return compile.call(this, text, file, ...rest);
    if (isForeign(file)) report("loaded", { file });
    return compile.call(this, patches?.of(file)?.apply(text) ?? text, file, ...rest);
  };
}

module.exports = { intercept };
