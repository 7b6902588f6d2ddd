import errno
import os

import pytest

from proofkit import ProofkitError
from proofkit._disks import os_errors_explained


@pytest.mark.parametrize(
    ("folder", "remedy"), [("out", "name an --out"), ("cache", "`proofkit clean`"), ("tmp", "set TMPDIR")]
)
def test_full_disk_is_named_with_the_remedy_that_frees_it(tmp_path, monkeypatch, folder, remedy):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(ProofkitError) as raised, os_errors_explained(tmp_path / "out"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tmp_path / folder / "file")
    assert str(raised.value).startswith(f"There is no space left in {tmp_path / folder}. ")
    assert remedy in str(raised.value)
    assert str(raised.value).count("no space") == 1
