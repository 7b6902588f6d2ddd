from xml.etree import ElementTree

from proofkit._evidence.folder import Evidence
from proofkit._evidence.gates import GateFailure
from proofkit._judge import judge
from proofkit._report.junit import junit
from tests.report.folders import gate
from tests.support.evidence import cell, plan, proof


def suite(*proofs, gates=(), partial=False):
    verdict = judge(Evidence(proofs=proofs, gates=gates), partial=partial)
    return ElementTree.fromstring(junit(verdict, gates)).find("testsuite")


def results(of):
    return {case.get("name"): [each.tag for each in case if each.tag != "system-out"] for case in of}


def test_only_a_proof_that_holds_is_a_passing_test():
    refuted = proof(cell("head", 3, state="stuck"), of=plan(name="refuted"))
    doubtful = proof(cell("head", 3, fired=1), of=plan(name="doubtful"))
    written = suite(proof(), refuted, doubtful)
    assert results(written) == {"retries": [], "refuted": ["failure"], "doubtful": ["error"]}
    assert [written.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert written.find(".//failure").get("message") == "refuted: head-fails"
    assert written.find(".//error").text.startswith("fault-underfired: head-n3-r1: ")


def test_a_part_of_a_run_is_skipped():
    assert results(suite(proof(of=plan(part="--shard 1/2")), partial=True)) == {"retries": ["skipped"]}


def test_a_gate_fails_on_a_new_failure_and_does_not_pass_on_a_shared_one():
    gates = tuple(gate(GateFailure(test="t", status=status), command=status) for status in ("new", "shared", "fixed"))
    assert results(suite(gates=gates)) == {"new": ["failure"], "shared": ["skipped"], "fixed": []}


def test_a_gate_that_tested_nothing_is_an_error():
    assert results(suite(gates=(gate(untested=("No test was collected.",)),))) == {"pytest": ["error"]}
