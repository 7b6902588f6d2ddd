"""Names, protocols and the model of the disk, on their own."""

import itertools
import os
import struct
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._faults.records import CodeRoots
from proofkit._faults.system.disk import Disk
from proofkit._faults.system.names import Names
from proofkit._faults.system.processes import python_frames
from proofkit._faults.system.protocols import Reader
from proofkit._secrets import Redactor, Secret

MYSQL_GREETING = b"\x4a\0\0\0\x0a8.0.36\0"
POSTGRES_OPENING = struct.pack("!II", 9, 196608) + b"\0"


def names(checkout="/app", secrets=(), included=()):
    roots = CodeRoots(checkout=Path(checkout), scratch=Path("/scratch"), repositories=(), scenario_files=())
    return Names(roots, "/scratch/.proofkit", included, Redactor(secrets).without_secrets)


def mysql(command, body=b"", sequence=0):
    return (len(body) + 1).to_bytes(3, "little") + bytes([sequence, command]) + body


def postgres(kind, *fields):
    body = b"".join(field + b"\0" for field in fields)
    return kind + struct.pack("!I", len(body) + 4) + body


def redis(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def tls(kind, body):
    return struct.pack("!BHH", kind, 0x303, len(body)) + body


def reader_of(protocol=""):
    reader = Reader(names())
    if protocol == "MySQL":
        reader.answered(MYSQL_GREETING)
        assert reader.sent(mysql(0x85, bytes(60), sequence=1)) is None
    elif protocol == "PostgreSQL":
        assert reader.sent(POSTGRES_OPENING) is None
    reader.answered(b"ok")
    return reader


def asked(reader, *requests):
    """The name of each, when each is answered."""
    return [((request := reader.sent(each)) and request.name, reader.answered(b"ok"))[0] for each in requests]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/app/data/notes.json", "data/notes.json"),
        ("/scratch/db.sqlite3", "db.sqlite3"),
        ("/scratch/_servers/web/home/.cache/index", "~/.cache/index"),
        ("/scratch/_commands/2/tmp/workdir/out", "$TMPDIR/{random}/out"),
        ("/app/.store.tmp-leaqgtcs/1.ics", ".store.{random}/1.ics"),
        ("/app/temp_aBcdEf/templatetags", "{random}/templatetags"),
        ("/app/1767175200000-7/a", "{random}-{random}/a"),
        ("/app/1767175200000-731/a", "{random}-{random}/a"),
        ("/app/store/4/3/d/43d06a11f2e4.lock", "store/{random}/{random}.lock"),
        ("/app/log-2026-01-31T10:00:00.txt", "log-{random}.txt"),
    ],
)
def test_a_file_is_named_from_the_folder_that_it_is_in(path, name):
    assert names().of_file(path) == name


@given(st.uuids() | st.integers(100) | st.binary(min_size=4, max_size=32).map(lambda each: f"0{each.hex()}"))
def test_an_id_leaves_no_trace_in_a_name(key):
    assert names().of_file(f"/app/orders/{key}.json") == "orders/{random}.json"
    assert names().of_request("GET", f"/orders/{key}/lines?at={key}") == "GET /orders/{random}/lines"


@given(st.from_regex(r"[g-z]{3}zq[-_./][0-9]{3,9}[-_./]qz[g-z]{3}", fullmatch=True), st.integers(0, 220))
def test_no_piece_of_a_secret_survives_in_a_name(secret, padding):
    knowing, before = names(secrets=[Secret("key", secret)]), "a" * padding
    spelt = knowing.of_file(f"/app/{before}/{secret}") + knowing.of_request("GET", f"/{before}/{secret}")

    assert "zq" not in spelt
    assert "qz" not in spelt


@pytest.mark.parametrize("checkout", ["/app", "/dev/shm/app", "/run/user/1000/app", "/home/me/.build_cache/app"])
def test_where_the_cell_lies_does_not_change_what_is_ignored(checkout):
    paths = ("notes.json", "app.py", "node_modules/a/data.json", ".git/index")

    assert [names(checkout).is_ignored(f"{checkout}/{path}") for path in paths] == [False, True, True, True]
    manifest = f"{checkout}/package.json"  # Node reads one for each module, but only the app writes one
    assert [names(checkout).is_ignored(manifest, is_read=reads) for reads in (True, False)] == [True, False]
    assert not names(checkout).is_own(f"{checkout}-other/notes.json")


@given(st.ip_addresses(v=4), st.booleans())
def test_only_this_machine_and_included_hosts_are_peers(address, is_mapped):
    host = f"::ffff:{address}" if is_mapped else str(address)
    is_here = address.packed[0] == 127 or not int(address)

    assert names().of_peer(host, 5432) == ("localhost:5432" if is_here else None)
    assert names(included=[str(address)]).of_peer(host, 5432) == f"{'localhost' if is_here else address}:5432"


@given(st.sampled_from(["", "MySQL", "PostgreSQL"]), st.data())
def test_no_bytes_break_a_reader(protocol, data):
    starts = [b"", b"*1\r\n$", b"GET /", b"\x16\x03\x01\0\x09\x01", b"P\0\0\0\x06", b"B\0\0\0\x04", b"\5\0\0\0\x17"]
    pieces = st.tuples(st.booleans(), st.sampled_from([*starts, b"\5\0\0\0\x16"]), st.binary(min_size=1))
    reader = reader_of(protocol)
    for is_answer, start, rest in data.draw(st.lists(pieces)):
        request = reader.answered(start + rest) if is_answer else reader.sent(start + rest)
        assert request is None or 0 < len(request.name) < 300


QUOTINGS = [
    ("PostgreSQL", lambda text: "'{}'".format(text.replace("'", "''"))),
    ("PostgreSQL", lambda text: "E'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))),
    ("PostgreSQL", lambda text: f"$tag${text}$tag$"),
    ("MySQL", lambda text: "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))),
    ("MySQL", lambda text: '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))),
]


@pytest.mark.parametrize(("protocol", "quoted"), QUOTINGS)
@given(st.lists(st.sampled_from(["'", '"', "\\", "--", "/*", "*/", "\n", " from hunter ", "x" * 3980])).map("".join))
def test_a_text_in_a_statement_never_becomes_its_name(protocol, quoted, text):
    statement = f"select {quoted(text)} from orders".encode()
    [name] = asked(reader_of(protocol), mysql(3, statement) if protocol == "MySQL" else postgres(b"Q", statement))

    assert name == "SELECT orders" or (len(statement) > 4000 and "SELECT orders".startswith(name))


def test_postgres_remembers_prepared_statements():
    prepare = postgres(b"P", b"s1", b'/* app */ UPDATE "stock" SET n = $1') + postgres(b"H")
    run = postgres(b"B", b"", b"s1") + postgres(b"E", b"") + postgres(b"S")
    requests = prepare, run, postgres(b"Q", b"commit"), run, postgres(b"X")

    assert asked(reader_of("PostgreSQL"), *requests) == [None, "UPDATE stock", "COMMIT", "UPDATE stock", None]


def test_mysql_knows_a_statement_by_the_servers_number_and_after_a_close_that_gets_no_answer():
    reader, number = reader_of("MySQL"), struct.pack("<I", 41)
    assert reader.sent(mysql(0x16, b"insert into `orders` values (?)")) is None
    reader.answered(mysql(0, number + bytes(7), sequence=1))
    assert asked(reader, mysql(0x17, number)) == ["INSERT orders"]
    assert reader.sent(mysql(0x19, number)) is None
    together = mysql(0x16, b"delete from carts") + mysql(0x17, b"\xff" * 4)

    assert asked(reader, mysql(3, b"COMMIT"), mysql(0x19, number) + together) == ["COMMIT", "DELETE carts"]


def test_a_mysql_query_whose_length_spells_the_start_of_tls_is_still_read():
    query = mysql(3, b"select 1 from orders".ljust(0x316 - 1))

    assert query.startswith(b"\x16\x03")
    assert asked(reader_of("MySQL"), query) == ["SELECT orders"]


@given(st.binary() | st.just(redis(b"FLUSHALL")))
def test_redis_is_named_by_the_first_real_command_whatever_the_values(value):
    greeting = redis(b"AUTH", value) + redis(b"client", b"setname", value)

    assert reader_of().sent(greeting) is None
    assert reader_of().sent(greeting + redis(b"get", value)) == ("GET", "Redis", False)
    assert reader_of().sent(redis(b"GET", value) + redis(b"GETDEL", value)) == ("GET", "Redis", True)


@pytest.mark.parametrize("opening", [b"", b"\x20\0\0\x01" + bytes(32)], ids=["plain", "MySQL"])
@given(st.sampled_from([tls(22, bytes(40)), tls(23, bytes(53))]), st.lists(st.integers(0, 400), max_size=4))
def test_tls_counts_one_request_however_its_records_are_split(opening, finished, cuts):
    reader = Reader(names())
    assert asked(reader, opening + tls(22, b"\x01" + b"\x17\x03" * 900)) == [None]
    rest = tls(20, b"\x01") + finished + tls(23, bytes(30)) + tls(23, bytes(200))
    ends = [0, *sorted(cuts), len(rest)]
    requests = [reader.sent(rest[start:end]) for start, end in itertools.pairwise(ends) if rest[start:end]]
    reader.answered(tls(23, bytes(99)))

    assert [each.protocol for each in requests if each] == ["TLS"]
    assert reader.sent(tls(23, bytes(19))) is None  # an alert


def test_an_upload_that_waits_to_be_asked_for_is_one_request():
    reader = reader_of()
    assert reader.sent(b"PUT /photo HTTP/1.1\r\nExpect: 100-continue\r\n\r\n") == ("PUT /photo", "HTTP", True)
    reader.answered(b"HTTP/1.1 100 Continue\r\n\r\n")

    assert asked(reader, b"the photo", b"GET / HTTP/1.1\r\n") == [None, "GET /"]


NAMES = st.sampled_from("abc")


@given(st.lists(st.tuples(st.sampled_from(["append", "append", "empty", "sync", "rename", "remove"]), NAMES, NAMES)))
def test_a_power_cut_leaves_each_file_as_it_was_last_synced(operations):
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary).resolve() / "app").mkdir()
        disk, on_disk = Disk(folder.parent / "disk"), {"a": "old"}
        (folder / "a").write_text("old")
        for number, (operation, name, other) in enumerate(operations):
            file = folder / name
            file.touch()
            on_disk.setdefault(name, "")
            if operation == "append":
                disk.writing(str(file), synced=False)
                file.write_text(file.read_text() + str(number))
            elif operation == "empty":
                disk.truncating(str(file), 0)
                file.write_text("")
                on_disk[name] = ""
            elif operation == "sync":
                disk.syncing(str(file))
                on_disk[name] = file.read_text()
            elif operation == "rename":
                disk.renaming(str(file), str(folder / other))
                os.replace(file, folder / other)
                on_disk[other] = on_disk.pop(name)
            else:
                disk.removing(str(file))
                file.unlink()
                del on_disk[name]
        disk.cut_power(undo_renames=False)

        assert {file.name: file.read_text() for file in folder.iterdir()} == on_disk


@given(st.lists(st.tuples(NAMES, NAMES)))
def test_undoing_renames_gives_back_the_folder_as_it_was(renames):
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary).resolve() / "app").mkdir()
        disk = Disk(folder.parent / "disk")
        for name in "ab":
            (folder / name).write_text(name)
        for source, target in renames:
            if (folder / source).exists():
                disk.renaming(str(folder / source), str(folder / target))
                os.replace(folder / source, folder / target)
        disk.cut_power(undo_renames=True)

        assert {file.name: file.read_text() for file in folder.iterdir()} == {"a": "a", "b": "b"}


def test_the_hook_of_an_installed_proofkit_is_no_library_of_the_apps():
    files = ("proofkit/_faults/hooks/python/_proofkit_hook/origins.py", "dav/server.py")
    dump = "".join(f'  File "/venv/lib/python3.11/site-packages/{file}", line 3 in start\n' for file in files)
    assert [frame.file for frame in python_frames(dump, "/app", "/app")] == ["dav/server.py"]


@pytest.mark.parametrize(
    ("folder", "mode", "name"),
    [
        ("stage-Xk2aBq", 0o700, "data/{random}/notes"),
        (".newqZwErT", 0o700, "data/{random}/notes"),
        ("private", 0o700, "data/private/notes"),
        ("Photos", 0o755, "data/Photos/notes"),
    ],
)
def test_a_folder_of_mkdtemps_has_the_same_name_in_every_cell(tmp_path, folder, mode, name):
    (made := tmp_path / "data" / folder).mkdir(mode, parents=True)
    roots = CodeRoots(checkout=tmp_path, scratch=Path("/scratch"), repositories=(), scenario_files=())
    assert Names(roots, "/ours", (), str).of_file(f"{made}/notes") == name


@pytest.mark.parametrize(("file", "name"), [("notes.qwerty", "{random}"), ("app.log.1", "app.log.1")])
def test_a_file_that_is_made_exclusively_keeps_a_name_that_cannot_be_random(file, name):
    (known := names()).note_exclusive(f"/app/{file}")
    assert known.of_file(f"/app/{file}") == name
