// A set-up file for Vitest's workers. A reporter hears of a test too late, and not where its hooks end.
import { createRequire } from "node:module";
import * as vitest from "vitest";

const { described, fileOf, nameOf, now, start, take, wants } = createRequire(import.meta.url)("./reporter.cjs");

const fromVitest = (file) => import(/* @vite-ignore */ `${process.env.PROOFKIT_VITEST}/dist/${file}`);
const Runner = vitest.TestRunner ?? (await fromVitest("runners.js")).VitestTestRunner;
const functionOf = Runner.getTestFn ?? (await fromVitest("suite.js")).getFn;
const TASK = Runner.prototype.onBeforeTryTest ? "Test" : "Task"; // what its methods call one, before and since Vitest 1

const runners = new WeakSet();
const names = new Map();
const attempts = new Map();

function choose(suite, file, titles) {
  for (const task of suite.tasks) {
    if (task.tasks) choose(task, file, [...titles, task.name]);
    else names.set(task, [file, nameOf(file, [...titles, task.name])]);
    if (task.tasks ? task.tasks.every((inner) => inner.mode === "skip") : !wants(...names.get(task)))
      task.mode = "skip";
    else if (!task.tasks && task.mode !== "run") start(...names.get(task), { result: "skipped" });
  }
}

/** Calls `ours` before the runner's method of that name. */
function before(method, ours, runner = Runner.prototype) {
  const theirs = runner[method];
  runner[method] = function (...given) {
    ours.apply(this, given);
    return theirs?.apply(this, given);
  };
}

/** A fixture is set up inside the test's function, so the test begins anew whenever one is ready. */
function watched(fixture) {
  if (Array.isArray(fixture)) return fixture.map((part, index) => (index ? part : watched(part)));
  if (typeof fixture !== "function") return fixture;
  async function watching(context, use) {
    const attempt = [...attempts.values()].find((each) => each.inBody);
    const mark = (began) => attempt?.inBody && attempt.write({ began: (attempt.began = began) });
    const ready = (value) => (mark(now()), value);
    mark(null);
    return ready(await fixture(context, typeof use === "function" ? (value) => use(ready(value)) : use));
  }
  return Object.assign(watching, { toString: () => fixture.toString() }); // Vitest reads what it depends on from that
}

function watchFixturesOf(test) {
  const { extend } = test;
  test.extend = function (first, ...rest) {
    const fixtures =
      typeof first === "string"
        ? first
        : Object.fromEntries(Object.entries(first).map(([name, each]) => [name, watched(each)]));
    return watchFixturesOf(
      extend.call(this, fixtures, ...rest.map((each) => (Array.isArray(each) ? each : watched(each)))),
    );
  };
  return test;
}

if (!Runner.hasProofkit) {
  Runner.hasProofkit = true;
  take();
  watchFixturesOf(vitest.test);

  before("onBeforeRunSuite", function (suite) {
    if (!suite.filepath) return;
    if (!runners.has(this)) before(`onAfterRun${TASK}`, finish, this); // Vitest has replaced it on the runner itself
    runners.add(this);
    choose(suite, fileOf(suite.filepath), [process.env.PROOFKIT_VITEST_PROJECTS && suite.projectName]);
  });

  // The record is of the first try. A test that passes on a later one keeps the errors of that.
  before(`onBeforeTry${TASK}`, (test) => {
    if (attempts.has(test)) attempts.get(test).isRetried = true;
    else attempts.set(test, { write: start(...names.get(test)) });
  });

  Runner.prototype[`run${TASK}`] = async (test) => {
    const attempt = attempts.get(test);
    if (attempt.isRetried) return functionOf(test)();
    attempt.inBody = true;
    attempt.write({ began: (attempt.began = now()) });
    try {
      await functionOf(test)();
      attempt.bodyPassed = !test.result.errors?.length;
    } finally {
      attempt.inBody = false;
      attempt.write({ ended: now() });
    }
  };

  // A test that skips itself has no "after".
  before(`onBeforeRun${TASK}`, finishSkipped);
  before("onAfterRunSuite", finishSkipped);
}

function finishSkipped() {
  for (const test of attempts.keys()) if (test.result?.state === "skip") finish(test);
}

function finish(test) {
  if (!attempts.has(test)) return;
  const { write, began, bodyPassed } = attempts.get(test);
  const { errors: [error] = [], state } = test.result;
  attempts.delete(test);
  if (!error) return write({ result: state === "pass" ? "passed" : "skipped", finished: now() });
  const isOfTheBody = !bodyPassed || test.fails || /^expected (any )?number of assertion/.test(error.message);
  const stopped = /^Test timed out/.test(error.message) ? "hung" : undefined;
  write({ result: "failed", finished: now(), inSetup: !began || !isOfTheBody, stopped, ...described(error) });
}
