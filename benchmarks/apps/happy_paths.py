"""A happy path for each app in this benchmark. None names a fault."""

import json
import re

import proofkit as pk

happy_path = pk.proof(claim="unchanged")
ENV = {
    "PYTHONPATH": "{checkout}:{checkout}/site-packages",
    "LD_LIBRARY_PATH": "{checkout}/lib",
    "HOME": "{scratch}",
    "NO_UPDATE_NOTIFIER": "1",
}
PYTHON, NODE, NATIVE = "{python} {checkout}/bin/", "node {checkout}/node_modules/.bin/", "{checkout}/bin/"


def do(run, command, **env):
    return run.command(command, env=ENV | env, cwd="{scratch}", timeout=6)


def words(run, files, pattern):
    """What matches the pattern in those files."""
    texts = (file.read_text(errors="replace") for file in sorted(run.scratch.glob(files)) if file.is_file())
    return sorted(re.findall(pattern, "\n".join(texts)))


@happy_path
def topydo(run):
    """A task is added, and another is done and archived."""
    run.write("todo.txt", "buy milk\ncall mum\n")
    run.write("done.txt", "x 2020-01-01 pay rent\n")
    do(run, PYTHON + "topydo add water plants")
    do(run, PYTHON + "topydo do 1")
    run.check("to do", words(run, "todo.txt", "milk|mum|plants"), equals=["mum", "plants"])
    run.check("done", words(run, "done.txt", "milk|rent"), equals=["milk", "rent"])


@happy_path
def watson(run):
    """A running timer is stopped, and joins the earlier ones."""
    run.write("frames", json.dumps([[1600000000, 1600003600, "garden", "a" * 32, [], 1600003600]]))
    run.write("state", json.dumps({"project": "kitchen", "start": 1600010000, "tags": []}))
    do(run, PYTHON + "watson stop", WATSON_DIR="{scratch}")
    run.check("recorded", words(run, "frames", "garden|kitchen"), equals=["garden", "kitchen"])
    run.check("running", words(run, "state", "kitchen"), equals=[])


@happy_path
def bump2version(run):
    """The version is raised in a file, and in the settings."""
    run.write(".bumpversion.cfg", "[bumpversion]\ncurrent_version = 1.2.3\n\n[bumpversion:file:README]\n")
    run.write("README", "This is release 1.2.3 of the shop.\n")
    do(run, PYTHON + "bump2version patch")
    run.check("readme", words(run, "README", r"1\.2\.\d of the shop"), equals=["1.2.4 of the shop"])
    run.check("settings", words(run, ".bumpversion.cfg", r"1\.2\.\d|README"), equals=["1.2.4", "README"])


@happy_path
def trash_cli(run):
    """A file is put in the trash, where it is listed."""
    run.write("letter.txt", "Dear Ann")
    do(run, PYTHON + "trash-put --trash-dir bin letter.txt")
    run.check("listed", do(run, PYTHON + "trash-list --trash-dir bin").stdout.count("letter.txt"), equals=1)
    run.check("kept", words(run, "bin/files/*", "Dear Ann"), equals=["Dear Ann"])


@happy_path
def tldr(run):
    """A page is fetched, and then read from the cache."""
    page = "# tar\n\n> Archives.\n\n- Pack:\n\n`tar cf {{file}}`\n\n- Unpack:\n\n`tar xf {{file}}`\n"
    run.write("site/pages/common/tar.md", page)
    site = run.server("site", "{python} -m http.server --bind 127.0.0.1 --directory {scratch}/site {port}")
    env = {"TLDR_PAGES_SOURCE_LOCATION": f"{site.url}/pages", "TLDR_DOWNLOAD_CACHE_LOCATION": f"{site.url}/tldr.zip"}
    for name in ("fetched", "cached"):
        run.check(name, "tar xf" in do(run, PYTHON + "tldr -p common -L en tar", **env).stdout)


@happy_path
def uploadserver(run):
    """A file is uploaded over an older one, and downloaded."""
    run.write("files/note.txt", "old")
    command = PYTHON + "uploadserver --bind 127.0.0.1 --allow-replace --directory {scratch}/files {port}"
    server = run.server("app", command, env=ENV)
    upload = server.post("/upload", files={"files": ("note.txt", "x" * 50_000)}, timeout=3)
    run.check("uploaded", upload.status, equals=204)
    run.check("size", len(server.get("/note.txt", timeout=3).text), equals=50_000)


@happy_path
def taskbook(run):
    """Two tasks are added, and the first is moved to the archive."""
    for arguments in ("--task milk", "--task plants", "--delete 1"):
        do(run, NODE + f"tb {arguments}")
    run.check("tasks", words(run, ".taskbook/storage/*", "milk|plants"), equals=["plants"])
    run.check("archive", words(run, ".taskbook/archive/*", "milk|plants"), equals=["milk"])


@happy_path
def s3rver(run):
    """An object is stored, replaced and fetched."""
    command = NODE + "s3rver --silent --address 127.0.0.1 --port {port} --directory {scratch}/s3 --configure-bucket b"
    server = run.server("app", command, env=ENV)
    for name, size in (("stored", 100), ("replaced", 5000)):
        run.check(name, server.put("/b/note", data="x" * size, timeout=2).status, equals=200)
    run.check("size", len(server.get("/b/note", timeout=2).text), equals=5000)


@happy_path
def postgrator(run):
    """A migration is applied once, however often it is asked for."""
    env = run.postgres().env
    run.write("migrations/1.do.sql", "INSERT INTO items VALUES ('lamp');")
    do(run, "psql -c 'CREATE TABLE items (name text)'", **env)
    options = f"--driver pg --host 127.0.0.1 --port {env['PGPORT']} --database postgres --username postgres"
    for _ in range(2):
        do(run, NODE + f"postgrator {options} --password {env['PGPASSWORD']} --migration-pattern migrations/*")
    run.check("items", do(run, "psql -Atc 'SELECT count(*) FROM items'", **env).stdout, equals="1\n")


@happy_path
def doctoc(run):
    """A table of contents is added to a page."""
    run.write("page.md", "# Shop\n\n## Lamps\n\nThey shine.\n\n## Chairs\n\nThey creak.\n")
    do(run, NODE + "doctoc page.md")
    run.check("contents", words(run, "page.md", "#chairs"), equals=["#chairs"])
    run.check("text", words(run, "page.md", "shine|creak"), equals=["creak", "shine"])


@happy_path
def yq(run):
    """A setting is changed in place."""
    run.write("shop.yaml", "name: shop\nport: 80\nowner: ann\n")
    do(run, NATIVE + "yq -i '.port = 81' shop.yaml")
    run.check("settings", words(run, "shop.yaml", r"shop|8\d|ann"), equals=["81", "ann", "shop"])


@happy_path
def timewarrior(run):
    """Two intervals are tracked, and exported."""
    run.write(".timewarrior/timewarrior.cfg", "")
    do(run, NATIVE + "timew track 2020-01-01T09:00 - 2020-01-01T10:00 garden")
    do(run, NATIVE + "timew track 2020-01-01T11:00 - 2020-01-01T12:00 kitchen")
    tracked = do(run, NATIVE + "timew export").stdout
    run.check("tracked", re.findall("garden|kitchen", tracked), equals=["garden", "kitchen"])


@happy_path
def calcurse(run):
    """An event is imported into a calendar that has an event and a task."""
    run.write("data/apts", "01/01/2020 [1] dentist\n")
    run.write("data/todo", "[1] buy milk\n")
    event = "BEGIN:VEVENT\nDTSTART;VALUE=DATE:20200202\nSUMMARY:party\nEND:VEVENT"
    run.write("new.ics", f"BEGIN:VCALENDAR\nVERSION:2.0\n{event}\nEND:VCALENDAR\n")
    do(run, NATIVE + "calcurse -D data -i new.ics")
    run.check("events", words(run, "data/apts", "dentist|party"), equals=["dentist", "party"])
    run.check("tasks", words(run, "data/todo", "buy milk"), equals=["buy milk"])


@happy_path
def logrotate(run):
    """A log is rotated twice, and both old ones are kept."""
    run.write("rules", f"{run.scratch}/logs/app.log {{\nrotate 3\ncopytruncate\n}}\n")
    for day in ("monday", "tuesday"):
        with run.write("logs/.keep", "").with_name("app.log").open("a") as log:
            log.write(f"{day}\n")
        do(run, NATIVE + "logrotate --force --state state rules")
    run.check("lines", words(run, "logs/*", "monday|tuesday"), equals=["monday", "tuesday"])


@happy_path
def htpasswd(run):
    """A user joins two others."""
    run.write("users", "ann:one\nbob:two\n")
    do(run, NATIVE + "htpasswd -b users cat three")
    run.check("users", words(run, "users", r"(?m)^(\w+):.{3,}$"), equals=["ann", "bob", "cat"])
