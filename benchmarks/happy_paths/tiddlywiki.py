import proofkit as pk

BUILD = ["npm install --no-package-lock --ignore-scripts --no-audit --no-fund"]
START = "node node_modules/tiddlywiki/tiddlywiki.js {scratch}/wiki --listen host=127.0.0.1 port={port}"
NOTE = "/recipes/default/tiddlers/Note"


@pk.proof(claim="unchanged", build=BUILD)
def keeps_a_note(run):
    """A note is saved, read back and written to the wiki's folder."""
    run.write("wiki/tiddlywiki.info", '{"plugins": ["tiddlywiki/filesystem", "tiddlywiki/tiddlyweb"]}')
    server = run.server("wiki", START, ready="/status")
    saved = server.put(NOTE, json={"text": "Hello"}, headers={"X-Requested-With": "TiddlyWiki"}, timeout=3)
    run.check("saved", saved.status, equals=204)
    run.check("text", server.get(NOTE, timeout=3).json()["text"], equals="Hello")
    run.check("on disk", run.until((run.scratch / "wiki/tiddlers/Note.tid").exists, timeout=3))
