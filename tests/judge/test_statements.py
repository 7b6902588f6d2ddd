"""The diff is the last evidence that a call whose result nobody sees is still base's.

In these sources, `# >` marks the line of the call in which the side met the defect.
"""

import difflib

import pytest

from proofkit._evidence.code import Code, FileDiff, Hunk
from proofkit._evidence.events import Call, Frame
from proofkit._judge.statements import Change

PYTHON, NODE = "def work():\n    ping()  # >", "async function work() {\n  await ping(); // >\n}"
PRICE = "def work():\n    return parse(ping('price'))  # >"
WARM_UP = "    try:\n        ping('price')  # >\n    except OSError:\n        pass\n"


def frames(source, function="work"):
    return tuple(Frame(function, "app", n) for n, line in enumerate(source.split("\n"), 1) if line.endswith(" >"))


def call(*frames, caller=""):
    return Call(number=1, fired=True, at=0, phase="scenario", frames=frames, caller=caller)


def code(base, head, **more):
    lines = list(difflib.unified_diff(base.split("\n"), head.split("\n"), n=99))[3:]
    return Code(files=(FileDiff(base="app", head="app", hunks=(Hunk(base=1, head=1, lines=tuple(lines)),), **more),))


def whole(base, body):
    return f"{base.splitlines()[0]}\n{body}"


def change(base, body, function="work", **more):
    head = whole(base, body)
    seen = {"base": frames(base), "head": frames(head, function)}
    return Change(code(base, head, **more), "app:ping", call(*seen["base"]), [call(*seen["head"])], seen)


@pytest.mark.parametrize(
    ("base", "body", "expected"),
    [
        (PYTHON, "    try:\n        ping()  # >\n    except OSError:\n\n        log.warning(why())", True),
        (PYTHON, "    with contextlib.suppress(OSError):\n        ping()  # >", True),
        (PYTHON, "    try:\n        ping()  # >\n    except OSError:\n        pass\n    send()", False),
        (PYTHON, "    with suppress(OSError):\n        ping()  # >\n        send()", False),
        (NODE, "  try {\n    await ping(); // >\n  } catch (error) {\n    report(error);\n  }\n}", True),
        (NODE, "  await ping().catch((error) => report(error)); // >\n}", True),
        (NODE, "  await ping().catch(() => {}); // >\n  await send();\n}", False),
    ],
)
def test_only_a_handler_may_add_calls(base, body, expected):
    assert change(base, body).only_wraps() is expected


def test_another_caller_or_a_diff_that_is_not_all_there_shows_nothing():
    body = "    try: ping()  # >\n    except OSError: pass"
    assert change(PYTHON, body).only_wraps()
    assert not change(PYTHON, body, "warm_up").keeps_its_callers()
    assert not change(PYTHON, body, omitted="too long").only_wraps()
    assert not Change(None, "app:ping", call(*frames(PYTHON)), [call(*frames(PYTHON))], {}).only_wraps()


ASSIGNED = "def work():\n    price = ping()  # >"
RETURNED = "function work() {\n  return ping(); // >\n}"
TRIED = "    try:\n        price = ping()  # >\n    except OSError:\n        price = None\n"
COPIES = {  # base, head's body, the line of the copy
    "another function": (PRICE, WARM_UP + "    return parse(client.read('price'))", 6),
    "a further argument": (PRICE, WARM_UP + "    return parse(read('price', fresh=True))", 6),
    "never reached": (PRICE, WARM_UP + "    if LIVE:\n        return parse(ping('price'))", 7),
    "overwrites": (ASSIGNED, TRIED + "    price = read()", 6),
    "in Node": (NODE, "  try {\n    await ping(); // >\n  } catch {\n  }\n  await send();\n}", 6),
    "in the next function": (
        RETURNED,
        "  try {\n    return ping(); // >\n  } catch {}\n}\nfunction b() {\n  return read();",
        7,
    ),
    "in the handler": (ASSIGNED, TRIED.replace("None", "cached()"), None),
    "if it failed": (ASSIGNED, TRIED + "    if price is None:\n        price = cached()", None),
    "after a return": (RETURNED, "  try {\n    return ping(); // >\n  } catch {\n  }\n  return cached();\n}", None),
    "the last try": (
        PRICE,
        "    for _ in 1, 2:\n        try:\n            return parse(ping('price'))  # >\n        except OSError:\n"
        "            pass\n    return parse(ping('price'))",
        None,
    ),
    "leads to it through a thread": (
        PRICE,
        "    return parse(retried('price'))\ndef retried(what):\n    for _ in 1, 2:\n"
        "        job = POOL.submit(ping, what)  # >",
        None,
    ),
    "only reports": (PYTHON, "    with suppress(OSError):\n        ping()  # >\n    print()\n    log.flush()", None),
    "asks for something else": (PRICE, WARM_UP + "    return parse(read('stock'))", None),
}


@pytest.mark.parametrize(("base", "body", "number"), COPIES.values(), ids=COPIES)
def test_second_copy_is_one_that_could_do_the_work_while_all_is_well(base, body, number):
    copy = change(base, body).second_copy()
    assert (copy and copy.number) == number


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (WARM_UP + "    return parse(DEFAULT)", True),
        ("    try:\n        _ = ping('price')  # >\n    except OSError:\n        pass\n    return 42", True),
        ("    try:\n        p = parse(ping('price'))  # >\n    except Exception:\n        p = 0\n    return p", False),
        ("    try:\n        p = parse(ping('price'))  # >\n    except Exception:\n        p = 0\n    return 42", True),
        ("    try: p = parse(ping('price'))  # >\n    except Exception: pass\n    p = 42\n    return p", True),
        ("    try:\n        raw = ping('price')  # >\n        return parse(raw)\n    except Exception: pass", False),
    ],
)
def test_call_that_has_lost_what_base_did_with_its_result(body, expected):
    assert change(PRICE, body).drops_the_result() is expected


def test_statement_that_is_split_in_two_and_returned_keeps_its_result():
    base = "def work():\n    price = parse(ping())  # >"
    body = "    log()\n    try:\n        raw = ping()  # >\n        return parse(raw)\n    except Exception: pass"
    assert not change(base, body).drops_the_result()


GETS = 'def work():\n    post(URL + "/orders", order)'
GUARDED = '    try:\n        post(URL + "/orders", order)\n    except OSError:\n'


@pytest.mark.parametrize(
    ("body", "number"),
    [
        (GUARDED + '        post(URL + "/orders", order)', None),
        ('    known = get(f"{URL}/orders")\n' + GUARDED + "        pass", None),
        (GUARDED + '        pass\n    other.post(URL + "/orders", order)', 3),
    ],
)
def test_links_statements_are_known_by_their_path(body, number):
    request = call(Frame("POST /orders"), caller="POST /orders")
    copy = Change(code(GETS, whole(GETS, body)), "link shop", request, [request], {}).second_copy()
    assert (copy and copy.number) == number
