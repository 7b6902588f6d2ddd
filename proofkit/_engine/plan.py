"""A request, as the plan.json of each of its proofs."""

import importlib.metadata
import platform

import attrs

from proofkit._builds.conditions import inputs
from proofkit._builds.diff import changes_only_scenarios
from proofkit._engine.request import Request
from proofkit._evidence import codec
from proofkit._evidence.plan import Declaration, DeclaredFault, FaultKind, Plan
from proofkit._scenario.command import spelt
from proofkit._scenario.fault import Fault, alternatives, target_names
from proofkit._scenario.proof import ProofOptions
from proofkit._scenario.select import LoadedProof
from proofkit._scenario.target import Child, Client, File, Link, PageRequest, Peer
from proofkit._version import __version__

_KINDS: dict[type, FaultKind] = {
    Link: "link",
    File: "file",
    Peer: "peer",
    Client: "client",
    Child: "child",
    PageRequest: "page",
}


def plan_of(loaded: LoadedProof, request: Request) -> Plan:
    proof, sides, options = loaded.proof, request.sides, request.options
    declaration = _declaration(proof)
    commits = [(source.commit.sha, source.commit.tree) for source in (sides.base, sides.head)]
    inside = loaded.file.is_relative_to(sides.root)
    scenario = str(loaded.file.relative_to(sides.root)) if inside else loaded.file.name
    targets = [target for each in (*map(alternatives, proof.faults), *map(alternatives, proof.taps)) for target in each]
    plan = Plan(
        rules=codec.SCHEMA,
        name=proof.name,
        description=loaded.description,
        scenario=loaded.former.file if loaded.former else scenario,
        scenario_files=loaded.files,
        declaration=declaration,
        base=sides.base.commit,
        head=sides.head.commit,
        fingerprint=codec.digest([proof.name, loaded.files, codec.to_json(declaration), commits]),
        inputs=inputs(sides.base, sides.head, proof.build, proof.copy),
        only_scenarios_differ=changes_only_scenarios(sides, loaded.file, loaded.paths, targets),
        guard=loaded.guard,
        compared=loaded.compared,
        guard_change=loaded.former.change if loaded.former else None,
        changed=loaded.changed,
        counts=options.counts(proof),
        repeats=options.repeats,
        in_turn=proof.serial or not options.part,
        part=options.part,
        versions=versions(),
        warnings=tuple(sides.warnings),
    )
    selection = loaded.former.selected_by if loaded.former else f"{scenario}::{proof.name}"
    plan = attrs.evolve(plan, command=("proofkit", "run", selection, *_side_options(plan), *["--guard"] * plan.guard))
    if options.repeat == "auto":
        return attrs.evolve(plan, command=(*plan.command_for(plan.counts, 1), "--repeat=auto"))
    return attrs.evolve(plan, command=plan.command_for(plan.counts, plan.repeats))


def _declaration(proof: ProofOptions) -> Declaration:
    return Declaration(
        claim=proof.claim,
        defects=proof.defects,
        faults=tuple(map(_declared, proof.faults)),
        build=tuple(map(spelt, proof.build)),
        copy=proof.copy,
        taps=tuple(" or ".join(alternatives(tap)) for tap in proof.taps),
        pauses=tuple(" or ".join(each) for each in proof.pauses),
        serial=proof.serial,
        timeout=float(proof.timeout),
    )


def _declared(fault: Fault) -> DeclaredFault:
    arguments = ", ".join(f"{name}={value}" for name, value in _given(fault.effect).items())
    return DeclaredFault(
        kind="function" if alternatives(fault) else _KINDS[type(fault.target)],
        targets=target_names(fault),
        effect=f"{type(fault.effect).__name__}({arguments})",
        options={name: value for name, value in _given(fault).items() if name not in ("target", "effect")},
    )


def _given(record: attrs.AttrsInstance) -> dict[str, str]:
    """The arguments that differ from their defaults, as Python would spell them."""
    values = [(field, getattr(record, field.name)) for field in attrs.fields(type(record))]
    return {field.name: repr(value) for field, value in values if value != field.default}


def _side_options(plan: Plan) -> list[str]:
    base = "--base-dir=BASE_CHECKOUT" if plan.base.supplied else f"--base={plan.base.sha}"
    if plan.head.supplied:
        return [base, "--head-dir=HEAD_CHECKOUT"]
    return [base, "--dirty" if plan.head.dirty else f"--head={plan.head.sha}"]


def versions() -> dict[str, str]:
    return {
        "proofkit": __version__,
        "Python": platform.python_version(),
        "Playwright": importlib.metadata.version("playwright"),
        "system": f"{platform.system()} {platform.machine()}",
    }
