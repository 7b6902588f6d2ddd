"""A Django app on a PostgreSQL of its own, with a deadlock in the middle of a transaction."""

import proofkit as pk
from proofkit.effects import Raise

DEADLOCK = pk.Fault(
    "psycopg.cursor:Cursor.execute",
    Raise("psycopg.errors.DeadlockDetected", "deadlock detected"),
    when="'UPDATE' in str(query) and 'shop_item' in str(query)",
    armed=False,
)
BUILD = ["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
MANAGE = ".venv/bin/python manage.py"


@pk.proof(faults=[DEADLOCK], defects=[2], build=BUILD)
def order_survives_deadlock(run: pk.Run) -> None:
    """An order that meets a deadlock is placed all the same, and only once."""
    password = run.secret("user-password")
    env = run.postgres().env | {"SECRET_KEY": run.secret("secret-key"), "DJANGO_SUPERUSER_PASSWORD": password}
    run.command(f"{MANAGE} migrate", env=env)
    run.command(f"{MANAGE} loaddata items", env=env)
    run.command(f"{MANAGE} createsuperuser --no-input --username=demo --email=demo@example.com", env=env)
    app = run.server("django", MANAGE + " runserver {port} --noreload", env=env, ready="/login/")

    page = run.page(app, viewport=(720, 360))
    page.goto("/login/")
    page.get_by_label("Username").fill("demo")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/")

    csrf = {"X-CSRFToken": run.cookie(page, "csrftoken")}
    app.post("/items/1/order/", page=page, headers=csrf, expect=302)
    page.reload()
    lamp = page.get_by_role("row", name="Desk lamp")
    counts = lamp.locator(".count")
    run.check("in stock and ordered, before", counts.all_inner_texts(), equals=["4", "1"])

    run.arm()
    with run.recording("order", page):
        run.window(1)
        with page.expect_navigation():
            lamp.get_by_role("button", name="Order one").click()
        run.window(1)
    run.check("heading", page.inner_text("h1"), equals="Stock", bug="Server error")
    run.still("after-ordering", page)
    page.goto("/")
    run.check("in stock and ordered, after", counts.all_inner_texts(), equals=["3", "2"], bug=["4", "1"])
