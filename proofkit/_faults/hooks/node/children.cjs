// Keeps the hook in worker threads and Node children that the app starts with an environment of its own.
"use strict";

const processes = require("node:child_process");
const threads = require("node:worker_threads");
const { folder } = require("./launch.cjs");

const isNode = (program) => program === process.execPath || /(?:^|\/)node$/.test(program);

function keepHookInChildren(preload) {
  const option = `--require "${preload.replace(/["\\]/g, "\\$&")}"`;

  function hooked(env) {
    const options = env.NODE_OPTIONS ?? "";
    const NODE_OPTIONS = options.includes(option) ? options : `${option} ${options}`.trim();
    return { ...env, NODE_OPTIONS, PROOFKIT_LAUNCH: folder };
  }

  function withHook(options) {
    return options?.env && typeof options.env === "object" ? { ...options, env: hooked(options.env) } : options;
  }

  const { spawn } = processes.ChildProcess.prototype;
  processes.ChildProcess.prototype.spawn = function (options) {
    if (options?.envPairs && isNode(options.file)) {
      const env = Object.fromEntries(options.envPairs.map((pair) => pair.split(/=(.*)/s)));
      options.envPairs = Object.entries(hooked(env)).map((pair) => pair.join("="));
    }
    return spawn.call(this, options);
  };

  for (const name of ["spawnSync", "execFileSync"]) {
    processes[name] = new Proxy(processes[name], {
      apply: (run, self, given) => run.apply(self, isNode(given[0]) ? given.map(withHook) : given),
    });
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, given, subclass) => Reflect.construct(Worker, given.map(withHook), subclass),
  });
}

module.exports = { keepHookInChildren };
