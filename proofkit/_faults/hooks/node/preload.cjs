// The hook's entry, named in NODE_OPTIONS. It runs before the app in each process, worker thread and loader thread.
//
// It is loaded with --require, not --import: --import sends the entry point through the ESM loader, which breaks
// `node -r ts-node/register app.ts`, and it comes too late for the app's own --require.
"use strict";

const { isMainThread } = require("node:worker_threads");
const { config, report } = require("./launch.cjs");

// If npm said "hooked", that would vouch for a script that had lost the hook.
const PACKAGE_MANAGER = /\/(?:npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack)(?:-cli|-[\d.]+)?(?:\.[cm]?js)?$/;

function install() {
  if (isMainThread) report("hooked", { version: process.versions.node });
  let patches = null;
  if (config.faults.length || config.taps.length) {
    const { Patches } = require("./patches.cjs");
    patches = new Patches([...config.faults, ...config.taps]);
    Object.defineProperty(globalThis, "__proofkit", { value: patches });
    require("./children.cjs").keepHookInChildren(__filename);
    require("./effects.cjs").serveExits(config.faults);
  }
  require("./loading.cjs").intercept(patches);
}

if (config && !("__proofkit" in globalThis) && !PACKAGE_MANAGER.test(process.argv[1] ?? "")) {
  try {
    install();
  } catch (error) {
    report("error", { id: null, message: `The hook could not start in Node ${process.versions.node}: ${error}` });
  }
}
