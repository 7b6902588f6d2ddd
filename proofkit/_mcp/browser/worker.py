"""The process that owns a browser. Each connection to its socket brings one errand. Its supervisor ends it."""

import contextlib
import pickle
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from proofkit._browser.browser import Browser
from proofkit._errors import MachineryError, ProofkitError
from proofkit._mcp.browser.actions import ActionResult, Errand, Orders, Photograph
from proofkit._mcp.browser.pages import Pages
from proofkit._mcp.browser.photograph import photograph
from proofkit._mcp.browser.tab import LocalTab
from proofkit._processes.loop import Loop


def main() -> None:
    orders: Orders = pickle.loads(Path(sys.argv[1]).read_bytes())
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(str(orders.socket), family=socket.AF_UNIX))
        perform = _started(orders, stack)
        while True:
            connection, _ = listener.accept()
            # The server hangs up on an errand that was cancelled.
            with connection, connection.makefile("rb") as incoming, contextlib.suppress(ConnectionError, EOFError):
                connection.sendall(pickle.dumps(perform(pickle.load(incoming))))


def _started(orders: Orders, stack: ExitStack) -> Callable[[Errand], ActionResult]:
    loop = stack.enter_context(Loop())
    browser = Browser(orders.journal, loop, executable=orders.executable, headed=False, reachable=orders.reach)
    try:
        stack.enter_context(browser)
    except MachineryError as error:
        failure = ActionResult(error=str(error), browser_lost=True)
        return lambda _: failure
    pages = Pages(browser, orders.journal)
    tab = LocalTab(pages)

    def perform(errand: Errand) -> ActionResult:
        try:
            return photograph(pages, errand) if isinstance(errand, Photograph) else tab.act(errand)
        except ProofkitError as error:
            return ActionResult(error=str(error), browser_lost=isinstance(error, MachineryError), notes=pages.notes())

    return perform


if __name__ == "__main__":
    main()
