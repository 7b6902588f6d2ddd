"""The samples under scenarios/, as real repositories: base on main, head on the checked-out branch fix."""

import shutil
import tempfile
from pathlib import Path

from proofkit._setup.sample import write_repository
from tests.support.cli import ROOT

SCENARIOS = ROOT / "scenarios"

# Waits for whichever ending comes, so that a short window is as safe on a loaded machine as a long one.
_SETTLED = 'page.get_by_text(RESUMED).count() or "A background job crashed" in local.log()'
_FAST = {
    "proof.py": {
        "Pause(12)": "Pause(0.5)",
        "timeout=10": "timeout=60",
        "run.window(20)": f"run.until(lambda: {_SETTLED}, timeout=60)\n        run.window(1)",
    },
    "head/relay/delegation.py": {"RETRY_DELAYS = (1, 2)": "RETRY_DELAYS = (0.1, 0.2)"},
}


def edit(file, replacements):
    text = file.read_text()
    for old, new in replacements.items():
        assert old in text, f"{file.name} no longer holds {old}"
        text = text.replace(old, new)
    file.write_text(text)


def sample_repo(name, folder, edits=None):
    """Write scenarios/`name` to `folder`, which is new or empty. `edits` maps a file of the sample to {old: new}."""
    with tempfile.TemporaryDirectory() as temporary:
        sample = shutil.copytree(SCENARIOS / name, Path(temporary, name))
        for file, replacements in (edits or {}).items():
            edit(sample / file, replacements)
        write_repository(sample, folder)
    return folder


def fast_relay(folder):
    """The relay sample with short delays. It has the same cells, checks and media."""
    return sample_repo("relay", folder, _FAST)
