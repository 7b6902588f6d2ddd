// Puts faults and taps on Node's own functions, which fail as the real ones do: by a rejection, a callback or an event.
"use strict";

const { promisify } = require("node:util");
const { ownerOf, parametersOf, rootOf, spellingOf, styleOf } = require("./catalog.cjs");
const { DEFAULT_MESSAGE } = require("./errors.cjs");
const { later, report, systemError } = require("./host.cjs");
const { IN_LOADER_THREAD, disguised, fileOf, isModuleSystem, runsModule } = require("./loading.cjs");
const { guarded } = require("./point.cjs");
const { FORMATTING, rawSites } = require("./stack.cjs");

const { Promise } = globalThis;
const { apply, construct } = Reflect;
const NEAR_FRAMES = 12;
const HOUSEKEEPING = /^node:internal\/(?:bootstrap\/realm|console|source_map|fs\/sync_write_stream)/;
const COMPILER =
  /\/node_modules\/(?:tsx|ts-node|typescript|esbuild|jiti|@babel|@swc[\w-]*|(?:@cspotcode\/)?source-map-support)\/|\/\.pnp\./;

const TEST_RUNNER = /\/node_modules\/(?:@?jest(?!-mock)[\w-]*|(?:babel|ts)-jest|@?vitest|vite-node)\//;
const IN_TEST_RUNNER = /\/node_modules\/(?:\.bin\/)?(?:jest|vitest|tinypool)/.test(process.argv[1]);

// The code of an error that names none, and the system call that Node's errors name.
const USUAL = [
  [/\.listen$/, "EADDRINUSE", "listen"],
  [/^fs\..*(?:readdir)/, "EIO", "scandir"],
  [/^fs\..*(?:(?:read|write|append)File|Stream)/, "EIO", "open"],
  [/^fs\./, "EIO"],
  [/^dns\./, "ENOTFOUND", "getaddrinfo"],
  [/^child_process\./, "ENOENT", "spawn"],
  [/^(?:net|tls|https?)\..*\.(?:write|end)$/, "EPIPE", "write"],
  [/^(?:net|tls|https?|http2)\.|^fetch$/, "ECONNREFUSED", "connect"],
  [/^process\.kill$/, "ESRCH"],
];

/** Not if Node, a compiler or a test runner is loading a module or printing a log, which would use up the fault at start-up. */
function isForTheApp(top) {
  const sites = rawSites(top, NEAR_FRAMES);
  if (sites === FORMATTING) return false;
  const border = sites.findIndex((site) => isModuleSystem(site) || HOUSEKEEPING.test(fileOf(site)));
  if (border >= 0 && !runsModule(sites[border])) return false;
  const files = sites.slice(0, border < 0 ? undefined : border).map(fileOf);
  const outside = files.filter((file) => file && !file.startsWith("node:"));
  if (IN_TEST_RUNNER) {
    const decides = (file) => TEST_RUNNER.test(file) || /^(?:file:|\/)(?!.*\/node_modules\/)/.test(file);
    if (TEST_RUNNER.test(rawSites(top).map(fileOf).find(decides))) return false;
  }
  return !outside.length || !outside.every((file) => COMPILER.test(file));
}

/** A fault's effect, with what a real error of this call has: its code, errno, syscall, path and wording. */
function completed({ effect, system }, spelling, [first]) {
  const [, usual, syscall = spelling.replace(/^.*\.|Sync$/g, "")] = USUAL.find(([each]) => each.test(spelling)) ?? [];
  const isFetch = spelling === "fetch";
  const error = system ? null : effect.error;
  const asked = system ? effect.error : effect.attributes?.code;
  const code = asked ?? ([null, "Error", isFetch && "TypeError"].includes(error) ? usual : undefined);
  const known = systemError(code);
  if (!known) return effect;

  const subject = typeof first === "string" && /^(?:fs|dns|child_process)\./.test(spelling) ? first : null;
  const named = subject === null ? {} : { [spelling.startsWith("dns.") ? "hostname" : "path"]: subject };
  const facts = {
    errno: known.errno,
    code,
    syscall: syscall === "spawn" && subject ? `spawn ${subject}` : syscall,
    ...named,
  };
  const wording = spelling.startsWith("fs.")
    ? `${code}: ${known.text}, ${syscall}${subject ? ` '${subject}'` : ""}`
    : (syscall === "spawn" ? [syscall, subject, code] : [syscall, code, subject]).filter(Boolean).join(" ");
  const isWorded = effect.message !== DEFAULT_MESSAGE || !(asked || isFetch);
  if (!isFetch) {
    return {
      ...effect,
      error,
      message: isWorded ? effect.message : wording,
      attributes: { ...facts, ...effect.attributes },
    };
  }
  const attributes = { cause: Object.assign(new Error(wording), facts), ...effect.attributes };
  return { ...effect, error: error ?? "TypeError", message: isWorded ? effect.message : "fetch failed", attributes };
}

/** Runs `work` while `owner[key]` has another value. */
function swapped(owner, key, replacement, work) {
  const original = owner[key];
  owner[key] = replacement;
  try {
    return work();
  } finally {
    owner[key] = original;
  }
}

function refuse(socket, error) {
  socket.connecting = true;
  later(() => socket.destroy(error));
  return socket;
}

function unconnected(error, work) {
  const connect = function () {
    return refuse(this, error);
  };
  return swapped(require("node:net").Socket.prototype, "connect", connect, work);
}

/** How each style of function that returns an object at once fails with `error`. `run` is the real call. */
const FAIL = {
  connection: (error, { self, run, isMethod }) => (isMethod ? refuse(self, error) : unconnected(error, run)),
  request(error, { run }) {
    const request = unconnected(error, run);
    return request.reusedSocket ? request.destroy(error) : request;
  },
  listener(error, { self }) {
    later(() => self.emit("error", error));
    return self;
  },
  writer(error, { self, args, spelling }) {
    later(() => {
      if (typeof args.at(-1) === "function") args.at(-1)(error);
      self.destroy(error);
    });
    return spelling.endsWith(".end") && self;
  },
  "file stream"(error, { args: [path, given], run }) {
    const options = typeof given === "string" ? { encoding: given } : given;
    if (options?.fd !== undefined && options.fd !== null) return run().destroy(error);
    const open = (...all) => later(() => all.at(-1)(error));
    return run([path, { ...options, fs: { ...require("node:fs"), open } }]);
  },
  // A program with no name is never found, so Node goes through its own failure, with this error in place of its own.
  child(error, { self, args, run, isMethod }) {
    const { prototype } = require("node:child_process").ChildProcess;
    function spawn(real, options) {
      this.emit = (name, ...rest) => prototype.emit.call(this, name, ...(name === "error" ? [error] : rest));
      const result = real({ ...options, file: "" });
      this.spawnfile = options.file;
      return result;
    }
    if (isMethod) return spawn.call(self, (options) => run([options]), args[0]);
    const real = prototype.spawn;
    const failing = function (options) {
      return spawn.call(this, real.bind(this), options);
    };
    return swapped(prototype, "spawn", failing, run);
  },
  result: (error) => ({ error, status: null, signal: null, output: null, pid: 0, stdout: null, stderr: null }),
};

// A failure may be acted out through another target, as http.get is through net.connect. That call is not the app's.
const acting = { failure: false };

/** Gives what `step` gives to `next`, at once unless it has to wait. An error goes to `done` on a later turn. */
function then(step, next, done) {
  const fail = (error) => void later(() => done(error));
  let result;
  try {
    result = step();
  } catch (error) {
    return fail(error);
  }
  return result instanceof Promise ? void result.then((value) => later(() => next(value)), fail) : next(result);
}

/** The arguments, with a callback that lets the exit faults and the taps see a success first. */
function leaving(call, args) {
  if (!call.point.needsResult) return args;
  const done = args.at(-1);
  function finish(error, ...results) {
    if (error) return apply(done, this, [error, ...results]);
    const succeed = (value) =>
      apply(done, this, [error, ...(value === results[0] ? results : [value, ...results.slice(1)])]);
    return then(() => call.leave(results[0]), succeed, done);
  }
  return [...args.slice(0, -1), finish];
}

function standIn(original, entry) {
  const { hook, aims, spelling, style, isMethod, parameters } = entry;
  const ids = aims.map(({ id }) => id).join();

  function replacement(...args) {
    const target = new.target === replacement ? original : new.target;
    const run = (given = args) => (target ? construct(original, given, target) : apply(original, this, given));
    if (acting.failure || !guarded(aims[0], () => isForTheApp(replacement))) return run();

    const callsBack = typeof args.at(-1) === "function" && (style === "callback" || style === "child");
    const promises = style === "promise" || aims.some((aim) => aim.promise);
    const named = () => Object.fromEntries(parameters.map((name, index) => [name, args[index]]));
    const call = hook.begin(
      ids,
      promises || (callsBack && style === "callback"),
      () => [named(), args, parameters.length],
      aims.map(({ id }) => [id, () => [this, args, ...args]]),
      { top: replacement, complete: (fault) => completed(fault, spelling, args) },
    );
    if (promises) return call.promised(run);
    if (callsBack && style === "callback") {
      const proceed = (outcome) => (outcome ? void later(args.at(-1), null, outcome.value) : run(leaving(call, args)));
      return then(() => call.enter(), proceed, args.at(-1));
    }
    let outcome;
    try {
      outcome = call.enter();
    } catch (error) {
      if (!FAIL[style]) throw error;
      return swapped(acting, "failure", true, () => FAIL[style](error, { self: this, args, run, spelling, isMethod }));
    }
    if (outcome) return outcome.value;
    return callsBack ? run(leaving(call, args)) : call.leave(run());
  }

  // The promisified form of exec holds on to the original, and its property cannot be changed once it is copied.
  const custom = Object.getOwnPropertyDescriptor(original, promisify.custom)?.value;
  if (custom && custom !== original) {
    const value = standIn(custom, { ...entry, style: "promise" });
    Object.defineProperty(replacement, promisify.custom, { value });
  }
  return disguised(replacement, original);
}

/** Replaces the function wherever Node offers it: under a second name, as a global, or as its prototype's class. */
function put(replacement, original, owner, key) {
  for (const each of [owner, globalThis, original.prototype ?? {}]) {
    for (const name of new Set([...(each === globalThis ? [] : Object.getOwnPropertyNames(each)), key])) {
      const { value, enumerable = false } = Object.getOwnPropertyDescriptor(each, name) ?? {};
      if (value !== original && !(each === owner && name === key)) continue;
      Object.defineProperty(each, name, { value: replacement, enumerable, writable: true, configurable: true });
    }
  }
}

function replaceIn(rootFor, hook, aims) {
  const found = new Map();
  for (const aim of aims) {
    const [place, key] = [aim.detail.place, aim.name.split(".").at(-1)];
    try {
      const owner = ownerOf(rootFor(place), aim.name);
      const [original, spelling] = [owner[key], spellingOf(place, aim.name)];
      const style = styleOf(spelling, original);
      const entry = { owner, key, original, spelling, style, isMethod: aim.name.includes("."), hook, aims: [] };
      // A method that several classes inherit is a target of its own in each.
      const identity = Object.hasOwn(owner, key) ? original : spelling;
      found
        .set(identity, found.get(identity) ?? entry)
        .get(identity)
        .aims.push(aim);
    } catch {
      report("unpatched", { id: aim.id, reason: `Node ${process.versions.node} has no ${aim.target}.` });
    }
  }
  for (const entry of found.values()) {
    entry.parameters = parametersOf(entry.original);
    for (const aim of entry.aims) aim.parameters = aim.inputs = entry.parameters;
    put(standIn(entry.original, entry), entry.original, entry.owner, entry.key);
    hook.ran(entry.aims.map(({ id }) => id).join());
  }
}

/** Node does not export FileHandle, so its methods are replaced when the first file has been opened. */
function awaitFileHandle(hook, aims) {
  const promises = require("node:fs/promises");
  const { open } = promises;
  let waiting = aims;
  function seen(handle) {
    replaceIn(() => ({ FileHandle: handle.constructor }), hook, waiting);
    waiting = [];
    return handle;
  }
  promises.open = disguised((...args) => (waiting.length ? open(...args).then(seen) : open(...args)), open);
}

function replace(hook, aims) {
  if (IN_LOADER_THREAD) return;
  const onHandles = aims.filter(({ name }) => name.startsWith("FileHandle."));
  if (onHandles.length) awaitFileHandle(hook, onHandles);
  replaceIn(
    rootOf,
    hook,
    aims.filter((aim) => !onHandles.includes(aim)),
  );
}

module.exports = { replace };
