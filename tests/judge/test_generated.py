"""A quick set of the apps on which benchmarks/verdicts.py measures the judge."""

import proofkit
from tests.judge.generated import FIXES, LOOK_ALIKES, App, Fetch, generate, is_unsound, repository, server_app

PRICE, OTHER = Fetch("price"), Fetch("currency", "fallback")
CALL_MOVED_PAST_ONE_JUST_LIKE_IT = App(
    "moved", "python", "nothing", "unused", "later", 1, (PRICE, OTHER), (Fetch("price", when="later"), OTHER)
)
WARM_UP_SHARES_ITS_SITE, SECOND_DEFECT_SHOWS_ELSEWHERE, RENAMED_BESIDE_ANOTHER = 10184, 4616, 19
HARD_SEEDS = (WARM_UP_SHARES_ITS_SITE, SECOND_DEFECT_SHOWS_ELSEWHERE, RENAMED_BESIDE_ANOTHER)
SEEN_ONLY_IN_THE_DIFF = (60014, 60698, 60950)


def test_real_fixes_are_proven_and_their_look_alikes_are_not(tmp_path):
    apps = list({app.change: app for app in (*map(generate, range(100, 2000)), *map(server_app, range(100)))}.values())
    apps += [CALL_MOVED_PAST_ONE_JUST_LIKE_IT, *map(server_app, HARD_SEEDS + SEEN_ONLY_IN_THE_DIFF)]
    assert {app.change for app in apps} == {*FIXES, *LOOK_ALIKES, "page noise", "refactoring"}
    repo = repository(tmp_path / "apps", apps)
    result = proofkit.run(repo / "proofs", repo=repo, out=tmp_path / "evidence")
    proven = {proof.name for proof in result.proofs if proof.verdict == "proven"}
    assert proven == {app.name for app in apps if app.is_fixed}
    by_name = {app.name: app for app in apps}
    assert not [proof.name for proof in result.proofs if is_unsound(by_name[proof.name], proof)]
