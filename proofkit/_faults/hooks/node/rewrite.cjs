// The text that is inserted into a target's file. None of it holds a line break, so stack traces keep their lines.
// The positions come from the finder (../../node/finder), which describes each function as a `shape`.
//
// The text does nothing where there is no hook, since an app may run a function's source in a vm context or a page.
// It names no function either: compilers that keep names would add a helper, which is missing there too.
"use strict";

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}

const idsOf = (places) => JSON.stringify([...new Set(places.map(({ aim }) => aim.id))].join());

/** The closures through which the faults see the function's arguments and the file's error class. */
function scopeText(places) {
  const entries = places
    .filter(({ aim, errorText }) => aim.when || errorText)
    .map(({ aim, passed, errorText }) => `["${aim.id}", () => [${passed}], ${errorText ? `() => ${errorText}` : ""}]`);
  return `[${entries}]`;
}

/**
 * What goes `before` and `after` the statements of one function, and around the value of each `return`.
 *
 * To see the result, each `return` becomes a jump to the end. An inner function would add a stack frame and ticks.
 */
function surround(places, hook, typed) {
  const { shape } = places[0];
  const any = typed ? " as any" : "";
  const promised = !shape.async && (shape.promise || places.some(({ aim }) => aim.promise));
  const facts = `${idsOf(places)}, ${shape.async || promised}, () => ${shape.given}, ${scopeText(places)}`;
  const isEffect = !promised && places.some((place) => place.isEffect);
  const canFail = isEffect && shape.generator && places.some(({ aim }) => aim.effect?.error || aim.effect?.typed);
  const builds = isEffect && !shape.generator;
  const begin = `const __call = ${hook}?.begin(${facts})${canFail ? "?.inEffect()" : ""};`;
  const plain = ["return (", ");"];

  if (promised) {
    // The statements move into an inner function, where a `var` that repeats a parameter would start out undefined.
    const saved = shape.redeclared.length ? `const __saved = [${shape.redeclared}];` : "";
    const restored = shape.redeclared.length ? `var [${shape.redeclared}] = __saved;` : "";
    const call = `(__call ?? {promised(body${typed ? ": any" : ""}) { return body(); }})`;
    const inner = `()${shape.returns && `: ${shape.returns}`} => {${restored}`;
    return { before: `${begin} ${saved} return ${call}.promised(${inner}`, after: "});", plain };
  }

  // `never` leaves the function's type as it is, for the loaders that check types.
  const settled = (result) =>
    canFail ? `(yield* (__call.settle(${result})${typed ? " as Generator<never, never>" : ""}))` : result;
  const never = typed ? " as never" : "";
  const early = shape.kind === "function" ? `return ${settled("__outcome.value")}${never};` : "return;";
  const awaited = shape.async ? " && (__outcome = await __outcome)" : "";
  const enter = builds ? "" : `let __outcome = __call?.enter(); if (__outcome${awaited}) ${early}`;
  if (enter && places.every(({ aim }) => aim.at === "entry"))
    return { before: `{${begin} ${enter}}`, after: "", plain };

  const written = shape.returns && !shape.generator ? shape.returns : "any";
  const type = typed ? `!: ${shape.async ? `${written} | Awaited<${written}>` : written}` : "";
  // Returning a promise from an async function takes these same two waits.
  const settle = `if (typeof (__result${any})?.then === "function") { await null; __result = (await __result)${any}; }`;
  const reset = shape.hasFinally ? `;__result = void 0${any};` : "";
  const leave = builds ? "__call.built(__result)" : settled("__call.leave(__result)");
  const sameType = typed ? " as {head<T>(effect: T): T}" : "";
  return {
    head: builds && `((__call ?? {head(effect${typed ? ": any" : ""}) { return effect; }})${sameType}).head(`,
    before: `${begin} ${enter} let __result${type}; __body: {`,
    after: `${reset}} ${shape.async ? settle : ""} return __call ? ${leave} : __result${any};`,
    jump: [`{__result = ${shape.async && shape.generator ? "await " : ""}(`, ")", ";break __body;}", `void 0${any}`],
  };
}

/**
 * The [start, end, text] replacements that patch one text, in order. Each of `places` is a function in it, with the
 * `aim` at it. `hook` is an expression for the hook.
 */
function editsFor(places, hook) {
  const { top, typed } = places[0];
  hook ??= `${typed ? "(globalThis as any)" : "globalThis"}.__proofkit`;
  const at = (position, text) => [position, position, text];
  const opening = [at(top, `;${hook}?.ran(${idsOf(places)});`)];
  let closing = [];
  const inOrder = places.toSorted((one, other) => one.shape.start - other.shape.start);
  for (const together of grouped(inOrder, ({ shape }) => shape.start)) {
    const { before, after, plain, jump, head } = surround(together, hook, typed);
    const { start, end, expression, exits, heads } = together[0].shape;
    const [open, close] = plain ?? [jump[0], jump[1] + jump[2]];
    const own = [];
    opening.push(at(start, expression ? `{${before} ${open}` : `;${before}${start === end ? after : ""}`));
    for (const [keyword, value, statement] of jump ? exits : []) {
      opening.push([keyword, keyword + "return".length, value ? jump[0] : jump[0] + jump[3] + jump[1]]);
      own.push(...(value ? [at(value, jump[1])] : []), at(statement, jump[2]));
    }
    for (const [from, to] of head ? heads : []) {
      opening.push(at(from, head));
      own.push(at(to, ")"));
    }
    if (start < end) own.push(at(end, expression ? `${close}${after}}` : after));
    closing = [...own, ...closing];
  }
  return [...closing, ...opening].sort(([one], [other]) => one - other);
}

function edited(text, edits) {
  let result = "";
  let copied = 0;
  for (const [start, end, insertion] of edits) {
    result += text.slice(copied, start) + insertion;
    copied = end;
  }
  return result + text.slice(copied);
}

/** Like editsFor, but a place may lie in a string `literal` that the text evaluates, as webpack's modules do. */
function rewrite(text, places, hook) {
  const edits = grouped(places, ({ literal }) => literal?.start).flatMap((together) => {
    const own = editsFor(together, hook);
    const { start, end } = together[0].literal ?? {};
    return end ? [[start, end, JSON.stringify(edited(JSON.parse(text.slice(start, end)), own))]] : own;
  });
  edits.sort(([one], [other]) => one - other);
  return { edits, patched: edited(text, edits) };
}

module.exports = { rewrite };
