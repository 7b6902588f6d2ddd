"""Scores a stand-in that learned from NAME.har against what the real server answered in NAME.exam.json.

Both were recorded from the same initial state. An answer is right if its status, body and the step's headers are the
real server's. An id that the server chose may be any other, and a member in `clocks` need only have the same form.
"""

import json
import re
from pathlib import Path

from tests.standins.hars import ask

RECORDINGS = Path(__file__).with_name("recordings")
SERVERS = sorted(file.stem for file in RECORDINGS.glob("*.har"))


def sit(standin, server):
    """For each step: "read" or "write"; "right", "withheld" or "wrong"; and what was seen."""
    exam, ids = json.loads((RECORDINGS / f"{server}.exam.json").read_text()), {}
    for step in exam["steps"]:
        path, body = _renamed([step["path"], step.get("body")], ids)
        answer = ask(standin, path, body and json.dumps(body), method=step["method"], Content_Type="application/json")
        kind, given = "read" if step["method"] == "GET" else "write", _parsed(answer.body.decode())
        if answer.headers["X-Proofkit-Withheld"]:
            yield kind, "withheld", f"{step['method']} {path}: {given['error']}"
            continue
        if "makes" in step and answer.status < 300:
            ids[_at(step["answer"], step["makes"])] = _at(given, step["makes"])
        wanted = step.get("headers", {})
        headers = {name: (answer.headers[name] or "").replace(standin.url, exam["origin"]) for name in wanted}
        real = _comparable([step["status"], *_renamed([wanted, step["answer"]], ids)], exam["clocks"])
        seen = _comparable([answer.status, headers, given], exam["clocks"])
        yield kind, "right" if seen == real else "wrong", f"{step['method']} {path}:\n  real  {real}\n  given {seen}"


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _at(value, keys):
    return _at(value[keys[0]], keys[1:]) if keys else value


def _renamed(value, ids):
    """The value with the stand-in's ids for the real server's. In an exam a new id equals no other number or word."""
    if isinstance(value, dict):
        return {key: _renamed(each, ids) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, ids) for each in value]
    if isinstance(value, str) and (spelt := {str(real): str(given) for real, given in ids.items()}):
        return re.sub(rf"(?<![\w.])({'|'.join(map(re.escape, spelt))})(?!\w)", lambda id: spelt[id[1]], value)
    return ids.get(value, value) if type(value) is int else value


def _comparable(value, clocks, key=None):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_comparable(value[name], clocks, name)}" for name in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_comparable(each, clocks) for each in value) + "]"
    return re.sub(r"\d", "9", json.dumps(value)) if key in clocks else json.dumps(value)
