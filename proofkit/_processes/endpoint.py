"""An address that proofkit itself serves."""

from attrs import frozen


@frozen
class Endpoint:
    """A link or a stand-in, listening on loopback. `url` has no trailing slash."""

    url: str
    port: int
