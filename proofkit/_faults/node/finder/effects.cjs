// Which functions are Effect's, going by the source alone: a fault on entry must be placed before the body has run.
"use strict";

const { statSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const { calleeName, definitions, firstWord, importsOf, unwrapped } = require("./names.cjs");
const { Refusal, Source, descend, isFunction } = require("./source.cjs");

const PACKAGE = /^(?:effect|@effect\/[^/]+)(?:\/|$)/;
// Of Effect's other modules, such as Ref and Queue, these functions make effects.
const RUNS =
  /^(?:Ref|SynchronizedRef|SubscriptionRef|Queue|PubSub|Deferred|Fiber|Console|Clock|Random)\.(?!is|.*[uU]nsafe)|^Stream\.run/;
const MAKES = /^Effect\.(?!run|is[A-Z]|fn)/;
const ENDINGS = [".ts", ".tsx", ".mts", ".js", ".mjs", "/index.ts", "/index.js"];

const isEffectPackage = (module = "") => PACKAGE.test(module);
const isGeneratorCall = (node) => node.arguments?.some((each) => each.generator && !each.async);
const isPipe = (node) => node.type === "CallExpression" && calleeName(node.callee) === "pipe";

/** The expressions that a function may return, with each arm of a condition by itself. */
function returnedBy({ body }) {
  const arms = (node) => {
    const { consequent, alternate, expressions, type } = (node = unwrapped(node));
    if (type === "SequenceExpression") return arms(expressions.at(-1));
    return type === "ConditionalExpression" ? [consequent, alternate].flatMap(arms) : [node];
  };
  if (body.type !== "BlockStatement") return arms(body);
  return [...descend(body, (each) => !isFunction(each))]
    .filter(({ type, argument }) => type === "ReturnStatement" && argument)
    .flatMap(({ argument }) => arms(argument));
}

/** One file, as far as it tells what is an effect. */
class Effects {
  #seen;
  #values = new Map();

  constructor(source, seen = new Set()) {
    this.source = source;
    this.imports = new Map(importsOf(source.program));
    this.#seen = seen;
    for (const node of descend(source.program)) {
      const name = node.id?.name ?? (/^Class(?:Method|Property)$/.test(node.type) && `this.${node.key.name}`);
      const value = isFunction(node) ? node : (node.init ?? node.value);
      if (name && value) this.#values.set(name, [...(this.#values.get(name) ?? []), value]);
    }
  }

  get usesEffect() {
    return [...this.imports.values()].some(({ module }) => isEffectPackage(module));
  }

  returnsEffect(node) {
    if (node.async || node.generator || !this.#isNew(node)) return false;
    const type = node.returnType?.typeAnnotation.typeName;
    if ((type?.right ?? type)?.name === "Effect" && this.usesEffect) return true;
    return returnedBy(node).some((each) => this.#isEffect(each));
  }

  /** Whether the file runs what a function of that name returns: `yield* load(id)`, or `load(id).pipe(Effect.…)`. */
  runsResultOf(name) {
    const isCallOfIt = (node) => node?.type === "CallExpression" && calleeName(node.callee) === name && isOwn(node);
    const isOwn = ({ callee }) => !callee.object || callee.object.type === "ThisExpression";
    const isHandled = (node) => isPipe(node) && node.arguments.some((step) => this.#makesEffect(step.callee ?? step));
    return [...descend(this.source.program)].some((node) =>
      isCallOfIt(node.delegate ? node.argument : isHandled(node) ? node.callee.object : null),
    );
  }

  /** So that functions which call each other are looked into once. */
  #isNew({ start, type }) {
    const key = `${this.source.path} ${type} ${start}`;
    return !this.#seen.has(key) && Boolean(this.#seen.add(key));
  }

  /** "Effect.gen", however it was imported. Empty for what is not from Effect's packages. */
  #fullName(node) {
    const { module, name } = this.imports.get(firstWord(node)) ?? {};
    if (!isEffectPackage(module)) return "";
    const members = (each) => (each.object ? [...members(unwrapped(each.object)), each.property.name] : []);
    return [module.split("/").at(-1), name, ...members(unwrapped(node))].filter(Boolean).slice(-2).join(".");
  }

  #makesEffect(callee) {
    const name = this.#fullName(callee);
    return MAKES.test(name) || RUNS.test(name);
  }

  #isEffect(node) {
    node = unwrapped(node);
    if (isPipe(node)) {
      const steps = node.arguments.map((step) => step.callee ?? step);
      const last = steps.findLast((step) => this.#fullName(step));
      return last ? this.#makesEffect(last) : this.#isEffect(node.callee.object ?? node.arguments[0] ?? node.callee);
    }
    const callee = node.type === "NewExpression" ? null : (node.callee ?? node.tag);
    if (this.#makesEffect(callee ?? node)) return true;
    if (callee) return this.#isService(callee) || this.#meanings(callee).some(([file, each]) => file.#isMaker(each));
    return this.#meanings(node).some(([file, each]) => !isFunction(each) && file.#isNew(each) && file.#isEffect(each));
  }

  #isMaker(value) {
    const node = unwrapped(value);
    if (isFunction(node)) return this.returnsEffect(node);
    return Boolean(node.callee) && this.#fullName(node.callee.callee ?? node.callee).startsWith("Effect.fn");
  }

  /** After `const store = yield* Store`, what `store` does is all but always an effect. */
  #isService(callee) {
    return this.usesEffect && (this.#values.get(firstWord(callee)) ?? []).some(({ delegate }) => delegate);
  }

  /** The values that a name may have, each with its file: this one, or one that it imports by a relative path. */
  #meanings(node) {
    const { object, property, name } = unwrapped(node);
    const own = object?.type === "ThisExpression" ? `this.${property.name}` : name;
    const imported = this.imports.get(object?.name ?? name);
    const file = imported ? this.#imported(imported.module) : this;
    const wanted = imported ? (property?.name ?? imported.name) : own;
    return (file?.#values.get(wanted) ?? []).map((value) => [file, value]);
  }

  #imported(module) {
    const stem = resolve(dirname(this.source.path), module.replace(/\.[cm]?[jt]sx?$/, ""));
    const exists = (path) => statSync(path, { throwIfNoEntry: false })?.isFile();
    try {
      const path = module.startsWith(".") && ENDINGS.map((ending) => stem + ending).find(exists);
      return path ? new Effects(Source.read(path), this.#seen) : null;
    } catch (error) {
      if (error instanceof Refusal || error.code) return null;
      throw error;
    }
  }
}

/** Whether `written`, a function of `source`, is the body of an effect or returns one. */
function isEffectful(source, written) {
  const file = new Effects(source);
  if (written.async || written.generator) return !written.async && file.usesEffect;
  const { name, aliases = [] } = definitions(source).find(({ node }) => node === written) ?? {};
  const called = (aliases.at(-1) ?? name)?.split(".").at(-1);
  return file.returnsEffect(written) || (file.usesEffect && file.runsResultOf(called));
}

/** What a returned expression starts from: `work()` in `work().pipe(…)`, or the generator that it wraps. */
function headOf(node) {
  node = unwrapped(node);
  if (node.type !== "CallExpression" || isGeneratorCall(node)) return node;
  const first = node.arguments[0] && headOf(node.arguments[0]);
  if (isPipe(node)) return node.callee.object ? headOf(node.callee.object) : (first ?? node);
  return first && isGeneratorCall(first) ? first : node;
}

/** The [start, end] of each head that lies inside what the function returns. */
const headsOf = (node) =>
  returnedBy(node).flatMap((whole) => {
    const { start, end, type } = headOf(whole);
    return end < whole.end && !/^(?:Super|SpreadElement)$/.test(type) ? [[start, end]] : [];
  });

module.exports = { headsOf, isEffectPackage, isEffectful };
