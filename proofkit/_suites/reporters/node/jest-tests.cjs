// Jest's --testRunner: jest-circus, with a listener. A reporter would not hear where a test's hooks end.
const { described, fileOf, nameOf, now, start, wants } = require("./reporter.cjs");

const jestConfig = Object.keys(require.cache).find((path) => path.includes("/jest-config/build/"));
const circus = require(require.resolve("jest-circus/runner", { paths: [jestConfig] }));

function listener(file, project) {
  const names = new Map();
  const attempts = new Map();

  function choose(block, titles) {
    for (const child of block.children) {
      if (child.children) choose(child, [...titles, child.name]);
      else names.set(child, nameOf(file, [...titles, child.name]));
    }
    block.children = block.children.filter((child) => child.children?.length ?? wants(file, names.get(child)));
  }

  function finish({ write, inSetup }, test) {
    if (!test.errors.length) return write({ result: "passed", finished: now() });
    const [thrown, placeholder] = [test.errors[0]].flat();
    const failure = described(thrown ?? placeholder);
    const stopped = /Exceeded timeout of \d/.test(failure.failure) ? "hung" : undefined;
    write({ result: "failed", finished: now(), inSetup, stopped, ...failure });
  }

  return ({ name: event, test }, state) => {
    const attempt = attempts.get(test);
    if (event === "run_start") choose(state.rootDescribeBlock, [project]);
    else if (event === "test_start") attempts.set(test, { write: start(file, names.get(test)) });
    else if (!attempt) return;
    else if (event === "test_skip" || event === "test_todo") attempt.write({ result: "skipped" });
    else if (event === "test_fn_start" && test.errors.length) attempt.inSetup = true;
    else if (event === "test_fn_start") attempt.write({ began: now() });
    else if (event === "test_fn_success" || event === "test_fn_failure") attempt.write({ ended: now() });
    else if (event === "hook_failure") attempt.inSetup ||= test.errors.length === 1;
    else if (event === "test_done") finish(attempt, test);
  };
}

module.exports = (globalConfig, config, environment, runtime, path, ...rest) => {
  const listen = listener(fileOf(path), globalConfig.projects?.length > 1 ? config.displayName?.name : "");
  const theirs = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    listen(event, state);
    return theirs?.(event, state);
  };
  return (circus.default ?? circus)({ ...globalConfig, randomize: false }, config, environment, runtime, path, ...rest);
};
