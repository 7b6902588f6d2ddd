// For Mocha, in the process that loads the tests. The user's own reporter stays, and ours listens beside it.
const { existsSync } = require("node:fs");
const { resolve } = require("node:path");
const { described, fileOf, nameOf, now, settings, start, take, wants } = require("./reporter.cjs");

// Milliseconds. A traced test on a busy machine needs more than Mocha gives it, so it gets what Jest would.
const [USUAL_LIMIT, SWEPT_LIMIT] = [2000, 5000];
const names = new Map();
const fileOfTest = (test) => fileOf(resolve(test.file ?? test.parent.file ?? "."));

function choose(suite) {
  suite.bail(false);
  for (const test of suite.tests) names.set(test, nameOf(fileOfTest(test), test.titlePath()));
  suite.tests = suite.tests.filter((test) => wants(fileOfTest(test), names.get(test)));
  suite.suites.forEach(choose);
}

function listen(runner) {
  let current, write, hasFailed, unhandled;
  const { runTest } = runner;
  const isOwn = (hook) => current && /^"(before|after) each"/.test(hook.title);

  function begin(test) {
    if (!names.has(test) || test === current) return; // a retry is a copy, and the record is of the first try
    [current, hasFailed, unhandled] = [test, false];
    write = start(fileOfTest(test), names.get(test));
  }

  function end(test, members) {
    begin(test);
    if (test === current && !hasFailed) write({ ended: now(), finished: now(), ...members });
  }

  function fail(test, error) {
    const isLate = /^Timeout of \d+ms exceeded/.test(error?.message);
    const failure = { result: "failed", inSetup: test.type !== "test", ...described((isLate && unhandled) || error) };
    const stopped = isLate && !unhandled ? "hung" : undefined;
    if (!failure.inSetup) end(test, { ...failure, stopped });
    else if (!isOwn(test)) start(fileOfTest(test), nameOf(fileOfTest(test), test.titlePath()), failure);
    else if (!hasFailed) write({ finished: now(), ...failure });
    hasFailed = true;
  }

  runner.runTest = function (...given) {
    if (this.test === current) write({ began: now() });
    return runTest.apply(this, given);
  };
  // Mocha 8 only warns of a test that throws in a promise, and goes on waiting for it. That is no hang of the app's.
  runner.on("start", () => {
    if (process.listenerCount("unhandledRejection")) process.on("unhandledRejection", (error) => (unhandled = error));
  });
  runner.on("start", () => choose(runner.suite));
  runner.on("test", begin).on("fail", fail).on("retry", fail);
  runner.on("pass", (test) => end(test, { result: "passed" }));
  runner.on("pending", (test) => end(test, { result: "skipped" }));
  runner.on("hook end", (hook) => isOwn(hook) && write({ finished: now() }));
}

module.exports = (folder) => {
  const Mocha = require(["js", "cjs"].map((ending) => `${folder}/lib/mocha.${ending}`).find(existsSync));
  const [{ loadFilesAsync }, { run }] = [Mocha.prototype, Mocha.Runner.prototype];

  // Mocha would give up at a file that does not load. All are loaded, since any may hold hooks for the others.
  Mocha.prototype.loadFilesAsync = async function (...given) {
    take();
    const { files } = this;
    for (const path of files) {
      const file = fileOf(resolve(path));
      this.files = [path];
      await loadFilesAsync.apply(this, given).catch((error) => {
        if (wants(file)) start(file, file, { result: "failed", ...described(error) });
      });
    }
    this.files = files;
  };
  const { timeout } = Mocha.Runnable.prototype;
  Mocha.Runnable.prototype.timeout = function (...given) {
    const limit = timeout.apply(this, given);
    return limit === USUAL_LIMIT && settings().swept ? SWEPT_LIMIT : limit;
  };
  Mocha.Runner.prototype.run = function (...given) {
    take();
    listen(this);
    return run.apply(this, given);
  };
};
