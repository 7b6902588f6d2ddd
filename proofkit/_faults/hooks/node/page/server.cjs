// The hook's half outside the browser, with the pages of a cell as its launch: it patches the scripts that they load,
// and counts their calls. ../../../node/page.py sends it requests as JSON lines, and each answer has its request's id.
"use strict";

const { createHash } = require("node:crypto");
const { readFileSync, readdirSync } = require("node:fs");
const { basename, join } = require("node:path");
const { createInterface } = require("node:readline");
const host = require("../host.cjs");
const { config, report } = require("../launch.cjs");
const { mapAddress, mapOf, pathPart } = require("../maps.cjs");
const { Patches, isPatched } = require("../patches.cjs");
const { scripts } = require("../stack.cjs");
const { Callers } = require("./callers.cjs");

const HOOK = '(typeof __proofkitLoad === "function" ? __proofkitLoad() : void 0)';
const PORTABLE = ["page/host.cjs", "effect.cjs", "errors.cjs", "point.cjs", "sites.cjs", "values.cjs"];
const MAP_PATIENCE_MS = 30_000;

const patches = new Patches([...config.faults, ...config.taps]);
const aims = new Map(patches.aims.map((aim) => [aim.id, host.prepared(aim)]));
const loader = loaderText(process.argv[2]);
const reached = new Set(); // the ids of the aims that some script has held
const callers = new Callers(() => [...walk(config.checkout)]);
const mapFetchers = new Map(); // by URL, to ask for a script's map once it is needed
let unmapped = null; // the first script that has no source map
let files = new Map(); // the checkout's scripts, by their names

/** Conditions are written out, since a Content-Security-Policy may forbid compiling them in the page. */
function loaderText(address) {
  const read = (file) => readFileSync(join(__dirname, "..", file), "utf8");
  const faults = [...aims.values()].filter(({ when }) => when);
  const conditions = faults.map((each) => `"${each.id}": function (${each.inputs}) { ${host.conditionSource(each)} }`);
  const shared = JSON.stringify([...aims.values()].map(({ counter, detail, file, ledger, values, ...rest }) => rest));
  const modules = [
    ...PORTABLE.map((file) => [basename(file), read(file)]),
    ["config.cjs", `module.exports = { address: "${address}", aims: ${shared}, conditions: {${conditions}} };`],
  ];
  const members = modules.map(([name, text]) => `"./${name}"(module, require) {\n${text}\n}`);
  return read("page/load.js").replace("MODULES", () => `{${members}}`);
}

function* walk(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (!entry.isDirectory()) yield join(folder, entry.name);
    else if (![".git", "node_modules", "site-packages"].includes(entry.name)) yield* walk(join(folder, entry.name));
  }
}

/** The map of the checkout's file that was served as `url`. A development server may have written it just now. */
function mapOnDisk(text, url) {
  const name = basename(pathPart(url));
  try {
    if (!files.has(name)) {
      files = new Map([[name, []]]);
      for (const path of walk(config.checkout)) files.set(basename(path), [...(files.get(basename(path)) ?? []), path]);
    }
    const path = files.get(name).find((each) => readFileSync(each, "utf8") === text);
    return path ? mapOf(text, path) : null;
  } catch {
    return null; // it went meanwhile
  }
}

/** Only a script that names a target's file is worth a request, which the app could notice. */
async function servedMap(text, url, headers) {
  const address = mapAddress(text);
  if (!address || !URL.canParse(address, url) || new URL(address, url).origin !== new URL(url).origin) return null;
  try {
    const { href } = new URL(address, url);
    const answer = await fetch(href, { headers, redirect: "error", signal: AbortSignal.timeout(MAP_PATIENCE_MS) });
    return answer.ok ? { path: href, text: await answer.text() } : null;
  } catch {
    return null;
  }
}

/** The patched form of a script, or null. */
async function script({ url, text, headers }) {
  let map, edits;
  const localMap = () => (map ??= mapOf(text, url) ?? mapOnDisk(text, url));
  scripts.set(url, () => ({ text, edits, map: localMap(), near: patches.aims[0]?.file }));
  mapFetchers.set(url, async () => (map = localMap() ?? (headers && (await servedMap(text, url, headers)))));
  if (!patches.aims.length) return null;
  // Vite has compiled it from the source that its own hook patched.
  if (isPatched(text)) {
    for (const { id } of patches.aims) if (text.includes(id)) reached.add(id);
    return `__proofkitLoad();${text}\n${loader}`;
  }

  const places = patches.knownIn(text);
  if (!places.length) {
    const isNamed = patches.aims.some(({ file }) => text.includes(basename(file)));
    if (mapAddress(text) && !localMap() && isNamed && headers) map = await servedMap(text, url, headers);
    places.push(...patches.findIn(text, url, map ?? null, patches.aims));
    if (!places.length && !mapAddress(text)) unmapped ??= pathPart(url);
  }
  for (const { aim } of places) reached.add(aim.id);
  const result = patches.rewritten(text, places, HOOK);
  edits = result?.edits;
  return result && `${result.patched}\n${loader}`;
}

/** A document that pins a script by its hash would refuse the patched one, so it gets that one's hash. Else null. */
async function document({ url, text }) {
  scripts.set(url, () => ({ text }));
  let changed = text;
  for (const path of text.includes("integrity") ? new Set(patches.places.map(({ path }) => path)) : []) {
    const original = readFileSync(path, "utf8");
    for (const algorithm of ["sha256", "sha384", "sha512"]) {
      const hash = (script) => createHash(algorithm).update(script).digest("base64");
      if (!changed.includes(hash(original))) continue;
      const patched = await script({ url: path, text: original });
      changed = changed.replaceAll(hash(original), hash(patched ?? original));
    }
  }
  return changed === text ? null : changed;
}

function count({ id, callers, values, holds, mistake }) {
  const fault = aims.get(id);
  if (fault.effect.kind === "exit") {
    report("hint", { id, message: "It was called in the page, where Exit does not fire: a page is not a process." });
    return { fires: false, arming: 0, settled: true };
  }
  const evaluate = () => (mistake ? void report("error", { id, message: mistake }) : holds);
  const fires = Boolean(host.fires(fault, { callers, values, holds: evaluate }));
  const { arming, settled } = fault.counter;
  const isPicky = fault.caller !== null || fault.uncounted?.length;
  return { fires, arming, settled: !arming || (settled === fires && !isPicky) };
}

const MESSAGES = {
  count,
  further({ id, arming, calls }) {
    if (aims.get(id).counter.arming === arming) aims.get(id).counter.countFurther(calls);
  },
  record: ({ id, value }) => host.record(aims.get(id), value),
  report: ({ kind, members }) => report(kind, members),
  wait: ({ id }) => host.wait(aims.get(id)),
};

/** A stack that cannot be read leaves its request with no line, and does not break the cell. */
async function framesOf(stacks) {
  try {
    for (const { url } of stacks.flat()) {
      const fetched = mapFetchers.get(url)?.();
      mapFetchers.set(url, () => fetched);
      await fetched;
    }
    return callers.of(stacks);
  } catch {
    return [];
  }
}

async function answer(request) {
  try {
    if (request.stacks) return JSON.stringify(await framesOf(request.stacks));
    if (request.url) return await (request.isDocument ? document : script)(request);
    const message = JSON.parse(request.text);
    return JSON.stringify((await MESSAGES[message.action](message)) ?? {});
  } catch (error) {
    report("error", { id: null, message: `The hook failed: ${error}` });
    return request.url ? null : "{}";
  }
}

function finish() {
  for (const { id, name, detail } of unmapped ? patches.aims.filter(({ id }) => !reached.has(id)) : []) {
    const cause = `No call of ${name} was seen. The page may have a copy in ${unmapped} or another script with no source map.`;
    report("hint", { id, message: `${cause} ${detail.request.add_map}` });
  }
  process.exit();
}

const say = (id, text) => process.stdout.write(`${JSON.stringify({ id, text })}\n`);

report("hooked", { version: process.versions.node });
say(0, `(() => {\n${loader}\n__proofkitLoad();\n})();`);
createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const request = JSON.parse(line);
    say(request.id, await answer(request));
  })
  .on("close", finish);
