"""Whether a host is this machine."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Other names than localhost are not looked up, so none of them is."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
