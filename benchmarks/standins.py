"""What a large HAR costs, and how well stand-ins learn. Run it as `python -m benchmarks.standins`."""

import base64
import gc
import json
import os
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil

from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.saved import MAX_BYTES
from proofkit._standins import har
from proofkit._standins.learning.model import learn
from proofkit._standins.standins import StandIns
from tests.standins.exam import RECORDINGS, SERVERS, sit
from tests.standins.hars import ask, entry, exchange, har_text, pairs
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


def tagged_notes(entries: int) -> str:
    """Three in ten requests create a note, five read one, and two list them by tag or poll for new ones."""
    dice, notes, by_tag = random.Random(1), [], defaultdict(list)
    made = [exchange("GET", "/notes", None, [])]
    while len(made) < entries:
        share, tag = dice.random(), f"g{dice.randrange(entries // 10)}"
        if share < 0.3 or not notes:
            sent = {"title": f"t{len(made)}", "tag": tag}
            notes.append({"id": len(notes) + 1, **sent})
            by_tag[tag].append(notes[-1])
            made.append(exchange("POST", "/notes", sent, notes[-1], 201))
        elif share < 0.31:
            made.append(exchange("POST", "/notes", {"title": notes[0]["title"], "tag": tag}, {"title": "taken"}, 409))
        elif share < 0.8:
            note = dice.choice(notes)
            made.append(exchange("GET", f"/notes/{note['id']}", None, note))
        elif share < 0.9:
            since = max(len(notes) - 3, 0)
            made.append(exchange("GET", f"/notes?after_id={since}", None, notes[since:]))
        else:
            made.append(exchange("GET", f"/notes?tag={tag}", None, by_tag[tag]))
    return har_text(*made)


def learning(folder: Path) -> None:
    """Ten times the entries may take at most twelve times as long. The sizes take turns, for equal shares of time."""
    for session, listing, parameters in ((long_session, "GET /charges", 1), (tagged_notes, "GET /notes", 2)):
        seconds: dict[int, list[float]] = {2_000: [], 20_000: []}
        for entries in seconds:
            (folder / f"{entries}.har").write_text(session(entries))
        for entries in [*[2_000] * 10, 20_000] * 2:
            gc.collect()
            began = time.process_time()
            model = learn(har.read(folder / f"{entries}.har"))
            seconds[entries].append(time.process_time() - began)
            assert len(model.lists[listing].meanings) == parameters
            del model
        few, many = map(statistics.mean, seconds.values())
        print(f"{session.__name__}: {few:.2f} CPU-s for 2,000 entries, {many:.2f} for 20,000: {many / few:.1f}x")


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
            learning(scratch)
            large_har(running, scratch)
