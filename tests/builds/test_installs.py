import shlex
import sys

import pytest

from proofkit._builds.installs import refuse_shared_installs
from proofkit._errors import UsageError


@pytest.mark.parametrize(
    "command",
    [
        "{python} -m pip install -e .",
        "{python} -I -mpip --quiet install -r requirements.txt",
        "{python} -m pip uninstall -y attrs",
        f"{sys.executable} -m pip install .",
        f"{sys.prefix}/bin/pip install .",
        "pip install .",
        "python3.12 -m pip install --user .",
        "env PIP_NO_INPUT=1 pip install .",
        "{python} setup.py develop",
        "uv pip install --system .",
        "uv pip sync --python={python} requirements.txt",
        "{python} -m uv pip install .",
        ".venv/bin/pip --python {python} install .",
        "sh -c 'cd api && {python} -m pip install .'",
        "bash -ec '{python} -m venv .venv; pip install .'",
    ],
)
def test_install_outside_the_checkout_is_refused(command):
    with pytest.raises(UsageError, match=r"proofkit's own environment.*-m venv \.venv"):
        refuse_shared_installs([shlex.split(command)])


@pytest.mark.parametrize(
    "command",
    [
        "{python} -m venv .venv",
        ".venv/bin/pip install -r requirements.txt",
        "{checkout}/.venv/bin/python -m pip install -e .",
        "{python} -m pip install --target vendor six",
        "{python} -m pip --python .venv/bin/python install .",
        "{python} -m pip wheel .",
        "{python} build.py install",
        "{python} setup.py build_ext --inplace",
        "uv pip install -r requirements.txt",
        "{python} -m uv pip install -p .venv .",
        "uv sync",
        "npm install pip",
        "env PATH=.venv/bin pip install .",
        "sh -c '. .venv/bin/activate && pip install .'",
    ],
)
def test_install_into_the_checkout_is_allowed(command):
    assert refuse_shared_installs([shlex.split(command)]) is None
