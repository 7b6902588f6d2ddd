// What the reporters for the JavaScript runners share.
"use strict";

// Taken now, before a fault or a test can replace them.
const { existsSync, openSync, readFileSync, writeSync } = require("node:fs");
const { relative, resolve } = require("node:path");
const { stringify } = JSON;
const { timeOrigin } = performance;
const elapsed = performance.now.bind(performance);

const settingsFile = process.env.PROOFKIT_TESTS ?? process.env.PROOFKIT_TESTS_TAKEN;
let loaded, records;

/** Read on first use, since most processes that load this file are no runner. */
function settings() {
  if (loaded) return loaded;
  const { only, around, noise, ...rest } = JSON.parse(readFileSync(settingsFile, "utf8"));
  return (loaded = { ...rest, only: only && new Set(only), around: new Set(around), noise: new RegExp(noise, "g") });
}

function take() {
  process.env.PROOFKIT_TESTS_TAKEN = settingsFile;
  delete process.env.PROOFKIT_TESTS;
  records ??= openSync(settings().records, "a");
}

const now = () => (timeOrigin + elapsed()) / 1000;
const fileOf = (path) => relative(settings().checkout, path);

const sources = new Map();
function source(file) {
  const path = resolve(settings().checkout, file);
  if (!sources.has(file)) sources.set(file, existsSync(path) ? readFileSync(path, "utf8") : "");
  return sources.get(file);
}

/** The name of a suite, or of a test before it is numbered. `outer` is the name of its file or its suite. */
function within(outer, title, file) {
  const { checkout, noise } = settings();
  const own = String(title).replaceAll(`${checkout}/`, "");
  return title ? `${outer} > ${own.replace(noise, (found) => (source(file).includes(found) ? found : "…"))}` : outer;
}

const seen = new Map();
/** To be asked once for each test, wanted or not, since namesakes are numbered. */
function nameOf(file, titles, outer = file) {
  let name = titles.reduce((outer, title) => within(outer, title, file), outer);
  if (name === outer) name += " > (no title)";
  seen.set(name, (seen.get(name) ?? 0) + 1);
  return seen.get(name) === 1 ? name : `${name} (${seen.get(name)})`;
}

function wants(file, name = file) {
  const { only, around } = settings();
  return !only || around.has(name) || only.has(file);
}

let attempts = 0;
/** Begins an attempt at a test, and returns the function that adds to its record. */
function start(file, name, members) {
  const id = `${process.pid}-${now()}-${attempts++}`;
  const write = (more) => void writeSync(records, `\n${stringify({ id, ...more })}`);
  write({ file, name, started: now(), ...members });
  return write;
}

const ASSERTION = /Assertion|TestingLibraryElementError/;
const EXPECTATION = /^(Error: )?(expect(ed)?\b|Snapshot )/;

/** The members that describe a failure. Anything can be thrown. */
function described(error) {
  const { name = "Error", message, diff, stack } = Object(error);
  const frames = String(stack)
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !line.includes("/node_modules/"));
  const own = frames.map((line) => line.split(`${settings().checkout}/`)[1]).find(Boolean);
  const text = String(message ?? error).replace(/\x1b\[[0-9;]*m/g, "");
  return {
    failure: [message === undefined || text.startsWith(`${name}:`) ? text : `${name}: ${text}`, diff]
      .filter(Boolean)
      .join("\n"),
    assertion: ASSERTION.test(`${name} ${error?.constructor?.name}`) || EXPECTATION.test(text),
    raisedIn: own?.replace(/(\?.*)?(:\d+)*\)?$/, ""),
  };
}

module.exports = { described, fileOf, nameOf, now, settings, start, take, wants, within };
