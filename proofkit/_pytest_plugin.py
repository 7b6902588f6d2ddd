"""`pytest --proofs`: each proof is a test that guards the working tree. Without the flag, nothing more is imported."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

    from proofkit._scenario.select import LoadedProof


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--proofs", action="store_true", help="also run each proofkit proof, on the working tree alone")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("proofs"):
        config.pluginmanager.register(_Collector())


class _Collector:
    def __init__(self) -> None:
        self._news: list[object] = []

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        from proofkit._scenario.select import declares_proof

        return ProofFile.from_parent(parent, path=file_path) if declares_proof(file_path) else None

    @pytest.hookimpl(tryfirst=True)  # so that -k applies to them too
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """A guard that the change removes is still a test, and runs as base has it."""
        from proofkit._builds.sides import resolve
        from proofkit._disks import os_errors_explained
        from proofkit._engine.guards import former_guards, is_gone
        from proofkit._errors import ProofkitError
        from proofkit._processes.scratch import owned_scratch
        from proofkit._scenario.select import select

        root = session.config.rootpath
        # Whatever goes wrong here goes wrong in each proof too, which reports it.
        with contextlib.suppress(ProofkitError), os_errors_explained(), owned_scratch(keep=False) as scratch:
            sides = resolve(root, dirty=True, base=_base(root))
            for each in former_guards(session.config.args, (), sides, scratch, select)[0]:
                if each.former and is_gone(f"{sides.root / each.former.file}::{each.former.name}"):
                    items.append(ProofFile.from_parent(session, path=sides.root / each.former.file).item(each))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._news += [value for name, value in report.user_properties if name == "proofkit" and report.when == "call"]

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        for news in self._news:
            terminalreporter.write_line(str(news), yellow=True)


class ProofFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        from proofkit._errors import UsageError
        from proofkit._scenario.select import select

        try:
            return list(map(self.item, select([str(self.path)])))
        except UsageError as mistake:
            raise self.CollectError(str(mistake)) from None

    def item(self, loaded: "LoadedProof") -> pytest.Item:
        from proofkit._engine.suites import runs_tests

        return ProofItem.from_parent(self, name=loaded.proof.name, serial=loaded.proof.serial or runs_tests(loaded))


class ProofItem(pytest.Item):
    def __init__(self, *, serial: bool, **node: Any) -> None:
        super().__init__(**node)
        self._serial = serial

    def runtest(self) -> None:
        from proofkit._builds import locks
        from proofkit._cache import cache_dir
        from proofkit._disks import os_errors_explained
        from proofkit._engine.api import invoke
        from proofkit._engine.run import prove
        from proofkit._errors import ProofkitError
        from proofkit._evidence import store
        from proofkit._judge.guards import guard_change

        root = self.config.rootpath
        try:
            # Under xdist, a serial proof must still run beside no other.
            with os_errors_explained(), locks.lock(cache_dir() / "pytest" / "turn", shared=not self._serial):
                working_tree = {"repo": root, "dirty": True, "base": _base(root), "guard": "every"}
                result = invoke(prove, {"path": f"{self.path}::{self.name}", **working_tree})
        except ProofkitError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        for change in filter(None, map(guard_change, store.read(result.out).proofs)):
            self.user_properties.append(("proofkit", f"The guard {self.name}: {change}."))
        if result.exit_code:
            reasons = (reason for proof in result.proofs for reason in proof.reasons)
            lines = [": ".join(filter(None, [reason.code, reason.cell, reason.message])) for reason in reasons]
            told = [f"The proof is {result.verdict}.", *lines, *result.errors, f"Report: {result.out / 'report.html'}"]
            pytest.fail("\n".join(told), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name


def _base(root: Path) -> str:
    """Where the branch began, so that its commits are held to base's calls too. Failing that, the last commit."""
    from proofkit._builds.sides import resolve
    from proofkit._errors import ProofkitError

    try:
        return resolve(root).base.commit.sha
    except ProofkitError:
        return "HEAD"
