"""Which files are the tests', and which the app's."""

import pytest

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
