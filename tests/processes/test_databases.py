"""`run.postgres` and `run.redis`, with the real programs."""

import contextlib
import os
import subprocess

import psutil
import pytest

from proofkit import ProofkitError
from proofkit._evidence.events import Breakage
from proofkit._servers import databases
from tests.processes.conftest import Cell
from tests.support.tools import tool


def postgres(cell, name="postgres"):
    tool("pg_config")
    return databases.start_postgres(cell.programs, cell.journal, cell.scratch, name)


def psql(statement, *target, env=None):
    command = [databases.postgres_folder() / "psql", "-XAtwc", statement, *target]
    done = subprocess.run(command, env=env or {}, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def redis_cli(database, *words):
    return subprocess.check_output([tool("redis-cli"), "-u", database.url, *words], text=True).strip()


def test_each_postgres_is_empty_and_keeps_its_data_over_a_restart(cell):
    first = postgres(cell)
    psql("create table notes as select 'crème' as text", first.url, env={"PGCLIENTENCODING": "UTF8"})
    second = postgres(cell, "second")
    first.server.stop()
    first.server.start()

    assert psql("select length(text) from notes", env=first.env) == "5"
    assert "does not exist" in psql("select * from notes", second.env["DATABASE_URL"])
    assert psql("create database test_app template template0", second.url) == "CREATE DATABASE"
    assert cell.hooks.prepared == cell.hooks.readied == []


def test_postgres_is_closed_to_strangers_and_ends_cleanly_with_its_cell(tmp_path):
    with contextlib.closing(Cell(tmp_path)) as cell:
        database = postgres(cell)
        processes = [psutil.Process(pid) for pid in cell.programs.pids()]

        assert "password authentication failed" in psql("select 1", env=database.env | {"PGPASSWORD": "guess"})
        assert psql("show listen_addresses", database.url) == "127.0.0.1"
        assert {process.uids().effective for process in processes} == {os.geteuid() or 65534}
        assert database.env["PGPASSWORD"] not in repr(database)
        assert database.env["PGPASSWORD"] not in cell.journal.redactor().without_secrets(database.env["PGPASSWORD"])

    assert not any(process.is_running() for process in processes)
    assert cell.events(Breakage) == []


def test_each_redis_is_empty_and_on_loopback(cell):
    tool("redis-server")
    first, second = (databases.start_redis(cell.programs, name) for name in ("redis", "second"))
    redis_cli(first, "set", "price", "42")

    assert [redis_cli(each, "dbsize") for each in (first, second)] == ["1", "0"]
    assert redis_cli(first, "config", "get", "bind").split() == ["bind", "127.0.0.1"]
    assert first.env == {"REDIS_URL": first.url, "REDIS_HOST": "127.0.0.1", "REDIS_PORT": str(first.port)}
    assert cell.hooks.prepared == []


def test_missing_programs_are_named_with_their_package(cell, monkeypatch):
    monkeypatch.setenv("PATH", str(cell.checkout))
    monkeypatch.setattr(databases, "_POSTGRES_FOLDERS", ())

    with pytest.raises(ProofkitError, match="apt install postgresql"):
        databases.start_postgres(cell.programs, cell.journal, cell.scratch, "postgres")
    with pytest.raises(ProofkitError, match="apt install redis-server"):
        databases.start_redis(cell.programs, "redis")


def test_the_newest_postgres_is_found_off_path(tmp_path, monkeypatch):
    for version in ("9.6", "16", "17"):
        (tmp_path / version).mkdir()
        for program in ("postgres", "initdb") if version != "17" else ("psql",):
            (tmp_path / version / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(databases, "_POSTGRES_FOLDERS", [f"{tmp_path}/*"])

    assert databases.postgres_folder() == tmp_path / "16"
