import proofkit as pk

BUILD = ["npm install --no-package-lock --ignore-scripts --no-audit --no-fund"]
START = "node node_modules/json-server/lib/cli/bin.js --host 127.0.0.1 --port {port} {scratch}/db.json"


@pk.proof(claim="unchanged", build=BUILD)
def keeps_a_post(run):
    """A post is saved, and is still there after a restart."""
    run.write("db.json", '{"posts": []}')
    server = run.server("json-server", START, ready="/posts")
    run.check("created", server.post("/posts", json={"title": "Hello"}, timeout=3).status, equals=201)
    run.check("listed", len(server.get("/posts", timeout=3).json()), equals=1)
    server.stop()
    server.start()
    run.check("kept", len(server.get("/posts", timeout=3).json()), equals=1)
