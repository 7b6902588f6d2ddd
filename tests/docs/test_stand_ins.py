from tests.standins.hars import entry, har_text
from tests.support.cli import codes, proofkit, prove
from tests.support.docs import examples
from tests.support.repos import make_repo
from tests.support.scenarios import SCENARIOS

KEY = "the-recorded-api-key"
CONVERT = f"""
    import json, os, sys, urllib.error, urllib.request

    def get(path):
        return json.load(urllib.request.urlopen(os.environ["RATES_URL"] + path))

    try:
        get("/usage?api_key={KEY}")
    except urllib.error.HTTPError:
        pass
    rate = get(f"/latest?api_key={KEY}&from={{sys.argv[2]}}")["USD"]
    print(f"{{float(sys.argv[1]) * rate:.2f}}")
"""


def test_example_is_served_and_the_report_lists_its_requests_without_the_key(tmp_path):
    scenario, _ = examples("stand-ins.md", "python")
    har = har_text(entry(f"/latest?from=EUR&api_key={KEY}", '{"USD": 1.25}'))
    repo = make_repo(tmp_path / "repo", {"proof.py": scenario, "rates.har": har, "convert.py": CONVERT}, {"change": ""})
    verdict = prove(repo, expect=0)
    assert (verdict["verdict"], codes(verdict)) == ("unchanged", [])
    report = (tmp_path / "evidence" / "report.md").read_text()
    assert "GET /latest?api_key=[secret:api_key]&from=EUR" in report
    assert "path-not-recorded" in report
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / "evidence").rglob("*") if file.is_file())


def test_example_that_learns_is_the_checkout_sample_and_the_command_explains_its_har():
    assert (SCENARIOS / "checkout/proof.py").read_text().endswith(examples("stand-ins.md", "python")[1])
    _, *arguments = examples("stand-ins.md", "sh")[0].split()
    printed = proofkit(*arguments, cwd=SCENARIOS / "checkout", expect=0).stdout
    assert "POST /charges gives the same object again for the same idempotency-key (200)." in printed
