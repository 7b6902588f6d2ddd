"""Starlette raises an error when a client hangs up in the middle of its upload, which used to freeze the server."""

FAILS = "client"
PINS = "pypi", "starlette==0.1.10", "starlette==0.1.11", "uvicorn==0.30.6"
FILES = {
    "app.py": """
        from starlette import Request, Response
        class App:
            def __init__(self, scope):
                self.scope = scope
            async def __call__(self, receive, send):
                body = await Request(self.scope, receive).body()
                await Response(str(len(body)), media_type="text/plain")(receive, send)
    """
}
BROKEN, FIXED = "hung", "4"


def happy_path(run):
    """The size of an upload is reported."""
    app = run.server("app", ".venv/bin/python -m uvicorn app:App --lifespan off --port {port}")
    run.check("size", app.post("/", data=bytes(20000), timeout=5).text, equals="20000")


def confirm(side):
    app = side.serve(".venv/bin/python -m uvicorn app:App --lifespan off --port {port}")
    app.hang_up(b"POST / HTTP/1.1\r\nHost: app\r\nContent-Length: 1000\r\n\r\n" + bytes(500))
    return app.ask("POST /", "lamp")
