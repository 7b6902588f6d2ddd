// The text that is inserted into a target's file. None of it holds a line break, so stack traces keep their lines.
// The positions come from the finder (../../node/finder), which describes each function as a `shape`.
"use strict";

const BODY = "\0";

/** The closures through which a fault sees the function's arguments and the file's error class. */
function scopeText(faults) {
  const members = faults.flatMap(({ id, when, passed, errorText }) => {
    const closures = [when !== null && `when: () => [${passed}]`, errorText && `error: () => ${errorText}`];
    return closures.some(Boolean) ? [`${JSON.stringify(id)}: {${closures.filter(Boolean)}}`] : [];
  });
  return members.length ? `{${members}}` : "";
}

/** An expression that runs BODY in an inner function of the same kind, and hands its result to the point. */
function wrapped({ async, generator, returns }, point, { promised, typed }) {
  const keyword = async ? "async " : "";
  if (generator) {
    const inner = `${keyword}function* (${typed ? "this: any" : ""})${returns} {${BODY}}`;
    return `${point}.leave(__call, yield* (${inner}).apply(this, arguments${typed ? " as any" : ""}))`;
  }
  const inner = `${keyword}()${returns} => {${BODY}}`;
  if (promised) return `${point}.promised(__call, ${inner})`;
  return async ? `await ${point}.leave(__call, await (${inner})())` : `${point}.leave(__call, (${inner})())`;
}

/** What goes before and after the function's own statements. */
function surround({ shape, faults, taps, promised }, point, typed) {
  // `never` suits any return type, for the loaders that check types.
  const give = (value) => (shape.kind === "function" ? `return (${value})${typed ? " as never" : ""};` : "return;");
  const begin = `const __call = ${point}.begin(() => ${shape.given}, ${scopeText(faults)});`;
  const awaited = shape.async ? " && (__outcome = await __outcome)" : "";
  const early = give(`${point}.tap(__outcome.value)`);
  const enter = `let __outcome = ${point}.enter(__call); if (__outcome${awaited}) ${early}`;
  if (!promised && !taps.length && faults.every((fault) => fault.at === "entry")) return [`{${begin} ${enter}}`, ""];

  // The statements move into an inner function, where a `var` that repeats a parameter would start out undefined.
  const saved = shape.redeclared.length ? `const __saved = [${shape.redeclared}];` : "";
  const restored = shape.redeclared.length ? `var [${shape.redeclared}] = __saved;` : "";
  const [before, after] = give(wrapped(shape, point, { promised, typed })).split(BODY);
  return [`${begin} ${promised ? "" : enter} ${saved} ${before}${restored}`, after];
}

/** `functions` are the patched functions of file number `index`. Its first statement starts at `top`. */
function rewrite(text, { index, top, typed, functions }) {
  const file = `${typed ? "(globalThis as any)." : ""}__proofkit.files[${index}]`;
  const opening = [[top, `;${file}.ran();`]];
  const closing = [];
  for (const each of functions.toSorted((one, other) => one.shape.start - other.shape.start)) {
    const [before, after] = surround(each, `${file}.points[${functions.indexOf(each)}]`, typed);
    const { start, end, expression } = each.shape;
    opening.push([start, expression ? `{${before} return (` : `;${before}`]);
    closing.unshift([end, expression ? `);${after}}` : after]);
  }
  let result = "";
  let copied = 0;
  for (const [position, insertion] of [...opening, ...closing].sort(([one], [other]) => one - other)) {
    result += text.slice(copied, position) + insertion;
    copied = position;
  }
  return result + text.slice(copied);
}

module.exports = { rewrite };
