"""Files that an earlier release stored, brought up to the present records."""

import re
from typing import Any

from proofkit._evidence.cell import Cell


def upgraded(data: dict[str, Any], kind: type) -> dict[str, Any]:
    return _cell_of_schema_1(data) if kind is Cell and data["schema"] == 1 else data


def _cell_of_schema_1(cell: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1.0 and 0.2.0 stored frames and processes as text."""
    faults = [{**tally, "log": [_call(call) for call in tally.get("log", ())]} for tally in cell.get("faults", ())]
    if aim := cell.get("aim"):
        frames = aim["frames"] and _frames(aim["frames"])
        aim = {**aim, "frames": frames, "uncounted": [_frames(each) for each in aim["spare"]]}
    return {**cell, "faults": faults, "aim": aim}


def _call(call: dict[str, Any]) -> dict[str, Any]:
    program, _, pid = call.get("process", "").rpartition(", pid ")
    frames = _frames(call.get("frames", ()))
    return {**call, "program": program, "pid": int(pid) if pid.isdecimal() else 0, "frames": frames}


def _frames(texts: list[str]) -> list[dict[str, Any]]:
    matches = ((text, re.fullmatch(r"(?P<function>.*?) \((?P<file>.+):(?P<line>\d{1,9})\)", text)) for text in texts)
    return [match.groupdict() if match else {"function": text} for text, match in matches]
