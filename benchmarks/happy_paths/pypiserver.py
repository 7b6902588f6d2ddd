import proofkit as pk

BUILD = ["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
START = ".venv/bin/python -m pypiserver run -i 127.0.0.1 -p {port} -a . -P . --disable-fallback {scratch}/packages"


@pk.proof(claim="unchanged", build=BUILD)
def serves_an_upload(run):
    """A package is uploaded, listed and downloaded."""
    run.write("packages/.keep", "")
    server = run.server("index", START, ready="/health")
    package = {"content": ("demo-1.0.tar.gz", b"the package")}
    upload = server.post("/", data={":action": "file_upload"}, files=package, timeout=3)
    run.check("uploaded", upload.status, equals=200)
    run.check("listed", "demo-1.0.tar.gz" in server.get("/simple/demo/", timeout=3).text)
    run.check("downloaded", server.get("/packages/demo-1.0.tar.gz", timeout=3).text, equals="the package")
