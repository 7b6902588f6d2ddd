"""Released fixes of races. `benchmarks.races` pins each package, and each site here uses one as its manual says."""

import proofkit as pk

NPM = ["npm install --ignore-scripts --no-audit --no-fund"]
PIP = ["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"]


@pk.proof(build=PIP)
def django_otp(run: pk.Run) -> None:
    """A backup code that is entered twice at once signs in once."""
    site = run.server("site", ".venv/bin/python django_otp_site.py {port}", env=run.postgres().env)
    answers = run.together(*[lambda: site.post("/sign-in")] * 2)
    run.check("answers", sorted(answer.status for answer in answers), equals=[200, 403], bug=[200, 200])
    run.check("a third time", site.post("/sign-in").status, equals=403)


@pk.proof(build=NPM)
def node_json_db(run: pk.Run) -> None:
    """Two notes that are the first to be pushed are both kept."""
    site = run.server("site", "node json_db_site.cjs", env={"NOTES": str(run.write("notes.json", "{}"))})
    answers = run.together(lambda: site.post("/one"), lambda: site.post("/two"))
    run.check("answers", [answer.status for answer in answers], equals=[200, 200])
    run.check("notes", site.get("/all").text, equals="2", bug="1")


@pk.proof(build=NPM)
def ratelimiter(run: pk.Run) -> None:
    """Two requests at once both count against the limit."""
    site = run.server("site", "node ratelimiter_site.cjs", env=run.redis().env)
    run.check("at first", site.post("/").text, equals="10")
    answers = run.together(*[lambda: site.post("/")] * 2)
    run.check("left", sorted(answer.text for answer in answers), equals=["8", "9"], bug=["9", "9"])
