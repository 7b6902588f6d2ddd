"""Whatever an option or an answer holds, it is understood or gets proofkit's own error."""

from urllib.parse import quote

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._publish import api
from proofkit._publish.storage import choose
from proofkit._publish.storage.bucket import Bucket

FOLDERS = st.lists(st.text("ab. ü%?#", min_size=1).filter(lambda name: name not in (".", "..")), max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["message", "errors"]), inner),
)
HEADERS = st.dictionaries(
    st.sampled_from(["Retry-After", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Date"]),
    st.integers().map(str).map(str.encode) | st.binary(),
)


@given(FOLDERS, st.sampled_from(["/", "//"]), st.booleans())
def test_any_prefix_is_understood_with_the_address_of_the_bucket_or_of_the_prefix(folders, slash, of_prefix):
    prefix = "".join(f"{folder}/" for folder in folders)
    address = "https://example.test/" + quote(prefix) * of_prefix

    assert choose(slash.join(["s3://media", *folders]), address, None) == Bucket(
        "media", prefix, "https://example.test"
    )


@given(FOLDERS, st.sampled_from([".", "..", "a\nb"]), FOLDERS)
def test_a_prefix_that_could_lead_out_of_the_public_url_is_refused(before, wrong, after):
    with pytest.raises(UsageError, match="a prefix with no"):
        choose("/".join(["s3://media", *before, wrong, *after]), "https://example.test", None)


@given(HEADERS, JSON)
def test_any_rate_limit_is_waited_for_and_its_message_is_told(headers, errors):
    answer = httpx2.Response(429, headers=headers, json={"message": "Slow down", "errors": errors})

    assert api._reason(answer).startswith("Slow down")
    assert api._rate_limit_wait(answer, 0) >= 0
