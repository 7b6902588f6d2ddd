"""How long a run's processes and scratch outlive a signal to proofkit. Run it as `python -m benchmarks.teardown`.

The cell holds nine awkward children (some ignore SIGTERM), an agent, a server, Chromium and a recording.
With `--kills N` it sends SIGKILL to N runs instead, each at a seeded moment, and counts those that leave anything.
"""

import argparse
import signal
import statistics
import tempfile
import time
from pathlib import Path

from tests.end_to_end import seeded_kills
from tests.end_to_end.test_nothing_left import BadDay
from tests.processes.watch import alive

ROUNDS = 5


def measure(number: signal.Signals) -> tuple[int, float, float]:
    """How many processes there were, and the seconds until the last had ended and until scratch was gone."""
    with tempfile.TemporaryDirectory() as folder:
        day = BadDay(Path(folder))
        assert day.comes_up(), day.output()
        # The cleaner stays until scratch is removed.
        processes = set(day.started) - set(day.named("standalone/__main__.py cleaner"))
        began = time.monotonic()
        day.popen.send_signal(number)
        while alive(processes):
            time.sleep(0.02)
        ended = time.monotonic()
        while day.scratch.exists():
            time.sleep(0.02)
        removed = time.monotonic()
        day.popen.wait()
        day.assert_nothing_left()
        return len(processes), ended - began, removed - began


def main() -> None:
    print(f"{'signal':8} {'processes':>9} {'gone, median':>13} {'gone, worst':>12} {'scratch, worst':>15}")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        counts, ended, removed = zip(*(measure(number) for _ in range(ROUNDS)), strict=True)
        median = statistics.median(ended)
        print(f"{number.name:8} {max(counts):9} {median:11.2f} s {max(ended):10.2f} s {max(removed):13.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, metavar="N")
    if kills := parser.parse_args().kills:
        seeded_kills.main(kills)
    else:
        main()
