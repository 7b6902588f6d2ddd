"""requests-cache, told to use old data on an error, also does so when the answer is a 503."""

from ._side import respond

FAILS = "peer"
PINS = "pypi", "requests-cache==0.6.4", "requests-cache==0.7.0", "requests==2.31.0", "urllib3==1.26.18"
FILES = {
    "app.py": """
        import os
        from requests_cache import CachedSession
        from serve import serve
        session = CachedSession(backend="memory", expire_after=0.001, old_data_on_error=True)
        def price():
            answer = session.get(os.environ["SUPPLIER"] + "/price", timeout=2)
            answer.raise_for_status()
            return answer.text
        serve({"GET /price": price})
    """
}
BROKEN, FIXED = "failed", "42"


def happy_path(run):
    """The supplier's price is shown, also once the cached one has expired."""
    env = {"SUPPLIER": run.server("supplier", "node supplier.cjs").url}
    app = run.server("app", ".venv/bin/python app.py", env=env)
    run.check("price", app.get("/price", timeout=5).text, equals="42")
    run.window(0.05)
    run.check("later price", app.get("/price", timeout=5).text, equals="42")


def confirm(side):
    supplier = side.supplier()
    app = side.serve(".venv/bin/python app.py", SUPPLIER=supplier.url)
    app.ask("GET /price")
    supplier.cut()
    supplier.at(b"/price", respond(503))
    return app.ask("GET /price")
