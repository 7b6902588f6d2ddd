// Has each Chromium that Playwright starts hand its DevTools pipe to the cell, if ../../../_cell/suite_pages.py asks.
"use strict";

const { ChildProcess } = require("node:child_process");
const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

const NAMES_A_PROXY = /^(--proxy-|(https?|all)_proxy=.)/i;
const { spawn } = ChildProcess.prototype;

ChildProcess.prototype.spawn = function (options) {
  const door = join(process.env.PROOFKIT_LAUNCH ?? "/", "..", "browsers.json");
  if (options?.args?.includes("--remote-debugging-pipe") && existsSync(door)) {
    const { command, flags, proxy } = JSON.parse(readFileSync(door, "utf8"));
    const hasProxy = [...options.args, ...options.envPairs].some((each) => NAMES_A_PROXY.test(each));
    options.args = [...command, options.file, ...flags, ...(hasProxy ? [] : proxy), ...options.args.slice(1)];
    options.file = command[0];
  }
  return spawn.call(this, options);
};
