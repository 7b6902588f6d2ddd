"""Telling a client library's own retry, which the app never sees, from the app's asking again."""

import re
from collections.abc import Mapping

from proofkit._scenario.turns import Crash, Fail

_PLAIN_HTTP_CLIENT = re.compile(
    r"(?i)$|(python[-/]|node(-fetch)?\b|undici|bun/|deno/|axios/|curl/|go-http-client/|mozilla/)(?!.*\bai-sdk/)"
)
_OFFICIAL_SDK = re.compile(r"\w*(OpenAI|Anthropic)\w*/")


def may_be_retried(failure: Fail | Crash) -> bool:
    """No library retries a request that was refused as wrong."""
    return isinstance(failure, Crash) or failure.status > 407


def is_numbered_retry(headers: Mapping[str, str]) -> bool:
    return headers.get("x-stainless-retry-count", "0") != "0"


def is_apps_own(headers: Mapping[str, str]) -> bool:
    """Only plain HTTP clients, which never retry, and the official SDKs, which number their retries, show that."""
    client = headers.get("user-agent", "")
    if _OFFICIAL_SDK.match(client):
        # LangChain.js retries around Anthropic's SDK, and this header is its only trace.
        return not is_numbered_retry(headers) and "anthropic-dangerous-direct-browser-access" not in headers
    return bool(_PLAIN_HTTP_CLIENT.match(client))
