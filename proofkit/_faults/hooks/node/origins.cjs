// Telling the monitor of system calls which line a call comes from. Node makes them away from JavaScript's stack.
"use strict";

const { AsyncResource, createHook, executionAsyncResource } = require("node:async_hooks");
const { ChildProcess } = require("node:child_process");
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");
const { resolve } = require("node:path");
const { config, isUnder } = require("./launch.cjs");
const { plain } = require("./sites.cjs");
const { frames, libraryFrames, rawSites } = require("./stack.cjs");

const { stringify } = JSON;
const ANNOUNCING = 0x7f0f0f0f; // no real descriptor: the monitor takes what is written there
const DEPTH = 30;
const IN_LIBRARIES = 16;
const CODE = /\/node_modules\/|\.(?:[cm]?[jt]sx?|map|node)$/;
const BY_PATH = ["open", "openFileHandle", "readFileUtf8", "writeFileUtf8", "rename", "copyFile"];
const READING = 0; // as the flags of a call that opens a file
const DEFERRING = new Set(["TickObject", "Timeout", "Immediate", "Microtask", "FSREQCALLBACK", "fetch"]);

/** For each piece of deferred work, the stack on which the app last asked for it. */
const origins = new WeakMap();
let busy = false;

const isTheApps = ({ file }) => isUnder(file.replace("file://", ""), config.checkout) && !file.includes("/node_modules/");
const isOutsideNode = (site) => site.getScriptNameOrSourceURL()?.startsWith("node:") === false;

/** In a library's callback, the app's frames are those that set the work off. */
function stackOrOrigin() {
  const sites = rawSites(stackOrOrigin, DEPTH).filter(isOutsideNode).map(plain);
  const origin = origins.get(executionAsyncResource()) ?? [];
  return sites.some(isTheApps) ? sites : sites.length ? [...sites, ...origin.filter(isTheApps)] : origin;
}

function announce(keyOf) {
  if (busy) return;
  busy = true;
  try {
    const key = keyOf();
    if (key === undefined) return;
    const sites = stackOrOrigin();
    writeSync(ANNOUNCING, stringify([key, [...libraryFrames(sites, IN_LIBRARIES), ...frames(sites)]]));
  } catch {
    // Nobody listens, or the app's arguments are wrong and its own call is about to say so.
  } finally {
    busy = false;
  }
}

/** Has `owner[name]` announce what `keyOf` says that it is about to reach. */
function announcing(owner, name, keyOf) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      announce(() => keyOf(self, given));
      return Reflect.apply(original, self, given);
    },
  });
}

function pathKey(_, [path, flags]) {
  if (typeof path === "number") return path;
  return flags === READING && CODE.test(String(path)) ? undefined : resolve(String(path));
}

function connectionKey(_, given) {
  const [first] = Array.isArray(given[0]) ? given[0] : given;
  return first?.path ?? `port ${first?.port ?? first}`;
}

function binding(name) {
  const { noDeprecation } = process;
  try {
    Reflect.set(process, "noDeprecation", true);
    return process.binding(name);
  } finally {
    Reflect.set(process, "noDeprecation", noDeprecation);
  }
}

function serve() {
  createHook({
    init(_id, type, _trigger, resource) {
      const origin = DEFERRING.has(type) && !busy ? stackOrOrigin() : origins.get(executionAsyncResource());
      if (origin?.length) origins.set(resource, origin);
    },
  }).enable();
  const files = binding("fs");
  for (const name of BY_PATH) announcing(files, name, pathKey);
  announcing(Socket.prototype, "connect", connectionKey);
  announcing(Socket.prototype, "_writeGeneric", (socket) => (socket._handle?.fd > 2 ? socket._handle.fd : undefined));
  announcing(ChildProcess.prototype, "spawn", () => "child");
  announcing(binding("spawn_sync"), "spawn", () => "child");
  // It defers by promises alone, and a stack for each of those would cost too much.
  if (globalThis.fetch)
    globalThis.fetch = new Proxy(globalThis.fetch, {
      apply: (original, self, given) => new AsyncResource("fetch").runInAsyncScope(original, self, ...given),
    });
}

module.exports = { serve };
