// It also tells what Node's own JUnit reporter leaves out: the failure of a test that has subtests or of a suite's
// hook, each test's file, and why a file did not load.

import { resolve } from "node:path";

function explained(error, printed) {
  // Of a file's process, the runner knows only the exit code.
  if (error.exitCode !== undefined || error.signal) return printed.match(/^\w*Error\b.*/m)?.[0] ?? error.message;
  const cause = error.cause ?? error;
  return cause?.message === undefined ? String(cause) : `${cause.name ?? "Error"}: ${cause.message}`;
}

export default async function* report(events) {
  const names = [];
  const printed = new Map();
  for await (const { type, data } of events) {
    const file = data?.file ? resolve(data.file) : "";
    if (type === "test:stderr") {
      printed.set(file, `${printed.get(file) ?? ""}${data.message}`);
    } else if (type === "test:start") {
      names.splice(data.nesting, names.length, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, type: kind, duration_ms: duration } = data.details;
      const skipped = data.skip !== undefined || data.todo !== undefined;
      if (error ? error.failureType === "subtestsFailed" : kind === "suite" && !skipped) continue;
      const record = {
        file,
        names: resolve(data.name) === file ? [] : [...names.slice(0, data.nesting), data.name],
        result: skipped ? "skipped" : error ? "failed" : "passed",
        failure: error && explained(error, printed.get(file) ?? ""),
        inSetup: ["hookFailed", "cancelledByParent"].includes(error?.failureType),
        seconds: duration / 1000,
      };
      yield `${JSON.stringify(record)}\n`;
    }
  }
  yield "{}\n"; // so that a run without tests is not taken for one without a reporter
}
