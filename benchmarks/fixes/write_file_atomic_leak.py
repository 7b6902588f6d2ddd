"""write-file-atomic closes its temporary file when a synchronous write fails, where it used to leak the descriptor."""

from ._side import file_limit

FAILS = "file"
PINS = "npm", "write-file-atomic@2.4.1", "write-file-atomic@2.4.2"
FILES = {
    "app.js": """
        const fs = require("node:fs"), { text } = require("node:stream/consumers");
        const writeFileAtomic = require("write-file-atomic");
        const file = `${process.env.DATA}/note.txt`;
        require("./serve.cjs")({
          "PUT /note": async (request) => (writeFileAtomic.sync(file, await text(request)), "saved"),
          "GET /note": () => fs.readFileSync(file, "utf8"),
        });
    """
}
BROKEN, FIXED = "leaks", "does not leak"


def happy_path(run):
    """A note is saved and read back."""
    app = run.server("app", "node app.js", env={"DATA": "{scratch}"})
    run.check("saved", app.put("/note", data="Buy milk", timeout=5).status, equals=200)
    run.check("note", app.get("/note", timeout=5).text, equals="Buy milk")


def confirm(side):
    app = side.serve(f"{file_limit(0)} node app.js")
    before = app.descriptors()
    for _ in range(20):
        app.ask("PUT /note", "Buy milk")
    return "leaks" if app.descriptors() - before > 15 else "does not leak"
