// Node's own functions as targets: where each one is, and how it reports a failure. The finder uses this too.
"use strict";

const NOT_PROMISED = /\.(?:watch|glob|setInterval|\w*(?:Interface|Servers|Order|Stream|Lines|AsyncId)|[A-Z]\w*)$/;

// The first that matches a spelling such as "net.Socket.connect" holds.
const STYLES = [
  [/^fs\.create(?:Read|Write)Stream$/, "file stream"],
  [/^\w+\.\w*Socket\.connect$|^(?:net|tls|http2)\.(?:connect|createConnection)$/, "connection"],
  [/^https?\.(?:request|get)$/, "request"],
  [/^\w+\.Server\.listen$/, "listener"],
  [/^child_process\.(?:spawn|fork|exec|execFile|ChildProcess\.spawn)$/, "child"],
  [/^child_process\.spawnSync$/, "result"],
  [/^\w+\.(?:\w*Socket|ClientRequest|ServerResponse|\w*Stream)\.(?:write|end)$/, "writer"],
  [/^(?:fs|dns|zlib|crypto|dgram)\.(?!.*(?:Sync|[wW]atch(?:File)?)$)|^stream\.(?:pipeline|finished)$/, "callback"],
];

/** "fs.promises.writeFile" for "node:fs/promises" and "writeFile"; "fetch" for "node" and "fetch". */
const spellingOf = (place, name) => [...place.split(/[:/]/).slice(1), name].join(".");

/** "promise" and "callback" can wait without blocking, "plain" throws, and the rest return an object at once. */
function styleOf(spelling, original) {
  const isPromised = /\.promises\.|\bsubtle\./.test(spelling) && !NOT_PROMISED.test(spelling);
  if (isPromised || spelling === "fetch" || original[Symbol.toStringTag] === "AsyncFunction") return "promise";
  return STYLES.find(([pattern]) => pattern.test(spelling) && !spelling.includes(".promises."))?.[1] ?? "plain";
}

/** The module's exports, or the globals. Loading an experimental module warns, and the hook prints nothing. */
function rootOf(place) {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return place === "node" ? globalThis : require(place);
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** The object that has the function: "Socket.connect" is on a prototype, and "Readable.from" is not. */
function ownerOf(root, name) {
  const [last, ...outer] = name.split(".").reverse();
  const holder = outer.reduceRight((owner, key) => owner?.[key], root);
  const isMethod = outer.length && typeof holder === "function" && holder.prototype && last in holder.prototype;
  return isMethod ? holder.prototype : holder;
}

/** The names of a function's leading parameters, as this Node's source has them. */
function parametersOf(original) {
  const listed = /^[^({]*\(([^)]*)\)/.exec(Function.prototype.toString.call(original))?.[1].split(",") ?? [];
  const names = listed.map((each) => /^\s*(\w+)\s*(?:=|$)/.exec(each)?.[1]);
  return names.slice(0, [...names, undefined].indexOf(undefined));
}

module.exports = { ownerOf, parametersOf, rootOf, spellingOf, styleOf };
