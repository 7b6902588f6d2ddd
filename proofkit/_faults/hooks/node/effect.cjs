// Making effects for the app's copy of Effect, version 3 or 4, to run. This file also runs in pages.
"use strict";

const { Mistake } = require("./errors.cjs");
const host = require("./host.cjs");

const V3 = Symbol.for("effect/Effect");
const V4 = "~effect/Effect";

const isEffect = (value) => typeof value === "object" && value !== null && (V3 in value || V4 in value);
const isExit = ({ _tag }) => _tag === "Success" || _tag === "Failure";

/** As against data that can also be run, such as an Option or a Ref, and may be piped into something else. */
const isOnlyEffect = (value) =>
  isEffect(value) && (isExit(value) || !(value._tag || (value._op === "Commit" && !Object.hasOwn(value, "commit"))));

/**
 * Like Effect.suspend, in the place of `original`. It is made by hand, since a bundle keeps no name for the real one.
 * It keeps the methods of an effect that has more, such as a query. Only an Exit is not inherited from, since Effect
 * reads those without running them.
 */
function suspend(original, run) {
  const shared = [V3, V4, "pipe", Symbol.iterator].filter((key) => key in original).map((key) => [key, original[key]]);
  const own = V4 in original ? { [`${V4}/evaluate`]: run } : { _op: "Commit", commit: run };
  const members = Object.getOwnPropertyDescriptors({ ...Object.fromEntries(shared), ...own });
  return Object.create(isExit(original) ? Object.prototype : original, members);
}

/** The Effect module that the target's file would import. Its effects also run in a bundle's copy. */
function library({ file }) {
  let problem = "it runs in a page";
  try {
    const found = host.requireFrom(file, "effect/Effect");
    if (found) return found;
  } catch (error) {
    problem = String(error).split("\n")[0];
  }
  throw new Mistake(
    `This needs the package effect, which cannot be loaded beside the target: ${problem}. ` +
      "Use a Raise on entry, of a defect or of a class that Data.TaggedError made, which needs no package.",
  );
}

/** The effect that fails with `error`. One of Effect's own errors is that effect already. */
const fail = (error, aim) => (isEffect(error) ? error : library(aim).fail(error));

module.exports = { fail, isEffect, isOnlyEffect, library, suspend };
