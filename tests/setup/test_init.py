import json
import re
import runpy

import pytest

from proofkit._errors import UsageError
from proofkit._scenario.settings import Settings, read_settings
from proofkit._setup import files
from proofkit._setup.app import find_app
from proofkit._setup.checkout import Checkout
from tests.ci.workflows import PLACEHOLDER, lint
from tests.support.cli import cells, proofkit, prove
from tests.support.docs import examples
from tests.support.repos import make_repo, write_files
from tests.support.scenarios import edit

PYTHON = """
    import os
    from http.server import BaseHTTPRequestHandler, HTTPServer

    def greeting():
        return b"<h1>Hello</h1>"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            for attempt in range(ATTEMPTS):
                try:
                    body = greeting()
                except RuntimeError:
                    continue
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                return self.wfile.write(body)
            self.send_error(500)

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
NODE = """
    function greeting() {
      return "Hello";
    }

    require("node:http").createServer((request, response) => {
      for (let attempt = 1; ; attempt++) {
        try {
          return response.end(greeting());
        } catch (error) {
          if (attempt === ATTEMPTS) throw error;
        }
      }
    }).listen(process.env.PORT, "127.0.0.1");
"""
FLASK = """
    from flask import Flask

    app = Flask(__name__)

    def greeting():
        return "Hello"

    @app.get("/")
    def home():
        for attempt in range(ATTEMPTS - 1):
            try:
                return {"text": greeting()}
            except RuntimeError:
                pass
        return {"text": greeting()}
"""
FASTAPI = FLASK.replace("flask import Flask", "fastapi import FastAPI").replace("Flask(__name__)", "FastAPI()")
DJANGO = """
    import sys
    from django.conf import settings
    from django.core.management import execute_from_command_line
    from django.http import JsonResponse
    from django.urls import path

    def greeting():
        return "Hello"

    def home(request):
        for attempt in range(ATTEMPTS - 1):
            try:
                return JsonResponse({"text": greeting()})
            except RuntimeError:
                pass
        return JsonResponse({"text": greeting()})

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="sample")
    urlpatterns = [path("", home)]
    execute_from_command_line(sys.argv)
"""
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["fastapi"]\n'
FLASKED = PROJECT.replace("fastapi", "Flask>=3")
START = json.dumps({"scripts": {"start": "node server.js"}})
VENV = "{python} -m venv .venv"


def app_repo(tmp_path, file, source, others=None):
    base = {file: source.replace("ATTEMPTS", "1"), **(others or {})}
    return make_repo(tmp_path / "repo", base, {file: source.replace("ATTEMPTS", "2")})


def found(tmp_path, tree, command=None):
    write_files(tmp_path, tree)
    return find_app(Checkout(tmp_path, tree), command)


@pytest.mark.parametrize(
    ("file", "source", "others"),
    [
        pytest.param("server.py", PYTHON, {}, id="python"),
        pytest.param("server.js", NODE, {"package.json": START}, id="node"),
        pytest.param("manage.py", DJANGO, {}, id="django"),
        pytest.param("app.py", FLASK, {"requirements.txt": "flask"}, id="flask"),
        pytest.param("src/shop/__init__.py", FASTAPI, {"pyproject.toml": PROJECT}, id="fastapi"),
    ],
)
def test_the_starter_runs_as_written_and_proves_a_fix_once_uncommented(tmp_path, file, source, others):
    repo = app_repo(tmp_path, file, source, others)

    done = proofkit("init", cwd=repo, expect=0)
    written = prove(repo, expect=0)

    assert "proofkit run proof.py" in done.stdout
    assert read_settings(repo).scenario == "proof.py::still_serves"
    assert not done.stderr
    assert written["verdict"] == "unchanged"
    assert cells(written)["head-n0-r1"]["notes"] == {"status": 200}
    assert (tmp_path / "evidence/still_serves/compare/n0-home.png").is_file() == (source is PYTHON)

    kept, start, commented = (repo / "proof.py").read_text().partition("# FAULT")
    (repo / "proof.py").write_text(kept + re.sub(r"(?m)^# ?", "", start + commented))
    edit(repo / "proof.py", {f"path/to/file{file[-3:]}:function": f"{file}:greeting"})

    assert prove(repo, scenario="proof.py::survives_a_defect", out=tmp_path / "fix", expect=0)["verdict"] == "proven"


@pytest.mark.parametrize(
    ("tree", "command", "build"),
    [
        (
            {"manage.py": "import django", "requirements.txt": "Django", "package.json": START},
            ".venv/bin/python manage.py runserver 127.0.0.1:{port} --noreload",
            (VENV, ".venv/bin/pip install -r requirements.txt"),
        ),
        (
            {"src/shop/main.py": "api: FastAPI = FastAPI()", "pyproject.toml": PROJECT, "tests/x.py": "a = Flask()"},
            ".venv/bin/python -m uvicorn shop.main:api --port {port} --app-dir src",
            (VENV, ".venv/bin/pip install uvicorn -e ."),
        ),
        (
            {"shop/__init__.py": "def create_app():\n  return Flask()", "uv.lock": "", "pyproject.toml": FLASKED},
            ".venv/bin/python -m flask --app shop/__init__.py run --port {port}",
            ("uv sync --frozen",),
        ),
        (
            {"shop/__main__.py": "add_argument('--port')", "shop/web.py": "web.run_app(app)"},
            "{python} -m shop --port {port}",
            (),
        ),
        (
            {"package.json": '{"scripts": {"start": "next start", "build": "next build"}}', "package-lock.json": ""},
            "npm start",
            ("npm ci", "npm run build"),
        ),
        (
            {"package.json": '\ufeff{"main": "./lib/a.js", "dependencies": {"x": "1"}}', "lib/a.js": "a.listen(PORT)"},
            "node lib/a.js",
            ("npm install",),
        ),
        (
            {"package.json": '{"scripts": {"build": "vite build", "preview": "vite preview"}}', "pnpm-lock.yaml": ""},
            "npm run preview -- --port {port}",
            ("pnpm install --frozen-lockfile", "npm run build"),
        ),
    ],
)
def test_each_kind_of_app_gets_its_commands_and_a_workflow_that_lints(tmp_path, monkeypatch, tree, command, build):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.which", lambda name: name)  # every installer is on PATH
        app = found(tmp_path, tree)
    (tmp_path / "proof.py").write_text(files.scenario(app))

    scenario = runpy.run_path(tmp_path / "proof.py")

    assert (" ".join(scenario["COMMAND"]), tuple(scenario["BUILD"])) == (command, build)
    assert lint(files.workflow(PLACEHOLDER, Settings(), app, "proofs/a: b.py"), tmp_path / "linted") == ""


def test_a_command_of_the_users_reaches_the_scenario_as_it_was_given(tmp_path):
    app = found(tmp_path, {"main.go": ""}, r"""./run 'a "b"' '{{ c }}\😀' {port}""")
    (tmp_path / "proof.py").write_text(files.scenario(app))

    assert runpy.run_path(tmp_path / "proof.py")["COMMAND"] == ["./run", 'a "b"', "{{ c }}\\😀", "{port}"]


@pytest.mark.parametrize(
    ("tree", "command", "remedy"),
    [
        ({"package.json": "{"}, None, "package.json cannot be read"),
        ({"app.py": "app = Flask()", "pyproject.toml": "["}, None, "pyproject.toml cannot be read"),
        ({}, "a 'b", "No closing quotation"),
        ({}, " ", "is empty"),
    ],
)
def test_what_cannot_be_started_gets_a_remedy(tmp_path, tree, command, remedy):
    with pytest.raises(UsageError, match=remedy):
        found(tmp_path, tree, command)


def test_init_overwrites_nothing_and_writes_the_documented_workflow(tmp_path):
    others = {"proof.py": "mine", "test_a.py": "def test_a(): pass"}
    repo = app_repo(tmp_path, "server.py", PYTHON.replace('int(os.environ["PORT"])', "8000"), others)
    (repo / "proofkit.toml").write_text('tests = "{python} -m pytest"')
    assert "overwrites nothing" in proofkit("init", "proof.py", cwd=repo, expect=2).stderr
    assert "inside" in proofkit("init", "../proof.py", cwd=repo, expect=2).stderr

    done = proofkit(*examples("ci.md", "sh")[0].split()[1:], cwd=repo, expect=0)

    assert (repo / "proof.py").read_text() == "mine"
    assert (repo / "proofkit.toml").read_text() == 'tests = "{python} -m pytest"'
    assert (repo / files.WORKFLOW).read_text() == examples("ci.md", "yaml")[0]
    assert f"replace {PLACEHOLDER}" in done.stderr
    assert "fixed port" in done.stderr


def test_a_project_with_no_tests_and_no_server_is_told_both_options(tmp_path):
    repo = make_repo(tmp_path, {"README.md": "", "package.json": "[]"}, {})
    assert re.search("--tests.*--command", proofkit("init", cwd=repo, expect=2).stderr)


@pytest.mark.parametrize(
    ("origin", "action"),
    [
        ({"url": "https://github.com/acme/proofkit.git", "vcs_info": {"commit_id": "abc"}}, "acme/proofkit@abc"),
        ({"url": "ssh://git@github.com/acme/proofkit", "vcs_info": {"commit_id": "abc"}}, "acme/proofkit@abc"),
        ({"url": "file:///src/proofkit", "dir_info": {}}, PLACEHOLDER),
    ],
)
def test_the_workflow_pins_the_action_to_the_installed_commit(tmp_path, monkeypatch, origin, action):
    write_files(
        tmp_path / "proofkit-1.dist-info", {"METADATA": "Name: proofkit", "direct_url.json": json.dumps(origin)}
    )
    monkeypatch.syspath_prepend(tmp_path)

    assert files.installed_action() == action
