"""Which files are the tests', and which the app's."""

import pytest

from proofkit._suites.ownership import of_the_tests
from proofkit._suites.test_files import is_test_file


@pytest.mark.parametrize(
    "path",
    [
        "tests/data/a.json",
        "shop/tests.py",
        "test_a.py",
        "a_test.py",
        "conftest.py",
        "src/a.test.tsx",
        "a.spec.mjs",
        "src/__tests__/a.js",
        "e2e/login.ts",
        "test.js",
        "a_test.go",
        "spec/a_spec.rb",
        "src/ShopTest.java",
    ],
)
def test_usual_places_and_names_are_the_tests(path):
    assert is_test_file(path)


@pytest.mark.parametrize(
    "path", ["league/fixtures.py", "contest/latest.py", "attest.js", "specs/api.yaml", "testimonial.ts"]
)
def test_word_that_an_app_may_use_is_no_sign(path):
    assert not is_test_file(path)


@pytest.mark.parametrize(
    ("changed", "files"),
    [
        ("fixtures.py", {"league.py": "import os, fixtures as matches"}),
        ("lab/test_results.py", {"lab/views.py": "from . import (\n  forms,\n  test_results,\n)"}),
        ("src/lab/tests/blood.py", {"src/lab/api/views.py": "from ..tests.blood import count"}),
        ("src/shop/testing.py", {"src/shop/app.py": "def serve():\n    from shop.testing import variant"}),
        ("league/fixtures.py", {"league/__init__.py": ""}),
        ("plugins/specs.py", {"app.py": "import_module('plugins.specs')"}),
        ("fixtures/retries.json", {"app.py": "glob(HERE / 'fixtures' / '*.json')"}),
        ("tests/prices.json", {"app.js": "readFileSync(`${__dirname}/tests/prices.json`)"}),
        ("src/lib/ab-test.ts", {"src/page.tsx": "import { variant } from '@/lib/ab-test'"}),
        ("src/mocks/db.ts", {"src/a.ts": "import './mocks/index.js'", "src/mocks/index.ts": "export * from './db'"}),
        ("pay.py", {"pay.py": "from unittest import mock", "app.py": "import pay"}),
    ],
)
def test_file_that_the_app_loads_is_the_apps_whatever_its_name(changed, files):
    assert _given_to_base(changed, files) == set()


@pytest.mark.parametrize(
    ("changed", "files"),
    [
        ("fixtures.py", {"test_app.py": "import fixtures"}),
        ("tests/fixtures.py", {"fixtures.py": "", "app.py": "import fixtures"}),
        ("test/index.js", {"app.js": "if (process.env.NODE_ENV === 'test') quiet()"}),
        ("tests/support.py", {"benchmarks/run.py": "import tests.support", "setup.py": "find(exclude=['tests'])"}),
        ("shop/fixtures.py", {"shop/__init__.py": "", "shop/fixtures.py": "import pytest"}),
        ("test_app.py", {"check.py": "import test_app", "test_app.py": "def test_it(): assert True"}),
        ("checks.js", {"checks.js": "require('node:test')"}),
        ("jest.setup.js", {"jest.config.js": "require('./jest.setup.js')"}),
    ],
)
def test_file_that_only_the_tests_load_is_theirs(changed, files):
    assert _given_to_base(changed, files) == {changed}


def test_file_that_holds_the_target_is_the_apps():
    assert _given_to_base("lab/test_kit.py", {}, targets=["lab.test_kit"]) == set()


def _given_to_base(changed, files, targets=()):
    return of_the_tests([changed], {changed, *files}, lambda file: files.get(file, ""), targets)
