// The functions of Node itself that a fault can name.
"use strict";

const { open } = require("node:fs/promises");
const { builtinModules, isBuiltin } = require("node:module");
const { ownerOf, rootOf, spellingOf, styleOf } = require("../../hooks/node/catalog.cjs");

const DEPTH = 3;

function* keysOf(holder) {
  for (
    ;
    holder && holder !== Object.prototype && holder !== Function.prototype;
    holder = Object.getPrototypeOf(holder)
  ) {
    for (const key of Object.getOwnPropertyNames(holder))
      if (/^(?!constructor$|prototype$)[a-z]\w*$/i.test(key)) yield key;
  }
}

/** [name, function] for what can be replaced in an object, its members and their prototypes. */
function* functionsOf(root, path = [], holder = root, above = []) {
  for (const key of new Set([...keysOf(holder), ...keysOf(path.length && holder.prototype)])) {
    const name = [...path, key].join(".");
    try {
      const owner = ownerOf(root, name);
      const value = owner[key];
      const isFixed = Object.getOwnPropertyDescriptor(owner, key)?.configurable === false;
      if (typeof value === "function" && !isFixed) yield [name, value];
      const isOpen = owner === holder && Object(value) === value && ![...above, holder].includes(value);
      if (isOpen && path.length + 1 < DEPTH) yield* functionsOf(root, [...path, key], value, [...above, holder]);
    } catch {
      // A getter that needs an instance.
    }
  }
}

/** {version, styles}, with how each function of `place` fails, by name; or {version, modules} if there is no such module. */
async function builtins({ place }) {
  const { node: version } = process.versions;
  if (place !== "node" && !isBuiltin(place)) return { version, modules: builtinModules.map((name) => `node:${name}`) };
  // Looking at everything wakes deprecated getters, and ones that reject for want of an instance.
  process.removeAllListeners("warning").on("unhandledRejection", () => {});
  const found = [...functionsOf(rootOf(place))];
  if (place === "node:fs/promises") {
    const handle = await open(__filename);
    found.push(...[...functionsOf({ FileHandle: handle.constructor })].slice(1));
    await handle.close();
  }
  return {
    version,
    styles: Object.fromEntries(found.map(([name, each]) => [name, styleOf(spellingOf(place, name), each)])),
  };
}

module.exports = { builtins };
