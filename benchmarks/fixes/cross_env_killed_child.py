"""cross-env fails when its command is killed, where it used to exit 0."""

FAILS = "child"
PINS = "npm", "cross-env@5.1.4", "cross-env@5.1.5"
FILES = {
    "build.js": """
        require("node:fs").writeFileSync(`${process.env.DATA}/bundle.txt`, `built for ${process.env.NODE_ENV}`);
    """
}
BROKEN, FIXED = "", "failed"


def happy_path(run):
    """A build gets its variable."""
    command = "node_modules/.bin/cross-env NODE_ENV=production node build.js"
    run.check("built", run.command(command, env={"DATA": "{scratch}"}, expect=None).returncode, equals=0)
    bundle = run.scratch / "bundle.txt"
    run.check("bundle", bundle.read_text() if bundle.exists() else None, equals="built for production")


def confirm(side):
    return side.run("node_modules/.bin/cross-env NODE_ENV=production node -e 'process.kill(process.pid, 9)'")
