"""redis-py's asyncio client no longer hands an answer that came after a timeout to the next command."""

from ._side import delay

FAILS = "peer"
PINS = "pypi", "redis==4.5.3", "redis==4.5.5"
FILES = {
    "app.py": """
        import asyncio, os
        import redis.asyncio as redis
        from serve import serve
        db = redis.Redis(port=int(os.environ["REDIS_PORT"]), decode_responses=True)
        loop = asyncio.new_event_loop()
        def ask(command):
            return loop.run_until_complete(asyncio.wait_for(command, 1))
        ask(db.mset({"lamp": 42, "desk": 99}))
        serve({"GET /lamp": lambda: ask(db.get("lamp")), "GET /desk": lambda: ask(db.get("desk"))})
    """
}
BROKEN, FIXED = "42", "99"


def happy_path(run):
    """Each item has its price."""
    app = run.server("app", ".venv/bin/python app.py", env=run.redis().env)
    run.check("lamp", app.get("/lamp", timeout=5).text, equals="42")
    run.check("desk", app.get("/desk", timeout=5).text, equals="99")


def confirm(side):
    redis = side.redis()
    app = side.serve(".venv/bin/python app.py", REDIS_PORT=redis.port)
    redis.at(b"lamp", delay(1.5))
    app.ask("GET /lamp")
    return app.ask("GET /desk")
