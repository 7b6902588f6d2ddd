// A patched function while it runs: its faults, tried in order, and its taps. rewrite.cjs writes the calls to it.
"use strict";

const effects = require("./effects.cjs");
const { append, report } = require("./launch.cjs");
const { callSites, frames, isNamed, nameOf } = require("./stack.cjs");
const { flatten } = require("./values.cjs");

const { Promise } = globalThis; // some libraries put their own there
const NOTHING = Object.freeze({});

// Set while the hook runs the app's code (a `when`, an error's constructor, a toJSON), whose calls are not counted.
let busy = false;

/** One call of a patched function. */
class Call {
  #callers = null;
  #frames = null;
  #values = null;
  #inputs = null;

  /** `given` gives the arguments. `scope` holds, by fault, closures over what its `when` and its error class need. */
  constructor(given, scope) {
    this.given = given;
    this.scope = scope ?? NOTHING;
  }

  get callers() {
    return (this.#callers ??= callSites().slice(1));
  }

  get frames() {
    return (this.#frames ??= frames(this.callers));
  }

  get values() {
    if (this.#values) return this.#values;
    const [named, all = [], from = 0] = this.given();
    const further = Array.prototype.slice.call(all, from).map((value, index) => [`arguments[${from + index}]`, value]);
    return (this.#values = flatten([...Object.entries(named), ...further]));
  }

  inputs(fault) {
    return ((this.#inputs ??= {})[fault.id] ??= this.scope[fault.id].when());
  }

  /** Take now what will have changed once the body has run or a wait has passed. */
  remember(fault) {
    if (fault.when !== null) this.inputs(fault);
    if (fault.caller !== null || fault.spare?.length) void this.callers;
    if (fault.counter.wantsDetails) void [this.callers, this.values];
  }
}

class Point {
  #conditions = new Map();

  /** `faults` each have a `counter` and the `inputs` that their `when` names. */
  constructor(faults, taps, { waitsAsync }) {
    this.entry = faults.filter((fault) => fault.at === "entry");
    this.exit = faults.filter((fault) => fault.at === "exit");
    this.later = [...this.entry.slice(1), ...this.exit];
    this.taps = taps;
    this.waitsAsync = waitsAsync;
  }

  begin(given, scope) {
    const call = new Call(given, scope);
    for (const fault of this.later) this.#guarded(fault, () => call.remember(fault));
    return call;
  }

  /** Gives undefined to go on or {value} to return; if it `waitsAsync`, possibly as a promise. */
  enter(call) {
    return this.#try(this.entry, 0, call);
  }

  /** Gives what the caller gets, possibly as a promise. */
  leave(call, value) {
    const finish = (outcome) => this.tap(outcome ? outcome.value : value);
    const outcome = this.#try(this.exit, 0, call);
    return outcome instanceof Promise ? outcome.then(finish) : finish(outcome);
  }

  /** The whole call of a function that returns a promise without being async. */
  promised(call, body) {
    const settle = (value) => this.leave(call, value);
    const proceed = (outcome) => {
      if (outcome) return Promise.resolve(this.tap(outcome.value));
      return this.exit.length || this.taps.length ? Promise.resolve(body()).then(settle) : body();
    };
    let outcome;
    try {
      outcome = this.enter(call);
    } catch (error) {
      return Promise.reject(error);
    }
    return outcome instanceof Promise ? outcome.then(proceed) : proceed(outcome);
  }

  tap(value) {
    if (!this.taps.length) return value;
    if (!(value instanceof Promise)) {
      this.#guarded(this.taps[0], () => this.#record(value));
      return value;
    }
    // The caller gets the derived promise, so that a rejection which it ignores is still unhandled.
    return Object.assign(
      value.then((result) => this.tap(result)),
      Object.fromEntries(Object.entries(value)),
    );
  }

  #record(value) {
    let json;
    try {
      json = JSON.stringify(Buffer.isBuffer(value) ? String(value) : (value ?? null));
    } catch {
      // Circular, or a BigInt.
    }
    json ??= JSON.stringify(String(value));
    // Not skipped when unchanged here: another process may have written since.
    for (const tap of this.taps) append(tap.values, { value: JSON.parse(json) });
  }

  #try(faults, from, call) {
    for (let index = from; index < faults.length; index++) {
      const fault = faults[index];
      if (!this.#guarded(fault, () => this.#fires(fault, call))) continue;
      const { effect } = fault;
      if (effect.kind === "return") return { value: structuredClone(effect.value) };
      if (effect.kind === "exit") effects.exit(effect.code);
      else if (effect.kind === "raise") this.#raise(fault, call);
      else if (this.waitsAsync) return effects.wait(fault).then(() => this.#try(faults, index + 1, call));
      else effects.waitBlocking(fault);
    }
    return undefined;
  }

  #raise(fault, call) {
    const error = this.#guarded(fault, () => {
      const built = effects.buildError(fault, call.scope[fault.id]?.error);
      // Apps log and show stacks, so this one starts in the target, like a real defect's.
      Error.captureStackTrace(built, this.#try);
      built.stack = String(built.stack)
        .split("\n")
        .filter((line) => !line.includes(__dirname))
        .join("\n");
      return built;
    });
    if (error) throw error;
  }

  #fires(fault, call) {
    return (
      fault.counter.isArmed() &&
      (fault.caller === null || this.#isFromCaller(fault, call)) &&
      (fault.when === null || this.#holds(fault, call)) &&
      !(fault.spare?.length && fault.spare.map((each) => each.join("\n")).includes(call.frames.join("\n"))) &&
      fault.counter.count(call)
    );
  }

  #isFromCaller(fault, call) {
    if (call.callers.some((site) => isNamed(site, fault.caller))) return true;
    const names = [...new Set(call.callers.filter((site) => !site.getFileName()?.startsWith("node:")).map(nameOf))];
    const message = `It was called, but not under ${fault.caller}. On the stack were: ${names.slice(0, 8).join(", ")}.`;
    report("hint", { id: fault.id, message });
    return false;
  }

  #holds(fault, call) {
    try {
      if (!this.#conditions.has(fault)) {
        const source = `"use strict"; return function () { return (${fault.when}\n); };`;
        this.#conditions.set(fault, require("node:vm").compileFunction(source, fault.inputs));
      }
      const [self, given, ...named] = call.inputs(fault);
      const condition = this.#conditions.get(fault)(...named);
      return condition.apply(self, given);
    } catch (error) {
      const seen = fault.parameters.length ? `the parameters (${fault.parameters.join(", ")}), ` : "";
      throw new effects.Mistake(
        `when=${JSON.stringify(fault.when)} failed: ${error}. It can use ${seen}this and globals.`,
      );
    }
  }

  /** Nothing that goes wrong in the hook may reach the app, where it would pass for the defect. */
  #guarded(aimed, action) {
    if (busy) return undefined;
    busy = true;
    try {
      return action();
    } catch (error) {
      const message = error instanceof effects.Mistake ? error.message : `The hook failed: ${error}`;
      report("error", { id: aimed.id, message });
      return undefined;
    } finally {
      busy = false;
    }
  }
}

module.exports = { Point };
