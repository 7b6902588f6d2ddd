import proofkit as pk

BUILD = ["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
SITE = "{python} -m http.server --bind 127.0.0.1 --directory {scratch}/site {port}"
START = ".venv/bin/python .venv/bin/isso -c {scratch}/isso.cfg run"
CONFIG = "[general]\ndbpath = %s/comments.db\nhost = %s\n[server]\nlisten = http://127.0.0.1:%d\n"


@pk.proof(claim="unchanged", build=BUILD)
def keeps_a_comment(run):
    """A comment on a page is saved and listed. Isso fetches the page for its title."""
    run.write("site/post.html", '<h1>A post</h1><section id="isso-thread"></section>')
    site, port = run.server("site", SITE), run.port()
    run.write("isso.cfg", CONFIG % (run.scratch, site.url, port))
    server = run.server("isso", START, port=port, ready="/info")
    run.check("created", server.post("/new?uri=/post.html", json={"text": "Hello"}, timeout=5).status, equals=201)
    run.check("listed", "Hello" in server.get("/?uri=/post.html", timeout=3).text)
