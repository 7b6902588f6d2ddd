"""node-fetch rejects a chunked answer that is cut short, where it used to wait for ever."""

from ._side import cut_after

FAILS = "peer"
PINS = "npm", "node-fetch@2.6.7", "node-fetch@2.6.8"
FILES = {
    "app.js": """
        const fetch = require("node-fetch");
        require("./serve.cjs")({
          "GET /items": async () => {
            const answer = await fetch(`${process.env.SUPPLIER}/catalogue`);
            if (!answer.ok) throw new Error(answer.statusText);
            return (await answer.text()).trim().split("\\n").length;
          },
        });
    """
}
BROKEN, FIXED = "hung", "failed"


def happy_path(run):
    """The supplier's items are counted."""
    app = run.server("app", "node app.js", env={"SUPPLIER": run.server("supplier", "node supplier.cjs").url})
    run.check("items", app.get("/items", timeout=5).text, equals="5000")


def confirm(side):
    supplier = side.supplier()
    supplier.at(b"/catalogue", cut_after(1000))
    return side.serve("node app.js", SUPPLIER=supplier.url).ask("GET /items")
