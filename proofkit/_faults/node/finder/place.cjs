// Everything that the hook needs to patch one function for one fault or tap, and the reasons why it cannot.
"use strict";

const { headsOf, isEffectful } = require("./effects.cjs");
const { Refusal, babel, bound, descend, isFunction } = require("./source.cjs");

const isPlainFunction = (node) => isFunction(node) && node.type !== "ArrowFunctionExpression";
const kindOf = (node) => (node.kind === "constructor" || node.kind === "set" ? node.kind : "function");

function parseCondition(when) {
  try {
    return babel.parseExpression(when);
  } catch (error) {
    throw new Refusal(`when=${JSON.stringify(when)} is not a JavaScript expression: ${error.message}.`);
  }
}

/** Throws if the function as it was written cannot take what is aimed at it. */
function checkAim(node, { effect, at, promise, typed, when }) {
  const needsResult = at === "exit" || effect === "tap";
  if (node.generator && !node.async && (effect === "delay" || effect === "hold")) {
    throw new Refusal(
      "it is a generator, which can only wait by blocking the whole event loop. " +
        "Aim the Delay or Hold at an async function that it calls, or at a Link.",
    );
  }
  if (promise && (node.generator || kindOf(node) !== "function")) {
    throw new Refusal("it cannot return a promise. Leave out promise=True.");
  }
  if (kindOf(node) !== "function" && (needsResult || effect === "return")) {
    const what = node.kind === "set" ? "a setter" : "a constructor";
    throw new Refusal(`it is ${what}, which has no result for a Tap, a Return or at="exit". Aim at its caller.`);
  }
  if (effect === "callback" && (at === "exit" || node.generator || kindOf(node) !== "function")) {
    throw new Refusal('a Callback takes the place of a plain call. Leave out at="exit", or aim at what it calls.');
  }
  if (typed && (node.async || promise || kindOf(node) !== "function")) {
    throw new Refusal("it gives no effect that could fail. Leave out typed=, or aim at the effect that calls it.");
  }
  if (when !== null) parseCondition(when);
}

function shapeOf(source, node, written, parameters) {
  const { body, returnType } = node;
  const expression = body.type !== "BlockStatement";
  const own = expression ? [] : [...descend(body, (each) => !isFunction(each))];
  const variables = own
    .filter((each) => each.type === "VariableDeclaration" && each.kind === "var")
    .flatMap(({ declarations }) => declarations.flatMap(({ id }) => bound(id).map(({ name }) => name)));
  const functions = (body.body?.filter?.(({ type }) => type === "FunctionDeclaration") ?? []).map(({ id }) => id.name);
  const annotation = returnType?.typeAnnotation;
  const returns =
    annotation && annotation.type !== "TSTypePredicate" ? source.text.slice(annotation.start, annotation.end) : "";
  return {
    start: expression ? body.start : (body.directives.at(-1)?.end ?? body.start + 1),
    end: expression ? body.end : body.end - 1,
    expression,
    kind: kindOf(node),
    async: node.async,
    generator: node.generator,
    promise: written.async && !node.async, // compiled for a target that has no async functions
    given: givenText(written, node, parameters),
    exits: own
      .filter(({ type }) => type === "ReturnStatement")
      .map(({ start, argument, end }) => [start, argument?.end, end]),
    heads: headsOf(node),
    hasFinally: own.some(({ finalizer, kind }) => finalizer || kind?.endsWith("using")),
    declaredTwice: functions.find((name, index) => variables.includes(name) || functions.indexOf(name) < index),
    redeclared: node.params
      .flatMap(bound)
      .map(({ name }) => name)
      .filter((name) => variables.includes(name)),
    returns: /[\r\n\u2028\u2029]/.test(returns) ? "" : returns,
  };
}

const patternsOf = ({ params }) => params.map((each) => each.parameter ?? each).filter(({ name }) => name !== "this");

/** Each parameter's name as written, with its name in `node`; undefined where a build has removed or changed it. */
function parameterNames(written, node, spell) {
  const [before, after] = [written, node].map(patternsOf);
  const built = after.flatMap(bound).map(({ name }) => name);
  const pairs = before.flatMap((pattern, position) => {
    // A minifier may drop a parameter that always gets the same value, and then positions tell nothing.
    const other = before.length === after.length ? after[position] : null;
    const alike = other?.type === pattern.type && bound(other).length === bound(pattern).length;
    return bound(pattern).map((each, index) => [
      each.name,
      alike ? bound(other)[index].name : built.find((name) => name === spell(each, node)),
    ]);
  });
  return new Map(pairs);
}

/** An expression for the arguments: the named ones, then `arguments` and how many of those have a name. */
function givenText(written, node, parameters) {
  const named = [...parameters].filter(([, built]) => built).map(([name, built]) => `["${name}"]: ${built}`);
  if (!isPlainFunction(node) || node.params.at(-1)?.type === "RestElement") return `[{${named}}]`;
  return `[{${named}}, arguments, ${named.length < parameters.size ? 0 : patternsOf(written).length}]`;
}

function mentionsOf(when) {
  const condition = when === null ? [] : [...descend(parseCondition(when))];
  const members = new Set(condition.filter(({ computed }) => !computed).map(({ property }) => property));
  return new Set(
    condition.filter((each) => !members.has(each)).map(({ type, name }) => (type === "ThisExpression" ? "this" : name)),
  );
}

/** A function's `parameters`, and the `inputs` among them that a `when` names. */
function conditionInputs(when, written) {
  const parameters = patternsOf(written)
    .flatMap(bound)
    .map(({ name }) => name);
  const mentioned = mentionsOf(when);
  return { parameters, inputs: parameters.filter((name) => mentioned.has(name)) };
}

/** The expressions that a `when` gets: `this`, `arguments`, and then its inputs. */
function passedTo(when, written, node, parameters) {
  const [mentioned, { inputs }] = [mentionsOf(when), conditionInputs(when, written)];
  const lost = inputs.find((name) => !parameters.get(name));
  if (lost) throw new Refusal(`the build has rewritten its parameter ${lost}. Use \`arguments\` in when= instead.`);
  if (mentioned.has("arguments") && !(isPlainFunction(written) && isPlainFunction(node))) {
    throw new Refusal("it is an arrow function, which has no `arguments`. Use its parameters' names in when=.");
  }
  const given = mentioned.has("arguments") ? "arguments" : "[]";
  return [mentioned.has("this") ? "this" : "undefined", given, ...inputs.map((name) => parameters.get(name))];
}

function declaredBy(node) {
  if (/^Import\w*Specifier$/.test(node.type)) return node.importKind === "type" ? [] : [node.local];
  return /^(?:VariableDeclarator|(?:Class|Function|TSModule|TSImportEquals)Declaration)$/.test(node.type)
    ? bound(node.id)
    : [];
}

/** How the function would refer to the first part of an error class's name, if its file declares that. */
function errorText(error, { original, written, node, spell }) {
  const wanted = error.split(".")[0];
  const isAround = (each) => each.start <= written.start && written.end <= each.end;
  const isVisible = (each) => each.importKind !== "type" && (each.type !== "BlockStatement" || isAround(each));
  const declared = [...descend(original.program, isVisible)].flatMap(declaredBy).find(({ name }) => name === wanted);
  if (!declared) return null;
  // A use is spelt in full (`errors_1.Busy`) where an import may have left no trace.
  const used = [...descend(original.program, ({ type }) => type !== "ImportDeclaration")].filter(
    ({ name }) => name === wanted,
  );
  const text = [...used, declared].map((each) => spell(each, node)).find(Boolean);
  const locals = [
    ...node.params.flatMap(bound),
    ...[...descend(node.body, (each) => !isFunction(each))].flatMap(declaredBy),
  ];
  if (!text || locals.some(({ name }) => name === text)) {
    throw new Refusal(`the class ${wanted} is out of its reach. Raise a global class, with attributes for the rest.`);
  }
  return text;
}

/**
 * `written` is the function in `original`. `node` is the same function in `source`, the file that is loaded, and
 * `spell` gives the text there of an identifier of the original. For a file that runs as written they coincide.
 */
function place(request, { original, written, source = original, node = written, spell = ({ name }) => name }) {
  if (written.generator !== node.generator) {
    throw new Refusal("the build has turned it from a generator into a plain function. Build for ES2018 or later.");
  }
  const parameters = parameterNames(written, node, spell);
  const shape = shapeOf(source, node, written, parameters);
  if (shape.declaredTwice && request.at === "exit") {
    throw new Refusal(
      `it declares ${shape.declaredTwice} twice, so it takes neither a Tap nor at="exit". Aim at its caller.`,
    );
  }
  return {
    ...source.facts,
    shape,
    isEffect: request.typed || (kindOf(node) === "function" && isEffectful(original, written)),
    passed: passedTo(request.when, written, node, parameters),
    errorText: request.error === null ? null : errorText(request.error, { original, written, node, spell }),
  };
}

module.exports = { checkAim, conditionInputs, parseCondition, place };
