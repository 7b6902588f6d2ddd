import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proofkit as pk
from proofkit._scenario import require
from proofkit._scenario.command import fill, words
from proofkit._scenario.target import parse_function
from proofkit.effects import Delay, Exit, Raise, Reset, Respond, Return


async def coroutine(run):
    pass


def generator(run):
    yield


def two_arguments(run, side):
    pass


REFUSED = [
    (lambda: pk.Fault("app.work"), "does not name a file or module and a function"),
    (lambda: pk.Fault("../app.py:work"), "leaves the checkout"),
    (lambda: pk.Fault("app.rb/x:work"), "neither a Python nor a Node function"),
    (lambda: pk.Fault([]), "a target must be"),
    (lambda: pk.Fault("app:work", Raise), "not the class Raise"),
    (lambda: pk.Fault("app:work", Reset()), "fault on a function must be one of Raise"),
    (lambda: pk.Fault(pk.Link("api")), "fault on a link must be one of Reset"),
    (lambda: pk.Fault(pk.Link("api"), Reset(), when="x"), "when= applies to functions"),
    (lambda: pk.Fault("app:work", times=0), "from 1 up"),
    (lambda: pk.Fault("app:work", skip=True), "skip must be a whole number"),
    (lambda: pk.Fault("app:work", at="end"), "'entry' or 'exit'"),
    (lambda: pk.Fault("app:work", when="x ==="), "is not a Python expression"),
    (lambda: pk.Fault("app:work", promise=True), "is for JavaScript"),
    (lambda: pk.Tap(pk.Link("api")), "must be a function"),
    (lambda: pk.Link("api", path="events"), 'starts with "/"'),
    (lambda: Raise(ValueError), "a class name in quotes"),
    (lambda: Return(object()), "is not JSON"),
    (lambda: Exit(256), "from 0 to 255"),
    (lambda: Delay(float("inf")), "a finite number"),
    (lambda: Respond(503, headers={"A": "b\r\nC: d"}), "no line break"),
    (lambda: pk.proof(faults=pk.Fault("app:work")), "a list, even of one item"),
    (lambda: pk.proof(faults=[pk.Fault("app:work")] * 2), "the same Fault twice"),
    (lambda: pk.proof(defects=[0]), "The control runs by itself"),
    (lambda: pk.proof(claim="fixed"), "'fix' or 'unchanged'"),
    (lambda: pk.proof(build="make"), "a list, even of one item"),
    (lambda: pk.proof(build=["echo 'a"]), "Close the quote"),
    (lambda: words("command", "npm ci && npm start"), "uses &&, but no shell runs it"),
    (lambda: words("command", "PORT=1 npm start"), "starts by setting PORT"),
    (lambda: pk.proof(copy=["../.env"]), "inside the repository"),
    (lambda: pk.proof(timeout=0), "more than 0 seconds"),
    (lambda: pk.proof()(coroutine), "`async def`"),
    (lambda: pk.proof()(generator), "Remove the `yield`"),
    (lambda: pk.proof()(two_arguments), "must take one argument"),
    (lambda: pk.proof()(lambda run: None), "a function with a name"),
]


@pytest.mark.parametrize(("declare", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_declaration_is_refused_when_it_is_made(declare, message):
    with pytest.raises(pk.ProofkitError, match=re.escape(message)):
        declare()


def test_commands_are_split_like_a_shells_words_and_only_known_placeholders_are_filled():
    assert words("c", "run 'a b' $HOME") == ("run", "a b", "$HOME")
    assert words("c", "sh -c 'a && b' '|'") == ("sh", "-c", "a && b", "|")
    assert words("c", ["run", 1, Path("/a")]) == ("run", "1", "/a")
    assert fill('{"p": {port}, {other}} {home}', {"port": 1, "home": "{port}"}) == '{"p": 1, {other}} {port}'


@given(st.text(st.sampled_from("ab1._/:<>- \0é")) | st.from_regex(r"[a./]{1,6}(\.py|\.ts)?:[a.]{1,4}", fullmatch=True))
def test_any_target_is_parsed_inside_the_checkout_or_refused(target):
    try:
        function = parse_function(target)
    except pk.ProofkitError:
        return
    assert all(function.name.split("."))
    assert not function.place.startswith("/")
    assert ".." not in function.place.split("/")


@given(st.text(st.sampled_from("a./\\ \0\n~é"), max_size=6))
def test_accepted_name_stays_in_its_folder(name):
    try:
        require.name("name", name)
    except pk.ProofkitError:
        return
    assert (Path("/folder") / name).resolve().parent == Path("/folder")
