"""httpcore drops a connection that was refused from its pool, which such connections used to fill for good."""

FAILS = "peer"
PINS = "pypi", "httpcore==0.14.1", "httpcore==0.14.2", "httpx==0.21.0", "anyio==3.7.1"
FILES = {
    "app.py": """
        import os
        import httpx
        from serve import serve
        client = httpx.Client(base_url=os.environ["SUPPLIER"], timeout=1, limits=httpx.Limits(max_connections=10))
        def price():
            answer = client.get("/price")
            answer.raise_for_status()
            return answer.text
        serve({"GET /price": price})
    """
}
BROKEN, FIXED = "failed", "42"


def happy_path(run):
    """The supplier's price is shown."""
    env = {"SUPPLIER": run.server("supplier", "node supplier.cjs").url}
    app = run.server("app", ".venv/bin/python app.py", env=env)
    run.check("price", app.get("/price", timeout=5).text, equals="42")


def confirm(side):
    supplier = side.supplier()
    app = side.serve(".venv/bin/python app.py", SUPPLIER=supplier.url)
    supplier.close()
    for _ in range(10):
        app.ask("GET /price")
    supplier.open()
    return app.ask("GET /price")
