import pytest

from proofkit._publish.storage import branch
from tests.publish.folders import comparisons, links
from tests.publish.github import error

REF = "heads/proofkit-evidence"


def push(github, name):
    """What another job's publishing does to the branch."""
    tip = github.tip(REF)
    github.git("read-tree", tip or "--empty")
    blob = github.git("hash-object", "-w", "--stdin", stdin=name.encode())
    github.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    commit = github.git("commit-tree", github.git("write-tree"), *(["-p", tip] if tip else []), "-m", name)
    github.git("update-ref", f"refs/{REF}", commit)


def shows_its_media(github, folder):
    return {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "gif", "mp4")


def test_the_branch_is_an_orphan_that_holds_only_the_media_shown(github, publish, folder):
    publish(folder)

    assert github.git("for-each-ref", "--format=%(refname)") == f"refs/{REF}"
    assert github.git("rev-list", "--count", REF) == "1"
    files = github.git("ls-tree", "-r", "--name-only", REF).splitlines()
    assert sorted(file[-3:] for file in files) == ["gif", "mp4", "png"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_lost_race_keeps_the_winners_files_and_uploads_nothing_twice(github, publish, folder, exists):
    names = iter(["first", "second", "third"])
    if exists:
        push(github, "older")
    github.fail("/git/refs", lambda: push(github, next(names)), times=3)

    publish(folder)

    assert {"first", "second", "third", "pr-7"} <= set(github.git("ls-tree", "--name-only", REF).splitlines())
    assert shows_its_media(github, folder)
    assert len(github.seen("blobs")) == 3


def test_a_protected_branch_ends_in_an_error(github, publish, folder):
    github.fail("/git/refs", error(422, "Repository rule violations found"), times=99)

    assert "exempt it" in publish(folder, expect=1).stderr
    assert not github.comments


def test_a_retry_uploads_only_the_rest(github, publish, folder):
    github.fail("blobs", error(500, "Oops"), skip=2, times=5)
    assert "sends only the rest" in publish(folder, expect=1).stderr
    github.requests.clear()

    publish(folder)

    assert len(github.seen("blobs")) == 1
    assert shows_its_media(github, folder)


def test_a_failed_comment_keeps_and_prints_the_links(github, publish, folder):
    github.fail("POST .*/comments", error(500, "Oops"), times=5)
    failed = publish(folder, expect=1)
    github.requests.clear()

    publish(folder)

    assert not github.seen("POST .*/git/")
    assert links(github.body) == links(failed.stderr)


def test_blobs_that_github_has_collected_are_sent_again(github, publish, folder):
    github.fail("trees", error(500, "Oops"), times=5)
    publish(folder, expect=1)
    (github.repo / "index").unlink(missing_ok=True)
    github.git("prune")

    publish(folder)

    assert shows_its_media(github, folder)


@pytest.mark.parametrize("made_again", [False, True])
def test_links_to_a_deleted_branch_are_not_used_again(github, publish, folder, made_again):
    publish(folder)
    github.git("update-ref", "-d", f"refs/{REF}")
    if made_again:
        push(github, "another")

    publish(folder)

    assert shows_its_media(github, folder)


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace("/blob/", "/other/")])
def test_a_damaged_record_of_uploads_is_not_believed(github, publish, folder, damage):
    publish(folder)
    (folder / "published.json").write_text(damage((folder / "published.json").read_text()))

    publish(folder)

    assert shows_its_media(github, folder)


def test_a_folder_that_cannot_hold_the_record_is_still_published(github, publish, folder):
    (folder / "published.json").mkdir()

    assert publish(folder).stderr.count("a retry will upload everything") == 1
    assert shows_its_media(github, folder)


def test_a_file_too_large_for_a_blob_is_not_sent(github, publish, folder, monkeypatch):
    monkeypatch.setattr(branch, "_LARGEST_BLOB", 100)

    assert "s3://" in publish(folder, expect=1).stderr
    assert not github.seen("POST")
