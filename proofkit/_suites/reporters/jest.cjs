const { span, write } = require("./write.cjs");

// A file's results hold only the last attempt of each test, so the first ones that failed are kept as they come.
const failed = new Map();
const key = (file, test) => `${file}\0${test.fullName}`;

module.exports = class {
  onTestCaseResult({ path }, test) {
    if (test.status !== "failed" || test.invocations > 1) return;
    failed.set(key(path, test), [...(failed.get(key(path, test)) ?? []), test]);
  }

  onTestResult(_test, { testFilePath: file, testExecError, failureMessage, testResults, perfStats }) {
    if (testExecError) write({ file, names: [], result: "failed", failure: failureMessage ?? testExecError.message });
    for (const last of testResults) {
      const test = (last.invocations > 1 && failed.get(key(file, last))?.shift()) || last;
      const [failure] = test.failureMessages;
      const start = test.startedAt ?? test.startAt;
      write({
        file,
        names: [...test.ancestorTitles, test.title],
        result: failure ? "failed" : test.status === "passed" ? "passed" : "skipped",
        failure,
        inSetup: /_callCircusHook|for a hook/.test(failure ?? ""),
        // Before Jest 30, only the file's time is known.
        ...(start ? span(start, test.duration) : span(perfStats.start, perfStats.end - perfStats.start)),
      });
    }
  }
};
