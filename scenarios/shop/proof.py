import proofkit as pk


@pk.proof(claim="unchanged")
def shopping(run: pk.Run) -> None:
    """A customer looks, orders and changes the theme."""
    supplier = run.server("supplier", "{python} supplier.py")
    shop = run.server("shop", "{python} shop.py", env={"DATA": "{scratch}/shop", "SUPPLIER": supplier.url})
    run.check("price", shop.get("/price").text, equals="42")
    run.check("stock page", shop.get("/stock").status, equals=200)
    run.check("order", shop.post("/orders").status, equals=200)
    run.check("orders", shop.get("/orders").text, equals="1")
    run.check("change theme", shop.post("/settings").status, equals=200)
    run.check("theme", shop.get("/settings", timeout=3).text, equals="dark")
