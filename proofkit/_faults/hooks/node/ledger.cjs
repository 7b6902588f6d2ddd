// One fault's count, shared with every other thread and process of the cell. ../README.md gives the format.
"use strict";

const { closeSync, existsSync, fstatSync, openSync, readSync, writeSync } = require("node:fs");
const { append, config, folder } = require("./launch.cjs");

const DETAILED = 500;
const { now } = Date;

class Ledger {
  #state = null; // descriptors
  #ranks = null;
  #own = null;
  #arming = 0;
  #further = 0;
  #word = Buffer.alloc(8);

  constructor({ ledger, skip, times }) {
    this.folder = ledger;
    this.skip = skip;
    this.last = times === "all" ? Infinity : skip + times;
    this.edges = [0, skip, this.last].filter(Number.isFinite);
    this.settled = null; // whether calls fire, once that is the same for every later call of this arming
  }

  /** Whether the next call could be one whose details are kept. */
  get wantsDetails() {
    return this.isArmed() && this.settled === null;
  }

  isArmed() {
    this.#state ??= openSync(`${this.folder}/state`, "r");
    readSync(this.#state, this.#word, 0, 4, 0);
    const arming = this.#word.readUInt32LE(0);
    if (arming !== this.#arming) {
      for (const descriptor of [this.#ranks, this.#own]) if (descriptor !== null) closeSync(descriptor);
      this.#ranks = this.#own = this.settled = null;
      this.#further = 0;
      this.#arming = arming;
    }
    return arming !== 0;
  }

  /** Count a call in the arming that isArmed() saw, and return whether it fires. */
  count(call) {
    if (this.settled !== null) {
      this.#countFurther();
      return this.settled;
    }
    const rank = this.#takeRank();
    const fires = this.skip < rank && rank <= this.last;
    if (this.edges.some((edge) => edge < rank && rank <= edge + DETAILED)) {
      append(`${this.folder}/calls.jsonl`, {
        arming: this.#arming,
        rank,
        time: now() / 1000,
        pid: process.pid,
        starting: existsSync(config.starting),
        launch: folder,
        frames: call.frames,
        values: call.values,
      });
    } else if (rank > this.edges.at(-1)) {
      this.settled = fires;
    }
    return fires;
  }

  // Node has no lseek, so the offset after the append is worked out from how much lies beyond it.
  #takeRank() {
    const descriptor = (this.#ranks ??= openSync(`${this.folder}/${this.#arming}`, "a+"));
    const sink = Buffer.allocUnsafe(2048);
    writeSync(descriptor, ".");
    for (let beyond = 0; ;) {
      const { size } = fstatSync(descriptor);
      const read = readSync(descriptor, sink, 0, sink.length, null);
      if (read === 0) return size - beyond;
      beyond += read;
    }
  }

  #countFurther() {
    this.#own ??= openSync(
      `${this.folder}/${this.#arming}.${process.pid}-${require("node:crypto").randomUUID()}`,
      "wx",
    );
    this.#further += 1;
    this.#word.writeUInt32LE(this.#further % 2 ** 32, 0);
    this.#word.writeUInt32LE(Math.floor(this.#further / 2 ** 32), 4);
    writeSync(this.#own, this.#word, 0, 8, 0);
  }
}

module.exports = { Ledger };
