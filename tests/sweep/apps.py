"""Small apps to sweep, and the sweep's record."""

import json
import textwrap

from tests.support.cli import proofkit
from tests.support.repos import make_repo, write_files

PYTHON = """
import http.server, json, os, pathlib, sqlite3, threading
from urllib.request import urlopen
HOME, PEER = pathlib.Path.home(), os.environ.get("PEER")
%s
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, body = 200, str(globals().get(self.path[1:], lambda: 42)()).encode()
        except Exception:
            status, body = 500, b"failed"
        self.send_response(status); self.send_header("Content-Length", len(body)); self.end_headers()
        self.wfile.write(body)
    do_POST = do_GET
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
NODE = """
const fs = require("node:fs"), { HOME, PEER } = process.env, routes = {};
%s
require("node:http").createServer(async (request, response) => {
  try { response.end(String(await (routes[request.url.slice(1)] ?? (() => 42))())); }
  catch { response.writeHead(500).end(); }
}).listen(process.env.PORT, "127.0.0.1");
"""
GREETER = """
def load():
    try:
        return open("greeting.txt").read()
    except %s:
        return "hello"

print(load())
"""
GREETS = 'run.check("greeting", run.command("{python} app.py", expect=None).stdout, equals="hello\\n")'


def python_app(code):
    return {"app.py": PYTHON % textwrap.dedent(code)}


def node_app(code):
    return {"app.cjs": NODE % textwrap.dedent(code)}


def happy_path(steps, options=""):
    top = f'import proofkit as pk\n\n@pk.proof(claim="unchanged"{options})\ndef happy(run):\n'
    return top + textwrap.indent(textwrap.dedent(steps), "    ")


def app_repo(folder, base, head, steps, options=""):
    repo = make_repo(folder / "app", base, head)
    write_files(repo, {"proof.py": happy_path(steps, options)})
    return repo


def greeter(folder, steps=GREETS, head=None):
    """Head loses the fallback of its one read."""
    base = {"app.py": GREETER % "OSError", "greeting.txt": "hello"}
    return app_repo(folder, base, {"app.py": GREETER % "KeyError"} if head is None else head, steps)


class Swept:
    def __init__(self, repo, *arguments, expect, out="out", env=None):
        self.repo, self.out = repo, repo.parent / out
        given = arguments if "--" in arguments else ("proof.py", *arguments)
        self.done = proofkit("sweep", "--json", "--out", self.out, *given, cwd=repo, env=env, expect=expect)
        self.verdict = json.loads(self.done.stdout)
        self.record = json.loads((self.out / "sweep-results/sweep.json").read_text())

    @property
    def found(self):
        return {(each["kind"], each["target"].rpartition(":")[2].strip()): each for each in self.verdict["findings"]}

    @property
    def harms(self):
        return {key: [harm["kind"] for harm in each["harms"]] for key, each in self.found.items()}

    @property
    def codes(self):
        return [reason["code"] for reason in self.verdict["proofs"][0]["reasons"]]

    def run_again(self):
        """Each finding's file gets the verdict that its kind calls for."""
        files = [self.out / each["proof"] for each in self.verdict["findings"]]
        again = proofkit("run", *files, "--json", "--out", self.repo.parent / "again", cwd=self.repo)
        verdicts = {proof["name"]: proof["verdict"] for proof in json.loads(again.stdout)["proofs"]}
        assert verdicts == {
            each["name"]: "proven" if each["kind"] == "fix" else "refuted" for each in self.verdict["findings"]
        }, again.stderr
