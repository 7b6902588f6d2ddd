"""What `proofkit doctor` runs."""

import proofkit as pk
from proofkit.effects import DiskFull, Refuse

DISK_FULL = pk.Fault(pk.File("note"), DiskFull())
REFUSED = pk.Fault(pk.Peer("app", on="connect"), Refuse())


@pk.proof(claim="unchanged")
def media(run: pk.Run) -> None:
    page = run.page(viewport=(640, 400))
    page.set_content("<h1>proofkit doctor</h1>")
    run.still("page", page)
    with run.recording("clip", page):
        run.window(0.5)
    run.check("heading", page.inner_text("h1"), equals="proofkit doctor")


@pk.proof(claim="unchanged", faults=[pk.Fault("app.py:work")], defects=[2])
def python_fault(run: pk.Run) -> None:
    count_failures(run, ["{python}", "app.py"])


@pk.proof(claim="unchanged", faults=[pk.Fault("app.cjs:work")], defects=[2])
def node_fault(run: pk.Run) -> None:
    count_failures(run, ["node", "app.cjs"])


@pk.proof(claim="unchanged", faults=[DISK_FULL, REFUSED], defects=[2])
def system_fault(run: pk.Run) -> None:
    app = run.server("app", ["{python}", "app.py"], ready=None)
    errors = run.command(["{python}", "errors.py", str(app.port)], faults=True).stdout.split()
    run.check("errors", errors, equals=["ENOSPC", "ECONNREFUSED"] * run.defects)


def count_failures(run: pk.Run, command: list[str]) -> None:
    app = run.server("app", command, ready=None)
    statuses = [app.get("/").status for _ in range(4)]
    run.check("failed requests", statuses.count(500), equals=run.defects)
