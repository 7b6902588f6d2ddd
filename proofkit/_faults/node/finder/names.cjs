// The names by which a fault can aim at a file's functions.
"use strict";

const { children, descend, isFunction } = require("./source.cjs");

const TRANSPARENT = /^(?:ParenthesizedExpression|TS(?:As|Satisfies|NonNull|Instantiation)Expression|TSTypeAssertion)$/;
// `const total = items.reduce(…)` does not make a function called total, as `const save = retried(…)` makes one.
const NOT_WRAPPERS = new Set([
  ...["map", "flatMap", "filter", "find", "findIndex", "findLast", "some", "every", "reduce", "sort", "toSorted"],
  ...["replace", "replaceAll", "from", "then", "catch", "finally", "setTimeout", "setInterval"],
]);

/** Without its parentheses and type assertions. */
const unwrapped = (node) => (TRANSPARENT.test(node.type) ? unwrapped(node.expression) : node);

function keyName(key, computed) {
  if (key.type === "PrivateName") return `#${key.id.name}`;
  if (key.type === "StringLiteral" || key.type === "NumericLiteral") return String(key.value);
  return computed ? null : key.name;
}

/** What is assigned to: ["Queue", "push"] for `Queue.prototype.push`. */
function assignedName(node) {
  if (node.type === "Identifier") return [node.name];
  if (node.type === "ThisExpression") return [];
  if (node.type !== "MemberExpression") return null;
  const [owner, key] = [assignedName(node.object), keyName(node.property, node.computed)];
  return owner && key ? [...owner, key].filter((part) => part !== "prototype") : null;
}

function calleeName(callee) {
  if (TRANSPARENT.test(callee.type)) return calleeName(callee.expression);
  if (callee.type === "SequenceExpression") return calleeName(callee.expressions.at(-1)); // `(0, jobs_1.run)(…)`
  return callee.property ? keyName(callee.property, callee.computed) : (callee.name ?? null);
}

/** The identifier with which `a.b.c` begins. */
const firstWord = (node) => (unwrapped(node).object ? firstWord(unwrapped(node).object) : unwrapped(node).name);

function* importsOf(program) {
  for (const node of descend(program)) {
    for (const { type, local, imported } of node.type === "ImportDeclaration" ? node.specifiers : []) {
      const name = type === "ImportDefaultSpecifier" ? "default" : (imported?.name ?? "");
      yield [local.name, { module: node.source.value, name }];
    }
    const required = node.init?.callee?.name === "require" && node.init.arguments[0]?.value;
    if (typeof required !== "string") continue;
    for (const { key, value } of node.id.properties ?? [{ value: node.id }]) {
      if (value?.name) yield [value.name, { module: required, name: key?.name ?? "" }];
    }
  }
}

const calledIn = (node) => (node.callee ? calledIn(node.callee) : calleeName(node));
const decoratorsOf = (node, offer) => [
  ...(offer?.wrappers ?? []),
  ...(node.decorators ?? []).map(({ expression }) => calledIn(expression)),
];

const labelOf = (call) => (call.arguments?.[0]?.type === "StringLiteral" && call.arguments[0].value) || null;

/**
 * Each function that has a name, in order: {name, aliases, node, calls, decorators}. A name is the dotted path of the classes,
 * objects and functions around it. Where several share one, they are told apart as name@1, name@2.
 */
function definitions(source) {
  const found = [];

  /** `offer` is {path} while the name that the value is being given has not been taken. */
  function visit(node, scope, offer, calls) {
    const named = (name) => (name ? { path: [...scope, ...[name].flat()] } : null);
    const visitAll = (within, offers = () => null, called = calls) => {
      for (const child of children(node)) visit(child, within, offers(child), called);
    };
    const offerTo = (value, given) => visitAll(scope, (child) => (child === value ? given : null));

    if (isFunction(node)) {
      const key = node.key && keyName(node.key, node.computed);
      const own = named(node.id?.name ?? (key && node.kind === "set" ? [key, "setter"] : key));
      const paths = [offer?.path, own?.path].filter(Boolean);
      const names = [offer?.label, ...paths.map((path) => path.join("."))].filter(Boolean);
      if (offer) offer.path = offer.label = null;
      const called = names.length ? new Set() : calls;
      if (names.length)
        found.push({
          name: names[0],
          aliases: names.slice(1),
          node,
          calls: called,
          decorators: decoratorsOf(node, offer),
        });
      visit(node.body, paths[0] ?? scope, null, called);
      return;
    }
    switch (node.type) {
      case "ClassDeclaration":
      case "ClassExpression":
        return visitAll((offer?.path ?? named(node.id?.name)?.path) || scope);
      case "ObjectExpression":
        return visitAll(offer?.path ?? scope);
      case "TSModuleDeclaration":
        return visitAll(named(node.id.name)?.path ?? scope);
      case "VariableDeclarator":
        return offerTo(node.init, named(node.id.name));
      case "AssignmentExpression": {
        const name = assignedName(node.left);
        const isWholeModule = name?.join(".") === "module.exports";
        return offerTo(node.right, (isWholeModule && offer) || (name?.length ? named(name) : offer));
      }
      case "ObjectProperty":
      case "ClassProperty":
      case "ClassPrivateProperty":
        return offerTo(node.value, named(keyName(node.key, node.computed)));
      case "ExportDefaultDeclaration":
        return offerTo(node.declaration, node.declaration.id ? null : named("default"));
      case "NewExpression":
        calls?.add(calleeName(node.callee) ?? "constructor");
        return visitAll(scope, (child) => (child.type === "ObjectExpression" ? offer : null));
      case "CallExpression":
      case "OptionalCallExpression":
        return visitCall(node, scope, offer, calls);
      default:
        return visitAll(scope, () => (TRANSPARENT.test(node.type) ? offer : null));
    }
  }

  function visitCall(node, scope, offer, calls) {
    const callee = calleeName(node.callee);
    if (callee) calls?.add(callee);
    // In `Effect.gen(function* …).pipe(…)` the name belongs to the first call, not to pipe's arguments.
    const chained = callee === "pipe" && node.callee.object;
    visit(chained || node.callee, scope, chained ? offer : null, calls);
    let given = chained || NOT_WRAPPERS.has(callee) ? null : offer;
    // `Effect.fn("Jobs.run")(function* …)` is known by its form, since a bundler renames `Effect.fn`.
    if (labelOf(node.callee)) given = Object.assign(given ?? {}, { label: labelOf(node.callee) });
    if (given?.path) given.wrappers = [...(given.wrappers ?? []), calledIn(node)];
    for (const argument of node.arguments) {
      // `app.get("/items", handler)`
      const isHandler = !given?.path && !given?.label && callee && labelOf(node) && isFunction(argument);
      visit(argument, scope, isHandler ? { path: [...scope, `${callee}(${labelOf(node)})`] } : given, calls);
    }
  }

  visit(source.program, [], null, null);
  const totals = new Map();
  for (const each of found) totals.set(each.name, (each.ordinal = (totals.get(each.name) ?? 0) + 1));
  return found.map(({ ordinal, ...each }) =>
    totals.get(each.name) > 1
      ? { ...each, name: `${each.name}@${ordinal}`, aliases: [each.name, ...each.aliases] }
      : each,
  );
}

/** The definitions with exactly that name, or else those whose name ends with it. */
function matching(all, wanted) {
  const tests = [
    ({ name }) => name === wanted,
    ({ aliases }) => aliases.includes(wanted),
    ({ name, aliases }) => [name, ...aliases].some((each) => each.endsWith(`.${wanted}`)),
  ];
  return tests.map((test) => all.filter(test)).find((matches) => matches.length) ?? [];
}

module.exports = { calleeName, definitions, firstWord, importsOf, matching, unwrapped };
