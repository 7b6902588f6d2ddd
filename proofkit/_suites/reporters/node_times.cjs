// Node's runner hears of a test from its file's process some time later, so that process notes when each one begins.

if (process.env.NODE_TEST_CONTEXT && !process.env.PROOFKIT_IN_TEST_FILE) {
  process.env.PROOFKIT_IN_TEST_FILE = "1"; // what the tests start inherits both the variable above and this module
  const { write } = require("./write.cjs");
  const { timeOrigin } = performance;
  const now = performance.now.bind(performance);
  require("node:test").beforeEach(({ name }) => write({ begins: name, file: process.argv[1], at: (timeOrigin + now()) / 1000 }));
}
