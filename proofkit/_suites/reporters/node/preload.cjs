// Runs first in every Node process of the command. In a test runner it changes the options, wherever they came from:
// one test at a time, all of them, no coverage threshold, and our reporter.
"use strict";

require("./browsers.cjs");
const reporter = require("./reporter.cjs");
const { realpathSync } = require("node:fs");
const { dirname, join, relative } = require("node:path");
const { pathToFileURL } = require("node:url");

const UNHEARD = "Symbol(kEnhanceStackBeforeInspector)"; // Node puts it on such an error
const ours = (file) => join(__dirname, file);

/** `words` less the options that match `valued`, which take a value, and those that match `flags`, which may. */
function without(words, valued, flags) {
  const is = (options, word = "") => new RegExp(`^--?(no-)?(${options})$`).test(word);
  return words.filter((word, index) => {
    const before = words[index - 1];
    if (word.startsWith("-")) return !is(`${valued}|${flags}`, word.split("=")[0]);
    return !is(valued, before) && !(is(flags, before) && /^(true|false|\d+)$/.test(word));
  });
}

function changeOptions(valued, flags, added) {
  const words = without(process.argv.slice(2), valued, flags);
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, ...added);
  process.argv.splice(2, Infinity, ...words);
}

function jest(program) {
  reporter.take();
  const { name, version } = require(join(program, "../../package.json"));
  if (name.startsWith("jest") && parseInt(version) < 27) return; // it has no jest-circus, and so counts as one test
  const { cache } = reporter.settings();
  changeOptions(
    "maxWorkers|max-workers|w|w\\d+|testRunner|filter|cacheDirectory",
    "bail|b|runInBand|i|coverage|collectCoverage|watch|watchAll",
    [
      ...["--runInBand", "--bail=0", "--coverage=false", "--watchAll=false", "--forceExit"],
      ...(cache ? [`--cacheDirectory=${cache}`] : []),
      ...(process.argv.some((word) => word.startsWith("--reporters")) ? [] : ["--reporters=default"]),
      `--reporters=${ours("jest-files.cjs")}`,
      `--filter=${ours("jest-filter.cjs")}`,
      `--testRunner=${ours("jest-tests.cjs")}`,
    ],
  );
}

function vitest(program) {
  reporter.take();
  process.env.PROOFKIT_VITEST = dirname(program);
  const isEarly = /^(0|1\.0)\./.test(require(join(program, "../package.json")).version);
  if (isEarly) for (const each of ["MIN", "MAX"]) process.env[`VITEST_${each}_THREADS`] = "1";
  changeOptions("reporter|bail|coverage\\.(?!enabled|all|clean).*", "run|watch|w|file-?[pP]arallelism|coverage.*", [
    ...["--run", "--bail=0", ...(isEarly ? ["--no-coverage"] : ["--no-file-parallelism", "--coverage.enabled=false"])],
    ...["--reporter=default", `--reporter=${ours("vitest-files.mjs")}`],
  ]);
}

function playwright() {
  if (process.argv[2] !== "test") return;
  reporter.take();
  const added = [`--reporter=list,${ours("playwright.cjs")}`, "--workers=1", "--max-failures=0"];
  changeOptions("reporter|workers|j|j\\d+|max-failures", "x", added);
}

/** Given options for Node, Mocha starts again in a child. So it is taken only once it loads the tests. */
function mocha(program) {
  changeOptions("jobs|j", "parallel|p|bail|b|watch|w", ["--no-parallel", "--no-bail", "--exit"]);
  require("./mocha.cjs")(program.replace(/\/(bin|lib\/cli)\/[^/]*$/, ""));
}

/** Its time limit would end a hanging test like a crash. It takes a file's name for a pattern. */
function ava() {
  const files = [...reporter.settings().around].filter((name) => !name.includes(" > "));
  const paths = files.map((file) => relative("", join(reporter.settings().checkout, file)));
  changeOptions("concurrency|c|timeout|T", "serial|s|fail-fast|worker-threads|watch|w", [
    ...["--serial", "--concurrency=1", "--no-fail-fast", "--no-worker-threads", "--timeout=1d"],
    ...(paths.every((path) => /^\w[\w./-]*$/.test(path)) ? paths : []),
  ]);
  process.execArgv.push(`--import=${pathToFileURL(ours("ava.mjs"))}`);
}

function tap(program) {
  const noCoverage = program.endsWith("/bin/run.js")
    ? ["--no-coverage", "--no-check-coverage"]
    : ["--disable-coverage"];
  changeOptions("jobs|j|j\\d+|timeout|t", "bail|b|J|100|(check-)?coverage|cov", [
    "--jobs=1",
    "--no-bail",
    "--timeout=86400",
    ...noCoverage,
  ]);
}

/** Node has read its own options by now, so its runner starts again with others. */
function node() {
  const valued = "test-concurrency|test-random-seed|test-coverage-(lines|branches|functions)";
  const options = ["--test-concurrency=1", ...without(process.execArgv, valued, "test-randomize|watch")];
  // tsx puts a whole file on one line, and only its map tells the places apart.
  const maps = "--enable-source-maps";
  if (/\btsx\b/.test(options.join()) && !options.includes(maps)) options.push(maps);
  if (options.join() === process.execArgv.join()) return;
  const { spawnSync } = require("node:child_process");
  process.exit(spawnSync(process.execPath, [...options, ...process.argv.slice(1)], { stdio: "inherit" }).status ?? 1);
}

const RUNNERS = [
  [/\/jest(-cli)?\/bin\/jest(\.js)?$|\/react-scripts\/scripts\/test(\.js)?$/, jest],
  [/\/vitest\/vitest\.mjs$/, vitest],
  [/\/(@playwright\/test|playwright)\/cli(\.js)?$/, playwright],
  [/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.js)?$/, mocha],
  [/\/ava\/entrypoints\/cli\.m?js$/, ava],
  [/\/tap\/(bin\/run\.js|dist\/\w+\/run\.mjs)$/, tap],
];

function realPath(path) {
  try {
    return realpathSync(path);
  } catch {
    return path; // named without its ending, or no file
  }
}

/** A runner reports an 'error' event that has no listener as any other error, though it would end the app. */
function markIfUnheard(error) {
  const isUnheard = Object.getOwnPropertySymbols(Object(error)).map(String).includes(UNHEARD);
  if (isUnheard && reporter.settings().swept)
    Reflect.set(error, "message", `Unhandled 'error' event: ${error.message}`);
}

if (process.env.PROOFKIT_TESTS ?? process.env.PROOFKIT_TESTS_TAKEN)
  process.on("uncaughtExceptionMonitor", markIfUnheard);
if (process.env.PROOFKIT_TESTS && require("node:worker_threads").isMainThread) {
  if (process.env.NODE_TEST_CONTEXT || /-isolation[= ]none/.test(process.execArgv.join(" ")))
    require("./node-test.cjs");
  else if (!reporter.settings().asIs) {
    const program = realPath(process.argv[1] ?? "");
    if (process.execArgv.includes("--test")) node();
    else if (process.env.TAP_CHILD_ID && !program.includes("/node_modules/")) require("./tap.cjs");
    else RUNNERS.find(([path]) => path.test(program))?.[1](program);
  }
}
