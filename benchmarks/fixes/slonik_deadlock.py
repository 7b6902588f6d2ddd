"""Slonik runs a query again when PostgreSQL has chosen it as the victim of a deadlock."""

import time

FAILS = "peer"
PINS = "npm", "slonik@24.2.0", "slonik@25.0.0"
FILES = {
    "app.js": """
        const { createPool, sql } = require("slonik");
        const pool = createPool(process.env.DATABASE_URL);
        pool.query(sql`create table if not exists prices as select generate_series(1, 2) id, 20 price`).then(() =>
          require("./serve.cjs")({
            "POST /rise": async () => (await pool.query(sql`update prices set price = price + 1`)).rowCount,
            "GET /total": () => pool.oneFirst(sql`select sum(price) from prices`),
          }));
    """
}
BROKEN, FIXED = "failed", "2"
# Holds the second row, and asks for the first once the app has that. The app's own check for a deadlock comes first.
RIVAL = """
    set deadlock_timeout = 60000; select from prices where id = 2 for update;
    select pg_sleep(1.5); select from prices where id = 1 for update
"""


def happy_path(run):
    """All prices go up."""
    app = run.server("app", "node app.js", env=run.postgres().env)
    run.check("raised", app.post("/rise", timeout=5).status, equals=200)
    run.check("total", app.get("/total", timeout=5).text, equals="42")


def confirm(side):
    postgres = side.postgres()
    app = side.serve("node app.js", DATABASE_URL=postgres.url)
    side.start(f"psql {postgres.url} -c '{RIVAL}'", {})
    time.sleep(1)
    return app.ask("POST /rise")
