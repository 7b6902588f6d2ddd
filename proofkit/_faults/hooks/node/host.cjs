// What point.cjs needs of the place where it runs, for a Node process. page/host.cjs is the same for a browser.
"use strict";

// Taken now: tests fake the timers, and signal-exit makes reallyExit run the app's handlers.
const { existsSync } = require("node:fs");
const { createRequire } = require("node:module");
const { setImmediate } = require("node:timers");
const { getSystemErrorMap, types } = require("node:util");
const { compileFunction } = require("node:vm");
const { BroadcastChannel, isMainThread } = require("node:worker_threads");
const { append, pid, report, shown, unmocked, write } = require("./launch.cjs");
const { Ledger } = require("./ledger.cjs");
const { pausesAt, sleep } = require("./points.cjs"); // that sleep is no point
const { callSites, frames, isNamed, namesOn } = require("./stack.cjs");

const POLL_MS = 10;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const EXIT_CHANNEL = "proofkit-exit";
const EXIT_PATIENCE_MS = 10_000;
const { kill, reallyExit } = process;
const clock = process.hrtime.bigint;
const exists = (file) => unmocked(() => existsSync(file));

/** The number and the wording that Node gives an error code such as "ENOSPC", if it is the system's. */
function systemError(code) {
  const listed = code === "ENOTFOUND" ? "EAI_NONAME" : code;
  for (const [errno, [name, text]] of getSystemErrorMap()) if (name === listed) return { errno, text };
  return null;
}

/** The source of a function from a `when`'s inputs to the condition, which takes the call's `this` and arguments. */
const conditionSource = ({ when }) => `"use strict"; return function () { return (${when}\n); };`;

/** A fault or tap of the config, as point.cjs takes it. */
function prepared(aim) {
  if (!aim.effect) return aim;
  const { parameters, inputs } = aim.detail;
  const system = aim.effect.error && systemError(aim.effect.error);
  return { ...aim, parameters, inputs, system, fileName: aim.file && shown(aim.file), counter: new Ledger(aim) };
}

function isFromCaller(fault, call) {
  if (isNamed(call.callers, fault.caller)) return true;
  const names = namesOn(call.callers).slice(0, 8).join(", ");
  report("hint", {
    id: fault.id,
    message: `It was called, but not under ${fault.caller}. On the stack were: ${names}.`,
  });
  return false;
}

function isUncounted({ uncounted }, call) {
  const spelt = uncounted?.length && frames(call.callers).join("\n");
  return uncounted?.some((each) => each.join("\n") === spelt);
}

/** Counts the call, unless the fault leaves it out. */
function fires(fault, call) {
  return (
    fault.counter.isArmed() &&
    (fault.caller === null || isFromCaller(fault, call)) &&
    (fault.when === null || call.holds(fault)) &&
    !isUncounted(fault, call) &&
    fault.counter.count(call)
  );
}

function block(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** The pauses, in milliseconds, that make up a Delay or a Hold. */
function* pauses({ effect, ledger }) {
  try {
    if (effect.point) {
      yield* pausesAt(effect.point);
    } else if (effect.kind === "hold") {
      while (!exists(`${ledger}/released`) && exists(ledger)) yield POLL_MS;
    } else {
      const start = clock();
      for (let left; (left = effect.seconds * 1000 - Number(clock() - start) / 1e6) > 0;) {
        yield Math.min(left, LONGEST_TIMER_MS);
      }
    }
  } finally {
    if (exists(ledger)) write(`${ledger}/resumed`, ".");
  }
}

function waitBlocking(fault) {
  for (const milliseconds of pauses(fault)) block(milliseconds);
}

async function wait(fault) {
  for (const milliseconds of pauses(fault)) await sleep(milliseconds);
}

function exit(code) {
  if (code !== null && isMainThread) reallyExit(code);
  if (code !== null) {
    // A worker thread can only end itself, so it asks the main thread. One that is blocked never answers.
    new BroadcastChannel(EXIT_CHANNEL).postMessage(code);
    block(EXIT_PATIENCE_MS);
  }
  kill(pid, "SIGKILL");
  block(Infinity);
}

function serveExits(faults) {
  if (isMainThread && faults.some(({ effect }) => effect.kind === "exit" && effect.code !== null)) {
    const channel = new BroadcastChannel(EXIT_CHANNEL);
    channel.onmessage = ({ data }) => exit(data);
    channel.unref();
  }
}

module.exports = {
  callSites,
  condition: (fault) => compileFunction(conditionSource(fault), fault.inputs),
  conditionSource,
  exit,
  fires,
  isPromise: types.isPromise,
  isProxy: types.isProxy,
  isMap: types.isMap,
  later: setImmediate,
  prepared,
  record: (tap, value) => append(tap.values, { value }),
  report,
  requireFrom: (file, name) => createRequire(file ?? `${process.cwd()}/`)(name),
  serveExits,
  systemError,
  unmocked,
  wait,
  waitBlocking,
  withoutOwnFrames: (stack) =>
    stack
      .split("\n")
      .filter((line) => !line.includes(__dirname))
      .join("\n"),
  wantsDetails: ({ counter }) => counter.isArmed() && counter.settled === null,
};
