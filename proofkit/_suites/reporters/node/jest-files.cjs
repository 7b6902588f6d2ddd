// A Jest reporter, for the files that fail as a whole.
const { fileOf, start } = require("./reporter.cjs");

module.exports = class {
  onTestResult(_test, { testFilePath, testExecError }) {
    const file = fileOf(testFilePath);
    if (testExecError) start(file, file, { result: "failed", failure: testExecError.message || testExecError.stack });
  }
};
