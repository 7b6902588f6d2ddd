"""HAR files, and requests to stand-ins."""

import http.client
import json

from attrs import frozen

ORIGIN = "https://api.service.invalid"


def pairs(members):
    return [
        {"name": name, "value": value} for name, value in (members.items() if isinstance(members, dict) else members)
    ]


def entry(target="/", text="ok", *, method="GET", status=200, headers=(), request=None, content=None, **members):
    url = target if ":" in target.partition("/")[0] else ORIGIN + target
    return {
        "request": {"method": method, "url": url, "headers": [], **(request or {})},
        "response": {"status": status, "headers": pairs(headers), "content": content or {"text": text}},
        **members,
    }


def write(target, body, content_type="application/json", text="ok"):
    return entry(target, text, method="POST", request={"postData": {"mimeType": content_type, "text": body}})


def exchange(method, target, body, answer, status=200, headers=(), sent=()):
    request = {"headers": pairs(sent), **({} if body is None else {"postData": {"text": json.dumps(body)}})}
    content = {"mimeType": "application/json", "text": json.dumps(answer)}
    return entry(target, method=method, status=status, headers=headers, request=request, content=content)


def har_text(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=2, ensure_ascii=False)


@frozen
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def gist(self):
        """The text that was served, or why none was."""
        if reason := self.headers["X-Proofkit-Withheld"]:
            assert (self.status, json.loads(self.body)["reason"]) == (501, reason)
            return reason
        return self.body.decode()


def ask(endpoint, target="/", body=None, *, method=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", endpoint.port)
    try:
        body = body.encode() if isinstance(body, str) else body
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), target, body, named)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()
