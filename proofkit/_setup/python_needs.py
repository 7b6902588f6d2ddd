"""The named lists of what a Python project depends on, and which of them its tests need."""

import configparser
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from attrs import frozen

from proofkit._setup.checkout import Checkout

_FILE = re.compile(r"^((tests?|ci)/)?[\w.-]*requirements[\w.-]*\.(txt|pip)$|^(tests?/)?requirements/[\w.-]+\.txt$")
_ALWAYS = re.compile(r"requirements(/(base|common|main))?\.(txt|pip)")
_FOR_TESTS = re.compile(r"(?i)(^|[^a-z])(tests?|testing|pytest)($|[^a-z])")
_FOR_DEVELOPERS = re.compile(r"(?i)(^|[^a-z])(dev|develop|development|local|ci)($|[^a-z])")
_NOT_FOR_TESTS = re.compile(r"(?i)doc|lint|typ(e|ing)|mypy|bench|release|format|style|gpu|cuda|win|min|old|py2")


@frozen
class Needs:
    """One list. A "listed" one belongs to a tool that no installer reads, so its `items` are named one by one."""

    kind: Literal["extra", "group", "file", "listed"]
    name: str
    items: tuple[str, ...]

    def mentions(self, package: str) -> bool:
        return any(item.lower().startswith(package) for item in self.items)


def lists_of(checkout: Checkout) -> list[Needs]:
    files = (Needs("file", name, _lines(checkout.text(name))) for name in checkout.matching(_FILE))
    return [*_in_pyproject(checkout), *_in_setup(checkout), *files, *_in_tox(checkout), *_in_workflows(checkout)]


def variables(checkout: Checkout) -> dict[str, str]:
    """Those that tox or Hatch sets for the tests, less any whose value only that tool can work out."""
    lines = _tox(checkout, "set_env") or _tox(checkout, "setenv")
    found = {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
    for env in ("default", "hatch-test", "test"):
        found |= checkout.table("pyproject.toml", "tool", "hatch", "envs", env, "env-vars")
    found = {name: re.sub(r"\{(toxinidir|tox_root|root)\}", ".", str(value)) for name, value in found.items()}
    is_wanted = re.compile(r"(?!PYTHON(?!PATH)|COVERAGE|PIP_|UV_)\w+=[^{]+").fullmatch
    return {name: value for name, value in found.items() if is_wanted(f"{name}={value}")}


def for_the_app(lists: Sequence[Needs]) -> list[Needs]:
    return [each for each in lists if each.kind == "file" and _ALWAYS.fullmatch(each.name)]


def for_the_tests(lists: Sequence[Needs], *, by_pytest: bool) -> list[Needs]:
    """The fewest that are likely to do: a list for developers often brings a whole toolbox."""
    chosen = for_the_app(lists)
    likely = [each for each in lists if each not in chosen and not _NOT_FOR_TESTS.search(each.name)]
    named = [each for each in likely if _FOR_TESTS.search(each.name) and each.kind != "listed"]
    chosen += named
    if by_pytest and not any(each.mentions("pytest") for each in chosen):
        with_pytest = [each for each in likely if each.mentions("pytest")]
        if found := sorted(with_pytest, key=lambda each: (each.kind == "listed", len(each.items)))[:1]:
            return chosen + found
    return chosen if named else chosen + [each for each in likely if _FOR_DEVELOPERS.search(each.name)][:1]


def all_that_tests_may_need(lists: Sequence[Needs], chosen: Sequence[Needs]) -> list[Needs]:
    """Tests often cover the optional features too."""
    more = (each for each in lists if each not in chosen and not _NOT_FOR_TESTS.search(each.name))
    return [*chosen, *(each for each in more if each.kind != "file" or _FOR_DEVELOPERS.search(each.name))]


def _in_pyproject(checkout: Checkout) -> Iterator[Needs]:
    def table(*keys: str) -> dict[str, Any]:
        return checkout.table("pyproject.toml", *keys)

    for name, items in (table("project", "optional-dependencies") | table("tool", "poetry", "extras")).items():
        yield Needs("extra", name, _items(items))
    groups = {name: table("tool", "poetry", "group", name, "dependencies") for name in table("tool", "poetry", "group")}
    if old_style := table("tool", "poetry").get("dev-dependencies") or table("tool", "uv").get("dev-dependencies"):
        groups["dev"] = old_style
    for name, items in (groups | table("dependency-groups")).items():
        yield Needs("group", name, _items(items))
    for name, items in table("tool", "pdm", "dev-dependencies").items():
        yield Needs("listed", name, _items(items))
    for name in table("tool", "hatch", "envs"):
        env = table("tool", "hatch", "envs", name)
        yield Needs("listed", name, _items(env.get("dependencies")) + _items(env.get("extra-dependencies")))


def _in_setup(checkout: Checkout) -> Iterator[Needs]:
    for name, text in _section(checkout, "setup.cfg", "options.extras_require").items():
        yield Needs("extra", name, _lines(text))
    if (source := checkout.text("setup.py")) and "extras_require" in source:
        # setup.py is a program, and is not run here: a key with a list after it is taken for an extra.
        for name, items in re.findall(r"""["']([\w-]+)["']\s*:\s*(\[[^\]]*\]|\w+)""", source):
            if _FOR_TESTS.fullmatch(name) or _FOR_DEVELOPERS.fullmatch(name) or "pytest" in items:
                yield Needs("extra", name, tuple(re.findall(r"""["']([^"']+)["']""", items)))


def _in_tox(checkout: Checkout) -> Iterator[Needs]:
    if plain := tuple(line for line in _tox(checkout, "deps") if not re.search(r"^-|[{:]", line)):  # no conditions
        yield Needs("listed", "tox", plain)


def _tox(checkout: Checkout, key: str) -> tuple[str, ...]:
    """The lines of a setting of its default environment."""
    table = checkout.table("tox.toml", "env_run_base") or checkout.table(
        "pyproject.toml", "tool", "tox", "env_run_base"
    )
    if isinstance(value := table.get(key), dict):
        return tuple(f"{name}={each}" for name, each in value.items())
    sections = _section(checkout, "setup.cfg", "testenv") | _section(checkout, "tox.ini", "testenv")
    return _items(value) or _lines(sections.get(key, ""))


def _in_workflows(checkout: Checkout) -> Iterator[Needs]:
    """Many a small project says what its tests need nowhere but in CI."""
    texts = (checkout.text(name) for name in sorted(checkout.files) if name.startswith(".github/workflows/"))
    lines = (
        line for text in texts for line in re.findall(r"(?m)^[^#\n]*pip3? install ([^#&;|\n]*pytest[^#&;|\n]*)", text)
    )
    for line in list(lines)[:1]:
        words = (
            word.strip("'\"") for word in re.sub(r"(?<!\S)-(?!U|-upgrade |q)\S+ \S+|\$\{\{.*?\}\}", "$", line).split()
        )
        yield Needs("listed", "workflow", tuple(filter(re.compile(r"\w[\w.,\[\]<>=~!-]*").fullmatch, words)))


def _section(checkout: Checkout, file: str, name: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(checkout.text(file))
    except configparser.Error:  # its own tool will say so
        return {}
    return dict(parser[name]) if name in parser else {}


def _items(value: object) -> tuple[str, ...]:
    """The requirements in a list, or the names in one of Poetry's tables."""
    return tuple(each for each in value if isinstance(each, str)) if isinstance(value, list | dict) else ()


def _lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (line.partition("#")[0].strip() for line in text.splitlines())))
