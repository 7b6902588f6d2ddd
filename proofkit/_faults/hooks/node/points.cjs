// A point for overlapping actions after each sleep of the app's, and after each file that is read without blocking.
// To pause a synchronous call would stop all the actions.
"use strict";

const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const promises = require("node:timers/promises");
const { frames, rawSites } = require("./stack.cjs");
const { plain } = require("./sites.cjs");

const { stringify } = JSON;
const { writeSync } = fs;
const { setTimeout: sleep } = promises;
const ANNOUNCING = 0x7f0f0f0f; // as in origins.cjs
const POLL_MS = 10;

/** Tells the monitor of the point, and yields the milliseconds to sleep for as long as it says to wait. */
function* pausesAt(point) {
  try {
    for (let said = point; writeSync(ANNOUNCING, stringify([said, []])) === 0; said = "still") yield POLL_MS;
  } catch {
    // Nobody listens.
  }
}

/** What to await after the caller of `top` has slept or read. A library's sleep is no point. */
function ending(top, what = "sleep") {
  const [, file, line, inLibrary] = frames(rawSites(top, what === "sleep" ? 3 : 20).map(plain))[0] ?? [];
  if (!file || (inLibrary && what === "sleep")) return undefined;
  return async () => {
    for (const milliseconds of pausesAt(`end the ${what} at ${file}:${line}`)) await sleep(milliseconds);
  };
}

/** Any other callback may be cancelled, and would then run in an order that cannot happen. */
function isResolver(callback) {
  return typeof callback === "function" && !callback.name && String(callback).includes("[native code]");
}

function serve() {
  for (const name of ["setTimeout", "setImmediate"]) {
    globalThis[name] = new Proxy(globalThis[name], {
      apply: function apply(original, self, [callback, ...rest]) {
        const end = isResolver(callback) && ending(apply);
        return Reflect.apply(original, self, [end ? (value) => end().then(() => callback(value)) : callback, ...rest]);
      },
    });
    promises[name] = new Proxy(promises[name], {
      apply: function apply(original, self, given) {
        const [end, slept] = [ending(apply), Reflect.apply(original, self, given)];
        return end ? slept.finally(end) : slept;
      },
    });
  }
  fs.readFile = new Proxy(fs.readFile, {
    apply: function apply(original, self, given) {
      const [end, callback] = [ending(apply, "read"), given.at(-1)];
      if (end && typeof callback === "function")
        given = [...given.slice(0, -1), (...results) => end().then(() => process.nextTick(callback, ...results))];
      return Reflect.apply(original, self, given);
    },
  });
  fs.promises.readFile = new Proxy(fs.promises.readFile, {
    apply: function apply(original, self, given) {
      return Reflect.apply(original, self, given).finally(ending(apply, "read"));
    },
  });
  syncBuiltinESMExports();
}

module.exports = { pausesAt, serve, sleep };
