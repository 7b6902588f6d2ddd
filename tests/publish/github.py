"""A stand-in for GitHub on loopback. Each request and answer is held to the published description; git is real."""

import base64
import itertools
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.publish.description import Operation, instance

TOKEN = "ghs_StandInToken0123456789"
REPOSITORY, NUMBER, REPOSITORY_ID = "acme/shop", 7, 4242
ACTIONS = "github-actions[bot]"
HANG_UP = object()

_REPO = "/repos/{owner}/{repo}"
_ROUTES = []


def _route(method, template):
    return lambda handler: _ROUTES.append((Operation(method, template), handler)) or handler


def error(status, message, headers=None, **more):
    return status, {"message": message, "documentation_url": "", **more}, headers or {}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    content: bytes

    @property
    def line(self):
        return f"{self.method} {self.path}"

    @property
    def body(self):
        return json.loads(self.content) if self.content else None


@dataclass
class Failure:
    pattern: str
    answer: object  # an answer, HANG_UP, or a function to call before the request is served as usual
    times: int
    skip: int
    obeyed: bool


@dataclass
class Server:
    """Records every request, and answers 404."""

    requests: list = field(default_factory=list, init=False)
    tls: object = field(default=None, kw_only=True)

    def __enter__(self):
        owner, lock = self, threading.RLock()

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(self.path)
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, content)
                with lock:
                    owner.requests.append(request)
                    answer = owner.answer(request)
                if answer is HANG_UP:
                    return
                status, body, headers = answer
                data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
                self.send_response_only(status)
                for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PATCH = do_DELETE = do_HEAD = serve

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if self.tls:
            self._http.socket = self.tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        return error(404, "Not Found")

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request.line)]


@dataclass
class GitHub(Server):
    repo: object
    login: str = ACTIONS
    head: str = "e" * 40
    fork: bool = False
    read_only: bool = False
    longest_comment: int = 65_536
    comments: list = field(default_factory=list)
    attachments: dict = field(default_factory=dict)
    violations: list = field(default_factory=list)
    failures: list = field(default_factory=list)

    def __post_init__(self):
        subprocess.run(["git", "init", "--quiet", "--bare", "--template=", self.repo], check=True)
        self._ids = itertools.count(1000)

    # What a test arranges and looks at

    def fail(self, pattern, answer, *, times=1, skip=0, obeyed=False):
        """With `obeyed`, the request takes effect although its answer says otherwise."""
        self.failures.append(Failure(pattern, answer, times, skip, obeyed))

    def comment(self, login, body):
        number = next(self._ids)
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        address = f"{self.url}/{REPOSITORY}/pull/{NUMBER}#issuecomment-{number}"
        self.comments.append(instance("issue-comment", {"id": number, "user": user, "body": body, "html_url": address}))
        return self.comments[-1]

    @property
    def body(self):
        (only,) = self.comments
        return only["body"]

    def download(self, url):
        if url in self.attachments:
            return self.attachments[url]
        commit, path = re.fullmatch(rf"{self.url}/{REPOSITORY}/blob/([0-9a-f]{{40}})/(.+)\?raw=true", url).groups()
        assert self.git("branch", "--contains", commit), "no branch holds the commit, so GitHub would collect it"
        return self.git("cat-file", "blob", f"{commit}:{path}", raw=True)

    def git(self, *arguments, stdin=b"", raw=False):
        done = subprocess.run(["git", "-C", self.repo, *arguments], input=stdin, capture_output=True, check=True)
        return done.stdout if raw else done.stdout.decode().strip()

    def tip(self, ref):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/{ref}")

    # Serving

    def answer(self, request):
        for failure in self.failures:
            if failure.times and re.search(failure.pattern, request.line):
                if failure.skip:
                    failure.skip -= 1
                    continue
                failure.times -= 1
                if callable(failure.answer):
                    failure.answer()
                    break
                if failure.obeyed:
                    self._obey(request)
                return failure.answer
        return self._obey(request)

    def _obey(self, request):
        if request.headers.get("Authorization") not in (f"Bearer {TOKEN}", f"token {TOKEN}"):
            return error(401, "Bad credentials")
        if request.path == "/graphql":
            return self._graphql(request)
        if request.path == "/api/uploads/user-attachments/assets":
            return self._attach(request)
        for operation, handler in _ROUTES:
            if operation.method == request.method and (match := operation.pattern.fullmatch(request.path)):
                problems = operation.request_problems(request.query, request.body)
                answer = self._guarded(handler, request, match.groupdict())
                problems += operation.response_problems(*answer[:2])
                self.violations += [f"{request.line}: {problem}" for problem in problems]
                return answer
        self.violations.append(f"{request.line}: no such endpoint here")
        return error(404, "Not Found")

    def _guarded(self, handler, request, names):
        repository = "/".join(names.pop(part) for part in ("owner", "repo") if part in names)
        number = names.pop("pull_number", None) or names.pop("issue_number", NUMBER)
        if repository not in ("", REPOSITORY) or int(number) != NUMBER:
            return error(404, "Not Found")
        if self.read_only and request.method != "GET":
            return error(403, "Resource not accessible by integration")
        try:
            return (*handler(self, request, **names), {})[:3]
        except subprocess.CalledProcessError as failure:
            return error(422, failure.stderr.decode() or "Update is not a fast forward")

    # These two are outside the description. They follow what gh sends and reads.

    def _graphql(self, request):
        query, page = request.body["query"], f"http://github.localhost/{REPOSITORY}"
        if "viewer" in query:
            return 200, {"data": {"viewer": {"login": self.login}}}, {}
        pull = {"url": f"{page}/pull/{NUMBER}", "number": NUMBER, "state": "OPEN", "headRefName": "fix"}
        repository = {"pullRequests": {"nodes": [pull]}} if "pullRequests" in query else {"url": page}
        return 200, {"data": {"repository": repository}}, {}

    def _attach(self, request):
        query = request.query
        if self.read_only or query["repository_id"] != str(REPOSITORY_ID):
            return error(404, "Not Found")
        if query["content_type"].split("/")[1] != query["name"].split(".")[-1]:
            return error(422, "The name does not agree with the content type")
        url = f"{self.url}/user-attachments/assets/{next(self._ids)}"
        self.attachments[url] = request.content
        return 201, {"url": url}, {}

    @_route("GET", "/user")
    def _user(self, request):
        if self.login.endswith("[bot]"):
            return error(403, "Resource not accessible by integration")
        return 200, instance("public-user", {"login": self.login})

    @_route("GET", _REPO + "/pulls/{pull_number}")
    def _pull(self, request):
        repo = {"id": REPOSITORY_ID, "full_name": REPOSITORY, "html_url": f"{self.url}/{REPOSITORY}"}
        head = {"sha": self.head, "repo": {"id": REPOSITORY_ID + self.fork}}
        return 200, instance("pull-request", {"number": NUMBER, "head": head, "base": {"repo": repo}})

    @_route("GET", _REPO + "/issues/{issue_number}/comments")
    def _list_comments(self, request):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        following = f"{self.url}/repositories/{REPOSITORY_ID}/issues/{NUMBER}/comments?per_page={size}&page={page + 1}"
        link = {"Link": f'<{following}>; rel="next"'} if len(self.comments) > page * size else {}
        return 200, self.comments[(page - 1) * size : page * size], link

    @_route("POST", _REPO + "/issues/{issue_number}/comments")
    def _create_comment(self, request):
        return self._too_long(request) or (201, self.comment(self.login, request.body["body"]))

    @_route("PATCH", _REPO + "/issues/comments/{comment_id}")
    def _update_comment(self, request, comment_id):
        comment = next((comment for comment in self.comments if comment["id"] == int(comment_id)), None)
        if refusal := self._too_long(request) if comment else error(404, "Not Found"):
            return refusal
        comment["body"] = request.body["body"]
        return 200, comment

    @_route("DELETE", _REPO + "/issues/comments/{comment_id}")
    def _delete_comment(self, request, comment_id):
        self.comments[:] = [comment for comment in self.comments if comment["id"] != int(comment_id)]
        return 204, None

    def _too_long(self, request):
        if len(request.body["body"]) > self.longest_comment:
            detail = {"code": "unprocessable", "message": "Body is too long (maximum is 65536 characters)"}
            return error(422, "Validation Failed", errors=[detail])
        return None

    @_route("POST", _REPO + "/git/blobs")
    def _create_blob(self, request):
        content = request.body["content"].encode()
        content = base64.b64decode(content) if request.body.get("encoding") == "base64" else content
        return 201, instance("short-blob", {"sha": self.git("hash-object", "-w", "--stdin", stdin=content)})

    @_route("POST", _REPO + "/git/trees")
    def _create_tree(self, request):
        self.git("read-tree", request.body.get("base_tree", "--empty"))
        entries = "".join("{mode} {sha}\t{path}\n".format(**entry) for entry in request.body["tree"])
        self.git("update-index", "--index-info", stdin=entries.encode())
        return 201, instance("git-tree", {"sha": self.git("write-tree")})

    @_route("POST", _REPO + "/git/commits")
    def _create_commit(self, request):
        parents = [word for parent in request.body.get("parents", []) for word in ("-p", parent)]
        sha = self.git("commit-tree", request.body["tree"], *parents, "-m", request.body["message"])
        return 201, self._commit(request, sha)[1]

    @_route("GET", _REPO + "/git/commits/{commit_sha}")
    def _commit(self, request, commit_sha):
        tree = self.git("rev-parse", f"{commit_sha}^{{tree}}")
        return 200, instance("git-commit", {"sha": commit_sha, "tree": {"sha": tree}})

    @_route("GET", _REPO + "/git/ref/{ref}")
    def _ref(self, request, ref):
        sha = self.tip(ref)
        return (200, instance("git-ref", {"object": {"sha": sha}})) if sha else error(404, "Not Found")

    @_route("POST", _REPO + "/git/refs")
    def _create_ref(self, request):
        self.git("update-ref", request.body["ref"], request.body["sha"], "")
        return 201, self._ref(request, request.body["ref"].removeprefix("refs/"))[1]

    @_route("PATCH", _REPO + "/git/refs/{ref}")
    def _update_ref(self, request, ref):
        if not request.body.get("force"):
            self.git("merge-base", "--is-ancestor", f"refs/{ref}", request.body["sha"])
        self.git("update-ref", f"refs/{ref}", request.body["sha"])
        return self._ref(request, ref)
