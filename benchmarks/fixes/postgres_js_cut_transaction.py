"""Postgres.js rejects a transaction whose connection closes between two statements, which used to hang."""

FAILS = "peer"
PINS = "npm", "postgres@3.4.1", "postgres@3.4.2"
FILES = {
    "app.js": """
        const sql = require("postgres")(process.env.DATABASE_URL);
        const price = async () => (await fetch(`${process.env.SUPPLIER}/price`)).json();
        sql`create table if not exists orders (item text, price int)`.then(() =>
          require("./serve.cjs")({
            "POST /orders": () => sql.begin(async (sql) => {
              await sql`insert into orders values ('lamp')`;
              await sql`update orders set price = ${await price()}`;
              return "ordered";
            }),
            "GET /orders": async () => (await sql`select * from orders where price > 0`).count,
          }));
    """
}
BROKEN, FIXED = "hung", "failed"


def happy_path(run):
    """An order is placed at the supplier's price."""
    env = run.postgres().env | {"SUPPLIER": run.server("supplier", "node supplier.cjs").url}
    app = run.server("app", "node app.js", env=env)
    run.check("ordered", app.post("/orders", timeout=5).status, equals=200)
    run.check("orders", app.get("/orders", timeout=5).text, equals="1")


def confirm(side):
    postgres, supplier = side.postgres(), side.supplier()
    app = side.serve("node app.js", DATABASE_URL=postgres.url, SUPPLIER=supplier.url)
    supplier.at(b"/price", lambda client, answer: (postgres.cut(), client.sendall(answer)))
    return app.ask("POST /orders")
