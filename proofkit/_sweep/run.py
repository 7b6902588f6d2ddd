"""A whole sweep: discover the places, try the failures, and confirm each finding with a proof."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import astuple, evolve

from proofkit._engine.request import Invocation
from proofkit._engine.result import Result
from proofkit._engine.run import RunSession, prove
from proofkit._engine.sealing import Sealer
from proofkit._errors import UsageError
from proofkit._evidence import store
from proofkit._evidence.sweep import ONE_SHARD, Finding, Sweep, SweptPlace
from proofkit._evidence.verdict import ProofVerdict
from proofkit._judge import judge
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import LoadedProof
from proofkit._scenario.target import describe
from proofkit._secrets import Redactor
from proofkit._sweep.explore import Explorer, Unsteady
from proofkit._sweep.proofs import HAPPY_PATH, suspects
from proofkit._sweep.trials import Trial
from proofkit.progress import Notice

_EXPLORING = 0.8  # of the budget; the rest is for confirming
_LOADER = '''"""The original holds a secret, so it is not copied. Run the proofs from the folder where the sweep ran."""

import runpy

globals().update(runpy.run_path({original!r}))
'''


def sweep(invocation: Invocation, *, head_only: bool) -> Result:
    asked = invocation.options
    options = evolve(
        asked, side="head" if head_only else None, repeat=1, budget=asked.budget and asked.budget * _EXPLORING
    )
    with owned_scratch() as proofs:
        with ExitStack() as stack:
            session = RunSession.begin(evolve(invocation, options=options), stack)
            happy_path, sides = _happy_path(session.request.loaded), session.request.sides
            explorer = Explorer(session)
            record = Sweep(
                scenario=happy_path.proof.name,
                head_only=head_only,
                shard=astuple(asked.shard) if asked.shard else None,
            )
            try:
                explorer.explore(explorer.discover())
            except Unsteady as problem:
                record = evolve(record, problem=str(problem))
            found = list(suspects(explorer.trials, happy_path.proof, explorer.usual))
            redactor = Sealer(session.request, session.scratch).redactor(explorer.executor.journals)

        originals = {_copied_name(happy_path, name): happy_path.file.parent / name for name in happy_path.files}
        files = {name: file.read_bytes() for name, file in originals.items()}
        files |= {f"{suspect.finding.name}.py": suspect.source.encode() for suspect in found}
        for name, content in files.items():
            store.write_atomically(proofs / name, content)
        record = evolve(
            record,
            findings=tuple(suspect.finding for suspect in found),
            places=tuple(_map(explorer.trials)),
            cells=explorer.cells,
            unverified=tuple(_gaps(record, explorer.trials, interrupted=invocation.front_end.cancelled)),
        )
        if found:
            invocation.front_end.tell(Notice(f"Confirming each of {len(found)} findings with a proof."))
        return prove(
            evolve(
                invocation,
                paths=[
                    f"{proofs / HAPPY_PATH}.py::{record.scenario}",
                    *(str(proofs / f"{each.name}.py") for each in record.findings),
                ],
                resolve=lambda not_app: evolve(sides, warnings=()),  # they have been shown
                options=evolve(asked, side=options.side, shard=None, budget=None, rebuild=False),
                before_judging=lambda folder: _keep_confirmed(folder, record, files, originals, redactor),
            )
        )


def _happy_path(loaded: Sequence[LoadedProof]) -> LoadedProof:
    plain = [each for each in loaded if not each.proof.faults]
    if len(plain) != 1:
        names = ", ".join(each.proof.name for each in plain)
        remedy = f"Name one as FILE::NAME: {names}." if plain else "`proofkit init` writes one."
        raise UsageError(f"A sweep takes one happy path: a proof that declares no fault. {remedy}")
    return plain[0]


def _copied_name(happy_path: LoadedProof, name: str) -> str:
    if ".." in Path(name).parts:
        raise UsageError(f"The happy path imports {name}, so it cannot be copied beside a finding. Move that file.")
    return f"{HAPPY_PATH}.py" if name == happy_path.file.name else name


def _map(trials: Sequence[Trial]) -> Iterator[SweptPlace]:
    by_place = defaultdict(list)
    for trial in trials:
        by_place[id(trial.place)].append(trial)
    for first, *others in by_place.values():
        place, tried = first.place, tuple(trial.told() for trial in (first, *others))
        yield SweptPlace(
            frames=tuple(map(str, place.frames)), server=place.server, target=describe(place.edge.target), tried=tried
        )


def _gaps(record: Sweep, trials: Sequence[Trial], *, interrupted: bool) -> Iterator[str]:
    if record.shard:
        yield f"{ONE_SHARD} ({record.shard[0]}/{record.shard[1]}). Merge them all with `proofkit report DIR...`."
    if not trials and not record.problem:
        yield "The happy path reached no place at which the app can fail. Have it use more of the app."
    of_all, why = f"of {len(trials):,} failures", "it was interrupted" if interrupted else "--budget ran out"
    if untried := sum(not trial.is_over for trial in trials):
        yield f"{untried:,} {of_all} were left untried, since {why}."
    if unknown := sum(None in trial.reactions.values() for trial in trials):
        yield f"{unknown:,} {of_all} tell nothing: their cell broke, or they did not land on their place."


def _keep_confirmed(
    folder: Path, record: Sweep, files: Mapping[str, bytes], originals: Mapping[str, Path], redactor: Redactor
) -> None:
    verdicts = {proof.name: proof for proof in judge(store.read(folder), partial=record.head_only).proofs}
    confirmed = [each for each in record.findings if _is_confirmed(each, verdicts[each.name], record.head_only)]
    gaps, kept = list(record.unverified), dict(files)
    for each in (each for each in record.findings if each not in confirmed):
        why = next(
            (reason.code for reason in verdicts[each.name].reasons), verdicts[each.name].verdict or "head passed"
        )
        seen = f"{each.target} looked like a {each.kind} under {each.failure}"
        gaps.append(f"{seen}, but its proof did not confirm that ({why}).")
        shutil.rmtree(folder / each.name)
        del kept[f"{each.name}.py"]
    for name in [name for name in kept if redactor.finds(kept[name].decode(errors="replace"))]:
        if name.endswith(".py") and name in originals:
            kept[name] = _LOADER.format(original=redactor.without_secrets(os.path.relpath(originals[name]))).encode()
        else:
            kept[name] = redactor.without_secrets(kept[name].decode(errors="replace")).encode()
            gaps.append(f"{name} held a secret, which is redacted in this copy. Put it back to run the proofs again.")
    record = evolve(record, findings=tuple(confirmed), unverified=tuple(gaps))
    store.write_sweep(folder, redactor.record(record), kept if confirmed else {})


def _is_confirmed(finding: Finding, proof: ProofVerdict, head_only: bool) -> bool:
    if head_only:  # one side gets no verdict, so its cells must tell
        return all(
            cell.outcome == "bug" and cell.fired if cell.defects else cell.outcome == "pass" for cell in proof.cells
        ) and any(cell.defects for cell in proof.cells)
    if finding.kind == "weakness" and any(
        cell.defects and cell.outcome == "pass" for cell in proof.cells if cell.side == "base"
    ):
        return False
    return proof.verdict == ("proven" if finding.kind == "fix" else "refuted")
