import json
import string
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._secrets import secrets_in_files

VALUE = "s3cret-Value_42"


def _found(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {secret.value for secret in secrets_in_files([folder / name])}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"MODE=production\nAPI_KEY={VALUE}\n"),
        (".env", f"export API_KEY = '{VALUE}' # staging\r\n"),
        (".env", f"API_KEY={VALUE}  # staging\n"),
        (".env", f"\ufeffAPI_KEY={VALUE}"),
        (".env", f"API_KEY={VALUE}\r\n".encode("utf-16")),
        (".env", f"TITLE=caf\xe9\nAPI_KEY={VALUE}\n".encode("latin-1")),
        (".env", f"DATABASE_URL=postgres://app:{VALUE}@db/app"),
        (".env", f'AUTHORIZATION="Bearer {VALUE}"'),
        (".env", f"REDIS_PWD=`{VALUE}`\nHASH_SALT={VALUE}"),
        (".env", f'NOTE="two\nlines"\nDB_PASS: {VALUE}'),
        (".npmrc", f"//registry.example.invalid/:_authToken={VALUE}"),
        ("local.json", json.dumps({"mode": "production", "db": {"password": VALUE}})),
        ("local.yml", f"db:\n  password: {VALUE}\n"),
        ("local.toml", f'[db]\nmode = "production"\nsecret_key = "{VALUE}"\n'),
        ("master.key", f"{VALUE}\n"),
        ("tls.pem", f"-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nabcd+{'A' * 20}\n-----END RSA PRIVATE KEY-----\n"),
    ],
)
def test_credentials_are_found_and_settings_are_not(tmp_path, name, content):
    found = _found(tmp_path, name, content)
    assert (f"abcd+{'A' * 20}" if name == "tls.pem" else VALUE) in found
    assert "production" not in found


def test_a_random_value_in_an_env_file_is_a_secret_unless_its_name_says_that_it_is_an_id(tmp_path):
    key, id = "sq7Lw0ZpB3xTn8Kd2VmYc5Rj", "9f86d081884c7d659a2feaa0c55ad015"
    assert _found(tmp_path, ".env.local", f"MAPS={key}\nTENANT_ID={id}\n") == {key}


@given(st.text(string.ascii_letters + string.digits + string.punctuation + "é ", min_size=8))
def test_any_quoted_value_is_found_as_the_app_reads_it(rest):
    value = f"k9{rest}"
    with tempfile.TemporaryDirectory() as folder:
        assert value in _found(Path(folder), ".env", f"A=1\nTOKEN={json.dumps(value)}\nB=2\n")


@given(st.binary())
def test_any_bytes_can_be_copied(content):
    with tempfile.TemporaryDirectory() as folder:
        assert VALUE in _found(Path(folder), ".env", f"TOKEN={VALUE}\n".encode() + content)
