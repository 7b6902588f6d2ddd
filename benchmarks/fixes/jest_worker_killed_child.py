"""jest-worker fails a task whose worker is killed, where it used to wait for ever."""

FAILS = "child"
PINS = "npm", "jest-worker@29.2.1", "jest-worker@29.3.0"
FILES = {
    "square.js": "exports.square = (number) => number * number;",
    "app.js": """
        const { Worker } = require("jest-worker");
        require("./serve.cjs")({
          "GET /square": async () => {
            const worker = new Worker(require.resolve("./square.js"), { numWorkers: 1 });
            try {
              return await worker.square(12);
            } finally {
              worker.end();
            }
          },
        });
    """,
}
BROKEN, FIXED = "hung", "failed"


def happy_path(run):
    """A square is worked out in a worker."""
    run.check("square", run.server("app", "node app.js").get("/square", timeout=5).text, equals="144")


def confirm(side):
    # Only a worker gets messages.
    (side.data / "kill.js").write_text('process.on("message", () => process.kill(process.pid, "SIGKILL"));')
    return side.serve("node app.js", NODE_OPTIONS=f"--require {side.data}/kill.js").ask("GET /square")
