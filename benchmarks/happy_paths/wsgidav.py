import proofkit as pk

BUILD = ["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
START = ".venv/bin/python -m wsgidav.server.server_cli --no-config -p {port} --auth anonymous -r {scratch}/share"


@pk.proof(claim="unchanged", build=BUILD)
def shares_a_file(run):
    """A file is stored, moved, listed and downloaded."""
    run.write("share/.keep", "")
    server = run.server("dav", START)
    run.check("stored", server.put("/draft.txt", data="Hello", timeout=3).status, equals=201)
    moved = server.request("MOVE", "/draft.txt", headers={"Destination": f"{server.url}/note.txt"}, timeout=3)
    run.check("moved", moved.status, equals=201)
    run.check("listed", "note.txt" in server.get("/", timeout=3).text)
    run.check("downloaded", server.get("/note.txt", timeout=3).text, equals="Hello")
