// For tap, in the process of each test file. It prints a line as each test begins and ends.
const { writeSync } = require("node:fs");
const { described, fileOf, nameOf, now, start, take, wants } = require("./reporter.cjs");

const file = fileOf(process.argv[1]);
take();
if (!wants(file)) {
  writeSync(1, "TAP version 13\n1..0\n");
  process.exit(0);
}

const ofFile = start(file, file);
let write, failure, hasTests;

function read(line) {
  const [, title] = /^# Subtest(?:: (.*))?$/.exec(line) ?? [];
  const [, indent, not, said, aside] = /^( *)(not )?ok \d+(?: - )?(.*?)(?: # (SKIP|TODO|time=).*)?$/.exec(line) ?? [];
  const isSkipped = aside && aside !== "time=";
  if (line.startsWith("# Subtest")) write = start(file, nameOf(file, [title]), { began: now() });
  if (not && !isSkipped) failure ??= said;
  if (indent !== "") return;
  const result = isSkipped ? "skipped" : not ? "failed" : "passed";
  (write ?? start(file, nameOf(file, [said])))({ result, failure, finished: now() });
  [write, failure, hasTests] = [undefined, undefined, true];
}

const { write: print } = process.stdout;
process.stdout.write = function (text, ...rest) {
  String(text).split("\n").forEach(read);
  return print.call(this, text, ...rest);
};
process.on("uncaughtExceptionMonitor", (error) => ofFile(described(error)));
process.on("exit", (code) => ofFile({ result: code && !hasTests ? "failed" : "ran" }));
