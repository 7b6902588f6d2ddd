const { span, write } = require("./write.cjs");

const RETRIED = "It failed, and passed only when Jest tried it again.";

module.exports = class {
  onTestResult(_test, { testFilePath: file, testExecError, failureMessage, testResults, perfStats }) {
    if (testExecError) write({ file, names: [], result: "failed", failure: failureMessage ?? testExecError.message });
    for (const test of testResults) {
      const failures = test.invocations > 1 && test.status === "passed" ? [RETRIED] : test.failureMessages;
      write({
        file,
        names: [...test.ancestorTitles, test.title],
        result: failures.length ? "failed" : test.status === "passed" ? "passed" : "skipped",
        failure: failures[0],
        inSetup: /_callCircusHook|for a hook/.test(failures[0] ?? ""),
        // Before Jest 30, only the file's time is known.
        ...(test.startAt ? span(test.startAt, test.duration) : span(perfStats.start, perfStats.end - perfStats.start)),
      });
    }
  }
};
