// Seeing what the app is about to do outside its cell. Every API for files ends in these few bindings.
"use strict";

const { ChildProcess } = require("node:child_process");
const { constants, existsSync, readFileSync, realpathSync } = require("node:fs");
const { Socket } = require("node:net");
const { basename, dirname, join, resolve } = require("node:path");
const { config, pid, report, unmocked } = require("./launch.cjs");

const { fence } = config;
const { kill } = process;
const { now } = Date;
const real = realpathSync.native;
const WRITING = constants.O_WRONLY | constants.O_RDWR | constants.O_CREAT;
const NO_STATE = /^\/(?:proc|dev(?!\/shm\/))\/|\/node_modules\//; // tools keep their caches in the last
const MOST = 100;
/** By binding, which of its arguments are paths that it changes. */
const CHANGING = {
  rename: [0, 1],
  ...Object.fromEntries(["copyFile", "link", "symlink"].map((name) => [name, [1]])),
  ...Object.fromEntries(["unlink", "rmdir", "rmSync", "utimes", "chmod"].map((name) => [name, [0]])),
};

const ports = new Set();
const told = new Set();
let busy = false;

function spill(how, what) {
  if (fence.closed && existsSync(fence.closed)) {
    report("fenced", {});
    kill(pid, "SIGKILL");
  }
  if (told.size >= MOST) return;
  told.add(what);
  report("spill", { id: `${how} ${what}`, how, what, time: now() / 1000 });
}

function resolved(path) {
  try {
    return real(path);
  } catch {
    return path === dirname(path) ? path : join(resolved(dirname(path)), basename(path));
  }
}

function changed(given, how = "file") {
  if (typeof given === "number" || String(given).startsWith(fence.ours)) return;
  const path = resolved(resolve(String(given)));
  if (!NO_STATE.test(path) && !fence.inside.some((folder) => `${path}/`.startsWith(folder))) spill(how, path);
}

function opened(path, flags) {
  if (flags & WRITING) changed(path, flags & constants.O_APPEND ? "log" : "file");
}

function connected(...given) {
  const [first] = Array.isArray(given[0]) ? given[0] : given;
  const place = first?.path ?? first?.port ?? first;
  if (Number.isNaN(Number(place))) return changed(place, "unseen");
  if (ports.has(place)) return;
  ports.add(place);
  const isOwn = existsSync(fence.ports) && readFileSync(fence.ports, "utf8").includes(` ${place}}`);
  if (!isOwn) spill("unseen", `port ${place}`);
}

function started({ file }) {
  if (!file.startsWith(fence.ours)) spill("unseen", `the program ${basename(file)}`);
}

/** Has `look` see the arguments of each call of `owner[name]` beforehand. */
function watch(owner, name, look) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      if (!busy) {
        busy = true;
        try {
          unmocked(() => look(...given));
        } catch {
          // The app's arguments are wrong, and its own call is about to say so.
        }
        busy = false;
      }
      return Reflect.apply(original, self, given);
    },
  });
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
  const files = binding("fs");
  for (const [name, paths] of Object.entries(CHANGING)) {
    watch(files, name, (...given) => paths.forEach((index) => changed(given[index])));
  }
  watch(files, "open", opened);
  watch(files, "openFileHandle", opened);
  watch(files, "writeFileUtf8", (path, _text, flags) => opened(path, flags));
  watch(files, "mkdir", (path) => existsSync(path) || changed(path));
  watch(Socket.prototype, "connect", connected);
  watch(ChildProcess.prototype, "spawn", started);
  watch(binding("spawn_sync"), "spawn", started);
  watch(process, "dlopen", (_module, file) => spill("unseen", `the native module ${basename(file)}`));
}

module.exports = { serve };
