from proof import PARENT, RESUMED, serve

import proofkit as pk
from proofkit.replay import Pause, Say, Turn


@pk.proof(claim="unchanged", build=["{python} build_web.py"])
def delegates(run):
    """A task is delegated, and its result wakes the parent."""
    parent, local = serve(run, "local", PARENT)
    _, remote = serve(run, "remote", [Turn(Pause(1), Say("Remote result: 42"))])
    invite = run.secret("invite", remote.post("/api/invites", expect=201).json()["code"])
    local.post("/api/peers", json={"name": "remote", "url": remote.url, "code": invite}, expect=201)
    page = run.page(local)
    page.goto("/threads/new")
    page.get_by_label("Prompt").fill("Delegate this to the remote machine.")
    page.get_by_role("button", name="Send").click()
    assert run.until(lambda: remote.get("/api/tasks").json(), timeout=15)
    parent.release("accepted")
    run.check("parent resumed", run.until(page.get_by_text(RESUMED).count, timeout=15))
    run.check("task state", local.get("/api/tasks", expect=200).json()[0]["state"], equals="done")
