"""A small payment service that runs in the test's own process, to be recorded and then compared with its stand-in."""

import json
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from tests.standins.hars import entry, pairs

START = 1_800_000_000


class Payments:
    """Charges are listed newest first, by a cursor. Each may be captured once, and has notes under it."""

    def __init__(self):
        self.entries = []
        self._charges = {}
        self._notes = {}
        self._by_key = {}

    def __call__(self, method, target, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        url, now = urlsplit(target), START + len(self.entries)
        status, answer = self._answer(method, url.path.split("/")[1:], dict(parse_qsl(url.query)), body, headers, now)
        request = {"headers": pairs(headers)}
        if body is not None:
            request["postData"] = {"mimeType": "application/json", "text": json.dumps(body)}
        text = json.dumps(answer)
        self.entries.append(
            entry(
                target,
                method=method,
                status=status,
                request=request,
                content={"mimeType": "application/json", "text": text},
                startedDateTime=datetime.fromtimestamp(now, UTC).isoformat(),
            )
        )
        return status, json.loads(text)

    def _answer(self, method, path, query, body, headers, now):
        match method, path:
            case "GET", ["balance"]:
                return 200, {"cents": sum(each["amount"] for each in self._charges.values())}
            case "GET", ["health"]:
                return 200, {"status": "ok"}
            case "GET", ["charges"]:
                return 200, self._list(query)
            case "POST", ["charges"]:
                return self._create(body, headers.get("Idempotency-Key"), now)
            case _, ["charges", key, *_] if key not in self._charges:
                return 404, {"error": f"No such charge: {key}"}
            case "GET", ["charges", key]:
                return 200, self._charges[key]
            case "PATCH", ["charges", key]:
                self._charges[key] |= body
                return 200, self._charges[key]
            case "DELETE", ["charges", key]:
                return 200, {"id": self._charges.pop(key)["id"], "deleted": True}
            case "POST", ["charges", key, "capture"] if self._charges[key]["status"] == "captured":
                return 409, {"error": "Its status is captured."}
            case "POST", ["charges", key, "capture"]:
                self._charges[key]["status"] = "captured"
                return 200, self._charges[key]
            case "GET", ["charges", key, "notes"]:
                return 200, self._notes[key]
            case "POST", ["charges", key, "notes"]:
                self._notes[key].append({"id": len(self._notes[key]) + 1, "charge": key, **body})
                return 201, self._notes[key][-1]
        return 404, {"error": "No such path."}

    def _list(self, query):
        found = [each for each in reversed(self._charges.values()) if query.get("order") in (None, each["order"])]
        start = [each["id"] for each in found].index(query["after"]) + 1 if "after" in query else 0
        return {"data": found[start : start + 3], "has_more": len(found) > start + 3}

    def _create(self, body, idempotency_key, now):
        if "amount" not in body:
            return 400, {"error": "amount is required"}
        if body["amount"] > 5000:
            return 402, {"error": f"The amount {body['amount']} is over the limit."}
        if idempotency_key in self._by_key:
            return 200, self._by_key[idempotency_key]
        key = f"ch_{len(self._notes) + 1:04}"
        self._charges[key] = {"id": key, "memo": None, **body, "status": "held", "created": now}
        self._notes[key] = []
        if idempotency_key:
            self._by_key[idempotency_key] = self._charges[key]
        return 201, self._charges[key]


def recorded():
    """The entries of a session that shows each of the service's rules."""
    call = Payments()
    call("GET", "/health")
    call("GET", "/balance")
    call("GET", "/charges")
    for number, amount in enumerate((1200, 850, 4300, 990, 15), 1):
        memo = {"memo": f"Gift {number}"} if number == 2 else {}
        for _ in range(2 if number == 1 else 1):
            call(
                "POST", "/charges", {"amount": amount, "order": f"A-{number % 3}", **memo}, Idempotency_Key=f"k{number}"
            )
    call("POST", "/charges", {"order": "A-9"})
    call("POST", "/charges", {"amount": 9000, "order": "A-1"})
    for target in ("", "?after=ch_0003", "?order=A-1", "/ch_0002", "/ch_0777", "/ch_0002/notes"):
        call("GET", f"/charges{target}")
    for key, text in (("ch_0001", "Called"), ("ch_0002", "Wrote"), ("ch_0002", "Wrote again")):
        call("POST", f"/charges/{key}/notes", {"text": text})
    for key in ("ch_0001", "ch_0003", "ch_0001"):
        call("POST", f"/charges/{key}/capture")
    call("PATCH", "/charges/ch_0002", {"memo": "Changed"})
    call("PATCH", "/charges/ch_0003", {"order": "A-7"})
    call("DELETE", "/charges/ch_0004")
    call("DELETE", "/charges/ch_0004")
    for target in ("/charges", "/charges/ch_0002/notes", "/balance"):
        call("GET", target)
    return call.entries
