"""The one comment that a set of proofs has on a pull request."""

import contextlib
from collections.abc import Collection
from typing import Any

from proofkit._errors import ProofkitError
from proofkit._evidence import codec
from proofkit._publish.api import Api, Refused, member
from proofkit._publish.destination import Pull

_ACTIONS = "github-actions[bot]"


def marker(subject: str) -> str:
    """A comment's first line, which nobody sees. It holds a digest, so that no name can end it early."""
    return f"<!-- proofkit:comment {codec.digest(subject)[:16]} -->\n"


def keep(api: Api, pull: Pull, marker: str, text: str) -> str:
    """Make or update the comment, and return its address."""
    body = {"body": marker + text}
    if ours := _ours(api, pull, marker):
        first, *extras = ours
        for extra in extras:  # two jobs that published at once each made one
            with contextlib.suppress(Refused):
                api.send("DELETE", _path(pull, extra))
        try:
            kept = first if first["body"] == body["body"] else api.send("PATCH", _path(pull, first), body)
            return str(member(kept, str, "html_url"))
        except Refused as refusal:
            if refusal.status != 404:  # else it was deleted just now
                raise
    made = api.send("POST", _all(pull), body, landed=lambda: next(iter(_ours(api, pull, marker)), None))
    return str(member(made, str, "html_url"))


def _ours(api: Api, pull: Pull, marker: str) -> list[Any]:
    """Anyone can paste the marker, and a token with write access could edit their comment. So the author counts too."""
    marked = [
        comment
        for comment in api.pages(_all(pull))
        if str(member(comment, dict).get("body")).startswith(marker.strip()) and comment.get("user")
    ]
    authors = [member(comment, str, "user", "login") for comment in marked]
    login = _login(api, authors) if marked else None
    return [comment for comment, author in zip(marked, authors, strict=True) if author == login]


def _login(api: Api, authors: Collection[str]) -> str:
    with contextlib.suppress(Refused):
        return str(member(api.send("GET", "/user"), str, "login"))
    # An app's token, such as the one of Actions, has no /user. Only GraphQL tells one app from another.
    if any(author.endswith("[bot]") and author != _ACTIONS for author in authors):
        with contextlib.suppress(ProofkitError):
            return str(member(api.graphql("query { viewer { login } }"), str, "data", "viewer", "login"))
    return _ACTIONS


def _all(pull: Pull) -> str:
    return f"{pull.repository_path}/issues/{pull.number}/comments"


def _path(pull: Pull, comment: Any) -> str:
    return f"{pull.repository_path}/issues/comments/{member(comment, int, 'id')}"
