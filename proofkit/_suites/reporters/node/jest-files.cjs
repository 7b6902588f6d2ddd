// A Jest reporter, for the files that fail as a whole.
const { fileOf, start } = require("./reporter.cjs");

module.exports = class {
  onTestResult(_test, { testFilePath, testExecError, failureMessage }) {
    const file = fileOf(testFilePath);
    if (testExecError) start(file, file, { result: "failed", failure: testExecError.message || failureMessage });
  }
};
