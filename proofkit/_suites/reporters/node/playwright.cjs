// A reporter for Playwright Test.
const { spawnSync } = require("node:child_process");
const { described, fileOf, nameOf, start, take, wants } = require("./reporter.cjs");

const seconds = (date, milliseconds = 0) => (date.getTime() + milliseconds) / 1000;
const pathOf = (suite) => (suite.parent.parent.parent ? pathOf(suite.parent) : suite.location.file); // root, project, file

const { alone, without = [] } = JSON.parse(process.env.PROOFKIT_PLAYWRIGHT_FILES ?? "{}"); // in a further run
const LIKELY_TESTS = /(spec|test|e2e)[^/]*\.[cm]?[jt]sx?$/;
// An action has no time limit of its own, so this is how a test ends when its page shows something else.
const AWAITS_THE_PAGE = /^(Error: )?((locator|page|frame)\.(?!goto|reload|evaluate)\w+:|\S*expect\S*\()/;

/** The names of the projects that set up or tear down for others, and so run whatever is wanted. */
const serving = (projects) => new Set(projects.flatMap((project) => [...project.dependencies, project.teardown]));

module.exports = class {
  #names = new Map();
  #attempts = new Map();
  #files = new Set();
  #errors = [];

  constructor() {
    take();
  }

  // Only this form of a reporter gets the configuration before the files are chosen.
  version = () => "v2";
  printsToStdio = () => false;
  onStdOut() {}
  onStdErr() {}
  onEnd() {}

  /** A file named on the command line would be taken for a pattern, and would add to the user's own. */
  onConfigure({ projects }) {
    const test = (path) => {
      const file = fileOf(path);
      const isWanted = alone ? file === alone : wants(file) && !without.includes(file);
      if (isWanted && LIKELY_TESTS.test(file)) this.#files.add(file);
      return !isWanted;
    };
    for (const project of projects.filter(({ name }) => !serving(projects).has(name))) {
      project.testIgnore = [project.testIgnore, Object.assign(/./, { test })].flat();
    }
  }

  // Without this, which older releases lack, the wanted tests' whole files run.
  async preprocess({ config, suite, testRun }) {
    const kept = serving(config.projects);
    for (const test of suite.allTests()) {
      if (!wants(...this.#name(test)) && !kept.has(test.parent.project().name)) testRun.exclude(test);
    }
  }

  onBegin(suite) {
    for (const test of suite.allTests()) this.#name(test);
  }

  onError(error) {
    if (!/No tests found/.test(error.message)) this.#errors.push(error);
  }

  /** A file that does not load stops all the others, so they run again: each alone, if the error does not name it. */
  onExit() {
    const files = this.#attempts.size ? [] : [...this.#files];
    const named = ({ location, stack }) => files.find((file) => `${location?.file} ${stack}`.includes(`/${file}`));
    const unloaded = this.#errors.map((error) => alone ?? named(error));
    const again = (share) => {
      const env = { ...process.env, PROOFKIT_PLAYWRIGHT_FILES: JSON.stringify(share) };
      spawnSync(process.execPath, process.argv.slice(1), { env, stdio: "inherit" });
    };
    if (files.length && unloaded.includes(undefined)) {
      for (const file of files) again({ alone: file });
      return again({ without: [...without, ...files] });
    }
    this.#errors.forEach(({ location, message }, index) => {
      const file = unloaded[index] ?? (location ? fileOf(location.file) : "Playwright");
      start(file, file, { result: "failed", failure: message });
    });
    if (files.length && unloaded.length && !alone) again({ without: [...without, ...unloaded] });
  }

  onTestBegin(test, { startTime }) {
    this.#attempts.set(test, start(...this.#name(test), { started: seconds(startTime) }));
  }

  // A result's duration leaves out some of the hooks, so the steps tell the times. They are in whole milliseconds.
  onStepEnd(test, _result, { title, category, parent, error, startTime, duration }) {
    if (category !== "hook" || parent) return;
    if (title === "Before Hooks" && !error) this.#attempts.get(test)({ began: seconds(startTime, duration) });
  }

  onStepBegin(test, _result, { title, category, parent, startTime }) {
    if (category === "hook" && !parent && title === "After Hooks")
      this.#attempts.get(test)({ ended: seconds(startTime, 1) });
  }

  onTestEnd(test, { status, errors, steps, attachments }) {
    const [error = { message: `It ${status}.` }] = errors;
    const hooks = steps.filter((step) => step.category === "hook");
    const isLost = /worker process exited unexpectedly/.test(error.message);
    const isHung = status === "timedOut" && !errors.some(({ message }) => AWAITS_THE_PAGE.test(message));
    this.#attempts.get(test)({
      result: status === "skipped" ? "skipped" : status === test.expectedStatus ? "passed" : "failed",
      finished: Date.now() / 1000,
      ...described({ ...error, message: error.message ?? error.value }),
      failure: errors.map((each) => each.message ?? each.value).join("\n") || error.message,
      inSetup: hooks.some(
        (step) => step.error && (step.title === "Before Hooks" || step.error.message === error.message),
      ),
      stopped: isLost ? "died" : isHung ? "hung" : undefined,
      attachments: attachments
        .filter((each) => each.path && /^(image|video)\//.test(each.contentType))
        .map((each) => each.path),
    });
  }

  #name(test) {
    const [, project, , ...titles] = test.titlePath();
    const file = fileOf(pathOf(test.parent));
    if (!this.#names.has(test)) this.#names.set(test, [file, nameOf(file, [project, ...titles])]);
    return this.#names.get(test);
  }
};
