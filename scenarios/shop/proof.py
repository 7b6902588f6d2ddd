import proofkit as pk


@pk.proof(claim="unchanged")
def shopping(run: pk.Run) -> None:
    """A customer orders a lamp."""
    shop = run.server("shop", "{python} shop.py")
    page = run.page(shop, viewport=(640, 340))
    page.set_default_timeout(5000)
    page.goto("/")
    page.get_by_role("button", name="Order").first.click()
    run.check("message", page.locator("#message:not(:empty)").inner_text(), equals="Your order has been placed.")
    run.check("orders", shop.get("/orders").json(), equals=["Desk lamp"])
