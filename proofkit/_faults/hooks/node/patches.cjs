// The files that this launch patches. It is the global `__proofkit`, through which the inserted text finds its way.
"use strict";

const { readFileSync, realpathSync, renameSync, writeFileSync } = require("node:fs");
const { basename } = require("node:path");
const { threadId } = require("node:worker_threads");
const { folder, report, shown } = require("./launch.cjs");
const { Ledger } = require("./ledger.cjs");
const { Point } = require("./point.cjs");
const { rewrite } = require("./rewrite.cjs");

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}

class PatchedFile {
  #copy = null;

  /** `aims` are the faults and taps that lie in the file, each with its place there: a `shape` or a `problem`. */
  constructor(aims, index) {
    this.index = index;
    this.aims = aims.filter((aim) => aim.shape);
    this.unpatchable = aims.filter((aim) => !aim.shape);
    this.path = aims[0].path;
    this.functions = grouped(this.aims, (aim) => aim.shape.start).map((together) => {
      const { shape } = together[0];
      const faults = together.filter((aim) => aim.effect);
      const promised = !shape.async && (shape.promise || faults.some((fault) => fault.promise));
      return { shape, faults, taps: together.filter((aim) => !aim.effect), promised };
    });
    this.points = this.functions.map(
      ({ shape, faults, taps, promised }) => new Point(faults, taps, { waitsAsync: shape.async || promised }),
    );
  }

  /** Called by the inserted text itself: a loader may have read the file again by another route. */
  ran() {
    for (const { id, target } of this.aims) report("patched", { id, target });
  }

  /** The patched form of `text`. If there can be none, the driver is told and the result is null. */
  apply(text) {
    for (const { id, problem } of this.unpatchable) report("unpatched", { id, reason: problem });
    if (!this.aims.length) return null;
    if (text.includes("__proofkit.files[")) return text;
    const { top, typed } = this.aims[0];
    if (this.#isAsLocated(text)) return rewrite(text, { index: this.index, top, typed, functions: this.functions });
    const reason = this.#isAsLocated(readFileSync(this.path, "utf8"))
      ? `A loader compiled ${shown(this.path)} before the hook could patch it. Compile it in the proof's build step.`
      : `${shown(this.path)} changed after its functions were looked up. Generate it in the proof's build step, ` +
        "not when the server starts.";
    for (const { id } of this.aims) report("unpatched", { id, reason });
    return null;
  }

  /** The path of a file that holds the patched text, or null. */
  copy() {
    if (this.#copy) return this.#copy;
    try {
      const text = this.apply(readFileSync(this.path, "utf8"));
      if (text === null) return null;
      const copy = `${folder}/node-patched-${this.index}`;
      writeFileSync(`${copy}.${process.pid}-${threadId}`, text);
      renameSync(`${copy}.${process.pid}-${threadId}`, copy);
      return (this.#copy = copy);
    } catch (error) {
      report("error", { id: null, message: `The hook could not patch ${shown(this.path)}: ${error}` });
      return null;
    }
  }

  #isAsLocated(text) {
    return require("node:crypto").createHash("sha256").update(text).digest("hex") === this.aims[0].sha256;
  }
}

class Patches {
  constructor(aimed) {
    const aims = aimed.flatMap((each) => {
      const counter = each.effect && new Ledger(each);
      return each.detail.map((place) => ({ ...each, ...place, counter }));
    });
    this.files = grouped(aims, (aim) => aim.path).map((together, index) => new PatchedFile(together, index));
    this.names = new Set(this.files.map((file) => basename(file.path)));
  }

  of(path) {
    if (!this.names.has(path.slice(path.lastIndexOf("/") + 1))) return undefined;
    try {
      const real = this.files.some((file) => file.path === path) ? path : realpathSync.native(path);
      return this.files.find((file) => file.path === real);
    } catch {
      return undefined; // no such file, which the reader is about to find out
    }
  }
}

module.exports = { Patches };
