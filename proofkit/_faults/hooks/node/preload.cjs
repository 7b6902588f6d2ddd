// The hook's entry, named in NODE_OPTIONS. It runs before the app in each process, worker thread and loader thread.
// This file and launch.cjs keep to old syntax, so that an old Node is refused by name and its app still runs.
//
// It is loaded with --require, not --import: --import sends the entry point through the ESM loader, which breaks
// `node -r ts-node/register app.ts`, and it comes too late for the app's own --require.
"use strict";

// Deno reads NODE_OPTIONS too, and may forbid even a look at the environment. The driver notices it, and Bun.
if (process.versions.deno || process.versions.bun) return;

const { config, report } = require("./launch.cjs");

// If npm said "hooked", that would vouch for a script that had lost the hook.
const PACKAGE_MANAGER = /\/(?:npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack)(?:-cli|-[\d.]+)?(?:\.[cm]?js)?$/;

function install() {
  if (require("node:worker_threads").isMainThread) report("hooked", { version: process.versions.node });
  const { followJest, intercept } = require("./loading.cjs");
  if (config.fence) require("./spills.cjs").serve();
  if (config.monitored) require("./origins.cjs").serve();
  if (config.ordered) require("./points.cjs").serve();
  if (!config.faults.length && !config.taps.length) return intercept(null);

  // Every module is loaded, and has taken what it needs of Node, before anything is replaced.
  const { Hook } = require("./point.cjs");
  const { prepared, serveExits } = require("./host.cjs");
  const { Patches } = require("./patches.cjs");
  const aims = [...config.faults, ...config.taps].map(prepared);
  const onBuiltins = aims.filter((aim) => !aim.file);
  const builtins = onBuiltins.length ? require("./builtins.cjs") : null;
  const hook = new Hook(aims);
  // Inherited, since test runners copy the globals or check that there are no new ones.
  Object.defineProperty(Object.getPrototypeOf(globalThis), "__proofkit", { value: hook });
  if (builtins) builtins.replace(hook, onBuiltins); // first, to read the parameters of the real ones
  followJest((global) => new Hook(aims, global));
  serveExits(config.faults);
  require("./children.cjs").keepHookInChildren(__filename);
  intercept(onBuiltins.length < aims.length ? new Patches(aims.filter((aim) => aim.file)) : null);
  if (builtins) require("node:module").syncBuiltinESMExports();
}

// The reporters of a test suite. A script may have replaced NODE_OPTIONS, and only this hook is put back.
if (process.env.PROOFKIT_TESTS_PRELOAD) require(process.env.PROOFKIT_TESTS_PRELOAD);

if (config && !("__proofkit" in global) && !PACKAGE_MANAGER.test(process.argv[1] || "")) {
  try {
    if (parseInt(process.versions.node) < 20)
      report("lost", { reason: config.unsupported.replace("{}", `Node ${process.versions.node}`) });
    else install();
  } catch (error) {
    report("error", { id: null, message: `The hook could not start in Node ${process.versions.node}: ${error}` });
  }
}
