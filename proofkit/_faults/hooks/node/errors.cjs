// The error that a Raise or a Callback makes. This file also runs in pages.
"use strict";

const host = require("./host.cjs");

const DEFAULT_MESSAGE = "injected defect";
const { parse, stringify } = JSON;

/** A mistake in the fault's declaration. It breaks the cell, and the app never sees it. */
class Mistake extends Error {}

/** `inScope` gives the first part of the class's name as the target's file sees it, if that file declares it. */
function errorClass(name, fault, { inScope, global, anyClass }) {
  const [first, ...rest] = name.split(".");
  let found;
  try {
    const root = inScope ? inScope() : (global[first] ?? (rest.length ? host.requireFrom(fault.file, first) : null));
    found = rest.reduce((owner, member) => owner?.[member], root);
  } catch (error) {
    throw new Mistake(`The error class ${name} could not be found: ${String(error).split("\n")[0]}.`);
  }
  if (found === undefined || found === null) {
    const own = fault.fileName ? `a class that ${fault.fileName} declares or imports, ` : "";
    throw new Mistake(
      `The error class ${name} could not be found. Name a global such as TypeError, a code such as ENOSPC, ` +
        `${own}or a package's export as "package.Class".`,
    );
  }
  const isError = [Error, global.Error].some((Base) => found === Base || found.prototype instanceof Base);
  if (!isError && !(anyClass && found.prototype)) {
    throw new Mistake(`${name} is not a class that extends Error. Give Raise the name of one.`);
  }
  return found;
}

/** The effect, with a code such as "ENOSPC" in the place of a class taken as a plain error with that code. */
function withCode({ effect, system }) {
  const { error: code, message, attributes } = effect;
  if (!system) return effect;
  return {
    error: null,
    message: message === DEFAULT_MESSAGE ? `${code}: ${system.text}` : message,
    attributes: { errno: system.errno, code, ...attributes },
  };
}

/** What a class's constructor gets if the fault has no `args`. Effect's errors, which can be piped, take their fields. */
function usualArgs(Class, { message, attributes, global }) {
  if (Class === global.AggregateError) return [[], message];
  return [Class.prototype.pipe ? { message, ...attributes } : message];
}

/** `complete` may add to the effect what the target's real errors have. An effect can fail with `anyClass`. */
function buildError(fault, { inScope, global, complete, anyClass }) {
  const fresh = { ...fault, effect: parse(stringify(fault.effect)) };
  const { error: name, message, args, attributes } = complete?.(fresh) ?? (inScope ? fresh.effect : withCode(fresh));
  const Class = errorClass(name ?? "Error", fault, { inScope, global, anyClass });
  const set = (error, key, value, enumerable) =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  try {
    const error = new Class(...(args ?? usualArgs(Class, { message, attributes, global })));
    if (!args && !String(error.message).includes(message)) set(error, "message", message, false);
    for (const [key, value] of Object.entries(attributes ?? {})) set(error, key, value, key !== "cause");
    return error;
  } catch (error) {
    throw new Mistake(
      `new ${name}(${args ? "...args" : "message"}) failed: ${error}. ` +
        "Give what its constructor takes as Raise's args, and the rest as attributes.",
    );
  }
}

module.exports = { DEFAULT_MESSAGE, Mistake, buildError };
