// Sees each file that is loaded as a module, and gives its loader the patched text.
//
// The swap is made where a loader reads the file, which is below every compiler (tsx, ts-node, type stripping) in
// whatever order they were registered. Module hooks could sit above one, and on Node 20 they cost a thread.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { fileURLToPath } = require("node:url");
const vm = require("node:vm");
const { isMainThread, parentPort } = require("node:worker_threads");
const { config, disk, isUnder, report } = require("./launch.cjs");
const { mapOf } = require("./maps.cjs");
const { rawSites, scripts } = require("./stack.cjs");

const IN_LOADER_THREAD = !isMainThread && parentPort === null;
const LOADER = /^node:internal\/modules\/(?:cjs\/loader|customization_hooks|esm\/(?:load|hooks|translators))$/;
const DEPENDENCY = /\/(?:node_modules|site-packages)\//;

const fileOf = (site) => site?.getFileName() ?? "";
const isModuleSystem = (site) => /^node:internal\/modules\/(?!helpers$)/.test(fileOf(site));
const runsModule = (site) => /_compile|loadCJSModule/.test(site.getFunctionName()) || /module_job$/.test(fileOf(site));

/** Whether a loader is reading, rather than the app, which must get the file as it is. */
function loaderIsReading() {
  if (IN_LOADER_THREAD) return true;
  const sites = rawSites(loaderIsReading);
  // Vite's development server, Vitest and Jest evaluate what they read themselves.
  if (sites[0]?.getFunctionName() === "loadAndTransform" && /vite\/dist\//.test(fileOf(sites[0]))) return true;
  if (/\/(?:jest-runtime|@jest\/transform)\/build\//.test(fileOf(sites[0]))) return true;
  const nearest = sites.find(isModuleSystem);
  return LOADER.test(fileOf(nearest)) && !runsModule(nearest);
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

/** Makes `replacement` look like `original`: its name, length, prototype and whatever is attached to it. */
function disguised(replacement, original) {
  const descriptors = Object.getOwnPropertyDescriptors(original);
  for (const key of Reflect.ownKeys(descriptors)) Reflect.defineProperty(replacement, key, descriptors[key]);
  return Object.setPrototypeOf(replacement, Object.getPrototypeOf(original));
}

/** Jest and Vitest evaluate what they have compiled, so only the map in that text tells a frame's real line. */
function noteEvaluatedMaps() {
  function note(text, options) {
    const file = options?.filename;
    if (typeof file === "string" && !DEPENDENCY.test(file) && text?.includes?.("sourceMappingURL=data:"))
      scripts.set(file, () => ({ text, map: mapOf(text, file) }));
  }
  for (const name of ["Script", "compileFunction", "runInThisContext"]) {
    vm[name] = new Proxy(vm[name], {
      apply: (original, self, given) => (note(given[0], given.at(-1)), Reflect.apply(original, self, given)),
      construct: (original, given, kind) => (note(given[0], given.at(-1)), Reflect.construct(original, given, kind)),
    });
  }
}

/** `patches` is null in a launch that patches no file. */
function intercept(patches) {
  noteEvaluatedMaps();

  function substitute(given) {
    const file = pathOf(given);
    if (file === null) return given;
    // The ESM loader reads by URL. What CommonJS loads is seen in _compile.
    const byUrl = file !== given;
    if (byUrl && isForeign(file) && loaderIsReading()) report("loaded", { file });
    return (patches?.mayHold(file, byUrl) && loaderIsReading() && patches.copyOf(file)) || given;
  }

  // Some loaders hold on to the original readFileSync, but that opens its file through fs.openSync.
  for (const [owner, name] of [
    [fs, "readFileSync"],
    [fs, "openSync"],
    [fs.promises, "readFile"],
  ]) {
    const read = owner[name];
    owner[name] = disguised(function (file, ...rest) {
      return read.call(this, substitute(file), ...rest);
    }, read);
  }

  // CommonJS that an ES module imports was read by a route that cannot be intercepted.
  const compile = Module.prototype._compile;
  Module.prototype._compile = function _compile(text, file, ...rest) {
    if (typeof file !== "string") return compile.call(this, text, file, ...rest);
    if (isForeign(file)) report("loaded", { file });
    const patched = patches?.mayHold(file, true) && patches.forLoader(text, file);
    const result = compile.call(this, patched || text, file, ...rest);
    if (file.endsWith("/mock-fs/lib/index.js")) disk.bypass = this.exports.bypass ?? disk.bypass;
    return result;
  };
}

/** Jest runs each test file in a context of its own, which gets the hook that `hookFor` makes for its global. */
function followJest(hookFor) {
  const { createContext, runInContext } = vm;
  vm.createContext = disguised(function (...given) {
    const context = createContext.apply(this, given);
    if (rawSites(null).some((site) => /jest[-/]environment/.test(fileOf(site)))) {
      Object.defineProperty(context, "__proofkit", { value: hookFor(runInContext("globalThis", context)) });
    }
    return context;
  }, createContext);
}

module.exports = { followJest, IN_LOADER_THREAD, disguised, fileOf, intercept, isModuleSystem, runsModule };
