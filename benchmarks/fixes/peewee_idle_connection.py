"""peewee's pool probes an idle PostgreSQL connection, where it used to hand out one that had been cut."""

FAILS = "peer"
PINS = "pypi", "peewee==4.2.6", "peewee==4.3.0", "psycopg2-binary==2.9.10"
FILES = {
    "app.py": """
        import os
        from peewee import Model, TextField
        from playhouse.pool import PooledPostgresqlDatabase
        from serve import serve
        db = PooledPostgresqlDatabase(os.environ["DATABASE_URL"], max_connections=8, stale_timeout=300)
        class Order(Model):
            item = TextField()
            class Meta:
                database = db
        with db:
            db.create_tables([Order])
        @db.connection_context()
        def order():
            return Order.create(item="lamp").item
        @db.connection_context()
        def count():
            return Order.select().count()
        serve({"POST /orders": order, "GET /orders": count})
    """
}
BROKEN, FIXED = "failed", "lamp"


def happy_path(run):
    """An order is placed and counted."""
    app = run.server("app", ".venv/bin/python app.py", env=run.postgres().env)
    run.check("ordered", app.post("/orders", timeout=5).status, equals=200)
    run.check("orders", app.get("/orders", timeout=5).text, equals="1")


def confirm(side):
    postgres = side.postgres()
    app = side.serve(".venv/bin/python app.py", DATABASE_URL=postgres.url)
    postgres.cut()
    return app.ask("POST /orders")
