"""How a Python project is probably installed and tested."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import PurePosixPath

from proofkit._scenario.settings import Settings
from proofkit._setup import python_needs
from proofkit._setup.checkout import Checkout, Words, folders_by_tests
from proofkit._setup.python_needs import Needs
from proofkit._setup.python_version import Python, Wanted, find_python

VENV_PYTHON = ".venv/bin/python"
TESTS = re.compile(r"(^|/)(tests?_[^/]*|[^/]*_tests?|tests?)\.py$")

_PIP = (".venv/bin/pip", "install")
INSTALLER = ".proofkit-installer"
_MANIFEST = re.compile(r"(^|/)(pyproject\.toml|setup\.py|manage\.py|requirements\.txt|Pipfile)$")
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_SEEN_BY_PYTEST = re.compile(r"(^|/)test_[^/]*\.py$|_test\.py$")
_NEEDS_PYTEST = re.compile(r"(?m)^\s*(import|from) pytest\b|^(async )?def test|^class Test\w*(\(object\))?:")
_IN_THE_PROJECT = re.compile(r"""(str\(|os\.path\.join\()?BASE_DIR(\s*[/,]\s*["']\w[\w/-]*["'])+\)?""")
_SETTINGS = "DJANGO_SETTINGS_MODULE"
_TEST_SETTINGS = re.compile(r"(^|/)\w*test\w*/(\w+/)?\w*settings\w*\.py$|(test_settings|settings[_/]test\w*)\.py$")
_NO_PACKAGE = re.compile(r"tests?|docs?|examples?|scripts|tools|bin|benchmarks?|setup|conftest|noxfile|tasks|\..*")


def suites(repository: Checkout) -> Iterator[Settings]:
    """Guesses, the leanest first."""
    if not (tests := repository.matching(TESTS)):
        return
    checkout = repository.within(_folder(repository, tests))
    lists = python_needs.lists_of(checkout)
    variables = _django_settings(checkout) | python_needs.variables(checkout)
    arguments = _runner(checkout, lists, variables)
    by_pytest = arguments[:2] == ("-m", "pytest")
    lean = python_needs.for_the_tests(lists, by_pytest=by_pytest)
    tools = ["pytest"] * by_pytest + ["django"] * (arguments[0] != "-m" or _SETTINGS in variables)
    builds = [build(checkout, needs, tools) for needs in (lean, python_needs.all_that_tests_may_need(lists, lean))]
    settings = ("env", *map("=".join, variables.items())) if variables else ()
    for each in (*builds, *_with_conda(checkout, tools)):
        commands = [*each, *_static_files(checkout)]
        command = (*settings, VENV_PYTHON if commands else "{python}", *arguments)
        yield Settings(tests=checkout.here(command), build=tuple(map(checkout.here, commands)))


def app_build(checkout: Checkout, *packages: str) -> list[Words]:
    return build(checkout, python_needs.for_the_app(python_needs.lists_of(checkout)), packages)


def build(checkout: Checkout, needs: Sequence[Needs], packages: Sequence[str]) -> list[Words]:
    """The commands that make .venv, or none if nothing needs installing. `packages` are added unless declared."""
    wanted = Wanted.by(checkout)
    python, by_poetry = find_python(wanted), _uses_poetry(checkout)
    is_locked = by_poetry or "uv.lock" in checkout.files
    needs = [each for each in needs if not (is_locked and each.kind == "file")]  # usually an export of the lock
    declared = [*needs, _own_dependencies(checkout)]
    loose = [name for name in packages if not any(each.mentions(name) for each in declared)]
    loose += [item for each in needs if each.kind == "listed" for item in each.items]
    has_files = any(each.kind == "file" for each in needs)
    is_application = bool(checkout.table("pyproject.toml", "project")) and not _is_installable(checkout)
    if "uv.lock" in checkout.files or (is_application and not by_poetry and not has_files):
        return _with_uv(checkout, python, needs, loose)
    install = _with_poetry if by_poetry else _with_pipenv if "Pipfile" in checkout.files else _with_pip
    installs = install(checkout, needs, loose)
    if python is None:  # uv can fetch one
        options = ("--seed", "--no-project", "--python", str(wanted.allowed[-1]))
        return [*_with_installer("uv", lambda uv: [(uv, "venv", *options, ".venv")]), *installs]
    venv = (*python.selected_by, python.program, "-m", "venv", ".venv")
    return [venv, *installs] if installs or python.program != "{python}" else []


def _with_pip(checkout: Checkout, needs: Sequence[Needs], loose: Sequence[str]) -> list[Words]:
    files, groups = _options("-r", needs, "file"), _options("--group", needs, "group")
    extras = ",".join(dict.fromkeys(each.name for each in needs if each.kind == "extra"))
    # In place, so that a fault's file is the one that runs.
    project = ("-e", f".[{extras}]" if extras else ".") if _is_installable(checkout) else ()
    # Files go apart, since one with hashes allows nothing beside it. --group came with pip 25.1.
    installs = [files, ("pip>=25.1",) if groups else (), (*loose, *groups, *project)]
    return [(*_PIP, *each) for each in installs if each]


def _with_uv(checkout: Checkout, python: Python | None, needs: Sequence[Needs], loose: Sequence[str]) -> list[Words]:
    """uv reads which Python the project asks for, and fetches one if it finds none."""
    options = ["--frozen"] if "uv.lock" in checkout.files else []
    options += ["--all-packages"] if checkout.table("pyproject.toml", "tool", "uv", "workspace") else []
    options += [*_options("--extra", needs, "extra"), *_options("--group", needs, "group")]
    before = python.selected_by if python else ()
    return _with_installer(
        "uv",
        lambda uv: [
            (*before, uv, "sync", *options),
            *([(uv, "pip", "install", "--python", ".venv", *loose)] if loose else []),
        ],
    )


def _with_poetry(checkout: Checkout, needs: Sequence[Needs], loose: Sequence[str]) -> list[Words]:
    poetry = checkout.table("pyproject.toml", "tool", "poetry")
    name = re.sub(r"[.-]", "_", str(poetry.get("name") or checkout.table("pyproject.toml", "project").get("name")))
    has_package = "packages" in poetry or checkout.matching(re.compile(rf"(?i)^(src/)?{re.escape(name)}(/|\.py$)"))
    options = [*_options("--extras", needs, "extra"), *_options("--with", needs, "group")]
    options += [] if has_package else ["--no-root"]
    return [
        *_into_venv(checkout, "poetry", "install", "--no-interaction", *options),
        *([(*_PIP, *loose)] if loose else []),
    ]


def _with_pipenv(checkout: Checkout, needs: Sequence[Needs], loose: Sequence[str]) -> list[Words]:
    how = ("sync",) if "Pipfile.lock" in checkout.files else ("install", "--skip-lock")
    return [*_into_venv(checkout, "pipenv", *how, "--dev"), *_with_pip(checkout, needs, loose)]


def _with_conda(checkout: Checkout, packages: Sequence[str]) -> list[list[Words]]:
    """conda's names are not PyPI's, so its list is of use only where conda is installed."""
    file = next(iter(checkout.matching(re.compile(r"^environment([_-](dev|test))?\.ya?ml$"))), None)
    program = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if not (file and program):
        return []
    more = (*packages, *(("-e", ".") if _is_installable(checkout) else ()))
    create = (program, "env", "create", "--yes", "--prefix", "./.venv", "--file", file)
    return [[create, *([(VENV_PYTHON, "-m", "pip", "install", *more)] if more else [])]]


def _into_venv(checkout: Checkout, installer: str, *arguments: str) -> list[Words]:
    """Otherwise an active conda environment, or the user's own settings, would decide where it installs."""
    inside = ("env", f"VIRTUAL_ENV={PurePosixPath('{checkout}', checkout.folder, '.venv')}")
    return _with_installer(installer, lambda program: [(*inside, program, *arguments)])


def _with_installer(name: str, commands: Callable[[str], list[Words]]) -> list[Words]:
    """Where the project's installer is not on PATH, the build fetches it, and then removes it."""
    if shutil.which(name):
        return commands(name)
    return [
        ("{python}", "-m", "venv", INSTALLER),
        (f"{INSTALLER}/bin/pip", "install", "--no-compile", name),
        *commands(f"{INSTALLER}/bin/{name}"),
        ("rm", "-r", INSTALLER),
    ]


def _options(option: str, needs: Sequence[Needs], kind: str) -> Words:
    names = dict.fromkeys(each.name for each in needs if each.kind == kind)
    return tuple(word for name in names for word in (option, name))


def _own_dependencies(checkout: Checkout) -> Needs:
    standard = checkout.table("pyproject.toml", "project").get("dependencies")
    poetry = checkout.table("pyproject.toml", "tool", "poetry", "dependencies")
    pipenv = checkout.table("Pipfile", "packages") | checkout.table("Pipfile", "dev-packages")
    return Needs("listed", "", tuple(map(str, [*(standard if isinstance(standard, list) else ()), *poetry, *pipenv])))


def _uses_poetry(checkout: Checkout) -> bool:
    poetry = checkout.table("pyproject.toml", "tool", "poetry")
    return "poetry.lock" in checkout.files or any(
        key in poetry for key in ("dependencies", "dev-dependencies", "group")
    )


def _is_installable(checkout: Checkout) -> bool:
    """With no word on how to build it, pip takes a project only if it can tell which package is meant."""
    pyproject = checkout.table("pyproject.toml")
    if "setup.py" in checkout.files or "[metadata]" in checkout.text("setup.cfg"):
        return True
    if "project" not in pyproject:
        return False
    tops = {name.partition("/")[0].removesuffix(".py") for name in checkout.files if "/" in name or ".py" in name[-3:]}
    tops = {top for top in tops if not (_NO_PACKAGE.fullmatch(top) or TESTS.search(f"{top}.py"))}
    says_how = "build-system" in pyproject or checkout.table("pyproject.toml", "tool", "setuptools")
    return bool(says_how) or "src" in tops or len(tops) <= 1


def _folder(repository: Checkout, tests: Sequence[str]) -> str:
    """The top, unless that only holds the project's folder, such as backend/."""
    manifests = repository.matching(_MANIFEST)
    tools = repository.table("pyproject.toml", "tool")
    is_project = _is_installable(repository) or "project" in repository.table("pyproject.toml")
    if is_project or {"uv", "poetry"} & set(tools) or {"requirements.txt", "manage.py", "Pipfile"} & set(manifests):
        return ""
    # A Django project's manage.py often lies a folder below its requirements.
    proper = [name for name in manifests if not re.search(r"manage\.py$|(^|/)tests?/", name)]
    return next(iter(folders_by_tests(proper, tests)), "")


def _manage_py(checkout: Checkout) -> str | None:
    found = checkout.matching(re.compile(r"(^|/)manage\.py$"))
    return next((name for name in found if "django" in checkout.text(name)), None)


def _django_settings(checkout: Checkout) -> dict[str, str]:
    """A reusable app keeps settings among its tests, and CI or a Makefile names them."""
    if any(
        re.search(rf"(?im){_SETTINGS}\W*[=,]|--ds\b|settings\.configure", checkout.text(name))
        for name in _configuration(checkout)
    ):
        return {}
    found = [name for name in checkout.matching(_TEST_SETTINGS) if "INSTALLED_APPS" in checkout.text(name)]
    is_needed = found and (
        not _manage_py(checkout) or any("pytest" in checkout.text(name) for name in _configuration(checkout))
    )
    return {_SETTINGS: found[0].removeprefix("src/").removesuffix(".py").replace("/", ".")} if is_needed else {}


def _configuration(checkout: Checkout) -> list[str]:
    return [*_PYTEST_SETTINGS, *checkout.matching(re.compile(r"(^|/)conftest\.py$"))]


def _static_files(checkout: Checkout) -> list[Words]:
    """With a manifest storage Django renders no page before this. It runs only if it would write in the checkout."""
    settings = "\n".join(map(checkout.text, checkout.matching(re.compile(r"settings(/\w+)?\.py$"))))
    roots = re.findall(r"(?m)^\s*STATIC_ROOT\s*=\s*(.*?)\s*(?:#.*)?$", settings)
    is_needed = "ManifestStaticFilesStorage" in settings and roots and all(map(_IN_THE_PROJECT.fullmatch, roots))
    manage = _manage_py(checkout)
    return [(VENV_PYTHON, manage, "collectstatic", "--noinput")] if manage and is_needed else []


def _runner(checkout: Checkout, lists: Sequence[Needs], variables: Collection[str]) -> Words:
    """Python's arguments."""
    tests = checkout.matching(TESTS)
    is_configured = checkout.matching(re.compile(r"(^|/)conftest\.py$")) or any(
        re.search(r"(?m)^\[(tool[.:])?pytest", checkout.text(name)) for name in _PYTEST_SETTINGS
    )
    declared = (*lists, _own_dependencies(checkout))
    if not (is_configured or any(each.mentions("pytest-django") for each in declared)):
        if _SETTINGS in variables:
            return ("-m", "django", "test", "--noinput")
        if manage := _manage_py(checkout):
            folder = manage.rpartition("/")[0]
            return (manage, "test", "--noinput", *([folder] if folder else []))
        if script := next((name for name in ("runtests.py", "run_tests.py") if "django" in checkout.text(name)), None):
            return (script,)
    is_declared = any(each.mentions("pytest") for each in declared)
    if is_configured or is_declared or any(_NEEDS_PYTEST.search(checkout.text(name)) for name in tests):
        is_seen = sum(bool(_SEEN_BY_PYTEST.search(name)) for name in tests) * 2 >= len(tests)
        says_which = any("python_files" in checkout.text(name) for name in _PYTEST_SETTINGS)
        return ("-m", "pytest", *(() if is_seen or says_which else ("-o", "python_files=test*.py *_test*.py")))
    folder, _, first = tests[0].rpartition("/")
    is_reached = all(f"{up}/__init__.py" in checkout.files for up in PurePosixPath(tests[0]).parents[:-1])
    options = [*(() if is_reached else ("-s", folder)), *(() if first.startswith("test") else ("-p", "*_test*.py"))]
    return ("-m", "unittest", *(["discover", *options] if options else []))
