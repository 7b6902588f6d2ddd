"""Real Playwright Test, Vitest, Jest and Node's runner, with no reporter named and with retries on."""

import json
import socket
from pathlib import Path

import pytest

from tests.suites.projects import failures, proved
from tests.support.npm import installed

APP = """
function readPrice() {
  return 42;
}
function price() {
  for (let left = TRIES; left > 0; left--) {
    try {
      return readPrice();
    } catch {}
  }
  return null;
}
EXPORT
"""
TESTS = """
describe("shop", () => {
  test("other", () => {});
  test("price", () => same(price(), 42));
});
"""
SAME = "const same = (a, b) => expect(a).toBe(b);\n"
SERVER = """
const { price } = require("./app.js");
const answer = (request, response) => response.end(request.url === "/price" ? `${price()}` : "up");
require("node:http").createServer(answer).listen(PORT);
"""
PLAYWRIGHT = """
const { expect, test } = require("@playwright/test");
test.describe("shop", () => {
  test("other", () => {});
  test("price", async ({ request }, info) => {
    const price = await (await request.get("/price")).text();
    require("node:fs").writeFileSync(info.outputPath("shown.png"), price);
    await info.attach("shown", { path: info.outputPath("shown.png") });
    expect(price).toBe("42");
  });
});
"""
CONFIG = """
const url = "http://127.0.0.1:PORT";
const webServer = { command: "node server.js", url, reuseExistingServer: true };
module.exports = { retries: 2, use: { baseURL: url }, webServer };
"""
NODE = 'const { describe, test } = require("node:test"), same = require("node:assert").strictEqual;'
VITEST = 'import { describe, expect, test } from "vitest"; import { price } from "./app.js";'
REQUIRE = 'const { price } = require("./app.js");'
RUNNERS = {
    "node": ("node --test", {"app.test.js": NODE + REQUIRE + TESTS}),
    "jest": ("NODE_OPTIONS=--no-warnings jest -w 2", {"app.test.js": "jest.retryTimes(2);" + REQUIRE + SAME + TESTS}),
    "vitest": ("vitest --retry=2", {"app.test.js": VITEST + SAME + TESTS}),
    "playwright": ("playwright test", {"app.test.js": PLAYWRIGHT, "server.js": SERVER, "playwright.config.js": CONFIG}),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_failure_that_a_retry_would_hide_proves_the_fix(tmp_path, runner):
    script, files = RUNNERS[runner]
    with socket.create_server(("127.0.0.1", 0)) as free:
        files = {name: text.replace("PORT", str(free.getsockname()[1])) for name, text in files.items()}
    app = APP.replace("EXPORT", "export { price };" if runner == "vitest" else "exports.price = price;")
    package = {"scripts": {"test": script}, "type": "module" if runner == "vitest" else "commonjs"}
    base = {**files, "package.json": json.dumps(package), "app.js": app.replace("TRIES", "1")}
    packages = installed(Path(__file__).with_name("package.json")) / "node_modules"
    link = f"""sh -c 'mkdir node_modules && ln -s "$0"/.bin "$0"/vitest "$0"/@playwright node_modules' {packages}"""
    options = ("--fault", "app.js:readPrice", "--build", link)
    verdict = proved(tmp_path, base, {"app.js": app.replace("TRIES", "5")}, *options, command=["npm", "test"], expect=0)
    assert list(failures(verdict, "base-n1-r1")) == ["app.test.js > shop > price"]
    [cell] = (tmp_path / "out").glob("*/cells/base-n1-r1/cell.json")
    caller = json.loads(cell.read_text())["faults"][0]["log"][0]["frames"][0]
    assert (caller["file"], caller["line"]) == ("app.js", 7)  # as written, whatever the runner has compiled it to
    attached = (tmp_path / "out").glob("*/cells/????-n1-r1/attachments/1.png")
    assert [file.read_text() for file in sorted(attached)] == (["null", "42"] if runner == "playwright" else [])
