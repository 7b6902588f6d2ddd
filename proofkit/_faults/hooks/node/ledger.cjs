// One fault's count, shared with every other thread and process of the cell. ../README.md gives the format.
"use strict";

const { closeSync, existsSync, fstatSync, openSync, readSync, writeSync } = require("node:fs");
const { threadId } = require("node:worker_threads");
const { append, config, folder, pid } = require("./launch.cjs");
const { frames, libraryFrames } = require("./stack.cjs");

const { now } = Date;
const clock = process.hrtime.bigint;
const word = Buffer.alloc(8);
const sink = Buffer.alloc(2048);
const [startedAt, startedClock] = [performance.timeOrigin + performance.now(), clock()];

/** Date.now() with its fraction, which tells on which side of a request a call fell. The two clocks may drift. */
function preciseNow() {
  const whole = now();
  return Math.min(Math.max(startedAt + Number(clock() - startedClock) / 1e6, whole), whole + 1);
}

class Ledger {
  #state = null; // descriptors
  #ranks = null;
  #own = null;
  #further = 0;

  constructor({ ledger, skip, times, detailed = 500 }) {
    this.detailed = detailed;
    this.folder = ledger;
    this.skip = skip;
    this.last = times === "all" ? Infinity : skip + times;
    this.edges = [0, skip, this.last].filter(Number.isFinite);
    this.arming = 0;
    this.settled = null; // whether calls fire, once that is the same for every later call of this arming
  }

  isArmed() {
    this.#state ??= openSync(`${this.folder}/state`, "r");
    readSync(this.#state, word, 0, 4, 0);
    const arming = word.readUInt32LE(0);
    if (arming !== this.arming) {
      for (const descriptor of [this.#ranks, this.#own]) if (descriptor !== null) closeSync(descriptor);
      this.#ranks = this.#own = this.settled = null;
      this.#further = 0;
      this.arming = arming;
    }
    return arming !== 0;
  }

  /** Count a call in the arming that isArmed() saw, and return whether it fires. */
  count(call) {
    if (this.settled !== null) {
      this.countFurther(1);
      return this.settled;
    }
    const rank = this.#takeRank();
    const fires = this.skip < rank && rank <= this.last;
    if (this.edges.some((edge) => edge < rank && rank <= edge + this.detailed)) {
      append(`${this.folder}/calls.jsonl`, {
        arming: this.arming,
        rank,
        time: preciseNow() / 1000,
        pid,
        starting: existsSync(config.starting),
        launch: folder,
        frames: frames(call.callers),
        library_frames: libraryFrames(call.callers),
        values: call.values,
      });
    } else if (rank > this.edges.at(-1)) {
      this.settled = fires;
    }
    return fires;
  }

  countFurther(calls) {
    this.#own ??= openSync(`${this.folder}/${this.arming}.${pid}-${threadId}-${clock()}`, "wx");
    this.#further += calls;
    word.writeUInt32LE(this.#further % 2 ** 32, 0);
    word.writeUInt32LE(Math.floor(this.#further / 2 ** 32), 4);
    writeSync(this.#own, word, 0, 8, 0);
  }

  // Node has no lseek, so the offset after the append is worked out from how much lies beyond it.
  #takeRank() {
    const descriptor = (this.#ranks ??= openSync(`${this.folder}/${this.arming}`, "a+"));
    writeSync(descriptor, ".");
    for (let beyond = 0; ;) {
      const { size } = fstatSync(descriptor);
      const read = readSync(descriptor, sink, 0, sink.length, null);
      if (read === 0) return size - beyond;
      beyond += read;
    }
  }
}

module.exports = { Ledger };
