// Which texts hold a target, and their patched form.
"use strict";

const { spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { readFileSync, realpathSync, renameSync } = require("node:fs");
const { basename } = require("node:path");
const { threadId } = require("node:worker_threads");
const { config, folder, isUnder, pid, report, shown, write } = require("./launch.cjs");
const { mapOf, pathPart, sourcesOf } = require("./maps.cjs");
const { guarded } = require("./point.cjs");
const { rewrite } = require("./rewrite.cjs");
const { scripts } = require("./stack.cjs");

const FINDER_PATIENCE_MS = 120_000;

const digest = (text) => createHash("sha256").update(text).digest("hex");
const isOwnScript = (path) =>
  /\.[cm]?js$/.test(path) && isUnder(path, config.checkout) && !path.includes("/node_modules/");
const isPatched = (text) => text.includes(".__proofkit?.ran(");

class Patches {
  /** The finder has given each of `aims` its places before launch: each with a `shape`, or a `problem`. */
  constructor(aims) {
    this.aims = aims;
    this.places = aims.flatMap((aim) => aim.detail.places.map((place) => ({ ...place, aim })));
    this.names = new Set(this.places.map(({ path }) => basename(path)));
  }

  /** Whether a file is worth a look: it has a place, or it is a module that may have been built after launch. */
  mayHold(path, isModule) {
    return this.names.has(basename(path)) || (isModule && isOwnScript(path));
  }

  /** The patched form of the text that a loader has for `path`, or null. */
  forLoader(text, path) {
    return guarded(null, () => (isPatched(text) ? null : this.#loaded(text, path)));
  }

  /** The path of a file that holds the patched text of `path`, or null. */
  copyOf(path) {
    return guarded(null, () => {
      let text;
      try {
        text = readFileSync(path, "utf8");
      } catch {
        return null; // which the reader is about to find out
      }
      const patched = this.#loaded(text, path);
      if (patched === null) return null;
      const copy = `${folder}/node-patched-${digest(patched)}`;
      write(`${copy}.${pid}-${threadId}`, patched, "w");
      renameSync(`${copy}.${pid}-${threadId}`, copy);
      return copy;
    });
  }

  /** The places that were found before launch in a script that a page gets. Its address may be anything. */
  knownIn(text) {
    const sha256 = digest(text);
    return this.places.filter((place) => place.sha256 === sha256);
  }

  /** Looks for `aims` in a text that was made after launch, by a development server or a start script. */
  findIn(text, address, map, aims) {
    const names = [address, ...sourcesOf(map), ...(text.match(/(?<=sourceURL=)[^\s\\"]+/g) ?? [])];
    const held = new Set(names.map((name) => basename(pathPart(name))));
    const likely = aims.filter(({ file }) => held.has(basename(file)));
    if (!likely.length) return [];
    const requests = likely.map(({ detail }) => detail.request);
    const { stdout, stderr, error, status } = spawnSync(process.execPath, likely[0].detail.finder, {
      input: JSON.stringify({ action: "findIn", text, address, map, requests }),
      env: {},
      encoding: "utf8",
      maxBuffer: Infinity,
      timeout: FINDER_PATIENCE_MS,
    });
    if (status !== 0) throw new Error(`the targets could not be looked up in ${shown(address)}: ${error ?? stderr}`);
    return JSON.parse(stdout).flatMap((places, index) => places.map((place) => ({ ...place, aim: likely[index] })));
  }

  /** Tells the driver of the places that cannot be patched, and gives {patched, edits} for the rest, or null. */
  rewritten(text, places, hook) {
    for (const { aim, problem } of places) if (problem) report("unpatched", { id: aim.id, reason: problem });
    const sound = places.filter(({ shape }) => shape);
    return sound.length ? rewrite(text, sound, hook) : null;
  }

  #loaded(text, path) {
    const places = this.#located(text, path);
    const result = this.rewritten(text, places);
    if (result) scripts.set(path, () => ({ text, edits: result.edits, map: mapOf(text, path) }));
    return result?.patched ?? null;
  }

  #located(text, path) {
    const expected = this.#placesAt(path);
    if (expected.length && expected[0].sha256 === digest(text)) return expected;
    if (!expected.length && !(isOwnScript(path) && text.includes("//# source"))) return [];
    const found = this.findIn(text, path, mapOf(text, path), this.aims);
    const lost = expected.filter(({ aim }) => aim.file === expected[0].path && !found.some((each) => each.aim === aim));
    const problem = `${shown(path)} no longer had the function when it was loaded. Make it in the proof's build step.`;
    return [...found, ...lost.map(({ aim }) => ({ aim, problem }))];
  }

  #placesAt(path) {
    if (!this.names.has(basename(path))) return [];
    const at = (wanted) =>
      this.places.filter((place) => place.path === wanted || wanted.endsWith(place.zipped ?? "\0"));
    try {
      return at(path).length ? at(path) : at(realpathSync.native(path));
    } catch {
      return []; // compiled under a name that is no file's
    }
  }
}

module.exports = { Patches, isPatched };
