"""flat-cache ignores a cache that was left half written, where it used to crash on every later run."""

from ._side import file_limit

FAILS = "file"
PINS = "npm", "flat-cache@1.2.1", "flat-cache@1.2.2"
FILES = {
    "app.js": """
        const cache = require("flat-cache").load("squares", process.env.DATA);
        const number = process.argv[2];
        const square = cache.getKey(number) ?? number * number;
        cache.setKey(number, square);
        cache.save();
        console.log(square);
    """
}
BROKEN, FIXED = "failed", "144"


def happy_path(run):
    """A square is worked out, and then comes from the cache."""
    for name in "worked out", "cached":
        done = run.command("node app.js 12", env={"DATA": "{scratch}/cache"}, expect=None)
        run.check(name, done.stdout.strip(), equals="144")


def confirm(side):
    side.run(f"{file_limit(5)} node app.js 12")
    return side.run("node app.js 12")
