"""Apps with a race, and changes to them that are known to mend it or only to look as if they did."""

import random
import textwrap
from typing import NamedTuple

from tests.support.repos import make_repo, write_files

STORES = {
    "file": """
        def get():
            return int((DATA / "value").read_text()) if (DATA / "value").exists() else 0
        def put(value):
            (DATA / "value").write_text(str(value))
    """,
    "sqlite": """
        def ask(statement):
            with contextlib.closing(sqlite3.connect(DATA / "db", timeout=TIMEOUT)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                return db.execute(statement).fetchall()
        if not (DATA / "db").exists():
            ask(f"PRAGMA journal_mode = {JOURNAL}"), ask("CREATE TABLE kept AS SELECT 0 AS value")
    """,
    "postgres": """
        import base64, hashlib, hmac
        def exchange_secret(exchange, password):
            theirs = exchange(b"p", b"SCRAM-SHA-256\\0" + struct.pack("!I", 9) + b"n,,n=,r=x")
            nonce, salt, rounds = (part[2:] for part in theirs.split(b","))
            salted = hashlib.pbkdf2_hmac("sha256", password, base64.b64decode(salt), int(rounds))
            key = hmac.digest(salted, b"Client Key", "sha256")
            ours = b"c=biws,r=" + nonce
            signed = hmac.digest(hashlib.sha256(key).digest(), b"n=,r=x," + theirs + b"," + ours, "sha256")
            exchange(b"p", ours + b",p=" + base64.b64encode(bytes(a ^ b for a, b in zip(key, signed))))
        def ask(statement):
            address = os.environ["PGHOST"], os.environ["PGPORT"]
            with socket.create_connection(address) as db, db.makefile("rb") as said:
                def exchange(kind, body):
                    db.sendall(kind + struct.pack("!I", len(body) + 4) + body)
                    rows = []
                    while True:
                        kind, length = struct.unpack("!cI", said.read(5))
                        body = said.read(length - 4)
                        assert kind != b"E", body
                        rows += [[int(body[6:])]] if kind == b"D" else []
                        if kind == b"Z" or (kind == b"R" and body[3] in (10, 11)):
                            return rows if kind == b"Z" else body[4:]
                names = f"user\\0{os.environ['PGUSER']}\\0database\\0{os.environ['PGDATABASE']}\\0\\0"
                exchange(b"", struct.pack("!I", 196608) + names.encode())
                exchange_secret(exchange, os.environ["PGPASSWORD"].encode())
                return exchange(b"Q", statement.encode() + b"\\0")
        ask("CREATE TABLE IF NOT EXISTS kept AS SELECT 0 AS value")
    """,
    "redis": """
        def ask(*words):
            with socket.create_connection((os.environ["REDIS_HOST"], os.environ["REDIS_PORT"])) as db:
                db.sendall("".join([f"*{len(words)}\\r\\n", *(f"${len(w)}\\r\\n{w}\\r\\n" for w in words)]).encode())
                return db.recv(99).split()[-1].decode()
        get, put = lambda: int(ask("GET", "value").replace("$-1", "0")), lambda value: ask("SET", "value", str(value))
        add = lambda: int(ask("INCR", "value").strip(":")) - 1
    """,
}
SQL = """
get, put = lambda: ask("SELECT value FROM kept")[0][0], lambda value: ask(f"UPDATE kept SET value = {value}")
add = lambda: ask("UPDATE kept SET value = value + 1 RETURNING value - 1")[0][0]
"""
PYTHON = """
import asyncio, contextlib, fcntl, http.server, os, pathlib, random, socket, socketserver, sqlite3, struct, sys
import threading, time
DATA, JOURNAL, TIMEOUT, LOCK = pathlib.Path(os.environ["DATA"]), {journal!r}, {timeout}, threading.Lock()
DATA.mkdir(exist_ok=True)
{store}
@contextlib.contextmanager
def file_lock():
    with open(DATA / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
@contextlib.contextmanager
def timed_lock():
    assert LOCK.acquire(timeout=TIMEOUT)
    try:
        yield
    finally:
        LOCK.release()
@contextlib.contextmanager
def lock_file():
    deadline = time.monotonic() + TIMEOUT
    while True:
        with contextlib.suppress(FileExistsError), open(DATA / "taken", "x"):
            break
        assert time.monotonic() < deadline
        time.sleep(0.02)
    yield
    os.remove(DATA / "taken")
{keyword} take():
{body}
    return seen
def answer(path):
    try:
        return str(take() if "take" in path else "up")
    except AssertionError:
        return "too late"
{serve}
"""
_HANDLER = """
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = answer(self.path).encode()
        self.send_response(200); self.send_header("Content-Length", len(body)); self.end_headers()
        self.wfile.write(body)
    do_POST = do_GET
class Server(socketserver.%sMixIn, http.server.HTTPServer): pass
Server(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
SERVING = {
    "threads": _HANDLER % "Threading",
    "processes": _HANDLER % "Forking",
    "command": 'print(answer(sys.argv[1]), end="")',
    "asyncio": """
async def handle(reader, writer):
    body = await asyncio.to_thread(answer, (await reader.readuntil(b"\\r\\n\\r\\n")).split()[1].decode())
    writer.write(f"HTTP/1.1 200 OK\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode())
    writer.close()
async def main():
    await (await asyncio.start_server(handle, "127.0.0.1", os.environ["PORT"])).serve_forever()
asyncio.run(main())
""",
}
ON_THE_LOOP = """
async def handle(reader, writer):
    body = str(await take() if b"take" in await reader.readuntil(b"\\r\\n\\r\\n") else "up")
    writer.write(f"HTTP/1.1 200 OK\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode())
    writer.close()
async def main():
    global LOCK
    LOCK = asyncio.Lock()
    await (await asyncio.start_server(handle, "127.0.0.1", os.environ["PORT"])).serve_forever()
asyncio.run(main())
"""
LOOP_DESIGNS = {
    "no await": "seen = get()\nput(seen + 1)",
    "lock": "async with LOCK:\n    seen = get()\n    await asyncio.sleep(0.01)\n    put(seen + 1)",
    "brief await": "seen = get()\nawait asyncio.sleep(0)\nput(seen + 1)",
    "locked write": "seen = get()\nawait asyncio.sleep(0)\nasync with LOCK:\n    put(seen + 1)",
}
SYNC_DESIGNS = {
    "no await": "seen = get(); put(seen + 1)",
    "lock": "await queued(async () => { seen = get(); await sleep(0.01); put(seen + 1); })",
    "brief await": "seen = get(); await new Promise(setImmediate); put(seen + 1)",
    "promised timer": "seen = get(); await require('node:timers/promises').setImmediate(); put(seen + 1)",
}
RACY = "seen = get()\ntime.sleep({window})\nput(seen + 1)"
DESIGNS = {
    "one statement": "seen = add()",
    "lock": "with LOCK:\n    seen = get()\n    put(seen + 1)",
    "timed lock": "with timed_lock():\n    seen = get()\n    put(seen + 1)",
    "file lock": "with file_lock():\n    seen = get()\n    put(seen + 1)",
    "polled lock": "with lock_file():\n    seen = get()\n    put(seen + 1)",
    "shorter window": "seen = get()\nput(seen + 1)",
    "locked write": "seen = get()\nwith LOCK:\n    put(seen + 1)",
    "two sections": "with LOCK:\n    seen = get()\nwith LOCK:\n    put(seen + 1)",
    "two file locks": "with file_lock():\n    seen = get()\nwith file_lock():\n    put(seen + 1)",
    "own lock": "with threading.Lock():\n    seen = get()\n    put(seen + 1)",
    "second look": "seen = get()\nwhile seen != (again := get()):\n    seen = again\nput(seen + 1)",
    "jitter": "time.sleep(random.uniform(0.1, 0.4))\nseen = get()\nput(seen + 1)",
}
NODE = """
const fs = require("node:fs"), net = require("node:net"), {{ DATA, REDIS_HOST, REDIS_PORT }} = process.env;
fs.mkdirSync(DATA, {{ recursive: true }});
{store}
let queue = Promise.resolve();
const queued = (work) => (queue = queue.then(work));
const inTime = (work) => Promise.race([work, new Promise((end) => setTimeout(() => end(), {timeout} * 1000))]);
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
async function take() {{ let seen; {body}; return seen; }}
require("node:http").createServer(async (request, response) => {{
  response.end(String(request.url === "/take" ? await take() : "up"));
}}).listen(process.env.PORT, "127.0.0.1");
"""
NODE_STORES = {
    "sync file": """
        const get = () => (fs.existsSync(`${DATA}/value`) ? Number(fs.readFileSync(`${DATA}/value`, "utf8")) : 0);
        const put = (value) => fs.writeFileSync(`${DATA}/value`, String(value));
    """,
    "file": """
        const get = () => fs.promises.readFile(`${DATA}/value`, "utf8").then(Number, () => 0);
        const put = (value) => fs.promises.writeFile(`${DATA}/value`, String(value));
    """,
    "redis": """
        const ask = (...words) => new Promise((resolve) => {
          const db = net.connect(REDIS_PORT, REDIS_HOST);
          db.on("data", (said) => (db.end(), resolve(String(said).trim().split("\\n").pop())));
          db.write(`*${words.length}\\r\\n${words.map((word) => `$${word.length}\\r\\n${word}\\r\\n`).join("")}`);
        });
        const get = async () => Number(await ask("GET", "value")) || 0, put = (n) => ask("SET", "value", String(n));
        const add = async () => (await ask("INCR", "value")).slice(1) - 1;
    """,
}
NODE_RACY = "seen = await get(); await sleep({window}); await put(seen + 1)"
NODE_DESIGNS = {
    "one statement": "seen = await add()",
    "lock": "await queued(async () => { seen = await get(); await put(seen + 1); })",
    "timed lock": "await inTime(queued(async () => { const mine = await get(); await put(mine + 1); seen = mine; }))",
    "shorter window": "seen = await get(); await put(seen + 1)",
    "locked write": "seen = await get(); await queued(() => put(seen + 1))",
    "two sections": "seen = await queued(get); await queued(() => put(seen + 1))",
    "jitter": "await sleep(0.1 + Math.random() * 0.3); seen = await get(); await put(seen + 1)",
}
PROOF = """
@pk.proof()
def {name}(run):
    env = {{"DATA": "{{scratch}}/data", **{database}}}
    {start}
    tickets = run.together(take, take)
    run.check("tickets", sorted(tickets), equals=["0", "1"], bug=["0", "0"])
"""


class App(NamedTuple):
    """It hands out numbered tickets, and two customers must not get the same."""

    name: str
    runtime: str
    store: str
    design: str  # of head
    window: float = 0.01
    journal: str = "DELETE"
    timeout: float = 5  # for a lock
    padding: tuple[str, str] = ("", "")  # what base and head do first, in Python

    @property
    def is_fixed(self):
        if self.design in ("lock", "timed lock"):
            return self.runtime not in ("processes", "command")
        return self.design in ("one statement", "file lock", "polled lock", "no await")

    @property
    def file(self):
        return f"{self.name}.cjs" if self.runtime == "node" else f"{self.name}.py"

    def source(self, side):
        racy = {"node": NODE_RACY, "loop": RACY.replace("time.", "await asyncio.")}.get(self.runtime, RACY)
        body = racy.format(window=self.window) if side == "base" else designs(self.runtime, self.store)[self.design]
        if self.runtime == "node":
            return NODE.format(store=NODE_STORES[self.store], body=body, timeout=self.timeout)
        store = textwrap.dedent(STORES[self.store]) + SQL * (self.store in ("sqlite", "postgres"))
        parts = {
            "store": store,
            "body": textwrap.indent(self.padding[side == "head"] + body, "    "),
            "serve": SERVING.get(self.runtime, ON_THE_LOOP),
        }
        parts["keyword"] = "async def" if self.runtime == "loop" else "def"
        return PYTHON.format(journal=self.journal, timeout=self.timeout, **parts)

    def proof(self):
        command = f"{'node' if self.runtime == 'node' else '{python}'} {self.file}"
        start = f'app = run.server("app", "{command}", env=env)\n    take = lambda: app.post("/take").text'
        if self.runtime == "command":
            start = f'ask = lambda word: run.command("{command} " + word, env=env).stdout'
            start += '\n    ask("up")\n    take = lambda: ask("take")'
        database = f"run.{self.store}().env" if self.store in ("postgres", "redis") else "{}"
        return PROOF.format(name=self.name, database=database, start=start)


def designs(runtime, store):
    return SYNC_DESIGNS if store == "sync file" else {"node": NODE_DESIGNS, "loop": LOOP_DESIGNS}.get(runtime, DESIGNS)


def generate(seed):
    """Half are real fixes."""
    chance = random.Random(seed)
    runtime = chance.choice([*SERVING, "loop", "node", "node"])
    store = chance.choice([*NODE_STORES] if runtime == "node" else [*STORES, "sqlite", "file"])
    details = chance.choice([0.001, 0.05]), chance.choice(["DELETE", "WAL"]), chance.choice([0.15, 5])
    apps = [App(f"app{seed}", runtime, store, design, *details) for design in designs(runtime, store)]
    possible = [app for app in apps if (app.store, app.design) != ("file", "one statement")]
    return chance.choice([app for app in possible if app.is_fixed == bool(seed % 2)])


def repository(folder, apps):
    repo = make_repo(folder, *({app.file: app.source(side) for app in apps} for side in ("base", "head")))
    write_files(repo, {"proof.py": "import proofkit as pk\n" + "".join(app.proof() for app in apps)})
    return repo
