"""A checkout that retries a payment. The service is a stand-in that has learned from payments.har."""

import proofkit as pk
from proofkit.effects import Reset

# The service makes the charge, and then its answer is lost.
LOST_ANSWER = pk.Fault(pk.Link("payments", method="POST", path="/charges"), Reset(), at="exit")


@pk.proof(faults=[LOST_ANSWER], defects=[1, 2])
def charged_once(run: pk.Run) -> None:
    """A lost answer from the payment service no longer charges the customer again."""
    payments = run.standin("payments", "payments.har", learn=True)
    env = {"PAYMENTS_URL": run.link("payments", payments).url}
    paid = run.command("{python} checkout.py B-1042 2499", env=env)
    run.check("receipt", paid.stdout, equals="Paid 24.99 for B-1042.\n")
    charges = [each["amount"] for each in payments.objects("/charges") if each["order"] == "B-1042"]
    run.check("charges", charges, equals=[2499], bug=[2499] * (run.defects + 1))
