"""Evidence folders with real, small media."""

import io
import subprocess
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path

import imageio_ffmpeg
from attrs import evolve
from PIL import Image

from proofkit._evidence import store
from proofkit._evidence.captures import Capture, Captures
from proofkit._evidence.events import Attachment, Recording, Still
from proofkit._evidence.folder import CAPTURES, Evidence
from proofkit._evidence.gates import GateResult
from proofkit._ffmpeg import BT709, SRGB_TAGS, ffmpeg
from proofkit._judge import judge
from proofkit._report import write_report
from proofkit._report.markdown import markdown
from tests.support import evidence

SIZE = (320, 200)
WHITE, RED, GREEN, BLUE = (255, 255, 255), (200, 0, 0), (0, 160, 0), (0, 0, 200)


def picture(*boxes, size=SIZE, ground=WHITE, colour=BLUE):
    image = Image.new("RGB", size, ground)
    for box in boxes:
        image.paste(colour, box)
    return image


def png(image):
    data = io.BytesIO()
    image.save(data, "PNG")
    return data.getvalue()


@cache
def mp4(*shots, size=SIZE):
    """An MP4 with one frame for each (colour, seconds), at a variable rate."""
    with tempfile.TemporaryDirectory() as folder:
        *earlier, (last, seconds) = shots
        script = ""
        for number, (colour, length) in enumerate([*earlier, (last, seconds - 0.01), (last, 0.01)]):
            picture(size=size, ground=colour).save(Path(folder, f"{number}.png"))
            script += f"file {number}.png\noption framerate 100\nduration {length:.2f}\n"
        Path(folder, "script").write_text(script)
        ffmpeg(
            *("-f", "concat", "-safe", "0", "-i", Path(folder, "script")),
            *("-fps_mode", "vfr", "-bf", "0", "-pix_fmt", "yuv420p"),
            *("-vf", f"scale={BT709},{SRGB_TAGS}", Path(folder, "mp4.mp4")),
        )
        return Path(folder, "mp4.mp4").read_bytes()


def still(home, image, name="final", file=None, **changes):
    data = png(image) if isinstance(image, Image.Image) else image
    width, height = image.size if isinstance(image, Image.Image) else SIZE
    digest, file = sha256(data).hexdigest(), file or f"stills/{name}.png"
    made = Still(name=name, file=file, width=width, height=height, sha256=digest, earlier_sha256=digest, gap_ms=520)
    if "withheld" not in changes:
        store.write_atomically(home / file, data)
    return evolve(made, **changes)


def with_still(out, cell, image, **changes):
    return evolve(cell, stills=(*cell.stills, still(out / "retries" / cell.folder, image, **changes)))


def with_recording(out, cell, data, seconds, *, size=SIZE, at=0, **changes):
    made = Recording(name="work", file="recordings/work.mp4", width=size[0], height=size[1], at=at, seconds=seconds)
    if "withheld" not in changes:
        store.write_atomically(out / "retries" / cell.folder / made.file, data)
    return evolve(cell, recordings=(evolve(made, **changes),))


def pictured(out, base=None, head=None, **changes):
    """A proven fix whose cells at three defects each have a still."""
    images = {"base": base or picture(), "head": head or picture((100, 50, 140, 70))}
    cells = [with_still(out, evidence.cell(side, 3), image, **changes) for side, image in images.items()]
    return evidence.write(out, evidence.proof(*cells))


def attached(out, test="test_price"):
    """A proven fix whose runner took a screenshot on each side, and a video on base alone."""
    cells = []
    for side, files in {
        "base": {"screenshot 1": "1.jpg", "video 1": "2.webm"},
        "head": {"screenshot 1": "1.png"},
    }.items():
        cell = evidence.cell(side, 3)
        taken = tuple(Attachment(test=test, name=name, file=f"attachments/{file}") for name, file in files.items())
        for each in taken:
            store.write_atomically(out / "retries" / cell.folder / each.file, f"{side} {each.name}".encode())
        cells.append(evolve(cell, attachments=taken))
    return evidence.write(out, evidence.proof(*cells))


def captured(out, *taken):
    """`taken` are (role, url, image). The supplied SHA of a capture is its number, repeated."""
    captures = []
    for number, (role, url, image) in enumerate(taken, 1):
        stills = [still(out / CAPTURES, image, name, f"{number}-{name}.png") for name in ("desktop", "mobile")]
        captures.append(Capture(number=number, role=role, url=url, supplied_sha=str(number) * 40, stills=tuple(stills)))
    store.write_captures(out, Captures(captures=tuple(captures)))
    return out


def gate(*failures, command="pytest", **changes):
    plan = evidence.plan()
    returncodes = {"base_returncode": 1, "head_returncode": 1}
    made = GateResult(
        id="g1", command=command, base=plan.base, head=plan.head, by="junit", failures=failures, **returncodes
    )
    return evolve(made, **changes)


def report(folder, *, partial=False, **options):
    """Judge and report, as the commands do, and return the warnings."""
    read = store.read(folder)
    verdict = judge(read, partial=partial)
    store.write_verdict(folder, verdict)
    return write_report(folder, read, verdict, **options)


def told(*proofs, gates=(), partial=False, limit=None):
    """The Markdown for evidence that has no media, and so needs no folder."""
    whole = Evidence(proofs=proofs, gates=gates)
    return markdown(whole, judge(whole, partial=partial), folder=Path("absent"), url=str, limit=limit)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def described(video):
    """What ffmpeg says of a file's streams."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-hide_banner", "-i", video]
    return subprocess.run(command, capture_output=True, text=True).stderr


def frames(video, size, rate=10):
    """What a player shows at each tick."""
    data = ffmpeg("-i", video, "-vf", f"fps={rate}:round=up", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    length = size[0] * size[1] * 3
    return [Image.frombytes("RGB", size, data[start : start + length]) for start in range(0, len(data), length)]


def near(one, other, tolerance=24):
    return all(abs(ours - theirs) <= tolerance for ours, theirs in zip(one, other, strict=True))
