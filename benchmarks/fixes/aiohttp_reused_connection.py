"""aiohttp sends a GET again when the kept-alive connection that it reused is cut."""

from ._side import lose

FAILS = "peer"
PINS = "pypi", "aiohttp==3.9.5", "aiohttp==3.10.0"
FILES = {
    "app.py": """
        import asyncio, os
        import aiohttp
        async def main():
            total = 0
            async with aiohttp.ClientSession(raise_for_status=True, timeout=aiohttp.ClientTimeout(3)) as session:
                for item in "lamp", "desk":
                    async with session.get(os.environ["SUPPLIER"] + "/price", headers={"Item": item}) as answer:
                        total += int(await answer.text())
            print(total)
        asyncio.run(main())
    """
}
BROKEN, FIXED = "failed", "84"


def happy_path(run):
    """Two prices are added up."""
    env = {"SUPPLIER": run.server("supplier", "node supplier.cjs").url}
    run.check("total", run.command(".venv/bin/python app.py", env=env, expect=None).stdout.strip(), equals="84")


def confirm(side):
    supplier = side.supplier()
    supplier.at(b"desk", lose)
    return side.run(".venv/bin/python app.py", SUPPLIER=supplier.url)
