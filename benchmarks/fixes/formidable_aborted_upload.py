"""formidable removes the partial file when a client hangs up in the middle of a raw upload."""

FAILS = "client"
PINS = "npm", "formidable@1.1.1", "formidable@1.2.0"
FILES = {
    "app.js": """
        const fs = require("node:fs"), { IncomingForm } = require("formidable"), { DATA } = process.env;
        fs.mkdirSync(DATA, { recursive: true });
        require("./serve.cjs")({
          "POST /files": (request) => new Promise((resolve, reject) =>
            new IncomingForm({ uploadDir: DATA })
              .parse(request, (error) => (error ? reject(error) : resolve("stored")))),
          "GET /files": () => fs.readdirSync(DATA).map((name) => fs.statSync(`${DATA}/${name}`).size),
        });
    """
}
BROKEN, FIXED = "500", ""


def happy_path(run):
    """A file is uploaded, and is listed with its size."""
    app = run.server("app", "node app.js", env={"DATA": "{scratch}/uploads"})
    upload = app.post("/files", data=bytes(20000), headers={"Content-Type": "application/octet-stream"}, timeout=5)
    run.check("stored", upload.status, equals=200)
    run.check("sizes", app.get("/files", timeout=5).text, equals="20000")


def confirm(side):
    app = side.serve("node app.js")
    headers = b"Host: app\r\nContent-Type: application/octet-stream\r\nContent-Length: 1000"
    app.hang_up(b"POST /files HTTP/1.1\r\n%s\r\n\r\n%s" % (headers, bytes(500)))
    return app.ask("GET /files")
