"""`pytest --proofs`: each proof is a test that guards the working tree. Without the flag, nothing more is imported."""

from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--proofs", action="store_true", help="also run each proofkit proof, on the working tree alone")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("proofs"):
        config.pluginmanager.register(_Collector())


class _Collector:
    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        from proofkit._scenario.select import declares_proof

        return ProofFile.from_parent(parent, path=file_path) if declares_proof(file_path) else None


class ProofFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        from proofkit._engine.suites import runs_tests
        from proofkit._errors import UsageError
        from proofkit._scenario.select import select

        try:
            return [
                ProofItem.from_parent(self, name=each.proof.name, serial=each.proof.serial or runs_tests(each))
                for each in select([str(self.path)])
            ]
        except UsageError as mistake:
            raise self.CollectError(str(mistake)) from None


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

        working_tree = {"repo": self.config.rootpath, "dirty": True, "base": self._base(), "guard": "every"}
        try:
            # Under xdist, a serial proof must still run beside no other.
            with os_errors_explained(), locks.lock(cache_dir() / "pytest" / "turn", shared=not self._serial):
                result = invoke(prove, {"path": f"{self.path}::{self.name}", **working_tree})
        except ProofkitError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if result.exit_code:
            reasons = (reason for proof in result.proofs for reason in proof.reasons)
            lines = [": ".join(filter(None, [reason.code, reason.cell, reason.message])) for reason in reasons]
            told = [f"The proof is {result.verdict}.", *lines, *result.errors, f"Report: {result.out / 'report.html'}"]
            pytest.fail("\n".join(told), pytrace=False)

    def _base(self) -> str:
        """Where the branch began, so that its commits are held to base's calls too. Failing that, the last commit."""
        from proofkit._builds.sides import resolve
        from proofkit._errors import ProofkitError

        try:
            return resolve(self.config.rootpath).base.commit.sha
        except ProofkitError:
            return "HEAD"

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
