"""redis-py no longer sends a pipeline again when its answer is lost, which used to do the work twice."""

from ._side import lose

FAILS = "peer"
PINS = "pypi", "redis==3.2.1", "redis==3.3.0"
FILES = {
    "app.py": """
        import os
        import redis
        from serve import serve
        db = redis.Redis(port=int(os.environ["REDIS_PORT"]), socket_timeout=2, decode_responses=True)
        def order():
            return db.pipeline().rpush("orders", "lamp").incrby("takings", 42).execute()
        serve({"POST /orders": order, "GET /takings": lambda: db.get("takings")})
    """
}
BROKEN, FIXED = "84", "42"


def happy_path(run):
    """An order adds to the takings."""
    app = run.server("app", ".venv/bin/python app.py", env=run.redis().env)
    run.check("ordered", app.post("/orders", timeout=5).status, equals=200)
    run.check("takings", app.get("/takings", timeout=5).text, equals="42")


def confirm(side):
    redis = side.redis()
    app = side.serve(".venv/bin/python app.py", REDIS_PORT=redis.port)
    redis.at(b"EXEC", lose)
    app.ask("POST /orders")
    return app.ask("GET /takings")
