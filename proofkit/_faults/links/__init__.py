"""Links: loopback proxies on which faults fire.

Every link is a TCP relay, where faults on connections fire. If some fault needs to see requests, or the far end
needs TLS or its own name, the relay leads to an HTTP proxy and not straight to the far end.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping

from proofkit._evidence.journal import Journal
from proofkit._faults.ledger import Ledger
from proofkit._faults.links.faults import LinkFaults
from proofkit._faults.links.relay import relaying
from proofkit._faults.links.upstream import HOST, Upstream
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import Fault


@contextlib.contextmanager
def opened(
    name: str,
    url: str,
    ledgers: Mapping[Fault, Ledger],
    journal: Journal,
    loop: Loop,
    ports: Ports,
    *,
    starting: Callable[[], bool],
) -> Iterator[Endpoint]:
    faults = LinkFaults(name, ledgers, journal, starting)
    upstream = Upstream.parse(url, http=faults.need_requests)
    port = ports.reserve()
    stack = contextlib.AsyncExitStack()
    try:
        following = upstream
        if faults.need_requests or upstream.needs_proxy:
            from proofkit._faults.links.proxy import proxying

            following = loop.call(stack.enter_async_context(proxying(upstream, faults)))
        loop.call(stack.enter_async_context(relaying(port, following, faults)))
        yield Endpoint(upstream.through(f"{HOST}:{port}"), port)
    finally:
        loop.call(stack.aclose())
