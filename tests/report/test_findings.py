"""The report of a sweep's findings, from the cells of its trials."""

import json
import shlex

import pytest
from attrs import evolve

from proofkit._builds.code_host import files_address
from proofkit._cli.summary import show_summary
from proofkit._evidence import store
from proofkit._evidence.code import Code, FileDiff, Hunk
from proofkit._evidence.events import Access, Aftermath, Call, Caution, Frame, PageState, Step, Tally
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.sweep import Place, Sweep, Trial
from proofkit._judge import judged_sweep
from proofkit._report.verify import verify
from tests.report.folders import picture, report, still
from tests.report.rendered import on_github, parsed, read, rows, text
from tests.support.evidence import cell, check, plan, write
from tests.support.repos import git, make_repo

HOST = "https://github.com/example/shop/blob"
CLICK = Step(name="click", label="click", kind="page", at=1, ended=2)
SORRY = {"complaints": ("Sorry @everyone",)}
# By function: its line, and what head's page shows. Base's says that it is sorry.
PLACES = {"load": (3, {"spinners": ("Loading…",)}), "save": (12, {"assurances": ("Saved",)})}
DIFF = FileDiff(base="my app.js", head="my app.js", hunks=(Hunk(base=12, head=12, lines=(" fetch()", "-ok", "+")),))


def run_of(side, repeat, variant="", call=None, **shown):
    writes = {"failed_writes" if call else "writes": ("POST /notes",)}
    return cell(
        side,
        int(bool(call)),
        repeat,
        variant=variant,
        run=f"{side} {variant} {repeat}",
        steps=(CLICK,),
        checks=(check("notes", 0 if call else 1, equals=1, step="click", at=3),),
        faults=(Tally(target="page", quota=1, calls=1, armings=(1,), log=(call,)),) if call else (),
        page_states=(PageState(page=0, step="click", is_lasting=True, **writes, **shown),),
        aftermath=Aftermath(),
    )


def swept(out, *, filmed=lambda each: each, head=None, **changes):
    cells, trials = [run_of(side, repeat) for side in ("base", "head") for repeat in range(1, 6)], []
    for name, (line, on_head) in PLACES.items():
        frame, access = Frame(name, "my app.js", line), Access("page", "request", "shop", "POST /notes", writes=True)
        call = Call(number=1, fired=True, at=1.5, phase="scenario", frames=(frame,), step="click", access=access)
        place = Place(calls={"base": call, "head": call}, frame=frame, distance=0, changed_line=13 * (name == "save"))
        schedules = {side: {"faults": [{"effect": {"is": "Reset"}}]} for side in place.calls}
        trials.append(trial := Trial(name=f"try{name}", place=place, failure="a 503 answer", schedules=schedules))
        for side, shown in {"base": SORRY, "head": on_head}.items():
            cells += [run_of(side, repeat, trial.name, call, **shown) for repeat in range(1, 6)]
            film = run_of(side, 1, trial.filmed, call, **shown)
            image = picture(*[(9, 9, 99, 99)] * (side == "head"))
            cells.append(filmed(evolve(film, stills=(still(out / "retries" / film.folder, image, "page"),))))
    made = plan(claim="unchanged", faults=(), rules=3, code=Code(files=(DIFF,)))
    made = evolve(made, head=evolve(made.head, **(head or {})), command=("proofkit", "--base=b", "--head=e"))
    write(out, ProofEvidence(plan=made, cells=store.in_order(cells)))
    sweep = Sweep(rules=3, scenario="retries", folder="my evidence", code_host=HOST, trials=tuple(trials))
    store.write_sweep(out, evolve(sweep, **changes), {})
    store.write_sweep(out, judged_sweep(store.read(out)), {})
    report(out)
    return out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return swept(tmp_path_factory.mktemp("repository") / "my evidence")


def test_the_comment_leads_with_the_worst_finding_its_line_and_its_picture(folder):
    page = on_github((folder / "report.md").read_text())
    assert [text(each) for each in page.findall("h3")[:2]] == [
        "❌ Regression · my app.js:12 in save",
        "❌ Regression · my app.js:3 in load",
    ]
    assert page.find("h3/a").get("href") == f"{HOST}/{'e' * 40}/my%20app.js#L12"
    assert page.find(".//img").get("src") == "retries/compare/regression_save-page.png"
    assert verify(folder) == []


def test_each_side_has_its_steps_its_values_and_its_outcome(folder):
    wrong = "✗ notes is 0, where it should be 1"
    assert rows(on_github((folder / "report.md").read_text()).find("table")) == [
        ["click", *(f"meets the failure\nthe page says “{said}”\n{wrong}" for said in ("Sorry @everyone", "Saved"))],
        ["Outcome", "⚪ fails cleanly", "❌ false success"],
    ]


def test_the_viewer_links_a_line_to_the_diff_or_else_to_the_code_host(folder):
    page = parsed((folder / "report.html").read_text())
    in_diff, elsewhere = (each.get("href") for each in page.findall(".//h2/a"))
    assert "Regression. Under a 503 answer" in text(page.find(f".//a[@id='{in_diff[1:]}']/.."))
    assert elsewhere == f"{HOST}/{'e' * 40}/my%20app.js#L3"


@pytest.mark.parametrize("changes", [{"head": {"dirty": True}}, {"code_host": ""}, {"code_host": "javascript:alert"}])
def test_no_link_leads_to_a_host_that_may_not_have_the_line(tmp_path, changes):
    assert on_github((swept(tmp_path, **changes) / "report.md").read_text()).find("h3/a") is None


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"faults": ()}, "went otherwise"),
        ({"stills": (), "cautions": (Caution(message="It flickers"),)}, "It flickers"),
    ],
)
def test_a_picture_that_is_unfit_or_missing_is_explained_and_the_finding_stays(tmp_path, changes, why):
    swept(tmp_path, filmed=lambda each: evolve(each, **changes))
    comment = (tmp_path / "report.md").read_text()
    assert "2 regressions" in comment
    assert why in read(comment)
    assert why in (tmp_path / "report.html").read_text()
    assert "![" not in comment


@pytest.mark.parametrize("is_inside", [True, False])
def test_the_printed_command_names_the_repository_only_from_outside_it(folder, capsys, monkeypatch, is_inside):
    monkeypatch.chdir(folder.parent if is_inside else folder.parent.parent)
    show_summary(store.read(folder), store.read_verdict(folder), folder, stderr=False)
    command = next(line for line in capsys.readouterr().out.split("\n") if "proofkit run" in line)
    file, repository = str(folder / "sweep-results/regression_save.py"), [f"--repo={folder.parent.name}"]
    assert shlex.split(command)[2:] == [file, *repository * (not is_inside), "--base=b", "--head=e"]


def test_sarif_has_what_github_requires_and_is_on_a_changed_line(folder):
    """Even for `load`, whose place knows of none."""
    (run,) = json.loads((folder / "sweep.sarif").read_text())["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 2
    for result in run["results"]:
        assert all(rules[result["ruleId"]][each]["text"] for each in ("shortDescription", "fullDescription", "help"))
        assert result["locations"][0]["physicalLocation"] == {
            "artifactLocation": {"uri": "my%20app.js"},
            "region": {"startLine": 13, "endLine": 13, "startColumn": 1, "endColumn": 2},
        }


def test_the_code_host_comes_from_origin_without_its_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example.com")
    repo = make_repo(tmp_path / "app", {"a": "1"}, {"a": "2"})
    assert files_address(repo) == ""
    for origin, address in {
        "git@github.com:example/shop.git": HOST,
        "https://me:token@github.com/example/shop/": HOST,
        "ssh://git@gitlab.com:22/a/b/c.js.git": "https://gitlab.com/a/b/c.js/-/blob",
        "https://git.example.com/a/b": "https://git.example.com/a/b/blob",
        "https://other.example.com/a/b": "",
        "/srv/git/shop.git": "",
    }.items():
        git(repo, "config", "remote.origin.url", origin)
        assert files_address(repo) == address
