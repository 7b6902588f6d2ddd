import shutil

import pytest
from attrs import evolve

from proofkit._evidence import store
from proofkit._evidence.captures import Capture, Captures
from proofkit._evidence.events import Note
from proofkit._evidence.folder import CAPTURES
from proofkit._evidence.gates import GateFailure, GateResult
from tests.publish.description import Operation
from tests.publish.folders import comparisons, links, plain, reported, still
from tests.publish.github import ACTIONS, HANG_UP, NUMBER, REPOSITORY, error
from tests.support import evidence as made
from tests.support.cli import ROOT, proofkit


def refuted(folder):
    return plain(folder, made.cell("head", 3, state="stuck"))


def test_the_command_posts_one_comment_whose_links_give_the_media(github, folder):
    done = proofkit("publish", folder, "--pr", NUMBER, "--github-repo", REPOSITORY, expect=0)

    assert done.stdout.strip() == github.comments[0]["html_url"]
    assert "proven" in github.body.lower()
    assert "<details>" in github.body
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "gif", "mp4")
    proofkit("verify", folder, expect=0)


def test_the_stand_in_notices_what_the_description_forbids():
    operation = Operation("POST", "/repos/{owner}/{repo}/git/refs")

    assert not operation.request_problems({}, {"ref": "refs/heads/x", "sha": "1"})
    assert len(operation.request_problems({"mode": "x"}, {"ref": 1, "force": True})) == 4
    assert operation.response_problems(201, {"ref": "refs/heads/x"})
    assert operation.response_problems(418, {})


@pytest.mark.parametrize("login", [ACTIONS, "an-app[bot]", "a-maintainer"])
def test_only_our_own_comment_is_updated_whoever_else_has_its_marker(github, publish, tmp_path, login):
    github.login = login
    publish(plain(tmp_path / "first"))
    copied = github.comments.pop()["body"]
    for author in ("a-stranger", "another-app[bot]", *({ACTIONS} - {login})):
        github.comment(author, copied)
    github.comment(login, f"> {copied}")
    github.comment("deleted", copied)["user"] = None
    others = [comment["body"] for comment in github.comments]
    ours = github.comment(login, copied)

    publish(refuted(tmp_path / "second"))

    assert [comment["body"] for comment in github.comments[:-1]] == others
    assert github.comments[-1] is ours
    assert "refuted" in ours["body"].lower()


def test_the_comment_is_found_on_the_last_page(github, publish, tmp_path):
    publish(plain(tmp_path / "first"))
    ours = github.comments.pop()
    for number in range(205):
        github.comment("a-stranger", f"Remark {number}")
    github.comments.append(ours)

    publish(refuted(tmp_path / "second"))

    assert len(github.comments) == 206
    assert "refuted" in ours["body"].lower()


def test_each_set_of_proofs_has_its_own_comment_unless_they_share_a_name(github, publish, tmp_path):
    first, second = plain(tmp_path / "a", name="uploads"), plain(tmp_path / "b", name="downloads")
    publish(first)
    publish(second)
    assert len(github.comments) == 2

    publish(first, "--name", "ci --> <b>")
    publish(second, "--name", "ci --> <b>")

    assert len(github.comments) == 3
    assert "downloads" in github.comments[2]["body"]
    assert "<b>" not in github.comments[2]["body"].splitlines()[0]


def test_publishing_the_same_folder_again_writes_nothing(github, publish, folder):
    first = publish(folder)
    github.requests.clear()

    assert publish(folder).stdout == first.stdout
    assert {request.method for request in github.requests} == {"GET"}


def test_twins_left_by_a_race_become_one_comment(github, publish, tmp_path):
    publish(plain(tmp_path / "first"))
    github.comment(ACTIONS, github.body)

    publish(refuted(tmp_path / "second"))

    assert "refuted" in github.body.lower()


def test_a_comment_deleted_during_the_update_is_made_again(github, publish, tmp_path):
    publish(plain(tmp_path / "first"))
    github.fail("PATCH .*/comments", github.comments.clear)

    publish(refuted(tmp_path / "second"))

    assert "refuted" in github.body.lower()


@pytest.mark.parametrize("answer", [error(502, "Bad Gateway"), HANG_UP])
@pytest.mark.parametrize("obeyed", [True, False])
def test_a_lost_answer_leaves_exactly_one_comment(github, publish, tmp_path, answer, obeyed):
    github.fail("POST .*/comments", answer, obeyed=obeyed)

    done = publish(plain(tmp_path / "evidence"))

    assert [comment["html_url"] for comment in github.comments] == [done.stdout.strip()]


@pytest.mark.parametrize("longest", [65_536, 9_000])
def test_a_long_report_is_shortened_until_github_takes_it(github, publish, tmp_path, longest):
    github.longest_comment = longest
    notes = tuple(Note(name=f"note {number}", value="😀 word " * 150) for number in range(100))

    publish(plain(tmp_path / "evidence", *(made.cell(side, 3, notes=notes) for side in ("base", "head"))))

    assert "proven" in github.body.lower()
    assert "Shortened" in github.body
    assert github.body.count("<details>") == github.body.count("</details>")
    assert (len(github.seen("POST .*/comments")) == 1) == (longest == 65_536)


def test_a_server_that_finds_everything_too_long_ends_in_an_error(github, publish, tmp_path):
    github.longest_comment = 10

    assert "too long" in publish(plain(tmp_path / "evidence"), expect=1).stderr


def test_a_newer_head_is_told_to_the_user_and_to_the_reviewer(github, publish, tmp_path):
    folder = plain(tmp_path / "evidence")
    assert "Warning" not in publish(folder).stderr
    assert "WARNING" not in github.body
    github.head = "1234567" + "0" * 33

    done = publish(folder)

    for text in (done.stderr, github.body):
        assert "evidence is for eeeeeee, but the pull request's head is now 1234567" in text


@pytest.mark.parametrize("change", [{"dirty": True}, {"sha": "", "supplied": True}])
def test_uncommitted_files_are_not_passed_off_as_the_head(github, publish, tmp_path, change):
    publish(plain(tmp_path / "evidence", head=evolve(made.plan().head, **change)))

    assert "for uncommitted files" in github.body


def test_a_folder_of_gates_alone_is_published_and_updated(github, publish, tmp_path):
    sides = {"base": made.plan().base, "head": made.plan().head, "base_returncode": 0, "head_returncode": 1}
    for run in ("one", "two"):
        failure = GateFailure(test=f"test{run}", status="new", head="AssertionError")
        store.write_gate(tmp_path / run, GateResult(id=run, command="pytest", by="junit", failures=(failure,), **sides))
        publish(reported(tmp_path / run))

        assert f"test{run}" in github.body


def test_a_folder_of_captures_alone_is_published(github, publish, tmp_path):
    folder = tmp_path / "evidence"
    captures = [
        Capture(
            number=number,
            role=role,
            url="/cart",
            supplied_sha=sha,
            stills=(still(folder / CAPTURES, f"{number}/desktop.png", colour, "desktop"),),
        )
        for number, role, sha, colour in ((1, "before", "bbbbbbb", "red"), (2, "after", "eeeeeee", "blue"))
    ]
    store.write_captures(folder, Captures(captures=tuple(captures)))

    done = publish(reported(folder))

    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png")
    assert "Warning" not in done.stderr


@pytest.mark.parametrize(
    "file", ["retries/cells/head-n1-r1/stills/final.png", "retries/compare/n1-final.png", "verdict.json"]
)
def test_altered_evidence_is_not_published(github, publish, folder, file):
    (folder / file).write_bytes((folder / file).read_bytes().replace(b"proven", b"refuted") + b" ")

    assert "does not verify" in publish(folder, expect=1).stderr
    assert not github.requests


def test_a_picture_that_is_a_link_out_of_the_folder_is_not_uploaded(github, publish, folder, tmp_path):
    picture = folder / "retries/compare/n1-final.png"
    picture.symlink_to(picture.rename(tmp_path / "private.png"))

    publish(folder, expect=1)

    assert not github.seen("POST")


def test_a_part_of_a_run_is_refused_with_the_way_to_merge_it(github, publish, tmp_path):
    folder = made.write(tmp_path / "part", made.proof(of=made.plan(part="--shard 1/2"), without=["base-n1-r1"]))

    assert "proofkit report" in publish(reported(folder, partial=True), expect=2).stderr
    assert not github.requests


def test_a_verdict_that_todays_rules_overturn_is_published_only_after_its_remedy(github, publish, tmp_path):
    folder = shutil.copytree(ROOT / "tests/evidence/released/skips-its-control", tmp_path / "released")
    assert "proofkit report" in publish(folder, expect=1).stderr
    assert not github.requests

    proofkit("report", folder, expect=4)
    publish(folder)

    assert "inconclusive" in github.body.lower()


def test_a_dry_run_says_what_would_go_where_and_needs_no_token(github, publish, folder, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    before = set(folder.rglob("*"))

    shown = publish(folder, "--dry-run").stdout

    assert shown.count("to the branch proofkit-evidence of acme/shop") == 3
    assert "retries/compare/n1-follow.gif" in shown
    assert f"comment on acme/shop#7, through {github.url}" in shown
    assert not github.requests
    assert set(folder.rglob("*")) == before
