"""The tools that run code. Each is proofkit's own command under a supervisor, so that it can be ended."""

import contextlib
import itertools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import anyio
from attrs import asdict, frozen

from proofkit._errors import ProofkitError
from proofkit._evidence import store
from proofkit._evidence.verdict import ProofVerdict
from proofkit._mcp.answer import Answer
from proofkit._mcp.arguments import ListFaultTargets, RunProof, RunSweep
from proofkit._mcp.progress import CallProgress
from proofkit._mcp.session import McpSession
from proofkit._processes.logs import DEFERRED, read_log
from proofkit._processes.standalone import deferred
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Supervised
from proofkit._report.pairs import COMPARE
from proofkit._secrets import Redactor

RUNS = "proof-runs"
_PYTHON = (sys.executable, "-P")  # -P: the agent can write in the working directory
# A command that is killed with its cleaner would leave its scratch, secrets and all, until proofkit's next run.
_CLEAN_UP = (*_PYTHON, "-c", "from proofkit._processes.scratch import reclaim_dead_runs as main; main()")
_STEP = re.compile(r"\S.*: (?:started|\w+ \([\d.]+ s\))")
_JUDGED = (0, 3, 4)  # the exit codes of a run that came to a verdict
_GRACE = 20  # seconds in which a cancelled run may report the cells that it had finished
_POLL = 0.1
_MOST_TARGETS = 400
_MOST_IMAGES = 6


@frozen
class _Finished:
    returncode: int
    output: str
    said: str  # its standard error, less the steps that went out as progress

    @property
    def failure(self) -> str:
        return self.said.removeprefix("Error: ") or f"proofkit {ending(self.returncode)} and said nothing."


class Proofs:
    def __init__(self, session: McpSession) -> None:
        self._session = session
        self._redactor = Redactor(session.secrets)
        self._numbers = itertools.count(1)
        self._one_at_a_time = anyio.Lock()

    async def targets(self, given: ListFaultTargets, progress: CallProgress) -> Answer:
        await progress.say("Reading the source")
        options = _options(given.model_dump(exclude={"paths"}))
        finished = await self._proofkit(["targets", "--json", *options, "--", *given.paths], progress)
        if finished.returncode:
            return Answer(error=finished.failure)
        targets = json.loads(finished.output)["targets"]
        notes = finished.said.splitlines()
        if targets[_MOST_TARGETS:]:
            notes.append(f"These are {_MOST_TARGETS} of {len(targets):,}. Narrow the list with paths or changed.")
        listed = [{key: value for key, value in each.items() if value is not None} for each in targets[:_MOST_TARGETS]]
        return Answer(facts={"targets": listed, "notes": notes})

    async def run(self, given: RunProof, progress: CallProgress) -> Answer:
        return await self._judged("run", given, progress)

    async def sweep(self, given: RunSweep, progress: CallProgress) -> Answer:
        return await self._judged("sweep", given, progress)

    async def _judged(self, command: str, given: RunProof | RunSweep, progress: CallProgress) -> Answer:
        async with progress.turn(self._one_at_a_time, "run"):
            await progress.say("Reading the scenario")
            folder = self._session.out / RUNS / str(next(self._numbers))
            options = _options(given.model_dump(exclude={"scenario"}) | {"out": folder, "json": True})
            named = ["--", given.scenario] if given.scenario else []
            try:
                finished = await self._proofkit([command, *options, *named], progress)
            finally:
                if judged := (folder / "verdict.json").is_file():
                    self._session.evidence.append(folder)
        if not judged:
            return Answer(error=finished.failure)
        return await anyio.to_thread.run_sync(
            _concluded, folder, finished, _findings if command == "sweep" else _verdict
        )

    async def _proofkit(self, arguments: Sequence[str], progress: CallProgress) -> _Finished:
        home = Path(tempfile.mkdtemp(prefix="command-", dir=self._session.scratch))
        output, errors = home / "stdout", home / "stderr"
        deferred.add(home / DEFERRED, _CLEAN_UP, home, "clean-up")
        supervised = await anyio.to_thread.run_sync(
            lambda: Supervised.start(
                [*_PYTHON, "-m", "proofkit", *arguments],
                env=self._environment(),
                cwd=self._session.options.repo,
                stdout=output,
                stderr=errors,
                deferred=home / DEFERRED,
            )
        )
        try:
            await self._follow(supervised, errors, progress)
        finally:
            with anyio.CancelScope(shield=True), contextlib.suppress(ProofkitError):  # the end of scratch tries again
                await anyio.to_thread.run_sync(supervised.stop, _GRACE)
        said = [line for line in read_log(errors).splitlines() if not _STEP.fullmatch(line)]
        return _Finished(supervised.returncode or 0, read_log(output), "\n".join(map(str.rstrip, said)).strip())

    def _environment(self) -> dict[str, str]:
        """A run redacts the credentials in its environment, so that is how it learns of the bearer."""
        browser = self._session.options.browser
        added = {"PROOFKIT_BROWSER": browser and _from_here(browser), "PROOFKIT_MCP_BEARER": self._session.bearer}
        return {**os.environ, "NO_COLOR": "1", **{name: value for name, value in added.items() if value}}

    async def _follow(self, supervised: Supervised, errors: Path, progress: CallProgress) -> None:
        with errors.open("rb") as log:
            running, unfinished = True, b""
            while running:
                await anyio.sleep(_POLL)
                running = supervised.running
                *lines, unfinished = (unfinished + log.read()).split(b"\n")
                for step in filter(_STEP.fullmatch, (line.decode(errors="replace") for line in lines)):
                    await progress.say(self._redactor.without_secrets(step))


def _options(values: dict[str, Any]) -> Iterator[str]:
    """A value is joined to its option, so that it cannot be taken for another."""
    for argument, value in values.items():
        name = argument.replace("_", "-")
        if value is True:
            yield f"--{name}"
        elif value:
            yield f"--{name}={','.join(map(str, value)) if isinstance(value, list) else value}"


def _from_here(program: str) -> str:
    return os.path.abspath(program) if os.path.exists(program) else program


def _concluded(folder: Path, finished: _Finished, outcome: Callable[[Path], dict[str, Any]]) -> Answer:
    comparisons = sorted(folder.glob(f"*/{COMPARE}/[!.]*"))
    # The controls go last, since they should show no difference.
    pictures = sorted((file for file in comparisons if file.suffix == ".png"), key=lambda file: file.name[:3] == "n0-")
    facts = {
        **outcome(folder),
        "images": list(map(str, pictures[:_MOST_IMAGES])),
        "comparisons": list(map(str, comparisons)),
        "evidence": str(folder),
        "report": str(folder / "report.md"),
    }
    return Answer(
        error=""
        if finished.returncode in _JUDGED
        else f"The run {ending(finished.returncode)}: its evidence may be partial.",
        facts=facts,
        text=finished.said,
        images=[file.read_bytes() for file in pictures[:_MOST_IMAGES]],
    )


def _verdict(folder: Path) -> dict[str, Any]:
    verdict = store.read_verdict(folder)
    return {"verdict": verdict.verdict, "proofs": list(map(_told, verdict.proofs))}


def _findings(folder: Path) -> dict[str, Any]:
    if not (swept := store.read(folder).sweep):
        return {"problem": "The sweep ended before it had a result.", "findings": []}
    findings = [asdict(each) | {"proof": str(folder / each.proof)} for each in swept.findings]
    return {"problem": swept.problem, "findings": findings, "unverified": swept.unverified}


def _told(proof: ProofVerdict) -> dict[str, Any]:
    return {
        "name": proof.name,
        "verdict": proof.verdict,
        "reasons": [{"code": each.code, "cell": each.cell, "message": each.message} for each in proof.reasons],
        "unverified": proof.unverified,
        "cells": {cell.id: cell.outcome for cell in proof.cells},
    }
