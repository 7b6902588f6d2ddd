"""A Next.js shop in its production build. Head tries again twice: a query on the server, and a request in the page."""

from playwright.sync_api import Page

import proofkit as pk
from proofkit.effects import Raise

BUILD = ["npm install --no-package-lock --prefer-offline --no-audit --no-fund", "npm run build"]
RESET = pk.Fault("lib/db.js:query", Raise("ECONNRESET"))
OFFLINE = pk.Fault("lib/delivery.js:fetchDelivery", Raise("TypeError", "Failed to fetch"))


def open_shop(run: pk.Run) -> Page:
    page = run.page(run.server("shop", "npm start", timeout=120), viewport=(640, 320))
    page.goto("/")
    page.wait_for_selector("#delivery")
    run.still("shop", page)
    return page


@pk.proof(faults=[RESET], defects=[2], build=BUILD)
def on_the_server(run: pk.Run) -> None:
    """The stock is shown although the database drops two queries."""
    run.check("stock", open_shop(run).inner_text("#stock"), equals="42 in stock", bug="Stock unknown")


@pk.proof(faults=[OFFLINE], defects=[2], build=BUILD)
def in_the_page(run: pk.Run) -> None:
    """The delivery time is shown although two of the page's requests fail."""
    run.check("delivery", open_shop(run).inner_text("#delivery"), equals="Arrives in 2 days", bug="Delivery unknown")
