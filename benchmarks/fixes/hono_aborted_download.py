"""Hono's Node server cancels a streamed answer when its client hangs up, where it used to leak the open file."""

FAILS = "client"
PINS = "npm", "@hono/node-server@1.19.4", "@hono/node-server@1.19.5", "hono@4.9.9"
FILES = {
    "app.js": """
        const fs = require("node:fs");
        const { Hono } = require("hono"), { serve } = require("@hono/node-server");
        const app = new Hono();
        app.get("/prices", (c) => c.body(ReadableStream.from(fs.createReadStream(process.env.PRICES))));
        serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT) });
    """
}
BROKEN, FIXED = "leaks", "does not leak"


def happy_path(run):
    """A large file is downloaded."""
    prices = run.write("prices.csv", "lamp,42\n" * 1_000_000)
    app = run.server("app", "node app.js", env={"PRICES": str(prices)})
    run.check("size", len(app.get("/prices", timeout=5).text), equals=8_000_000)


def confirm(side):
    with (side.data / "prices.csv").open("w") as prices:
        prices.truncate(8_000_000)
    app = side.serve("node app.js", PRICES=prices.name)
    before = app.descriptors()
    for _ in range(5):
        app.hang_up(b"GET /prices HTTP/1.1\r\nHost: app\r\n\r\n")
    return "leaks" if app.descriptors() - before > 3 else "does not leak"
