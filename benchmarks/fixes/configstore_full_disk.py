"""configstore writes its file atomically, so a full disk no longer wipes the settings."""

from ._side import file_limit

FAILS = "file"
PINS = "npm", "configstore@1.2.0", "configstore@1.2.1"
FILES = {
    "app.js": """
        const Configstore = require("configstore");
        const settings = new Configstore("shop");
        const [key, value] = process.argv.slice(2);
        if (value) settings.set(key, value);
        else console.log(settings.get(key));
    """
}
BROKEN, FIXED = "undefined", "Ada"


def happy_path(run):
    """Two settings are saved and read back."""
    env = {"XDG_CONFIG_HOME": "{scratch}/config"}
    for key, value in ("name", "Ada"), ("theme", "dark"):
        run.check(f"set {key}", run.command(f"node app.js {key} {value}", env=env, expect=None).returncode, equals=0)
    for key, value in ("name", "Ada"), ("theme", "dark"):
        run.check(key, run.command(f"node app.js {key}", env=env, expect=None).stdout.strip(), equals=value)


def confirm(side):
    side.run("node app.js name Ada")
    side.run(f"{file_limit(0)} node app.js theme dark")
    return side.run("node app.js name")
