"""A fix that was not written for proofkit. Radicale itself is installed from the package index."""

import shutil

from tests.support.cli import cells, codes, prove
from tests.support.scenarios import sample_repo
from tests.support.tools import tool

OVER_HTTP = {
    'read_components")': 'read_components", armed=False)',
    'run.write(f"{CALENDAR}/{day}.ics", event(day))': (
        'server.put(f"/demo/work/{day}.ics", data=event(day), headers={"Authorization": "Basic ZGVtbzpkZW1v"}, '
        "expect=201)\n    run.arm()"
    ),
    'run.still("calendars", page)': "",
}


def test_the_released_fix_is_proven_but_not_behind_a_warmed_cache(tmp_path):
    """With uv, since pip would be nearly half of the time."""
    install = f"{tool('uv')} pip install --compile-bytecode --python .venv"
    cheaper = {"-m venv": "-m venv --without-pip", ".venv/bin/pip install": install}
    repo = sample_repo("radicale", tmp_path / "radicale", {"proof.py": cheaper})

    verdict = prove(repo, expect=0)

    assert verdict["verdict"] == "proven"
    assert {name: (cell["checks"][0]["actual"], cell["fired"]) for name, cell in cells(verdict).items()} == {
        "base-n0-r1": ("3 items", 0),
        "head-n0-r1": ("3 items", 0),
        "base-n1-r1": ("Error: 500 Internal Server Error", 1),
        "head-n1-r1": ("2 items", 1),
        "base-n3-r1": ("Error: 500 Internal Server Error", 1),
        "head-n3-r1": ("No items", 3),
    }

    scenario = (repo / "proof.py").read_text()
    for on_disk, over_http in OVER_HTTP.items():
        scenario = scenario.replace(on_disk, over_http)
    (repo / "proof.py").write_text(scenario)
    shutil.rmtree(tmp_path / "evidence")
    warmed = prove(repo, "--defects", "1", expect=4)

    assert codes(warmed)[0] == "fault-not-fired"
    assert {cell["checks"][0]["actual"] for cell in cells(warmed).values()} == {"3 items"}
