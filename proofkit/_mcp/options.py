"""What the operator grants an agent."""

from pathlib import Path

from attrs import frozen


@frozen(kw_only=True)
class ServerOptions:
    """The options of `proofkit mcp`, under the same names."""

    repo: Path
    http: bool = False
    port: int | None = None
    ttl: float | None = None
    out: Path | None = None
    allow: tuple[str, ...] = ()
    allow_run: bool = False
    browser: str | None = None
