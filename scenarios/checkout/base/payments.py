"""The payment service's API."""

import contextlib
import json
import os
from urllib.request import Request, urlopen

RETRIES = 2


def charge(order, cents):
    body = json.dumps({"amount": cents, "order": order}).encode()
    headers = {"Content-Type": "application/json"}
    request = Request(f"{os.environ['PAYMENTS_URL']}/charges", body, headers)
    for _ in range(RETRIES):
        with contextlib.suppress(ConnectionError):
            return _send(request)
    return _send(request)


def _send(request):
    with urlopen(request, timeout=30) as response:
        return json.load(response)
