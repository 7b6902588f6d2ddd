// This launch's config, and the reports that go back to the driver.
"use strict";

// Taken now, before a test can mock them. Larger functions such as appendFileSync would call the mocks.
const { closeSync, openSync, readFileSync, writeSync } = require("fs");
const { stringify } = JSON;

const { pid } = process;
const folder = process.env.PROOFKIT_LAUNCH;
const said = new Set();

/** mock-fs replaces what lies below node:fs, and loading.cjs puts its `bypass` here. */
const disk = { bypass: (action) => action() };

function readConfig() {
  try {
    return JSON.parse(readFileSync(`${folder}/node.json`, "utf8"));
  } catch (error) {
    return null; // a process that is outside any launch, or has outlived its cell, runs as if there were no hook
  }
}

const config = folder ? readConfig() : null;

function unmocked(action) {
  let result;
  disk.bypass(() => void (result = action()));
  return result;
}

function write(file, text, flag = "a") {
  unmocked(() => {
    const descriptor = openSync(file, flag);
    try {
      writeSync(descriptor, text);
    } finally {
      closeSync(descriptor);
    }
  });
}

function append(file, record) {
  write(file, `\n${stringify(record)}`);
}

/** Tell the driver, once for each kind and subject. */
function report(kind, members) {
  const key = `${kind} ${members.id || members.file}`;
  if (said.has(key)) return;
  said.add(key);
  try {
    append(config.reports, { kind, runtime: "node", pid, ...members });
  } catch (error) {
    // The cell is over, so nobody is left to tell.
  }
}

function isUnder(file, parent) {
  return file.startsWith(parent) && file[parent.length] === "/";
}

function shown(file) {
  return isUnder(file, config.checkout) ? file.slice(config.checkout.length + 1) : file;
}

module.exports = { append, config, disk, folder, isUnder, pid, report, shown, unmocked, write };
