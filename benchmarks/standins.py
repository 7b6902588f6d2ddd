"""What a large HAR costs, and how well stand-ins learn. Run it as `python -m benchmarks.standins`."""

import base64
import json
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.saved import MAX_BYTES
from proofkit._standins.standins import StandIns
from tests.standins.exam import RECORDINGS, SERVERS, sit
from tests.standins.hars import ask, entry, har_text, pairs
from tests.standins.payments import Payments

HAR_BYTES = 200 * 10**6


def exams(standins: StandIns) -> None:
    for server in SERVERS:
        marks = Counter(
            mark[:2] for mark in sit(standins.open(server, RECORDINGS / f"{server}.har", learn=True), server)
        )
        scores = (
            f"{kind}s " + ", ".join(f"{marks[kind, mark]} {mark}" for mark in ("right", "withheld", "wrong"))
            for kind in ("write", "read")
        )
        print(f"{server}: {'; '.join(scores)}")


def long_session(entries: int) -> str:
    """Three in ten requests create an object, two update one, three read one, and two list or filter them."""
    call, dice, keys = Payments(), random.Random(1), []
    call("GET", "/charges")
    while len(call.entries) < entries:
        order, share = f"A-{dice.randrange(500)}", dice.random()
        if share < 0.3 or not keys:
            keys.append(call("POST", "/charges", {"amount": dice.randint(1, 5000), "order": order})[1]["id"])
        elif share < 0.5:
            call("PATCH", f"/charges/{dice.choice(keys)}", {"memo": f"Note {dice.random()}"})
        elif share < 0.8:
            call("GET", f"/charges/{dice.choice(keys)}")
        else:
            call("GET", dice.choice(["/charges", f"/charges?order={order}"]))
    return har_text(*call.entries)


def learning(standins: StandIns, folder: Path) -> None:
    for entries in (1_000, 10_000):
        (file := folder / "long.har").write_text(long_session(entries))
        began = time.process_time()
        standin = standins.open(f"long{entries}", file, learn=True)
        took = time.process_time() - began
        assert ask(standin, "/charges", '{"amount": 77, "order": "New"}').status == 201
        assert json.loads(ask(standin, "/charges?order=New").body)["data"][0]["amount"] == 77
        print(f"{entries:,} entries, read and learned from: {took:.1f} CPU-s")


def write_har(file: Path) -> int:
    """A long browsing session: by size a third each of JSON, scripts and images. Returns the number of entries."""
    rows = [{"id": row, "title": f"Item {row}", "url": f"/items/{row}?view=full", "done": True} for row in range(300)]
    contents = [
        {"mimeType": "application/json", "text": json.dumps(rows)},
        {"mimeType": "text/javascript", "text": "function add(a, b) { return a + b; }\n" * 700},
        {"mimeType": "image/png", "encoding": "base64", "text": base64.b64encode(os.urandom(20_000)).decode()},
    ]
    headers = {"Cookie": "sid=a-recorded-session", **{f"X-Header-{number}": "value" for number in range(15)}}
    count = 0
    with file.open("w") as har:
        har.write('{"log": {"entries": [')
        while har.tell() < HAR_BYTES:
            made = entry(f"/{count}", content=contents[count % 3], request={"headers": pairs(headers)})
            har.write(("," if count else "") + json.dumps(made, indent=2))
            count += 1
        har.write("]}}")
    return count


def large_har(standins: StandIns, folder: Path) -> None:
    count = write_har(file := folder / "large.har")
    began, busy, memory = time.perf_counter(), time.process_time(), psutil.Process().memory_info().rss
    standin = standins.open("large", file)
    assert ask(standin, f"/{count - 1}", Cookie="sid=another").status == 200
    took, busy = time.perf_counter() - began, time.process_time() - busy
    kept = (psutil.Process().memory_info().rss - memory) / 10**6
    print(f"200 MB HAR, {count} entries, to its first answer: {took:.1f} s ({busy:.1f} CPU-s), {kept:.0f} MB kept")

    os.truncate(file, MAX_BYTES + 1)
    began = time.perf_counter()
    try:
        standins.open("too-large", file)
    except UsageError:
        print(f"HAR over {MAX_BYTES // 2**20} MiB, to its refusal: {time.perf_counter() - began:.4f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, Loop() as loop, Ports() as ports:
        scratch = Path(temporary)
        with StandIns(Journal.begin(scratch / "journal"), loop, ports) as running:
            exams(running)
            learning(running, scratch)
            large_har(running, scratch)
