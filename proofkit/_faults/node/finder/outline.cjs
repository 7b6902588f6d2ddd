// What a file defines and calls, and how it handles errors. ../../outline.py describes the answer.
"use strict";

const { createHash } = require("node:crypto");
const { isEffectPackage } = require("./effects.cjs");
const { calleeName, definitions, firstWord, importsOf, unwrapped } = require("./names.cjs");
const { Refusal, Source, bound, children, descend, isFunction } = require("./source.cjs");

const CALL = /^(?:Call|OptionalCall|New)Expression$/;
const LAYOUT = new Set(["type", "start", "end", "loc", "extra", "range"]);
const COMMON = new Set(
  [Array, Function, Map, Object, Promise, RegExp, Set, String].flatMap((kind) =>
    Object.getOwnPropertyNames(kind.prototype),
  ),
);
const EFFECT_HANDLER =
  /^(?:catch|retry|orElse|ignore|match|tapError|tapDefect|tapCause|onError|onExit|mapError|orDie|try)|^(?:either|ensuring|eventually|exit|option|result|sandbox)$/;

const isCall = (node) => CALL.test(node.type);

/** A digest of the code under `roots`, without comments, layout, types or the functions that `isApart` picks. */
function codeOf(roots, isApart = () => false) {
  const hash = createHash("sha256");
  const add = (node) => {
    if (node.type.endsWith("TypeAnnotation")) return;
    const facts = Object.entries(node).filter(([key, value]) => !LAYOUT.has(key) && typeof value !== "object");
    hash.update(`(${node.type} ${facts} ${node.type === "TemplateElement" ? node.value.raw : ""}`);
    for (const child of children(node)) if (!isApart(child)) add(unwrapped(child));
    hash.update(")");
  };
  roots.forEach(add);
  return hash.digest("base64");
}

const declaredIn = (program) =>
  program.body
    .map((statement) => statement.declaration ?? statement)
    .flatMap((node) => node.declarations ?? [node])
    .flatMap(({ id }) => bound(id).map(({ name }) => name));

/** The classes and the codes by which a handler tells errors apart: `instanceof Busy`, `.code === "EBUSY"`. */
function* errorsNamedIn(roots) {
  for (const node of roots.flatMap((root) => [...descend(root)])) {
    if (node.operator === "instanceof" && node.right.name && node.right.name !== "Error") yield node.right.name;
    if (node.type === "StringLiteral" && /^E[A-Z]{2,}$/.test(node.value)) yield node.value;
  }
}

const catching = (...roots) => ({ errors: [...new Set(errorsNamedIn(roots)), null], code: codeOf(roots) });
const cleaningUp = (...roots) => ({ errors: [], code: codeOf(roots) });

/** The tags in `catchTag("Busy", …)`, `catchTag(["Busy"], …)` or `catchTags({ Busy: … })`. */
const tagsIn = (given) =>
  given
    .flatMap((node) => node.elements ?? node.properties?.map(({ key }) => key) ?? (node.value ? [node] : []))
    .map((node) => node?.value ?? node?.name)
    .filter((tag) => typeof tag === "string");

/** The classes that a function fails with: `yield* new Busy()`, `Effect.fail(new Busy())`, `catch: () => new Busy()`. */
function failuresOf(body) {
  const failing = (node) => {
    const name = node.callee ? calleeName(node.callee) : node.key?.name;
    if (node.delegate) return [node.argument];
    return /^(?:fail|failSync|mapError|catch)$/.test(name) ? (node.arguments ?? [node.value]) : [];
  };
  const made = [...descend(body)].flatMap(failing).map((each) => each?.body ?? each);
  return [...new Set(made.filter((each) => each?.type === "NewExpression").flatMap(({ callee }) => callee.name ?? []))];
}

function outlineOf(source) {
  const { program } = source;
  const names = new Map(definitions(source).map((each) => [each.node, each]));
  const imports = new Map(importsOf(program));
  const declared = declaredIn(program);
  const [bodies, calls] = [[], []];

  const isEffects = (callee) => isEffectPackage(imports.get(firstWord(callee))?.module);

  /** What `Effect.retry(policy)` or a bare `Effect.ignore` does. `given` leaves out the effect that it handles. */
  function effectHandler(callee, given = []) {
    const name = calleeName(callee) ?? "";
    if (!EFFECT_HANDLER.test(name) || !isEffects(callee)) return [];
    const errors = name.startsWith("catchTag") ? tagsIn(given) : [null];
    return [{ errors, code: codeOf([callee, ...given]), of_effect: true }];
  }

  /** The handlers that an argument of `pipe` or of `Effect.fn(…)` puts around what comes before it. */
  const piped = (node) => (isCall(node) ? effectHandler(node.callee, node.arguments) : effectHandler(node));

  /** The handlers that `.catch(…)` and its like put around the promise before the dot. */
  function chained({ callee, arguments: given }) {
    const name = isEffects(callee) ? null : calleeName(callee);
    if (name === "finally") return [cleaningUp(...given)];
    const handling = given.slice(name === "then" ? 1 : 0);
    return (name === "catch" || name === "then") && handling.length ? [catching(...handling)] : [];
  }

  function note(callee, node, within, handlers) {
    const [first, name] = [firstWord(callee), calleeName(callee)];
    const imported = imports.get(first);
    const isBuiltin = !imported && first !== undefined && first in globalThis && !declared.includes(first);
    if (!name || isBuiltin || isEffects(callee) || imported?.module.startsWith("node:")) return;
    const isMember = Boolean(unwrapped(callee).object);
    const isRenamed = !isMember && imported?.name && imported.name !== "default";
    calls.push({
      within,
      name: isRenamed ? imported.name : name,
      is_member: isMember,
      origin: imported?.module ?? "",
      is_common: isMember && COMMON.has(name),
      first_line: node.loc.start.line,
      last_line: callee.loc.end.line,
      handlers,
    });
  }

  /** An effect may be run by its name alone, as in `yield* follow` or `follow.pipe(…)`. */
  function visitEffect(node, within, handlers) {
    if (/^(?:Identifier|MemberExpression)$/.test(node.type)) note(node, node, within, handlers);
    visit(node, within, handlers);
  }

  function visitCall(node, within, handlers) {
    const { callee, arguments: given } = node;
    note(callee, node, within, handlers);
    const isPipe = calleeName(callee) === "pipe";
    const takesSteps = isPipe || isEffects(callee.callee ?? callee);
    const after = (index) => (takesSteps ? given.slice(index + 1).flatMap(piped) : []);
    const outer = [...chained(node), ...handlers];
    if (isPipe && callee.object) visitEffect(callee.object, within, [...after(-1), ...handlers]);
    else visit(callee, within, outer);
    given.forEach((argument, index) => {
      const direct = index === 0 ? effectHandler(callee, given.slice(1)) : [];
      const around = [...direct, ...after(index), ...handlers];
      // The arguments of a step are its policy, and no effect that it handles.
      if (isPipe && piped(argument).length) for (const each of children(argument)) visit(each, within, around);
      else (index === 0 && around.length > handlers.length ? visitEffect : visit)(argument, within, around);
    });
  }

  function visitTry({ block, handler, finalizer }, within, handlers) {
    const outer = finalizer ? [cleaningUp(finalizer), ...handlers] : handlers;
    visit(block, within, handler ? [catching(handler.body), ...outer] : outer);
    if (handler) visit(handler, within, outer);
    if (finalizer) visit(finalizer, within, handlers);
  }

  /** `within` is null outside every function. A callback is taken to run under the handlers around it. */
  function visit(node, within, handlers) {
    if (isFunction(node) && (names.has(node) || within === null)) {
      const { name = "", aliases = [] } = names.get(node) ?? {};
      const alias = aliases.at(-1)?.split(".").at(-1);
      within = name;
      const code = codeOf([node], (each) => names.has(each));
      const { start, end } = node.loc;
      bodies.push({ name, alias, first_line: start.line, last_line: end.line, code, failures: failuresOf(node) });
      if (!node.type.endsWith("Expression")) handlers = [];
    }
    if (node.type === "TryStatement") visitTry(node, within, handlers);
    else if (isCall(node)) visitCall(node, within, handlers);
    else if (node.delegate) visitEffect(node.argument, within, handlers);
    else for (const child of children(node)) visit(child, within, handlers);
  }

  visit(program, null, []);
  return {
    bodies,
    calls: calls.map((call) => ({ ...call, within: call.within ?? "" })),
    imports: Object.fromEntries(imports),
    declared,
  };
}

/** For each of `sources`, a name and a text: its outline, or null if it cannot be parsed. */
const outlines = ({ sources }) =>
  sources.map(([name, text]) => {
    try {
      return outlineOf(new Source(name, text));
    } catch (error) {
      if (error instanceof Refusal || error instanceof RangeError) return null;
      throw error;
    }
  });

module.exports = { outlines };
