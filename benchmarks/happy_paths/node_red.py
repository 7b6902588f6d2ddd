import json
import re

from proof import BUILD, FLOW, SETTINGS, START

import proofkit as pk


@pk.proof(claim="unchanged", build=BUILD)
def runs_a_flow(run):
    """A flow runs a command, and logs its output."""
    run.write("red/settings.js", f"module.exports = {json.dumps(SETTINGS)};")
    run.write("red/flows.json", json.dumps([{**node, "console": True} for node in FLOW]))
    server = run.server("node-red", START, ready=re.compile("Started flows"), timeout=30)
    run.check("injected", server.post("/inject/go").status, equals=200)
    run.check("output", run.until(lambda: "[debug:out]" in server.log(), timeout=5))
