// Usage: node main.cjs PACKAGES, where PACKAGES is the folder in which package.json was installed.
// Answers a line of JSON from stdin with one on stdout, and then waits for the next.
"use strict";

const { builtins } = require("./builtins.cjs");
const { find, findIn } = require("./find.cjs");
const { definitions } = require("./names.cjs");
const { outlines } = require("./outline.cjs");
const { parseCondition } = require("./place.cjs");
const { Refusal, Source } = require("./source.cjs");

const condition = ({ when }) => parseCondition(when) && {};

function list({ files }) {
  const listed = {};
  for (const path of files) {
    try {
      listed[path] = definitions(Source.read(path)).map(({ name, node, calls, decorators }) => ({
        name,
        first_line: node.loc.start.line,
        last_line: node.loc.end.line,
        calls: [...calls],
        decorators: decorators.filter(Boolean),
      }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }
  return listed;
}

async function answer(request) {
  try {
    return await { builtins, condition, find, findIn, list, outlines }[request.action](request);
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message };
    throw error;
  }
}

async function serve() {
  let request = "";
  const reply = async () => console.log(JSON.stringify(await answer(JSON.parse(request))));
  for await (const piece of process.stdin.setEncoding("utf8")) {
    request += piece;
    if (piece.endsWith("\n")) await reply().then(() => (request = ""));
  }
  if (request) await reply();
}

serve();
