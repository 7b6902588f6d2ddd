"""An empty PostgreSQL or Redis for one cell. Either is the app's peer: nothing watches it or makes its calls fail."""

import glob
import hashlib
import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from attrs import field, frozen

from proofkit._builds import locks
from proofkit._cache import cache_dir
from proofkit._errors import MachineryError
from proofkit._evidence.journal import Journal
from proofkit._scenario import require
from proofkit._servers.programs import Programs
from proofkit._servers.server import Server

_HOST = "127.0.0.1"
_USER = _DATABASE = "postgres"
_PASSWORD_FILE = "proofkit-password"
_NOBODY = 65534
# Most systems keep PostgreSQL's server programs off PATH.
_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)
_INITDB_OPTIONS = (
    f"--username={_USER}",
    "--auth=scram-sha-256",  # a superuser can run programs, and every user of the machine can reach loopback
    "--locale=C",
    "--encoding=UTF8",
    "--wal-segsize=1",
    "--no-sync",
)
_POSTGRES_OPTIONS = (
    "--unix_socket_directories=",  # the usual folder may belong to the system's own PostgreSQL
    "--dynamic_shared_memory_type=mmap",  # so that a kill leaves nothing in /dev/shm
    "--shared_buffers=32MB",
    "--fsync=off",
)


@frozen(kw_only=True)
class Database:
    """What `run.postgres` or `run.redis` started. Give `env` to the app; `server` can be stopped and started."""

    url: str = field(repr=False)
    port: int
    env: dict[str, str] = field(repr=False)
    server: Server


def start_redis(programs: Programs, name: str) -> Database:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise MachineryError(
            "run.redis() needs redis-server, which is not on PATH. "
            "Install it: `apt install redis-server`, or `brew install redis`."
        )
    command = [program, "--bind", _HOST, "--port", "{port}", "--dir", "{home}"]
    server = programs.server(name, command, ready=re.compile("[Rr]eady to accept connections"), peer=True)
    url = f"redis://{_HOST}:{server.port}/0"
    env = {"REDIS_URL": url, "REDIS_HOST": _HOST, "REDIS_PORT": str(server.port)}
    return Database(url=url, port=server.port, env=env, server=server)


def start_postgres(programs: Programs, journal: Journal, scratch: Path, name: str) -> Database:
    require.name("A server's name", name)
    folder = postgres_folder()
    data = _new_cluster_folder(scratch)
    with _template(folder, scratch).open("rb") as template:
        _run(_in_cluster(data, ["tar", "-xf", "-", "-C", _seen_as(data)]), stdin=template.fileno())
    password = (data / _PASSWORD_FILE).read_text()
    journal.add_secret("postgres-password", password)
    command = [str(folder / "postgres"), "-D", _seen_as(data), "-h", _HOST, "-p", "{port}", *_POSTGRES_OPTIONS]
    ready = re.compile("ready to accept connections")  # the port opens before that
    server = programs.server(name, _in_cluster(data, command), ready=ready, cwd="/", peer=True)
    url = f"postgresql://{_USER}:{password}@{_HOST}:{server.port}/{_DATABASE}"
    env = {"PGHOST": _HOST, "PGPORT": str(server.port), "PGUSER": _USER, "PGPASSWORD": password}
    env |= {"PGDATABASE": _DATABASE, "DATABASE_URL": url}
    return Database(url=url, port=server.port, env=env, server=server)


def postgres_folder() -> Path:
    """Where PostgreSQL's server programs are: those on PATH, or else the newest that are installed."""
    on_path = [os.path.dirname(os.path.realpath(found)) for found in [shutil.which("postgres")] if found]
    installed = [folder for pattern in _POSTGRES_FOLDERS for folder in glob.glob(pattern)]
    installed.sort(key=lambda folder: [*map(int, re.findall(r"\d+", folder))], reverse=True)
    for folder in (*on_path, *installed):
        if shutil.which("postgres", path=folder) and shutil.which("initdb", path=folder):
            return Path(folder)
    raise MachineryError(
        "run.postgres() needs PostgreSQL's server programs, postgres and initdb, and found none. "
        "Install them (`apt install postgresql`, or `brew install postgresql`), or put their folder on PATH."
    )


def _template(folder: Path, scratch: Path) -> Path:
    """An archive of a new cluster, made once for each build of PostgreSQL, since `initdb` takes most of a start."""
    identity = repr((folder, _run([str(folder / "postgres"), "--version"]), _INITDB_OPTIONS))
    template = cache_dir() / "postgres" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.tar"
    if not template.exists():
        with locks.turn(template.with_suffix(".lock")):
            if not template.exists():
                _make_template(folder, _new_cluster_folder(scratch), template)
    return template


def _make_template(folder: Path, work: Path, template: Path) -> None:
    password = secrets.token_hex(16)
    (work / _PASSWORD_FILE).write_text(password)
    (work / _PASSWORD_FILE).chmod(0o644)  # the folder is private
    places = [f"--pgdata={_seen_as(work)}/cluster", f"--pwfile={_seen_as(work)}/{_PASSWORD_FILE}"]
    _run(_in_cluster(work, [str(folder / "initdb"), *places, *_INITDB_OPTIONS]))
    (work / _PASSWORD_FILE).rename(work / "cluster" / _PASSWORD_FILE)
    unfinished = template.with_suffix(".part")
    _run(["tar", "-cf", str(unfinished), "-C", str(work / "cluster"), "."])
    with unfinished.open("rb") as archive:
        os.fsync(archive.fileno())
    unfinished.replace(template)
    shutil.rmtree(work)


def _new_cluster_folder(scratch: Path) -> Path:
    folder = scratch / "_servers" / f".postgres-{secrets.token_hex(4)}"
    folder.mkdir(mode=0o700, parents=True)
    if _is_root():
        try:
            os.chown(folder, _NOBODY, _NOBODY)
        except OSError as error:
            raise MachineryError(
                f"PostgreSQL refuses to run as root, and root cannot hand it to another user here ({error.strerror}). "
                "Run proofkit as an ordinary user."
            ) from None
    return folder


def _in_cluster(folder: Path, command: Sequence[str]) -> list[str]:
    """The command as the cluster's owner runs it. PostgreSQL refuses root, so for root that is `nobody`.

    Scratch is closed to other users, so the folder is handed over as an open descriptor. A user namespace would be
    simpler, but containers forbid those, and they are where root is usual.
    """
    if not _is_root():
        return list(command)
    as_nobody = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    return ["sh", "-c", 'exec "$@" 9<"$0"', str(folder), *as_nobody, *command]


def _seen_as(folder: Path) -> str:
    """The folder's path for a command that `_in_cluster` made."""
    return "/proc/self/fd/9" if _is_root() else str(folder)


def _is_root() -> bool:
    return os.geteuid() == 0


def _run(command: Sequence[str], stdin: int = subprocess.DEVNULL) -> str:
    env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ} | {"TZ": "UTC"}
    done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, errors="replace", env=env, cwd="/")
    if done.returncode:
        advice = " For root it runs as the user nobody, through util-linux's setpriv." if _is_root() else ""
        raise MachineryError(f"PostgreSQL could not be set up: {done.stderr.strip()}\n{advice.strip()}".strip())
    return done.stdout
