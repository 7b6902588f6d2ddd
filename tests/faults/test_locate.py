"""Targets are looked up before launch, and a wrong one gets near matches."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._faults.locate import locate
from proofkit._faults.python.runtime import PythonRuntime
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import Link
from proofkit.effects import Reset, Return
from tests.faults.cell import declared
from tests.support.repos import write_files

FILES = {
    "relay/__init__.py": "from .delegation import Remote",
    "relay/delegation.py": """
        class Remote:
            def follow_once(self): pass
            def close(self): pass
        class Local:
            def close(self): pass
        def events(): yield
        def handler(): pass
        def handler(): pass
    """,
    "relay/newer.py": "def work() with syntax from the future",
    "services/a/app.py": "def serve(): pass\ndef only_a(): pass",
    "services/b/app.py": "def serve(): pass",
    "tools/json.py": "",
    "spaces/inner/jobs.py": "def work(): pass",
}


@pytest.fixture
def find(tmp_path):
    write_files(tmp_path, FILES)
    return lambda aimed: locate(declared(aimed), tmp_path, "base (3f2a9c1)")


def test_a_misspelt_function_says_what_where_and_what_to_do(find):
    with pytest.raises(UsageError) as refusal:
        find("relay.delegation:Remote.folow_once")
    assert str(refusal.value).startswith(
        "no function Remote.folow_once in relay/delegation.py at base (3f2a9c1).\nDid you mean Remote.follow_once"
    )
    assert str(refusal.value).endswith("? `proofkit targets relay/delegation.py` lists them all.")


@pytest.mark.parametrize(
    ("aimed", "words"),
    [
        ("relay.delegaton:events", "no module relay.delegaton at base (3f2a9c1).\nDid you mean relay.delegation"),
        ("rellay.delegation:events", "Did you mean relay.delegation"),
        ("relay/delegaton.py:events", "Did you mean relay/delegation.py"),
        ("delegation.py:events", "Did you mean relay/delegation.py?"),
        ("delegation:events", "Did you mean relay.delegation"),
        ("relay.delegation:close", "Did you mean Remote.close or Local.close?"),
        ("relay.delegation:Local", "Did you mean Local.close?"),
        ("relay:Remote.close", "It imports Remote from .delegation"),
        ("app:serve", "ambiguous. Name it by its path: services/a/app.py:serve or services/b/app.py:serve."),
        ("relay.delegation:handler", "ambiguous: it is defined at lines 7 and 8"),
        (Tap("relay.delegation:events"), "is a generator"),
        (Fault("relay.delegation:events", Return(1)), "takes a list"),
        (Fault("relay.delegation:events", when="(yield)"), "cannot await or yield"),
        (Fault(["relay:one", "relay:two"]), "none of the alternative targets exists:\nno function one"),
    ],
)
def test_a_wrong_target_is_refused_before_launch(find, aimed, words):
    with pytest.raises(UsageError) as refusal:
        find(aimed)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("aimed", "file"),
    [
        ("app:only_a", "services/a/app.py"),
        ("spaces.inner.jobs:work", "spaces/inner/jobs.py"),
        ("relay.newer:work", "relay/newer.py"),
        (Fault("relay.delegation:handler", caller="main"), "relay/delegation.py"),
        ("json:loads", "json/__init__.py"),
    ],
)
def test_a_target_is_found_wherever_the_app_may_import_it_from(find, aimed, file):
    assert find(aimed).faults[0].site.file.match(file)


@pytest.mark.parametrize("absent", ["relay.delegation:renamed", "relay.gone:work", "gone.py:work", "unknown:work"])
def test_the_first_alternative_that_exists_is_taken(find, absent):
    fault = Fault([absent, "relay.delegation:events", "relay.delegation:Local.close"])
    assert find(fault).faults[0].target == "relay.delegation:events"


def test_what_was_located_can_be_sent_to_a_worker(tmp_path):
    write_files(tmp_path, FILES)
    located = locate(declared(Fault(Link("api"), Reset()), "unknown:work", Tap("app:only_a")), tmp_path, "base")
    assert pickle.loads(pickle.dumps(located)) == located
    assert (located.faults[0], located.faults[1].site.file, located.taps[0].target) == (None, None, "app:only_a")


@given(st.lists(st.sampled_from(["def", "async def", "class", "if", "try", "with", "for"]), max_size=8))
def test_functions_are_listed_under_the_names_that_python_gives_them(tmp_path_factory, nesting):
    openers = {"if": "if x:", "try": "try: pass\n{indent}finally:", "with": "with x:", "for": "for x in y:"}
    lines = [
        " " * depth + openers.get(kind, f"{kind} n{depth}():").format(indent=" " * depth)
        for depth, kind in enumerate([*nesting, "def"])
    ]
    file = tmp_path_factory.mktemp("nested") / "module.py"
    file.write_text("\n".join(lines) + " pass")

    def names(code):
        for inner in filter(lambda constant: isinstance(constant, type(code)), code.co_consts):
            is_function = inner.co_flags & 1
            yield from [inner.co_qualname.replace(".<locals>", "")] if is_function else []
            yield from names(inner)

    listed = [definition.name for definition in PythonRuntime().functions([file])[file]]
    assert set(listed) == set(names(compile(file.read_text(), "module.py", "exec")))


@given(st.binary(max_size=60) | st.text("def f():\n\t(\0\\é", max_size=60).map(str.encode))
def test_no_file_makes_the_lookup_crash(tmp_path_factory, content):
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / "app.py").write_bytes(content)
    try:
        outcome = locate(declared("app:f"), checkout, "base").faults[0].site.file.name
    except UsageError as refusal:
        outcome = str(refusal)
    assert "app.py" in outcome
