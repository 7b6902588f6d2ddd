// A file that a compiler or a bundler made, and the way from its sources into it.
"use strict";

const { readFileSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { Source, descend, isFunction, requirePackage } = require("./source.cjs");

const { AnyMap, eachMapping } = requirePackage("@jridgewell/trace-mapping");

const order = (line, column) => line * 2 ** 26 + column;
const startOf = (node) => order(node.loc.start.line, node.loc.start.column);
const endOf = (node) => order(node.loc.end.line, node.loc.end.column);

/** A function's header runs up to its opening brace. What lies in a body may have been inlined from elsewhere. */
function inHeader(node, position) {
  return startOf(node) <= position && position < startOf(node.body) + (node.body.type === "BlockStatement" ? 1 : 0);
}

class Built {
  /** `map` is {text, path}; for an inline map the path is the built file's. A damaged map is as good as none. */
  static from(path, map) {
    try {
      return map && new Built(path, map);
    } catch {
      return null;
    }
  }

  constructor(path, map) {
    this.path = path;
    this.map = new AnyMap(map.text);
    this.sources = this.map.resolvedSources.map((name, index) => ({
      name,
      path: name.startsWith("file:///") ? fileURLToPath(name) : resolve(dirname(map.path), name),
      content: this.map.sourcesContent?.[index],
    }));
  }

  get source() {
    return (this.parsed ??= Source.read(this.path));
  }

  /** The text that was compiled, which is what the map's positions refer to; null if it is gone. */
  textOf({ path, content }) {
    try {
      return content ?? readFileSync(path, "utf8");
    } catch {
      return null;
    }
  }

  /**
   * What became of the function `node` of the source `name`: null if none of it is here, else {node, spell}.
   * `node` is undefined if it was inlined. `spell` gives the built text of one of the source's identifiers.
   */
  follow(name, node) {
    const mappings = [];
    eachMapping(this.map, (each) => {
      if (each.source !== name) return;
      mappings.push({
        from: order(each.originalLine, each.originalColumn),
        to: order(each.generatedLine, each.generatedColumn),
      });
    });
    if (!mappings.some(({ from }) => startOf(node.body) <= from && from < endOf(node.body))) return null;

    const nodes = [...descend(this.source.program)];
    const header = mappings.filter(({ from }) => inHeader(node, from));
    const spell = (identifier) => {
      const places = new Set(mappings.filter(({ from }) => from === startOf(identifier)).map(({ to }) => to));
      const built = nodes.find(
        (each) =>
          places.has(startOf(each)) &&
          (each.type === "Identifier" || (each.type === "MemberExpression" && each.property.name === identifier.name)),
      );
      return built && this.source.text.slice(built.start, built.end);
    };
    return { node: nodes.find((each) => isFunction(each) && header.some(({ to }) => inHeader(each, to))), spell };
  }
}

module.exports = { Built };
