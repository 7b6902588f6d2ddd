// Everything that the hook needs to patch one function for one fault or tap, and the reasons why it cannot.
"use strict";

const { Refusal, babel, bound, descend, isFunction } = require("./source.cjs");

const isPlainFunction = (node) => isFunction(node) && node.type !== "ArrowFunctionExpression";
const uses = (root, type) => [...descend(root, (node) => !isPlainFunction(node))].some((node) => node.type === type);
const kindOf = (node) => (node.kind === "constructor" || node.kind === "set" ? node.kind : "function");

function parseCondition(when) {
  try {
    return babel.parseExpression(when);
  } catch (error) {
    throw new Refusal(`when=${JSON.stringify(when)} is not a JavaScript expression: ${error.message}.`);
  }
}

/** Throws if the function as it was written cannot take what is aimed at it. */
function checkAim(node, { effect, at, promise, when }) {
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
  if (node.generator && needsResult && uses(node.body, "Super")) {
    throw new Refusal('it is a generator that uses super, so it takes neither a Tap nor at="exit". Aim at its caller.');
  }
  if (when !== null) parseCondition(when);
}

function shapeOf(source, node, written) {
  const { body, returnType } = node;
  const expression = body.type !== "BlockStatement";
  const parameters = node.params.flatMap(bound).map(({ name }) => name);
  const variables = [...descend(body, (each) => !isFunction(each))]
    .filter((each) => each.type === "VariableDeclaration" && each.kind === "var")
    .flatMap(({ declarations }) => declarations.flatMap(({ id }) => bound(id)));
  const returns = returnType ? source.text.slice(returnType.start, returnType.end) : "";
  return {
    start: expression ? body.start : (body.directives.at(-1)?.end ?? body.start + 1),
    end: expression ? body.end : body.end - 1,
    expression,
    kind: kindOf(node),
    async: node.async,
    generator: node.generator,
    promise: written.async && !node.async, // compiled for a target that has no async functions
    given: givenText(written, node),
    redeclared: parameters.filter((name) => variables.some((variable) => variable.name === name)),
    returns: /[\r\n\u2028\u2029]/.test(returns) || returnType?.typeAnnotation.type === "TSTypePredicate" ? "" : returns,
  };
}

/** Each parameter's name as written, with its name in `node`; undefined where a build has changed its form. */
function parameterNames(written, node) {
  const patterns = ({ params }) => params.map((each) => each.parameter ?? each).filter(({ name }) => name !== "this");
  const pairs = patterns(written).flatMap((pattern, position) => {
    const built = patterns(node)[position];
    const alike = built?.type === pattern.type && bound(built).length === bound(pattern).length;
    return bound(pattern).map(({ name }, index) => [name, alike ? bound(built)[index].name : undefined]);
  });
  return new Map(pairs);
}

/** An expression for the arguments: the named ones, then `arguments` and how many of those have a name. */
function givenText(written, node) {
  const names = [...parameterNames(written, node)];
  const named = names.filter(([, built]) => built).map(([name, built]) => `["${name}"]: ${built}`);
  if (!isPlainFunction(node) || node.params.at(-1)?.type === "RestElement") return `[{${named}}]`;
  const from = named.length < names.length ? 0 : written.params.filter(({ name }) => name !== "this").length;
  return `[{${named}}, arguments, ${from}]`;
}

/** The `inputs` that a `when` names, and the expressions `passed` for them after `this` and `arguments`. */
function conditionInputs(when, written, node) {
  const parameters = parameterNames(written, node);
  const condition = when === null ? [] : [...descend(parseCondition(when))];
  const members = new Set(condition.filter(({ computed }) => !computed).map(({ property }) => property));
  const mentions = (wanted) => condition.some((each) => each.name === wanted && !members.has(each));
  const inputs = [...parameters.keys()].filter(mentions);
  const lost = inputs.find((name) => !parameters.get(name));
  if (lost) throw new Refusal(`the build has rewritten its parameter ${lost}. Use \`arguments\` in when= instead.`);
  if (mentions("arguments") && !(isPlainFunction(written) && isPlainFunction(node))) {
    throw new Refusal("it is an arrow function, which has no `arguments`. Use its parameters' names in when=.");
  }
  const self = condition.some(({ type }) => type === "ThisExpression") ? "this" : "undefined";
  const given = mentions("arguments") ? "arguments" : "[]";
  return {
    parameters: [...parameters.keys()],
    inputs,
    passed: [self, given, ...inputs.map((name) => parameters.get(name))],
  };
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
  const spelt = [...used, declared].find(spell);
  const text = spelt && spell(spelt);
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
  return {
    ...source.facts,
    shape: shapeOf(source, node, written),
    ...conditionInputs(request.when, written, node),
    errorText: request.error === null ? null : errorText(request.error, { original, written, node, spell }),
  };
}

module.exports = { checkAim, place };
