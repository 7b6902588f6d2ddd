// For Node's own runner, in the process of each test file. Its reporters hear of a test only some time later, and not
// where its hooks end, so this wraps two methods of the class that runs a test.
const { createHook } = require("node:async_hooks");
const { described, fileOf, nameOf, now, start, take, wants, within } = require("./reporter.cjs");

const ownFile = process.env.NODE_TEST_CONTEXT && fileOf(process.argv[1]); // none if one process runs all the files
const attempts = new Map();
let hasFailed = false;

const isTest = (test) => test.constructor.name === "Test" && test.parent;
const fileOfTest = (test) => ownFile ?? fileOf(test.loc.file);

function enclosing({ parent }, file) {
  return attempts.get(parent)?.name ?? (parent.parent ? within(enclosing(parent, file), parent.name, file) : file);
}

function attemptAt(test) {
  if (!attempts.has(test)) {
    const file = fileOfTest(test);
    const name = nameOf(file, [test.name], enclosing(test, file));
    const isWanted = wants(file, name) || isTest(test.parent); // a subtest is part of its test's body
    attempts.set(test, { name, write: isWanted ? start(file, name) : undefined });
  }
  return attempts.get(test);
}

function timed(body, attempt) {
  const end = () => attempt.write({ ended: now() });
  function timing(context, done) {
    attempt.began = true;
    attempt.write({ began: now() });
    if (done) return body.call(this, context, (error) => (end(), done(error)));
    return (async () => body.call(this, context))().finally(end);
  }
  return Object.defineProperty(timing, "length", { value: body.length });
}

function outcome(test, began) {
  const { error, skipped, isTodo } = test;
  if (skipped || isTodo) return { result: "skipped" };
  if (!error || error.failureType === "subtestsFailed") return { result: "passed" };
  hasFailed = true;
  const inSetup = !began || error.failureType === "hookFailed";
  const stopped = ["testTimeoutFailure", "cancelledByParent"].includes(error.failureType) ? "hung" : undefined;
  return { result: "failed", inSetup, stopped, ...described(error.cause ?? error) };
}

function wrap(Test) {
  const { run, postRun } = Test;
  Test.run = function (...given) {
    const attempt = isTest(this) && attemptAt(this);
    if (attempt?.write) this.fn = timed(this.fn, attempt);
    else if (attempt) Object.assign(this, { fn: () => {}, skipped: true });
    return run.apply(this, given);
  };
  Test.postRun = function (...given) {
    if (isTest(this)) {
      const attempt = attemptAt(this);
      if (!attempt.isOver) attempt.write?.({ finished: now(), ...outcome(this, attempt.began) });
      attempt.isOver = true;
    } else if (this.parent && this.reportedType === "suite" && this.error) {
      const file = fileOfTest(this);
      const [name, result] = [within(enclosing(this, file), this.name, file), outcome(this, false)];
      if (wants(file, name)) start(file, name, result);
    }
    return postRun.apply(this, given);
  };
}

/** What fails outside any test shows in the exit code alone. */
function reportFile() {
  const write = start(ownFile, ownFile);
  process.on("uncaughtExceptionMonitor", (error) => write(described(error)));
  process.on("exit", (code) => write({ result: code && !hasFailed ? "failed" : attempts.size ? "ran" : "passed" }));
}

take();
if (ownFile && !wants(ownFile)) process.exit(0);
if (ownFile) reportFile();

// The class is private, but each of its objects is an async resource.
const finder = createHook({
  init(_id, type, _trigger, resource) {
    if (type !== "Test") return;
    finder.disable();
    wrap(Object.getPrototypeOf(resource));
  },
}).enable();
