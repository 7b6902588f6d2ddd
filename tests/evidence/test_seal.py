import gzip

import attrs
import pytest

from proofkit._evidence import events, store
from proofkit._evidence.cell import Cell
from proofkit._evidence.excerpts import EARLIER
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import MAX_EVENTS, MAX_TEXT, Unsealed, gather, reopen, seal
from proofkit._secrets import Secret
from tests.support.evidence import cell, plan

SECRET = "0123456789abcdef-secret"
HEADING = Cell(side="base", defects=1, repeat=1, run="run", fingerprint=plan().fingerprint)


@pytest.fixture
def sealed(tmp_path, journal):
    def seal_and_read(*added, has_a_secret=True):
        for event in (*added, *[Secret("key", SECRET)] * has_a_secret):
            journal.add(event)
        store.write_plan(tmp_path / "out", plan())
        seal(tmp_path / "out", [Unsealed("retries", HEADING, journal, {})], [], {})
        return store.read(tmp_path / "out").proofs[0].cells[0]

    return seal_and_read


def still(name):
    return events.Still(
        name=name, file=f"stills/{name}.png", width=1, height=1, sha256="", earlier_sha256="", gap_ms=500
    )


def test_last_scan_withholds_a_file_that_holds_a_secret(sealed, journal, tmp_path):
    journal.media("stills/leaks.png").write_bytes(b"\x89PNG tEXt" + SECRET.encode())
    journal.media("stills/clean.png").write_bytes(b"\x89PNG")
    journal.media(f"stills/{SECRET}.png").write_bytes(b"\x89PNG")
    journal.media("stills/unlisted.png").write_bytes(b"\x89PNG")
    result = sealed(still("leaks"), still("clean"), still(SECRET), still("lost"))
    assert [each.withheld for each in result.stills] == [
        "the last scan found the secret 'key' in the file",
        None,
        "its name holds a secret",
        "its file was lost before sealing",
    ]
    assert [file.name for file in tmp_path.glob("out/**/*.png")] == ["clean.png"]


def test_a_name_made_from_a_secret_and_an_archive_named_as_a_picture_are_withheld(sealed, journal, tmp_path):
    name = SECRET.upper().replace("-", "_")
    journal.media(f"stills/{name}.png").write_bytes(b"\x89PNG")
    journal.media("stills/packed.png").write_bytes(gzip.compress(SECRET.encode() * 9))
    result = sealed(still(name), still("packed"))
    assert (name in repr(result), list(tmp_path.glob("out/**/*.png"))) == (False, [])
    assert result.stills[1].withheld == "it is no picture, and may hold a secret"


@pytest.mark.parametrize(
    ("has_a_secret", "note", "is_kept"),
    [(False, "harmless", True), (True, "harmless", False), (False, "password=k3j5h8g2f9d4s7a1", False)],
)
def test_test_runners_picture_is_kept_only_if_the_cell_had_no_secret(sealed, journal, has_a_secret, note, is_kept):
    journal.media("attachments/1.png").write_bytes(b"\x89PNG")
    picture = events.Attachment(test="a", name="screenshot 1", file="attachments/1.png")
    result = sealed(picture, events.Note(name="seen", value=note), has_a_secret=has_a_secret)
    assert ("attachments/1.png" in result.files, not result.attachments[0].withheld) == (is_kept, is_kept)


@pytest.mark.parametrize("shift", range(0, len(SECRET), 5))
def test_clipping_never_leaves_half_a_secret(sealed, shift):
    text = "." * (MAX_TEXT // 2 - shift) + SECRET + "." * MAX_TEXT
    [message] = sealed(events.Message(agent="a", kind="say", text=text, at=0)).messages
    assert "characters left out" in message.text
    assert SECRET[:4] not in message.text


@pytest.mark.parametrize("filler", ["", "." * 100])
def test_huge_message_keeps_its_ends_and_no_part_of_a_secret(sealed, filler):
    text = f"start {(SECRET + filler) * 50_000} end"
    [message] = sealed(events.Message(agent="a", kind="prompt", text=text, at=0)).messages
    assert len(message.text) <= MAX_TEXT
    assert message.text.startswith("start [secret:key]")
    assert message.text.endswith(" end")
    assert not any(part in message.text for part in (SECRET[:3], SECRET[8:11], "f-s"))


def test_a_cell_that_passed_keeps_only_the_log_around_a_firing(sealed):
    text = "\n".join(map(str, range(100)))
    passed = sealed(events.LogTail(name="app", text=text), events.LogTail(name="app", text=text, around="firing"))
    failed = sealed(events.Check(name="status", actual=500, equals=200, ok=False))

    assert [(log.around, log.text.split("\n")[:2]) for log in passed.logs] == [("firing", [EARLIER, "45"])]
    assert [(log.around, log.text.split("\n")[1]) for log in failed.logs] == [("end", "70"), ("firing", "45")]


def test_events_past_the_limit_are_dropped_with_a_word(sealed):
    result = sealed(*[events.PageEvent(kind="console-error", text="again", at=0)] * (MAX_EVENTS + 1))
    assert len(result.page_events) == MAX_EVENTS
    assert result.cautions[0].message == "Only the first 2,000 of 2,001 page events are kept."


def test_short_credential_is_blanked_in_place_and_leaves_the_same_text_elsewhere(sealed):
    result = sealed(events.Note(name="user", value={"a/b": {"password": "demo"}, "name": "demo"}))
    assert result.notes[0].value == {"a/b": {"password": "[secret:password]"}, "name": "demo"}
    assert "/a~1b/password in note 'user'" in result.cautions[0].message


@pytest.mark.parametrize(
    "text",
    [
        '<input type="hidden" name="csrfmiddlewaretoken" value="UNREGISTERED">',
        "<INPUT value='UNREGISTERED'\n name=authenticity_token>",
        '<meta name="csrf-token" content="UNREGISTERED" />',
        r'{"html": "<input name=\"_csrf\" value=\"UNREGISTERED\">"}',
        '{"access_token": "UNREGISTERED"}',
        "GET /callback?state=1&api_key=UNREGISTERED",
        "postgres://app:UNREGISTERED@db/app",
    ],
)
def test_credential_that_a_text_names_is_redacted_everywhere(sealed, text):
    plain = '<input name="title" value="an-ordinary-value">'
    result = sealed(
        events.Breakage(cause="scenario", message=text), events.Note(name="n", value=f"UNREGISTERED {plain}")
    )
    assert "UNREGISTERED" not in repr(result)
    assert result.notes[0].value.endswith(plain)


def test_event_cut_short_by_a_kill_does_not_swallow_the_next(journal):
    journal.add(events.Caution(message="first"))
    with (journal.folder / "Caution.jsonl").open("a") as file:
        file.write('\n{"message": "cut sh')
    journal.add(events.Caution(message="third"))
    assert [each.message for each in journal.read(events.Caution)] == ["first", "third"]


def test_reopening_a_sealed_cell_gives_the_same_cell(tmp_path):
    crash = events.Breakage(cause="server", message="died")
    original = cell("base", 1, ports=(20001,), breakages=(crash,), stills=(still("a"),), run="run")
    journal = Journal.begin(tmp_path / "journal")
    reopen(original, {"stills/a.png": b"png"}, journal)
    assert attrs.asdict(gather(Unsealed("retries", HEADING, journal, {}))) == attrs.asdict(original)
    assert journal.media("stills/a.png").read_bytes() == b"png"
