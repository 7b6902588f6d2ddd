"""axios-retry also retries an answer of 429."""

from ._side import respond

FAILS = "peer"
PINS = "npm", "axios-retry@4.1.0", "axios-retry@4.2.0", "axios@1.7.9"
FILES = {
    "app.js": """
        const client = require("axios").create({ baseURL: process.env.SUPPLIER, timeout: 2000 });
        require("axios-retry").default(client, { retries: 3 });
        require("./serve.cjs")({ "GET /price": async () => (await client.get("/price")).data });
    """
}
BROKEN, FIXED = "failed", "42"


def happy_path(run):
    """The supplier's price is shown."""
    app = run.server("app", "node app.js", env={"SUPPLIER": run.server("supplier", "node supplier.cjs").url})
    run.check("price", app.get("/price", timeout=5).text, equals="42")


def confirm(side):
    supplier = side.supplier()
    supplier.at(b"/price", respond(429))
    return side.serve("node app.js", SUPPLIER=supplier.url).ask("GET /price")
