from pathlib import Path

import psutil
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import proofkit as pk
from proofkit._engine import capacity
from proofkit._engine.pairs import pairs_of
from proofkit._engine.request import Options, Request, Shard
from proofkit._scenario.select import LoadedProof


@pk.proof(faults=[pk.Fault("app:work")])
def template(run):
    pass


def request(counts, **options):
    proofs = [evolve(template, name=f"proof{index}", defects=tuple(each)) for index, each in enumerate(counts)]
    return Request(
        tuple(LoadedProof(each, "", ("", 0), Path(), {}) for each in proofs), None, Path(), Options(**options)
    )


@given(
    st.lists(st.sets(st.integers(1, 5), min_size=1), min_size=1, max_size=4),
    st.sampled_from([1, 2, 5, "auto"]),
    st.integers(1, 9),
)
def test_shards_split_every_pair_once_and_evenly(counts, repeat, of):
    whole = pairs_of(request(counts, repeat=repeat))
    shards = [pairs_of(request(counts, repeat=repeat, shard=Shard(number, of))) for number in range(1, of + 1)]
    assert sorted(repr(pair) for shard in shards for pair in shard) == sorted(map(repr, whole))
    assert all(pair.sides == ("base", "head") for pair in whole)
    assert max(map(len, shards)) - min(map(len, shards)) <= (3 if repeat == "auto" else 1)
    if repeat == "auto":
        assert all(len(shard) == 3 * len({(pair.proof, pair.defects) for pair in shard}) for shard in shards)


def test_every_count_has_its_first_repeat_before_any_has_a_second():
    order = [(pair.repeat, pair.defects) for pair in pairs_of(request([[1, 3]], repeat=2))]
    assert order == [(1, 1), (1, 3), (1, 0), (2, 1), (2, 3), (2, 0)]


def test_loaded_or_full_machine_admits_a_pair_only_when_nothing_runs(monkeypatch):
    for load, free, admitted in [(0, 2**40, True), (9, 2**40, False), (0, 2**28, False)]:
        monkeypatch.setattr(capacity, "_runnable_a_core", lambda load=load: load)
        monkeypatch.setattr(psutil, "virtual_memory", lambda free=free: type("Memory", (), {"available": free}))
        assert capacity.Capacity().admits(2, running=4) == admitted
        assert capacity.Capacity().admits(2, running=0)
