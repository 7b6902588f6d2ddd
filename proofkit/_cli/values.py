"""Reading the values of `proofkit run`'s options."""

import math
import re
from typing import Literal

import click

from proofkit._engine.request import Shard
from proofkit._scenario.proof import MAX_DEFECTS

_NUMBER = "[0-9]{1,9}"


def counts(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch(_NUMBER, word) and int(word) <= MAX_DEFECTS for word in words):
        raise click.BadParameter(f"{text!r} is not a list of defect counts up to {MAX_DEFECTS:,}, such as 1,3.")
    return tuple(map(int, words))


def repeat(text: str) -> int | Literal["auto"]:
    if text.strip().lower() == "auto":
        return "auto"
    if not re.fullmatch(_NUMBER, text.strip()) or not int(text):
        raise click.BadParameter(f"{text!r} is neither a number from 1 up nor auto.")
    return int(text)


def seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text.strip()) or not 0 < float(text) < math.inf:
        raise click.BadParameter(f"{text!r} is not a number of seconds above 0, such as 600.")
    return float(text)


def shard(text: str) -> Shard:
    match = re.fullmatch(rf"\s*({_NUMBER})\s*/\s*({_NUMBER})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not K/N with K from 1 to N, such as 2/3.")
    return Shard(int(match[1]), int(match[2]))
