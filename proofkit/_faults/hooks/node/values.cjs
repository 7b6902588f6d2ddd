// A call's arguments as [name, value] pairs. None of the app's code runs for this: no getter, trap or iterator.
// This file also runs in pages.
"use strict";

const { isMap, isProxy } = require("./host.cjs");

const MOST = 16;
const MOST_SEEN = 256;
const DEPTH = 2;
const LONGEST = 500;
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const URL_PROTOTYPE = URL.prototype;
const href = getOwnPropertyDescriptor(URL_PROTOTYPE, "href").get;
const { entries } = Map.prototype;
const decoder = new TextDecoder();

const isReadable = (value) => typeof value === "object" && value !== null && !isProxy(value);

function scalar(value) {
  if (typeof value === "string") return value.slice(0, LONGEST).toWellFormed();
  if (Number.isSafeInteger(value)) return value;
  if (ArrayBuffer.isView(value)) {
    const length = Math.min(value.byteLength, 4 * LONGEST);
    return length ? scalar(decoder.decode(new Uint8Array(value.buffer, value.byteOffset, length).slice())) : "";
  }
  return isReadable(value) && getPrototypeOf(value) === URL_PROTOTYPE ? scalar(href.call(value)) : undefined;
}

function* members(name, value) {
  const data = (key) => getOwnPropertyDescriptor(value, key)?.value;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) yield [`${name}[${index}]`, data(index)];
  } else if (isMap(value)) {
    for (const [key, each] of entries.call(value)) yield [`${name}.${scalar(key) ?? "?"}`, each];
  } else {
    for (const key of keys(value)) if (!key.startsWith("_")) yield [`${name}.${key}`, data(key)];
  }
}

/** Where there are too many, the nearest to the surface are kept. */
function flatten(pairs) {
  const found = [];
  const queue = pairs.slice(0, MOST_SEEN).map(([name, value], index) => ({ name, value, depth: 0, order: index }));
  for (const { name, value, depth, order } of queue) {
    const plain = scalar(value);
    if (plain !== undefined && found.push({ order, pair: [scalar(name), plain] }) === MOST) break;
    if (plain !== undefined || depth === DEPTH || !isReadable(value)) continue;
    let index = 0;
    for (const member of members(name, value)) {
      if (queue.length >= MOST_SEEN || index === 4 * MOST) break;
      queue.push({ name: member[0], value: member[1], depth: depth + 1, order: order + ++index / 100 ** (depth + 1) });
    }
  }
  return found.sort((one, other) => one.order - other.order).map(({ pair }) => pair);
}

module.exports = { flatten };
