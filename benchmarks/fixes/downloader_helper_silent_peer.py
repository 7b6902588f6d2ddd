"""node-downloader-helper retries a download that times out, where it used to wait for ever on a silent peer."""

from ._side import withhold

FAILS = "peer"
PINS = "npm", "node-downloader-helper@1.0.18", "node-downloader-helper@1.0.19"
FILES = {
    "app.js": """
        const { DownloaderHelper } = require("node-downloader-helper");
        const options = { override: true, retry: { maxRetries: 2, delay: 100 }, httpRequestOptions: { timeout: 1000 } };
        const download = new DownloaderHelper(`${process.env.SUPPLIER}/price`, process.env.DATA, options);
        download.on("error", console.error);
        download.start().catch(() => process.exit(1));
    """
}
BROKEN, FIXED = "hung", ""


def happy_path(run):
    """A file is downloaded."""
    env = {"SUPPLIER": run.server("supplier", "node supplier.cjs").url, "DATA": "{scratch}"}
    run.check("downloaded", run.command("node app.js", env=env, expect=None, timeout=10).returncode, equals=0)
    run.check("content", [file.read_text() for file in run.scratch.glob("price*")], equals=["42"])


def confirm(side):
    supplier = side.supplier()
    supplier.at(b"/price", withhold)
    return side.run("node app.js", 8, SUPPLIER=supplier.url)
