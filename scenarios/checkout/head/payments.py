"""The payment service's API."""

import contextlib
import json
import os
from urllib.request import Request, urlopen

RETRIES = 2


def charge(order, cents):
    body = json.dumps({"amount": cents, "order": order}).encode()
    # A lost answer may hide a charge that was made. With one key for every try, the service makes it once.
    headers = {"Content-Type": "application/json", "Idempotency-Key": f"pay-{order}"}
    request = Request(f"{os.environ['PAYMENTS_URL']}/charges", body, headers)
    for _ in range(RETRIES):
        with contextlib.suppress(ConnectionError):
            return _send(request)
    return _send(request)


def _send(request):
    with urlopen(request, timeout=30) as response:
        return json.load(response)
