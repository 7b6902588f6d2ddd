"""uv (Rust) downloads a wheel again when its stream is cut short."""

from ._side import cut_after

FAILS = "peer"
PINS = "pypi", "uv==0.2.25", "uv==0.2.26"
FILES = {
    "wheel.py": """
        import sys, zipfile
        with zipfile.ZipFile(sys.argv[1] + "/prices-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr("prices.py", "LAMP = 42\\n" * 4000)
            wheel.writestr("prices-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: prices\\nVersion: 1.0\\n")
            wheel.writestr("prices-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr("prices-1.0.dist-info/RECORD", "")
    """
}
BROKEN, FIXED = False, True


def happy_path(run):
    """A wheel is installed from a server."""
    run.write("site/index.html", '<a href="prices-1.0-py3-none-any.whl">prices</a>')
    run.command("{python} wheel.py {scratch}/site")
    site = run.server("site", "{python} -m http.server --bind 127.0.0.1 --directory {scratch}/site {port}")
    install = f".venv/bin/uv pip install --no-index --find-links {site.url} --target {{scratch}}/lib prices"
    done = run.command(install, env={"UV_HTTP_TIMEOUT": "3"}, expect=None)
    run.check("installed", done.returncode, equals=0)
    module = run.scratch / "lib/prices.py"
    run.check("size", module.stat().st_size if module.exists() else None, equals=40000)


def confirm(side):
    (side.data / "index.html").write_text('<a href="prices-1.0-py3-none-any.whl">prices</a>')
    side.run(f".venv/bin/python wheel.py {side.data}")
    site = side.proxy(side.serve(f".venv/bin/python -m http.server -b 127.0.0.1 -d {side.data} {{port}}").port)
    # The first download is for the wheel's metadata, and the second for its files.
    site.at(b"GET /prices", lambda client, answer: (site.at(b"GET /prices", cut_after(1000)), client.sendall(answer)))
    side.run(f".venv/bin/uv pip install --no-index --find-links {site.url} --target {side.data}/lib prices")
    return (side.data / "lib/prices.py").exists()
