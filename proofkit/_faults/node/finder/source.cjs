// A parsed file.
"use strict";

const { createHash } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");

const requirePackage = createRequire(`${process.argv[2]}/package.json`);
const babel = requirePackage("@babel/parser");

const FUNCTION = /^(?:Function(?:Declaration|Expression)|ArrowFunctionExpression|(?:Object|Class|ClassPrivate)Method)$/;
const LENIENT = {
  sourceType: "unambiguous",
  allowAwaitOutsideFunction: true,
  allowReturnOutsideFunction: true,
  attachComment: false,
  createParenthesizedExpressions: true,
  errorRecovery: true,
};

/** Why a request cannot be met, in whole sentences for the user. */
class Refusal extends Error {}

const isFunction = (node) => FUNCTION.test(node.type);

function* children(node) {
  for (const value of Object.values(node)) {
    if (Array.isArray(value)) yield* value.filter((each) => each?.type);
    else if (value?.type) yield value;
  }
}

/** `root` and what is below it, in order, but not what is below a node that `enter` declines. */
function* descend(root, enter = () => true) {
  for (const stack = [root]; stack.length;) {
    const node = stack.pop();
    yield node;
    if (node === root || enter(node)) for (const child of [...children(node)].reverse()) stack.push(child);
  }
}

/** The identifiers that a parameter or a declaration binds. */
function bound(pattern) {
  if (!pattern) return [];
  if (pattern.type === "Identifier") return pattern.name === "this" ? [] : [pattern];
  const { properties, elements, parameter, left, argument, value } = pattern;
  return (properties ?? elements ?? [parameter ?? left ?? argument ?? value]).flatMap(bound);
}

function readText(path) {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new Refusal(`it cannot be read (${error.code}).`);
  }
}

const MOST_KEPT = 16;
const programs = new Map(); // the latest, by path: a bundle is slow to parse, and holds many targets

class Source {
  constructor(path, text) {
    this.path = path;
    this.text = text;
    this.typed = /\.[cm]?tsx?$/.test(path);
    this.program = programs.get(path)?.text === text ? programs.get(path).program : this.#parse();
    programs.delete(path);
    programs.set(path, this);
    if (programs.size > MOST_KEPT) programs.delete(programs.keys().next().value);
  }

  #parse() {
    const { path, text } = this;
    const dialects = this.typed
      ? [path.endsWith("x") ? ["typescript", "jsx"] : ["typescript"]]
      : [["jsx"], ["jsx", "flow"]];
    let failure;
    for (const dialect of dialects) {
      for (const decorators of ["decorators-legacy", "decorators"]) {
        try {
          const plugins = [...dialect, decorators, "decoratorAutoAccessors", "deprecatedImportAssert"];
          return babel.parse(text, { ...LENIENT, plugins }).program;
        } catch (error) {
          failure ??= error;
        }
      }
    }
    throw new Refusal(`it cannot be parsed: ${failure.message}.`);
  }

  static read(path) {
    return new Source(path, readText(path));
  }

  /** How the hook knows a file or a served script. */
  static factsOf(path, text = readText(path)) {
    return { path, sha256: createHash("sha256").update(text).digest("hex") };
  }

  /** What the hook must know about the file as a whole. */
  get facts() {
    return { ...Source.factsOf(this.path, this.text), top: this.program.body[0]?.start ?? 0, typed: this.typed };
  }

  /** Whether lines are long, and most functions have lost both the space in their bodies and the names of their parameters. */
  get minified() {
    if (!this.text.split("\n").some((line) => line.length > 80)) return false;
    const functions = [...descend(this.program)].filter((node) => isFunction(node) && node.body.body?.length);
    const squeezed = functions.filter(
      ({ body, params }) =>
        body.body[0].start === body.start + 1 && params.flatMap(bound).every(({ name }) => name.length < 3),
    );
    return squeezed.length * 2 > functions.length;
  }
}

module.exports = { Refusal, Source, babel, bound, children, descend, isFunction, requirePackage };
