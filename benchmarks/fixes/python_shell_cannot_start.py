"""python-shell emits an error when Python cannot be started, which used to kill the process."""

import shutil

FAILS = "child"
PINS = "npm", "python-shell@2.0.3", "python-shell@3.0.0"
FILES = {
    "price.py": "print(42)",
    "app.js": """
        const { PythonShell } = require("python-shell");
        require("./serve.cjs")({
          "GET /price": () => new Promise((resolve, reject) => {
            const shell = new PythonShell("price.py").on("message", resolve).on("error", reject);
            shell.on("close", () => reject(new Error("no price")));
          }),
        });
    """,
}
BROKEN, FIXED = "dead", "failed"


def happy_path(run):
    """The price comes from a Python script."""
    run.check("price", run.server("app", "node app.js").get("/price", timeout=5).text, equals="42")


def confirm(side):
    return side.serve(f"{shutil.which('node')} app.js", PATH=side.data).ask("GET /price")
