// What a fault does when it fires.
"use strict";

const { appendFileSync, existsSync } = require("node:fs");
const { createRequire } = require("node:module");
const { setTimeout: sleep } = require("node:timers/promises");
const { BroadcastChannel, isMainThread } = require("node:worker_threads");
const { shown } = require("./launch.cjs");

const POLL_MS = 10;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const EXIT_CHANNEL = "proofkit-exit";
const EXIT_PATIENCE_MS = 10_000;
const clock = process.hrtime.bigint;

/** A mistake in the fault's declaration. It breaks the cell, and the app never sees it. */
class Mistake extends Error {}

function block(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** The pauses, in milliseconds, that make up a Delay or a Hold. */
function* pauses({ effect, ledger }) {
  try {
    if (effect.kind === "hold") {
      while (!existsSync(`${ledger}/released`) && existsSync(ledger)) yield POLL_MS;
    } else {
      const start = clock();
      for (let left; (left = effect.seconds * 1000 - Number(clock() - start) / 1e6) > 0;) {
        yield Math.min(left, LONGEST_TIMER_MS);
      }
    }
  } finally {
    if (existsSync(ledger)) appendFileSync(`${ledger}/resumed`, ".");
  }
}

function waitBlocking(fault) {
  for (const milliseconds of pauses(fault)) block(milliseconds);
}

async function wait(fault) {
  for (const milliseconds of pauses(fault)) await sleep(milliseconds);
}

function exit(code) {
  if (code !== null && isMainThread) process.reallyExit(code);
  if (code !== null) {
    // A worker thread can only end itself, so it asks the main thread. One that is blocked never answers.
    new BroadcastChannel(EXIT_CHANNEL).postMessage(code);
    block(EXIT_PATIENCE_MS);
  }
  process.kill(process.pid, "SIGKILL");
  block(Infinity);
}

function serveExits(faults) {
  if (isMainThread && faults.some(({ effect }) => effect.kind === "exit" && effect.code !== null)) {
    const channel = new BroadcastChannel(EXIT_CHANNEL);
    channel.onmessage = ({ data }) => exit(data);
    channel.unref();
  }
}

/** `inScope` gives the first part of the class's name as the target's file sees it, if that file declares it. */
function errorClass(fault, inScope) {
  const name = fault.effect.error ?? "Error";
  const [first, ...rest] = name.split(".");
  let found;
  try {
    const root = inScope ? inScope() : (globalThis[first] ?? (rest.length ? createRequire(fault.file)(first) : null));
    found = rest.reduce((owner, member) => owner?.[member], root);
  } catch (error) {
    throw new Mistake(`The error class ${name} could not be found: ${String(error).split("\n")[0]}.`);
  }
  if (found === undefined || found === null) {
    throw new Mistake(
      `The error class ${name} could not be found. Name a global such as TypeError, a class that ` +
        `${shown(fault.file)} declares or imports, or a package's export as "package.Class".`,
    );
  }
  if (found !== Error && !(found.prototype instanceof Error)) {
    throw new Mistake(`${name} is not a class that extends Error. Give Raise the name of one.`);
  }
  return found;
}

function buildError(fault, inScope) {
  const { message, attributes } = fault.effect;
  const Class = errorClass(fault, inScope);
  const set = (error, name, value, enumerable) =>
    Object.defineProperty(error, name, { value, enumerable, writable: true, configurable: true });
  try {
    const error = Class === AggregateError ? new Class([], message) : new Class(message);
    if (!String(error.message).includes(message)) set(error, "message", message, false);
    for (const [name, value] of Object.entries(structuredClone(attributes ?? {}))) set(error, name, value, true);
    return error;
  } catch (error) {
    throw new Mistake(
      `new ${fault.effect.error}(message) failed: ${error}. ` +
        "Name a class that can be built from a message alone, and give the rest as attributes.",
    );
  }
}

module.exports = { Mistake, buildError, exit, serveExits, wait, waitBlocking };
