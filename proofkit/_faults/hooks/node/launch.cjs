// This launch's config, and the reports that go back to the driver.
"use strict";

// Taken now, before the app or loading.cjs can replace them.
const { appendFileSync, readFileSync } = require("node:fs");

const folder = process.env.PROOFKIT_LAUNCH;
const said = new Set();

function readConfig() {
  try {
    return JSON.parse(readFileSync(`${folder}/node.json`, "utf8"));
  } catch {
    return null; // a process that is outside any launch, or has outlived its cell, runs as if there were no hook
  }
}

const config = folder ? readConfig() : null;

function append(file, record) {
  appendFileSync(file, `\n${JSON.stringify(record)}`);
}

/** Tell the driver, once for each kind and subject. */
function report(kind, members) {
  const key = `${kind} ${members.id ?? members.file}`;
  if (said.has(key)) return;
  said.add(key);
  try {
    append(config.reports, { kind, runtime: "node", pid: process.pid, ...members });
  } catch {
    // The cell is over, so nobody is left to tell.
  }
}

function isUnder(file, parent) {
  return file.startsWith(parent) && file[parent.length] === "/";
}

function shown(file) {
  return isUnder(file, config.checkout) ? file.slice(config.checkout.length + 1) : file;
}

module.exports = { append, config, folder, isUnder, report, shown };
