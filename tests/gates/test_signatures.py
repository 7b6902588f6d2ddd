import contextlib
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._suites import junit
from proofkit._suites.results import Problem
from proofkit._suites.signature import of_output, of_problem

TEXT = st.text(st.characters(exclude_categories=("Cc", "Cs", "Cn")))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("src/a.ts(3,14): error TS2322", "src/a.ts(41,2): error TS2322"),
        ("  3:1  error  no-undef", "  12:10  error  no-undef"),
        (" --> a.py:3:8\n3 | import os", "  --> a.py:12:8\n12 | import os"),
        ('File "a.py", line 3, in f', 'File "a.py", line 9, in f'),
        ("thread 'a::b' (812) panicked at src/lib.rs:9:5:", "thread 'a::b' (90211) panicked at src/lib.rs:19:5:"),
        ("goroutine 7 [running]:\n\ta_test.go:9 +0x1d", "goroutine 21 [running]:\n\ta_test.go:12 +0x2f"),
        ("1 failed in 0.12s", "1 failed in 3.40s"),
        ("\x1b[31m✖ adds\x1b[0m (1.2ms)\n# duration_ms 3.5", "✖ adds (31.25ms)\n# duration_ms 40.1"),
        ("Duration  1.2s (transform 3ms, setup 0ms)", "Duration  900ms (transform 30ms, setup 1ms)"),
        ("connect ECONNREFUSED 127.0.0.1:43121", "connect ECONNREFUSED 127.0.0.1:51877"),
        ("<Mock name='a' id='1401'> {scratch}/tmp/tmpab12/x", "<Mock name='a' id='1399'> {scratch}/tmp/tmpzz9_/x"),
        (
            "PosixPath('/c/builds/2ac4...f4205-d275a4/w001/checkout/a')",
            "PosixPath('/c/builds/3cf5...1ce9c-f57496/w002/checkout/a')",
        ),
    ],
)
def test_noise_is_no_difference(one, other):
    assert of_output(one) == of_output(other)


@pytest.mark.parametrize(
    "template",
    [
        "expected {} to be 200",
        "waited {}s",
        "finished in {} ms",
        "assert 0x{}ffffff == 0",
        "due 2020-01-01T10:00:{}",
        "refused by 127.0.0.1:54{}",
        "refused by db.example.com:54{}",
        "refused by http://api.example.com:80{}",
        "at least {} items",
        "{} | a table's row",
        "id 00000000-0000-0000-0000-0000000000{}",
    ],
)
def test_a_value_in_a_message_is_a_difference(template):
    one, other = (of_problem(Problem(template.format(value), "")) for value in (32, 33))
    assert one != other


def test_excerpt_counts_by_its_failing_line_alone():
    def signature(line, before="await page.goto('/');", failing="await expect(total).toHaveText('3');"):
        details = f"""  a.spec.ts:{line - 2}:5 › adds {"─" * line}

            Error: expect(locator).toHaveText(expected) failed
              {line} × locator resolved to <b>2</b>

              {line - 1} |   {before}
            > {line} |   {failing}
                 |         ^
              {line + 1} | }});
                at {{checkout}}/a.spec.ts:{line}:9
        """  # noqa: RUF001
        return of_problem(Problem(f"a.spec.ts:{line - 2}:5 adds", details))

    assert (
        signature(9) == signature(40, before="// moved") != signature(9, failing="await expect(tax).toHaveText('3');")
    )


@given(st.lists(st.tuples(TEXT, st.none() | TEXT), max_size=5), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_names_and_messages_are_read_back(tests, encoding):
    cases = "".join(
        f'<testcase classname="c" name={quoteattr(f"t{name}")}>{"" if why is None else f"<error>{escape(why)}</error>"}'
        "</testcase>"
        for name, why in tests
    )
    read = junit.parse(f"<testsuites><testsuite>\r\n{cases}</testsuite></testsuites>".encode(encoding)).cases
    assert [(case.names[-1][1:], case.problems[0].details if case.problems else None) for case in read] == tests


@given(st.binary(max_size=20), st.integers(0, 120))
def test_damaged_xml_is_refused_or_read_but_never_crashes(junk, place):
    xml = b'<?xml version="1.0" encoding="utf-8"?><testsuite><testcase name="a"><failure/></testcase></testsuite>'
    with contextlib.suppress(junit.Unreadable):
        assert len(junit.parse(xml[:place] + junk + xml[place:]).cases) <= 1


def test_folder_of_reports_is_read_whole(tmp_path):
    for name in "ab":
        (tmp_path / f"TEST-{name}.xml").write_text(f'<testsuite><testcase classname="c" name="{name}"/></testsuite>')
    assert [case.names for case in junit.read(tmp_path).cases] == [("a",), ("b",)]
    (tmp_path / "TEST-b.xml").write_text("<testsuite><test")
    with pytest.raises(junit.Unreadable, match=r"\{junit\}/TEST-b\.xml that cannot be read"):
        junit.read(tmp_path)
