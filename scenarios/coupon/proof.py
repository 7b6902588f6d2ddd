import proofkit as pk


@pk.proof()
def coupon_counts_once(run: pk.Run) -> None:
    """A coupon that is redeemed twice at once is credited once."""
    shop = run.server("shop", "{python} shop.py", env={"DATABASE": "{scratch}/shop.db"})
    answers = run.together(lambda: shop.post("/redeem"), lambda: shop.post("/redeem"))
    run.check("answers", sorted(answer.status for answer in answers), equals=[200, 409], bug=[200, 200])
    run.check("credit", shop.get("/credit").text, equals="10", bug="20")
