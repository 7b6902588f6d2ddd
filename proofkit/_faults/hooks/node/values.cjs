// A call's arguments as [name, value] pairs. None of the app's code runs for this: no getter, trap or iterator.
"use strict";

const { isMap, isProxy, isUint8Array } = require("node:util").types;

const MOST = 16;
const DEPTH = 2;
const LONGEST = 500;
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const URL_PROTOTYPE = URL.prototype;
const href = getOwnPropertyDescriptor(URL_PROTOTYPE, "href").get;
const { entries } = Map.prototype;
const { utf8Slice } = Buffer.prototype;
const byteLength = getOwnPropertyDescriptor(getPrototypeOf(Uint8Array.prototype), "length").get;

function scalar(value) {
  if (typeof value === "string") return value.slice(0, LONGEST).toWellFormed();
  if (Number.isSafeInteger(value)) return value;
  if (isUint8Array(value)) return scalar(utf8Slice.call(value, 0, Math.min(byteLength.call(value), 4 * LONGEST)));
  if (typeof value !== "object" || value === null || isProxy(value)) return undefined;
  return getPrototypeOf(value) === URL_PROTOTYPE ? scalar(href.call(value)) : undefined;
}

function* members(name, value) {
  if (typeof value !== "object" || value === null || isProxy(value) || ArrayBuffer.isView(value)) return;
  const data = (key) => getOwnPropertyDescriptor(value, key)?.value;
  if (Array.isArray(value)) {
    for (let index = 0; index < Math.min(value.length, MOST); index++) yield [`${name}[${index}]`, data(index)];
  } else if (isMap(value)) {
    let left = MOST;
    for (const [key, each] of entries.call(value)) {
      if (!left--) return;
      if (scalar(key) !== undefined) yield [`${name}.${scalar(key)}`, each];
    }
  } else {
    for (const key of keys(value).slice(0, 4 * MOST)) if (!key.startsWith("_")) yield [`${name}.${key}`, data(key)];
  }
}

/** Where there are too many, the nearest to the surface are kept. */
function flatten(pairs) {
  const found = [];
  const visit = (depth, [name, value]) => {
    const plain = scalar(value);
    if (plain !== undefined) found.push({ depth, pair: [name.slice(0, LONGEST).toWellFormed(), plain] });
    else if (depth < DEPTH) for (const member of members(name, value)) visit(depth + 1, member);
  };
  for (const pair of pairs) visit(0, pair);
  const kept = new Set(found.toSorted((one, other) => one.depth - other.depth).slice(0, MOST));
  return found.filter((each) => kept.has(each)).map(({ pair }) => pair);
}

module.exports = { flatten };
