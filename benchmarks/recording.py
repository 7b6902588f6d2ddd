"""What recording a page costs: Playwright's `record_video`, trimmed to the block, beside proofkit's recorder.

    python -m benchmarks.recording [--seconds 20] [--rounds 3] [--memory]

CPU time is that of every process (Python, Playwright's driver, Chromium, ffmpeg) from the opening of the page to the
finished MP4. The browser's launch is left out on both sides. Each figure is the median of the rounds.
"""

import argparse
import io
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import imageio_ffmpeg
import psutil
from PIL import Image
from playwright.sync_api import sync_playwright

from proofkit._browser import find
from proofkit._ffmpeg import ffmpeg
from tests.browser.rig import rigged
from tests.browser.site import Site
from tests.browser.video import luma_psnr

SIZE = (1280, 800)
SCENES = {"with its spinner": "/scene.html", "without it": "/scene.html?still"}
TARGETS = {"with its spinner": 0.55, "without it": 0.2}


class Meter:
    """Samples every descendant, since Chromium's are not all waited for."""

    def __init__(self):
        self.cpu = 0.0
        self.peak_mb = {}
        self._times = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def start(self):
        self._sample()
        self._before = sum(self._times.values())
        self._thread.start()

    def stop(self):
        self._done.set()
        self._thread.join()

    def aside(self, work):
        """Do something that is not part of recording."""
        self._sample()
        before = sum(self._times.values())
        result = work()
        self._sample()
        self._before += sum(self._times.values()) - before
        return result

    def _run(self):
        while not self._done.wait(0.05):
            self._sample()
        self._sample()
        self.cpu = sum(self._times.values()) - self._before - time.thread_time()

    def _sample(self):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            with suppress(psutil.Error), process.oneshot():
                self._times[process.pid] = sum(process.cpu_times()[:2])
                kind = "ffmpeg" if "ffmpeg" in process.name() else "Python" if process.pid == os.getpid() else None
                if kind:
                    self.peak_mb[kind] = max(self.peak_mb.get(kind, 0), process.memory_info().rss / 1e6)


def play(page, seconds):
    """The block: a change every few seconds, while the scenario sleeps. Returns when each happened."""
    began = time.time()
    page.evaluate("(times) => go(times)", [step * 2.37 for step in range(1, int((seconds - 1) / 2.37) + 1)])
    time.sleep(max(0, began + seconds - time.time()))
    return [moment - began for moment in page.evaluate("log")]


def baseline(folder, path, seconds, meter):
    with Site() as site, playwrights_ffmpeg(folder), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find.find_browser(None))
        meter.start()
        size = dict(zip(("width", "height"), SIZE, strict=True))
        context = browser.new_context(viewport=size, record_video_dir=folder, record_video_size=size)
        page = context.new_page()
        opened = time.time()
        page.goto(site.url + path)
        offset = time.time() - opened
        changes = play(page, seconds)
        still = meter.aside(page.screenshot)
        context.close()
        webm = page.video.path()
        browser.close()
    encode = ["-t", str(seconds), "-c:v", "libx264", "-preset", "veryfast", "-crf", "20", "-pix_fmt", "yuv420p"]
    ffmpeg("-ss", str(offset), "-i", webm, *encode, folder / "video.mp4")
    return folder / "video.mp4", changes, Image.open(io.BytesIO(still))


def proofkit(folder, path, seconds, meter, video=True):
    with rigged(folder) as rig:
        meter.start()
        page = rig.page(viewport=SIZE)
        page.goto(path)
        with rig.browser.recording("video", page, video=video):
            changes = play(page, seconds)
        still = meter.aside(page.screenshot)
    return rig.journal.media("recordings/video.mp4"), changes, Image.open(io.BytesIO(still))


@contextmanager
def playwrights_ffmpeg(folder):
    """Playwright wants a build of its own. Any with VP8 serves, linked where it looks."""
    browser = str(find.find_browser(None))  # before Playwright's own builds are out of sight
    with mock.patch.dict(os.environ, PLAYWRIGHT_BROWSERS_PATH=str(folder), PROOFKIT_BROWSER=browser):
        command = [sys.executable, "-m", "playwright", "install", "--dry-run", "ffmpeg"]
        home = Path(re.search("Install location: +(.+)", subprocess.check_output(command, text=True))[1])
        home.mkdir()
        for name in ("ffmpeg-linux", "ffmpeg-mac"):
            (home / name).symlink_to(imageio_ffmpeg.get_ffmpeg_exe())
        yield


def measure(record, path, seconds):
    with tempfile.TemporaryDirectory() as folder:
        meter = Meter()
        video, changes, still = record(Path(folder), path, seconds, meter)
        meter.stop()
        # The scene's corner turns from black to white or back at each change.
        corner = ffmpeg(
            "-i", video, *["-vf", "crop=32:32:8:8,scale=1:1,fps=50", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
        )
        flips = [n / 50 for n, pair in enumerate(itertools.pairwise(corner), 1) if (pair[0] > 127) != (pair[1] > 127)]
        last = Image.open(io.BytesIO(ffmpeg("-sseof", "-0.15", "-i", video, *["-frames:v", "1", "-f", "apng", "-"])))
        text = (64, 0, *SIZE)  # beside the spinner
        return {
            "CPU s": meter.cpu,
            "KB": video.stat().st_size / 1000,
            "luma dB": luma_psnr(last.crop(text), still.crop(text)),
            "length off ms": abs(len(corner) / 50 - seconds) * 1000,
            "worst change off ms": max(min(abs(seen - real) for seen in flips) for real in changes) * 1000,
        }, meter.peak_mb


def unrecorded(path, seconds):
    """What the page costs by itself, which both sides pay."""
    with tempfile.TemporaryDirectory() as folder:
        meter = Meter()
        proofkit(Path(folder), path, seconds, meter, video=False)
        meter.stop()
    return meter.cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="also record for ten times as long")
    options = parser.parse_args()
    for scene, path in SCENES.items():
        print(f"scene.html {scene}, {options.seconds:g} s")
        rounds = [
            [measure(each, path, options.seconds)[0] for each in (baseline, proofkit)] for _ in range(options.rounds)
        ]
        for figure in rounds[0][0]:
            theirs, ours = (statistics.median(each[side][figure] for each in rounds) for side in (0, 1))
            ratio = f"  {ours / theirs:.2f}× (target {TARGETS[scene]}×)" if figure == "CPU s" else ""
            print(f"  {figure:20} baseline {theirs:7.1f}   proofkit {ours:7.1f}{ratio}")
        print(f"  {'CPU s, unrecorded':20} {unrecorded(path, options.seconds):.1f}, once")
    for seconds in (options.seconds, 10 * options.seconds) if options.memory else ():
        peaks = measure(proofkit, SCENES["with its spinner"], seconds)[1]
        print(f"peak memory for {seconds:g} s: " + ", ".join(f"{kind} {mb:.0f} MB" for kind, mb in peaks.items()))


if __name__ == "__main__":
    main()
