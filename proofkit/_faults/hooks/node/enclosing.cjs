// A name for an anonymous function: that of what encloses it. The hook has no parser, so this goes by indentation.
"use strict";

const LONGEST_LINE = 500; // longer ones were minified
// Each gives a name in its group. Inside a function, a variable counts only if it holds a function or an effect's body.
const HEADERS = [
  /\(["'`]([^"'`]+)["'`][^()]*\)\((?=\s*(?:$|function|\())/, // Effect.fn("Jobs.run")(
  /\bfunction[\s*]+([\w$]+)/,
  /\b(?:const|let|var) ([\w$]+)\b[^=]*= (?:async\b|function\b|[(<](?!.*\)\.\w+\()|[\w$]+ =>|[\w$]+\.(?:gen|fn\w*)\()/,
  /^(?:export )?(?:const|let|var) ([\w$]+)\b(?![^=]*= await)/,
  /^\s*(?:(?:public|private|protected|static|readonly) )*(?!try|catch)(#?[\w$]+) ?[:=] (?:async )?(?:function|\(|$)/,
  /^\s*(?:\w+ )*\*?(?!(?:if|for|while|switch|catch|await|function|async)\b)(#?[\w$]+)(?:<.*>)? ?\([^()]*\)(?::[^=]*)? \{/,
];

const ROUTE = /\.(\w+)\(["'`](\/[^"'`]*)["'`],/; // app.get("/items", …), which a target calls get(/items)

const indentOf = (line) => line.search(/\S/);
const count = (text, brackets) => text.match(brackets)?.length ?? 0;

/** What stands before the function on its own line, and then each line above that opens a block around it. */
function* headersOf(lines, line, column) {
  const before = lines[line].slice(0, column);
  yield before.slice(count(before, /\{/g) > count(before, /\}/g) ? 0 : before.lastIndexOf(";") + 1);
  for (let indent = Infinity; line >= 0; line--) {
    const own = indentOf(lines[line]);
    if (own < 0 || own >= indent || /^\s*(?:\/[/*]|\*\s)/.test(lines[line])) continue;
    if (indent < Infinity) yield lines[line];
    // A line such as `) => {` or `}).pipe(` goes on from one above that is as deep.
    indent = /^\s*[)}\]]/.test(lines[line]) ? own + 1 : own;
  }
}

/** For the function that starts at `line` and `column` of `text`, both from 0. Null if nothing around it has a name. */
function enclosingName(text, line, column) {
  const lines = text.split("\n", line + 1);
  if (!(lines[line]?.length <= LONGEST_LINE)) return null;
  for (const header of headersOf(lines, line, column)) {
    const name = HEADERS.map((form) => form.exec(header.slice(0, LONGEST_LINE))?.[1]).find(Boolean);
    if (name) return name;
    const [, method, path] = ROUTE.exec(header) ?? [];
    if (path && indentOf(header) === 0) return `${method}(${path})`;
  }
  return null;
}

module.exports = { enclosingName };
