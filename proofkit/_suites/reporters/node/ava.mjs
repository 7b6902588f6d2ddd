// For AVA, in the process of each test file. It has no reporters, so this wraps the class that runs the tests.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { described, fileOf, nameOf, now, start, take, wants } = createRequire(import.meta.url)("./reporter.cjs");

let file, write, hasFailed; // `write` is set during a test

function fail(error, members) {
  const failure = { result: "failed", finished: now(), ...described(error), ...members };
  if (write && !hasFailed) write(failure);
  else if (!write && wants(file)) start(file, file, failure);
  hasFailed = true;
}

/** AVA wraps what a test throws, and keeps the values of a failed assertion apart from its message. */
function thrown(error) {
  if (error.cause ?? error.savedError) return error.cause ?? error.savedError;
  const details = (error.formattedDetails ?? error.values ?? []).map((each) => `${each.label}\n${each.formatted}`);
  return { name: error.name, message: [error.message, ...details].join("\n").trim(), stack: error.assertionStack };
}

function wrap(Runner) {
  const { start: startAll, runTest, runSingle } = Runner;
  const names = new Map();

  Runner.start = function () {
    for (const kind of ["serial", "concurrent"]) {
      for (const task of this.tasks[kind]) names.set(task, nameOf(file, [task.title]));
      this.tasks[kind] = this.tasks[kind].filter((task) => wants(file, names.get(task)));
    }
    return startAll.call(this);
  };
  Runner.runTest = async function (task, ...rest) {
    [write, hasFailed] = [start(file, names.get(task)), false];
    const passed = await runTest.call(this, task, ...rest);
    write({ result: passed ? "passed" : "failed", finished: now() });
    write = undefined;
    return passed;
  };
  Runner.runSingle = async function (runnable) {
    const isBody = runnable.metadata.type === "test";
    if (isBody) write({ began: now() });
    const result = await runSingle.call(this, runnable);
    if (isBody) write({ ended: now() });
    const stopped = /never resolved|timeout exceeded/.test(result.error?.message) ? "hung" : undefined;
    if (!result.passed) fail(thrown(result.error), { inSetup: !isBody, stopped });
    return result;
  };
}

if (process.env.PROOFKIT_TESTS && process.argv[1]?.endsWith("/ava/lib/worker/base.js")) {
  take();
  process.once("message", ({ ava }) => (file = fileOf(ava.options.file)));
  process.on("uncaughtExceptionMonitor", (error) => fail(error));
  const { send } = process;
  process.send = (message, ...rest) => {
    const { type, err } = message.ava ?? {};
    if (type === "uncaught-exception" && !hasFailed) fail(err.originalError ?? err);
    return send.call(process, message, ...rest);
  };
  wrap((await import(new URL("../runner.js", pathToFileURL(process.argv[1])))).default.prototype);
}
