"""pg-pool rejects a query whose connection is cut, which used to kill the process with an unhandled error."""

from ._side import lose

FAILS = "peer"
PINS = "npm", "pg-pool@2.0.7", "pg-pool@2.0.8", "pg@8.16.3"
FILES = {
    "app.js": """
        const Pool = require("pg-pool");
        const pool = new Pool({ connectionString: process.env.DATABASE_URL }).on("error", console.error);
        pool.query("create table if not exists orders (item text)").then(() =>
          require("./serve.cjs")({
            "POST /orders": async () => (await pool.query("insert into orders values ($1)", ["lamp"])).rowCount,
            "GET /orders": async () => (await pool.query("select * from orders")).rowCount,
          }));
    """
}
BROKEN, FIXED = "dead", "0"


def happy_path(run):
    """An order is placed and counted."""
    app = run.server("app", "node app.js", env=run.postgres().env)
    run.check("ordered", app.post("/orders", timeout=5).status, equals=200)
    run.check("orders", app.get("/orders", timeout=5).text, equals="1")


def confirm(side):
    postgres = side.postgres()
    app = side.serve("node app.js", DATABASE_URL=postgres.url)
    postgres.at(b"select", lose)
    app.ask("GET /orders")
    return app.ask("GET /orders")
