import base64
import html
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from proofkit._evidence.events import Note
from proofkit._secrets import Redactor, Secret, environment_secrets, is_credential_name

letters = st.sampled_from("abcXYZ019+/=-_.%&<>\"'\\ é漢😀")
secrets = st.text(letters, min_size=10, max_size=40).map(str.strip).filter(lambda text: len(set(text.rstrip("="))) >= 8)
around = st.text(letters, max_size=8)

ESCAPINGS = {
    "raw": str,
    "url": quote,
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text, safe=""), safe=""),
    "json": lambda text: json.dumps(text)[1:-1],
    "json with escaped slashes": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "html": html.escape,
    "numbered entities": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    "json in html": lambda text: html.escape(json.dumps(text)[1:-1]),
    "python bytes": lambda text: repr(text.encode())[2:-1],
    "wrapped": lambda text: f"{text[:5]}\n{text[5:]}",
    "coloured": lambda text: f"{text[:5]}\x1b[31m{text[5:]}",
}


@pytest.mark.parametrize("escape", ESCAPINGS.values(), ids=ESCAPINGS)
@given(secrets)
def test_escaped_secret_is_replaced_and_its_surroundings_stay(escape, secret):
    redacted = Redactor([Secret("key", secret)]).text(f"before: {escape(secret)} :after")
    assert redacted == "before: [secret:key] :after"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@given(secrets, st.binary(max_size=7), st.binary(max_size=7))
def test_base64_is_found_at_any_offset(encode, secret, before, after):
    encoded = encode(before + secret.encode() + after).decode()
    left = Redactor([Secret("key", secret)]).text(encoded).replace("[secret:key]", "")
    assert len(left) <= (len(before) + len(after)) * 4 // 3 + 6


@settings(max_examples=150)
@given(st.lists(secrets, min_size=1, max_size=3), around, st.data())
def test_no_secret_survives_however_they_touch_or_overlap(values, filler, data):
    pieces = [*values, filler, *(value[:6] for value in values), *(value[4:] for value in values)]
    text = "".join(data.draw(st.lists(st.sampled_from(pieces), max_size=6)))
    redacted = Redactor([Secret("key", value) for value in values]).text(text)
    assert not any(value in redacted for value in values)


@given(st.text())
def test_text_without_a_secret_or_a_path_is_unchanged(text):
    assume("/" not in text)
    assert Redactor([Secret("key", "a-long-enough-secret")]).text(text) == text


def test_keys_and_numbers_are_redacted_and_no_member_is_lost():
    redactor = Redactor([Secret("pin", "123456789"), Secret("k", "first-secret"), Secret("k", "other-secret")])
    note = Note(name="n", value={"first-secret": 1, "other-secret": [123456789, 12]})
    assert redactor.record(note).value == {"[secret:k]": 1, "[secret:k] (2)": ["[secret:pin]", 12]}


def test_secret_that_is_its_own_name_does_not_come_back():
    assert Redactor([Secret("correct-horse", "correct-horse")]).text("is correct-horse") == "[hidden]"


def test_paths_are_named_in_each_spelling_but_not_inside_other_words():
    redactor = Redactor(paths={Path("/srv/my app"): "{repository}", Path("/srv/my app/x"): "{scratch}"})
    assert redactor.text('"/srv/my app/a.py" file:///srv/my%20app/x/b') == '"{repository}/a.py" file://{scratch}/b'
    assert redactor.text("/api/srv/my app /srv/my apple") == "/api/srv/my app /srv/my apple"


@pytest.mark.parametrize(
    "name", ["X-Key", "Authorization", "apiKey", "GITHUB_TOKEN", "PGPASSWORD", "csrftoken", "Set-Cookie"]
)
def test_credential_names(name):
    assert is_credential_name(name)


@pytest.mark.parametrize(
    "name", ["keyboard", "author", "SSH_AUTH_SOCK", "token_type", "PATH", "passed", "sort_key", ""]
)
def test_names_that_only_look_like_credentials(name):
    assert not is_credential_name(name)


TOKEN = "sq7Lw0ZpB3xTn8Kd2VmYc5Rj9HfA4uGe6oXi1NbW"


@pytest.mark.parametrize(
    ("cut", "left"),
    [
        (f"'{TOKEN[:12]}...{TOKEN[-13:]}'", "'@...@'"),
        (f"'{TOKEN[:6]}[28 chars]{TOKEN[-6:]}'", "'@[28 chars]@'"),
        (f"'{TOKEN[:9]}…'", "'@…'"),
        (f"'{TOKEN[:7]}'... 33 more characters", "'@'... 33 more characters"),
        (f"- {TOKEN[17:]}", "- @"),
        (f"x {TOKEN[5:21]} y", "x @ y"),
    ],
    ids=["pytest", "unittest", "vitest", "node", "diff", "slice"],
)
def test_what_is_left_of_a_secret_that_was_cut_short_is_hidden(cut, left):
    assert Redactor([Secret("k", TOKEN)]).text(cut) == left.replace("@", "[secret:k]")


def test_ordinary_words_and_ids_inside_a_secret_stay():
    id = "0b54f3a2-77c1-4e0f-9a3d-5c1b2e8f6a90"
    redactor = Redactor([Secret("k", "only-for-development-use"), Secret("k", f'{{"user": "{id}", "t": "{TOKEN}"}}')])

    assert redactor.text(f"for-development {id}") == f"for-development {id}"
    assert redactor.text("'only-for-d...ent-use'") == "'[secret:k]...[secret:k]'"


def test_a_short_secret_is_hidden_as_a_whole_word_unless_it_is_an_ordinary_one():
    redactor = Redactor([Secret("k", "hunter2"), Secret("k", "demo"), Secret("k", "40404")])
    assert redactor.text("hunter2, hunter22 demo 40404") == "[secret:k], hunter22 demo 40404"


def test_tokens_that_start_alike_are_each_found():
    tokens = [f"same-start-of-all.{number:0{8 + number % 5}x}" for number in range(500)]
    assert Redactor(Secret("k", token) for token in tokens).text(" ".join(tokens)) == " ".join(["[secret:k]"] * 500)


def test_password_in_a_url_of_the_environment_is_a_secret(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:open-sesame@db/app")
    assert Secret("DATABASE_URL", "open-sesame") in environment_secrets()
