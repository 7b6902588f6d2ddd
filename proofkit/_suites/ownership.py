"""Which of the files that head changes belong to the tests, so that base gets them too, and which to the app."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from proofkit._suites.test_files import is_test_file, may_serve_tests

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|svelte)$")
_APPS_WORD = re.compile(r"(?i)(?<![a-z])(fixtures|specs?|snapshots)(?![a-z])")
_TOOLING = re.compile(
    r"(^|/)(scripts|tools|bench(marks?)?|docs?|examples?|proofs?|scenarios|node_modules|\.[^/]*)/"
    r"|(^|/)(setup|noxfile|runtests)\.py$|\.(conf|config|stories|bench)\.\w+$"
)
_USES_A_RUNNER = re.compile(
    r"(?m)^\s*(import|from) (pytest|unittest|django\.test)\b"
    r"|['\"](@playwright/test|vitest|@jest/globals|node:test)['\"]"
)
_ASSERTS = re.compile(r"\bassert|\bexpect\(")
_DECLARES_A_TEST = re.compile(r"\bdef test|\b(it|test)\(\s*['\"`]")
_PYTHON_IMPORT = re.compile(r"(?m)(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n#;]+)")
_JS_IMPORT = re.compile(r"\b(?:from|import|require)\s*\(?\s*['\"`]([^'\"`\s]+)['\"`]")
_QUOTED = re.compile(r"['\"`}]([\w@~./-]+)(?::[\w.]+)?(?=['\"`$*{])")


def of_the_tests(
    changed: Collection[str], files: Collection[str], text: Callable[[str], str], targets: Collection[str]
) -> set[str]:
    """Of the `changed` files, those that look like the tests' and that the app does not load.

    `files` are both sides', and `text` gives a file's text on both. `targets` are the faults' files or modules.
    """
    texts = {file: text(file) for file in changed if _SOURCE.search(file)}
    if not any(_looks_like_the_tests(file, texts.get(file, "")) for file in changed):
        return set()
    texts = {file: text(file) for file in files if _SOURCE.search(file)}
    alike = {file for file in files if _looks_like_the_tests(file, texts.get(file, ""))}
    doubtful = {file for file in alike if could_be_the_apps(file, texts.get(file, ""))}
    known_as = defaultdict(set)
    for file in alike:
        if not (is_test_file(file) and all(each.search(texts.get(file, "")) for each in (_DECLARES_A_TEST, _ASSERTS))):
            for name in _names(file, with_folders=file in doubtful):
                known_as[name].add(file)

    pending = [file for file in texts if file not in alike and not _TOOLING.search(file)]
    packages = {posixpath.dirname(file) for file in pending if file.endswith("/__init__.py")}
    pending += [file for file in doubtful if file.endswith(".py") and posixpath.dirname(file) in packages]
    pending += [file for target in targets for name in _meant(target, "") for file in known_as[name]]
    apps = set(pending)
    while pending:
        file = pending.pop()
        source, folder = texts.get(file, ""), posixpath.dirname(file)
        loaded = {each for name in _imported(file, source) for each in known_as[name]}
        for name in (name for quoted in _QUOTED.findall(source) for name in _meant(quoted, folder)):
            # A bare word such as "test" is no sign that the app loads a file of that name.
            loaded |= {each for each in known_as[name] if each in doubtful or _is_data(each)}
        pending += loaded - apps
        apps |= loaded
    return alike.intersection(changed) - apps


def could_be_the_apps(file: str, text: str) -> bool:
    """Whether nothing speaks for the tests but a word in its path, such as `fixtures`, that an app may use too."""
    only_by_a_word = may_serve_tests(file) and not is_test_file(file) and not may_serve_tests(_APPS_WORD.sub("_", file))
    return only_by_a_word and not (_SOURCE.search(file) and (_USES_A_RUNNER.search(text) or _ASSERTS.search(text)))


def _looks_like_the_tests(file: str, text: str) -> bool:
    return may_serve_tests(file) or _USES_A_RUNNER.search(text) is not None


def _is_data(file: str) -> bool:
    return "." in posixpath.basename(file) and not _SOURCE.search(file)


def _names(file: str, *, with_folders: bool) -> Iterator[str]:
    """What an import or a path may call it: from the top, or from any folder above it that is not the tests'."""
    paths = [re.sub(r"/(__init__|index)$", "", _SOURCE.sub("", file))]
    while with_folders and may_serve_tests(folder := posixpath.dirname(paths[-1])):
        paths.append(folder)
    for parts in (path.split("/") for path in paths):
        for start in range(len(parts)):
            yield "/".join(parts[start:])
            if may_serve_tests(f"{parts[start]}/") and not with_folders:
                break


def _imported(file: str, source: str) -> Iterator[str]:
    folder = posixpath.dirname(file)
    if not file.endswith(".py"):
        yield from (name for each in _JS_IMPORT.findall(source) for name in _meant(each, folder))
        return
    for module, members in _PYTHON_IMPORT.findall(source):
        dots = len(module) - len(module.lstrip("."))
        for member in re.findall(r"[\w.]+", re.sub(r"#.*|\bas \w+", "", members)):
            parts = [part for part in f"{module}.{member}".split(".") if part]
            for path in ("/".join(parts[: count + 1]) for count in range(len(parts))):
                yield posixpath.normpath(posixpath.join(folder, *[".."] * (dots - 1), path))
                if not dots:
                    yield path


def _meant(reference: str, folder: str) -> Iterator[str]:
    """The names that a path or a module's name may stand for, in a file of `folder`."""
    path = re.sub(r"/index$|/$", "", _SOURCE.sub("", reference))
    yield posixpath.normpath(posixpath.join(folder, path.lstrip("/")))
    if not path.startswith("."):
        yield re.sub(r"^[@~#]?/", "", path)  # less an alias such as @/
        yield path.replace(".", "/")
