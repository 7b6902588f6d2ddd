import proofkit as pk

@pk.proof(claim="unchanged")
def happy(run):

    app = run.server("app", "{python} app.py")
    run.check("motto", app.get("/motto").text, equals="onward")
    run.check("order", app.post("/order").status, equals=200)
    run.check("save", app.post("/save").status, equals=200)
    run.check("kept", app.get("/show", timeout=2).text, equals="4")
