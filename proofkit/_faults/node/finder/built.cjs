// A file that a compiler or a bundler made, and the way from its sources into it.
"use strict";

const { readFileSync } = require("node:fs");
const { basename } = require("node:path");
const { pathPart, sourcePath } = require("../../hooks/node/maps.cjs");
const { Source, descend, isFunction, requirePackage } = require("./source.cjs");

const { AnyMap, decodedMappings } = requirePackage("@jridgewell/trace-mapping");

const order = (line, column) => line * 2 ** 26 + column;
const startOf = (node) => order(node.loc.start.line, node.loc.start.column);
const endOf = (node) => order(node.loc.end.line, node.loc.end.column);
const squeezed = (text) => text.replace(/\s/g, "");

/** A function's header runs up to its opening brace. What lies in a body may have been inlined from elsewhere. */
function inHeader(node, position) {
  return startOf(node) <= position && position < startOf(node.body) + (node.body.type === "BlockStatement" ? 1 : 0);
}

class Built {
  /** `path` may be a URL. `map` is {text, path}; for an inline map the path is the same. A damaged map is as good as none. */
  static from({ path, map, text }, { checkout, file }) {
    try {
      return map && new Built(path, map, text, { from: map.path, near: file, checkout });
    } catch {
      return null;
    }
  }

  constructor(path, map, text, around) {
    this.path = path;
    this.text = text;
    this.map = new AnyMap(map.text);
    const root = this.map.sourceRoot ? this.map.sourceRoot.replace(/\/?$/, "/") : "";
    this.sources = this.map.sources.map((name, index) => ({
      index,
      name: basename(pathPart(name ?? "")),
      content: this.map.sourcesContent?.[index],
      get path() {
        return sourcePath(name?.includes("://") ? name : root + (name ?? ""), around);
      },
    }));
  }

  get source() {
    return (this.parsed ??= this.text === undefined ? Source.read(this.path) : new Source(this.path, this.text));
  }

  /** The text that was compiled, which is what the map's positions refer to; null if it is gone. */
  textOf({ path, content }) {
    try {
      return content ?? readFileSync(path, "utf8");
    } catch {
      return null;
    }
  }

  /** The sources that are `original`. A path is partly a guess, so the text must agree where the map has it. */
  copiesOf(original) {
    return this.sources.filter(
      (each) =>
        each.name === basename(original.path) &&
        each.path === original.path &&
        squeezed(each.content ?? original.text) === squeezed(original.text),
    );
  }

  /**
   * What became of the function `node` of one of the sources: null if none of it is here, else {nodes, spell}.
   * `nodes` are its copies, none if it was inlined. `spell` gives the built text of one of the source's identifiers.
   */
  follow({ index }, node) {
    const mappings = decodedMappings(this.map).flatMap((segments, line) =>
      segments
        .filter((segment) => segment[1] === index)
        .map(([column, , fromLine, fromColumn]) => ({
          from: order(fromLine + 1, fromColumn),
          to: order(line + 1, column),
        })),
    );
    const body = mappings.filter(({ from }) => startOf(node.body) <= from && from < endOf(node.body));
    if (!body.length) return null;

    const all = (this.nodes ??= [...descend(this.source.program)]);
    const header = mappings.filter(({ from }) => inHeader(node, from));
    const nodes = [];
    for (const each of all.filter((one) => isFunction(one) && header.some(({ to }) => inHeader(one, to)))) {
      // A compiler may split one function in two, but only a second copy comes after the first one's body.
      const last = nodes.at(-1);
      const follows = ({ to }) => startOf(last) <= to && to < startOf(each);
      if (!last || (each.start >= last.end && body.some(follows))) nodes.push(each);
    }
    const spell = (identifier, near) => {
      const places = new Set(mappings.filter(({ from }) => from === startOf(identifier)).map(({ to }) => to));
      const [built] = all
        .filter(
          (each) =>
            places.has(startOf(each)) &&
            (each.type === "Identifier" ||
              (each.type === "MemberExpression" && each.property.name === identifier.name)),
        )
        .sort((one, other) => Math.abs(one.start - near.start) - Math.abs(other.start - near.start));
      return built && this.source.text.slice(built.start, built.end);
    };
    return { nodes, spell };
  }
}

module.exports = { Built };
