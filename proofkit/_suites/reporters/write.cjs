const { appendFileSync } = require("node:fs");

exports.write = (record) => appendFileSync(process.env.PROOFKIT_TESTS, `\n${JSON.stringify(record)}`);

// Runners count whole milliseconds, so a call in a test's last one may seem to come after it.
exports.span = (start, duration) => (start ? { began: start / 1000, ended: (start + (duration ?? 0) + 1) / 1000 } : {});
