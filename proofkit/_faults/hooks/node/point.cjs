// A target while it runs: its faults, tried in order, and its taps. rewrite.cjs and builtins.cjs make the calls to it.
// This file also runs in pages.
"use strict";

const { fail, isEffect, isOnlyEffect, library, suspend } = require("./effect.cjs");
const { Mistake, buildError } = require("./errors.cjs");
const host = require("./host.cjs");
const { flatten } = require("./values.cjs");

const { Promise } = globalThis; // some libraries put their own there
const { captureStackTrace } = Error;
const { parse, stringify } = JSON;

// Set while the hook works, which may run the app's code (a `when`, an error's constructor) or a built-in target.
let busy = false;

/** Nothing that goes wrong in the hook may reach the app, where it would pass for the defect. */
function guarded(aim, action) {
  if (busy) return undefined;
  busy = true;
  try {
    return host.unmocked(action);
  } catch (error) {
    // An app that has used up its stack is about to find that out for itself.
    if (`${error?.message}`.includes("Maximum call stack size")) return undefined;
    const message = error instanceof Mistake ? error.message : `The hook failed: ${error}`;
    host.report("error", { id: aim?.id ?? null, message });
    return undefined;
  } finally {
    busy = false;
  }
}

/** A promise that stands for `original`, and keeps what was attached to that, such as a `cancel`. */
const derived = (original, promise) => Object.assign(promise, Object.fromEntries(Object.entries(original ?? {})));

/** Stands for the result of a call that ends in one of Effect's typed failures. */
class Failure {
  constructor(effect) {
    this.effect = effect;
  }
}

/** One call of a target. */
class Call {
  #callers = null;
  #values = null;
  #inputs = null;
  #inEffect = false; // it can end in a Failure
  #hasHead = false;

  /**
   * `given` gives the named arguments, then all of them and how many of those have a name. `scope` holds, for each
   * fault that needs them, its id and closures over its `when`'s inputs and its error class. A `builtin` has the
   * function `top` that stands in for it, and can `complete` an error.
   */
  constructor(point, waitsAsync, given, scope, builtin) {
    this.point = point;
    this.waitsAsync = waitsAsync;
    this.given = given;
    this.scope = scope;
    this.builtin = builtin;
    this.top = Hook.prototype.begin; // the function that the target has called
  }

  get callers() {
    return (this.#callers ??= this.builtin ? host.callSites(this.builtin.top) : host.callSites(this.top).slice(1));
  }

  get values() {
    return (this.#values ??= flatten(this.#passed()));
  }

  /** Take now what will have changed once the body has run or a wait has passed. */
  remember(fault) {
    if (fault.when !== null) this.#inputsOf(fault);
    if (fault.caller !== null || fault.uncounted?.length) void this.callers;
    if (host.wantsDetails(fault)) void [this.callers, this.values];
  }

  holds(fault) {
    try {
      const [self, given, ...named] = this.#inputsOf(fault);
      return (fault.condition ??= host.condition(fault))(...named).apply(self, given);
    } catch (error) {
      const seen = fault.parameters.length ? `the parameters (${fault.parameters.join(", ")}), ` : "";
      throw new Mistake(`when=${stringify(fault.when)} failed: ${error}. It can use ${seen}this and globals.`);
    }
  }

  /** Gives undefined to go on or {value} to return; if it `waitsAsync`, possibly as a promise. */
  enter(top = this.enter) {
    this.top = top;
    const finish = (outcome) => outcome && { value: this.#tap(outcome.value) };
    const outcome = this.#try(this.point.entry, 0);
    return outcome instanceof Promise ? outcome.then(finish) : finish(outcome);
  }

  /** Gives what the caller gets, possibly as a promise. */
  leave(value, top = this.leave) {
    this.top = top;
    const finish = (outcome) => this.#tap(outcome ? outcome.value : value);
    const outcome = this.#try(this.point.exit, 0);
    return outcome instanceof Promise ? outcome.then(finish) : finish(outcome);
  }

  /** The whole call of a function that returns a promise without being async. */
  promised(body) {
    const proceed = (outcome) => {
      if (outcome) return Promise.resolve(outcome.value);
      const result = body();
      if (!this.point.needsResult) return result;
      return derived(
        host.isPromise(result) ? result : null,
        Promise.resolve(result).then((value) => this.leave(value)),
      );
    };
    let outcome;
    try {
      outcome = this.enter(this.promised);
    } catch (error) {
      return Promise.reject(error);
    }
    return outcome instanceof Promise ? outcome.then(proceed) : proceed(outcome);
  }

  /** For the generator of an effect, whose result may be a typed failure. */
  inEffect() {
    this.#inEffect = true;
    return this;
  }

  /** The generator of an effect yields to this with its result, which fails the effect if it is a Failure. */
  *settle(result) {
    return result instanceof Failure ? yield* result.effect : result;
  }

  /**
   * Gets the effect that the function's result is piped from. That is its body, like the generator of an Effect.fn, so
   * an error on entry happens there and the steps after it see it.
   */
  head(effect) {
    const { entry } = this.point;
    this.#hasHead = isOnlyEffect(effect) && entry.length > 0 && entry.every((fault) => fault.effect.kind === "raise");
    return this.#hasHead ? this.#entering(effect, this.head) : effect;
  }

  /** The whole call of a function that only builds an effect: each run of that effect counts, and meets the faults. */
  built(result) {
    const { entry, exit, taps } = this.point;
    if (!isEffect(result)) return this.#hasHead ? result : this.#afterAll(result);
    this.#keepOrigin(this.built);
    const [aim] = [...exit, ...taps];
    const Effect = aim && guarded(aim, () => library(aim));
    const whole = Effect ? Effect.flatMap(result, (value) => this.#asEffect(this.leave(value), aim)) : result;
    return entry.length && !this.#hasHead ? this.#entering(whole, this.built) : whole;
  }

  #entering(effect, top) {
    this.#keepOrigin(top);
    return suspend(effect, () => {
      const outcome = this.enter();
      return (outcome && this.#asEffect(outcome.value, this.point.entry[0])) ?? effect;
    });
  }

  /** An effect's caller is the code that built it, which has left the stack by the time that it runs. */
  #keepOrigin(top) {
    this.#inEffect = true;
    this.top = top;
    for (const fault of [...this.point.entry, ...this.point.exit]) {
      guarded(fault, () => [this.callers, this.remember(fault)]);
    }
  }

  #asEffect(value, aim) {
    return value instanceof Failure ? value.effect : guarded(aim, () => library(aim).succeed(value));
  }

  /** The function gave a plain value where its source promised an effect, so the faults meet it now. */
  #afterAll(result) {
    const typed = [...this.point.entry, ...this.point.exit].find(({ effect }) => typeof effect.typed === "boolean");
    if (!typed) return (this.enter(this.built) ?? { value: this.leave(result, this.built) }).value;
    guarded(typed, () => {
      throw new Mistake("It returned no effect that could fail. Leave out typed=, or aim at the effect around it.");
    });
    return result;
  }

  #passed() {
    const [named, all = [], from = 0] = this.given();
    const further = Array.prototype.slice.call(all, from).map((value, index) => [`arguments[${from + index}]`, value]);
    return [...Object.entries(named), ...further];
  }

  #closures(fault) {
    return this.scope.find(([id]) => id === fault.id) ?? [];
  }

  #inputsOf(fault) {
    return ((this.#inputs ??= {})[fault.id] ??= this.#closures(fault)[1]());
  }

  #tap(value) {
    const { taps } = this.point;
    if (!taps.length || value instanceof Failure) return value;
    // The caller gets the derived promise, so that a rejection which it ignores is still unhandled.
    if (host.isPromise(value))
      return derived(
        value,
        value.then((result) => this.#tap(result)),
      );
    guarded(taps[0], () => {
      let json;
      try {
        json = stringify(globalThis.Buffer?.isBuffer(value) ? String(value) : (value ?? null));
      } catch {
        // Circular, or a BigInt.
      }
      // Not skipped when unchanged here: another process may have written since.
      for (const tap of taps) host.record(tap, json ? parse(json) : String(value));
    });
    return value;
  }

  #try(faults, from) {
    for (let index = from; index < faults.length; index++) {
      const fault = faults[index];
      const fires = guarded(fault, () => host.fires(fault, this));
      if (!fires) continue;
      const outcome = fires instanceof Promise ? fires.then((yes) => yes && this.#act(fault)) : this.#act(fault);
      if (outcome instanceof Promise) return outcome.then((ended) => ended || this.#try(faults, index + 1));
      if (outcome) return outcome;
    }
    return undefined;
  }

  #act(fault) {
    const { kind, value, code } = fault.effect;
    if (kind === "return") return { value: guarded(fault, () => this.point.parse(stringify(value))) };
    if (kind === "exit") return host.exit(code);
    if (kind === "delay" || kind === "hold") return this.waitsAsync ? host.wait(fault) : host.waitBlocking(fault);
    const error = guarded(fault, () => {
      const built = buildError(fault, {
        inScope: this.#closures(fault)[2],
        global: this.point.global,
        complete: this.builtin?.complete,
        anyClass: this.#inEffect,
      });
      // Apps log and show stacks, so this one starts in the target, like a real defect's.
      captureStackTrace(built, this.builtin?.top ?? this.top);
      built.stack = host.withoutOwnFrames(String(built.stack));
      return built;
    });
    if (!error) return undefined;
    if (kind === "raise" && this.#inEffect && (fault.effect.typed ?? (isEffect(error) || "_tag" in error))) {
      return guarded(fault, () => ({ value: new Failure(fail(error, fault)) }));
    }
    if (kind === "raise" || this.builtin) throw error;
    return guarded(fault, () => this.#callBack(error));
  }

  #callBack(error) {
    const callback = this.#passed()
      .flatMap(([, value]) => value)
      .findLast((value) => typeof value === "function");
    if (!callback)
      throw new Mistake("It was called with no function to call back. Use Raise, or narrow it with when=.");
    host.later(() => callback(error));
    return { value: undefined };
  }
}

/** The global `__proofkit`. Patched text names its faults and taps by their ids, joined by commas. */
class Hook {
  #aims;
  #realm;
  #points = new Map();

  /** Errors and values are made in the realm of `global`, so that `instanceof` holds there. */
  constructor(aims, global = globalThis) {
    this.#aims = aims;
    this.#realm = { global, parse: global.JSON.parse };
  }

  /** Called by the inserted text itself: a loader may have read the file again by another route. */
  ran(ids) {
    for (const aim of this.#named(ids)) guarded(aim, () => host.report("patched", { id: aim.id, target: aim.target }));
  }

  begin(ids, waitsAsync, given, scope, builtin) {
    if (busy) return undefined;
    const point = this.#points.get(ids) ?? this.#point(ids);
    const call = new Call(point, waitsAsync, given, scope, builtin);
    for (const fault of point.later) guarded(fault, () => call.remember(fault));
    return call;
  }

  #named(ids) {
    return this.#aims.filter(({ id }) => ids.split(",").includes(id));
  }

  #point(ids) {
    const aims = this.#named(ids);
    const [entry, exit] = ["entry", "exit"].map((at) => aims.filter((aim) => aim.at === at));
    const taps = aims.filter((aim) => !aim.effect);
    const point = {
      ...this.#realm,
      entry,
      exit,
      taps,
      later: [...entry.slice(1), ...exit],
      needsResult: entry.length < aims.length,
    };
    this.#points.set(ids, point);
    return point;
  }
}

module.exports = { Hook, guarded };
