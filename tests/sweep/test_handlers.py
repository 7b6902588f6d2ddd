"""The calls around which a change handles errors differently."""

import textwrap

import pytest

from proofkit._evidence.events import Call, Frame
from proofkit._faults.runtimes import RUNTIMES
from proofkit._scenario.effects import Raise
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import parse_function
from proofkit._sweep.change import Change
from proofkit._sweep.handlers import guarded_calls
from tests.sweep.sides import LIBRARY, change_of

VENV = {".venv/pyvenv.cfg": ""}
ORM = {
    f"{LIBRARY}/orm/__init__.py": "from orm.models import Model\nclass Conflict(Exception): ...\n",
    f"{LIBRARY}/orm/models.py": "class Model:\n    def save(self): ...\n    def get(self): ...\n",
    **VENV,
}


def found(change, side="head"):
    """Each target, which must exist, with its errors and those that are newly handled."""
    calls = guarded_calls(change, side)
    for call in calls:
        function = parse_function(call.target)
        assert (
            not RUNTIMES[function.runtime].find(function, Fault(call.target, Raise()), change.sources[side].root).unseen
        )
    return {call.target: (call.errors, call.newly_handled) for call in calls}


def python(call, clause=None, body="pass", top="def rate(): ..."):
    guarded = f"try:\n    {call}\n{clause}:\n    {body}" if clause else call
    return f"{top}\ndef price(db):\n{textwrap.indent(guarded, '    ')}\n"


@pytest.mark.parametrize(
    ("base", "head", "errors", "newly_handled"),
    [
        (None, "except OSError", ("OSError",), ("OSError",)),
        ("except", None, (None,), (None,)),
        ("except LookupError", "except KeyError", ("LookupError", "KeyError"), ("LookupError",)),
        ("except Exception", "except* OSError", (None, "OSError"), (None,)),
        (None, "except (ImportError, OSError)", ("OSError",), ("OSError",)),
        (None, "finally", (None,), ()),
        (None, "except db.errors", (None,), ()),
    ],
)
def test_both_sides_have_the_errors_that_either_catches(tmp_path, base, head, errors, newly_handled):
    change = change_of(tmp_path, {"app.py": python("rate()", base)}, {"app.py": python("rate()", head)})

    assert found(change, "base") == found(change, "head") == {"app.py:rate": (errors, newly_handled)}
    assert [call.lines for call in guarded_calls(change, "head")] == [{("app.py", 4 if head else 3)}]


def test_suppress_and_a_constant_of_errors_are_handlers(tmp_path):
    top = "import contextlib\nPASSING = (KeyError, OSError)\ndef rate(): ..."
    head = python("with contextlib.suppress(KeyError):\n    rate()", top=top)
    change = change_of(tmp_path, {"app.py": python("rate()", "except PASSING", top=top)}, {"app.py": head})

    assert found(change) == {"app.py:rate": (("OSError", "KeyError"), ("OSError",))}


def test_a_handler_whose_body_alone_changed_handles_nothing_new(tmp_path):
    base, head = (python("rate()", "except OSError", body) for body in ("pass", "return 0"))

    assert found(change_of(tmp_path, {"app.py": base}, {"app.py": head})) == {"app.py:rate": (("OSError",), ())}


def test_an_error_under_another_of_its_names_is_nothing_new(tmp_path):
    top = "import sqlite3\ndef rate(): ..."
    base, head = (python("rate()", f"except {module}.Error", top=top) for module in ("sqlite3.dbapi2", "sqlite3"))

    assert found(change_of(tmp_path, {"app.py": base}, {"app.py": head})) == {"app.py:rate": (("sqlite3.Error",), ())}


def test_a_handler_that_only_moved_is_no_difference(tmp_path):
    app = python("rate()", "except OSError")
    change = change_of(tmp_path, {"old.py": app}, {"old.py": None, "new.py": app.replace("price", "cost")})

    assert found(change, "base") == found(change, "head") == {}
    assert guarded_calls(Change({"head": tmp_path / "head"}), "head") == []


def test_builtins_and_pure_helpers_are_left_out(tmp_path):
    top = "import json\nfrom os.path import join\nclass Own:\n    def loads(self): ..."
    base, head = (python("int(json.loads(join('a')))", each, top=top) for each in (None, "except json.JSONDecodeError"))

    assert found(change_of(tmp_path, {"app.py": base}, {"app.py": head})) == {}


def test_an_error_is_spelt_so_that_the_target_can_raise_it_on_that_side(tmp_path):
    store = {"shop/__init__.py": "", "shop/store.py": "def load(): ...", "shop/errors.py": "class Busy(Exception): ..."}
    top = "from .store import load as read\nfrom . import errors\nclass Own(Exception): ..."
    head = {
        "shop/errors.py": "class Busy(Exception): ...\nclass New(Exception): ...",
        "shop/app.py": python("read()", "except (errors.Busy, errors.New, Own)", top=top),
    }
    change = change_of(tmp_path, {**store, "shop/app.py": python("read()", top=top)}, head)

    assert found(change, "head")["shop.store:load"][0] == ("shop.errors.Busy", "shop.errors.New", "shop.app.Own")
    assert found(change, "base")["shop.store:load"][0] == ("shop.errors.Busy", "shop.app.Own")


def test_a_scripts_own_error_is_never_imported(tmp_path):
    top = "import store\nclass Own(Exception): ...\ndef rate(): ..."
    base, head = (python("rate(store.load())", clause, top=top) for clause in (None, "except Own"))
    change = change_of(tmp_path, {"app.py": base, "store.py": "def load(): ..."}, {"app.py": head})

    assert found(change) == {"app.py:rate": (("Own",), ("Own",))}


@pytest.mark.parametrize(
    ("top", "clause", "error"),
    [("from orm import Conflict", "except Conflict", "orm.Conflict"), ("from notes import Note", "except", None)],
)
def test_a_method_inherited_from_a_library_is_found(tmp_path, top, clause, error):
    files = {**ORM, "notes.py": "import orm\nclass Note(orm.Model): ...", "app.py": python("db.save()", top=top)}
    change = change_of(tmp_path, files, {"app.py": python("db.save()", clause, top=top)})

    assert found(change) == {"orm/models.py:Model.save": ((error,), (error,))}


def test_a_name_that_dicts_have_means_a_librarys_method_only_under_its_error(tmp_path):
    def targets(folder, clause):
        base, head = (python("db.get()", each, top="import orm") for each in (None, clause))
        return list(found(change_of(tmp_path / folder, {**ORM, "app.py": base}, {"app.py": head})))

    assert targets("a", "except KeyError") == []
    assert targets("b", "except orm.Conflict") == ["orm/models.py:Model.get"]


def test_a_library_beside_proofkit_is_named_by_its_module(tmp_path):
    base, head = (python("db.send_with_data_passthrough()", each, top="import h11") for each in (None, "except"))

    assert list(found(change_of(tmp_path, {"app.py": base}, {"app.py": head}))) == [
        "h11._connection:Connection.send_with_data_passthrough"
    ]


def test_methods_in_c_are_found_under_their_librarys_error(tmp_path):
    base = python("db.execute('')", "except sqlite3.OperationalError", top="import sqlite3")
    change = change_of(tmp_path, {"app.py": base}, {"app.py": python("db.cursor().execute('')", top="")})

    lost = (("sqlite3.OperationalError",),) * 2
    assert (
        found(change, "base") == found(change) == {"sqlite3:Connection.execute": lost, "sqlite3:Cursor.execute": lost}
    )


def test_a_handler_in_a_pinned_dependency_covers_the_calls_that_it_makes(tmp_path):
    base, head = (python("rate()", each, top="import orm\ndef rate(): ...") for each in (None, "except orm.Conflict"))
    change = change_of(tmp_path, {**ORM, f"{LIBRARY}/loop.py": base}, {f"{LIBRARY}/loop.py": head})

    def call_from(line):
        frames = {"frames": (Frame("main", "app.py", 5),), "library_frames": (Frame("price", "loop.py", line, True),)}
        return Call(number=1, fired=False, at=0, phase="command", **frames)

    assert found(change) == {"loop.py:rate": (("orm.Conflict",),) * 2}
    [guarded] = guarded_calls(change, "head")
    assert [guarded.covers(call_from(line)) for line in (5, 9)] == [True, False]


def test_many_namesakes_do_not_multiply(tmp_path):
    base, head = ({f"m{n}.py": python("rate()", clause) for n in range(300)} for clause in (None, "except OSError"))
    calls = guarded_calls(change_of(tmp_path, base, head), "head")

    assert {(call.target, *call.lines) for call in calls} == {(f"m{n}.py:rate", (f"m{n}.py", 4)) for n in range(300)}


JAVASCRIPT = {
    "inTry": ('try { log("}"); await @; } catch { return 0; }', (None,)),
    "coded": ('try { @; } catch (error) { if (error.code !== "EBUSY") throw error; }', ("EBUSY", None)),
    "classed": ("try { @; } catch (e) { if (e instanceof Busy || e instanceof Own) return; }", ("Busy", None)),
    "cleaned": ("try { @; } finally { done = true; }", (None,)),
    "chained": ("return @.then((x) => x).catch(() => 0);", (None,)),
    "called": ("return start.then(() => @).then(null, () => 0);", (None,)),
    "retried": ("return @.pipe(Effect.sandbox, Effect.retry({ times: 2 }));", (None,)),
    "tagged": ('return pipe(@, Effect.catchTag("Busy", () => Effect.void));', ("Busy",)),
    "first": ("return Effect.catchAllDefect(@, () => Effect.void);", (None,)),
    "generated": ("return Effect.gen(function* () { yield* @; }).pipe(Effect.orElse(() => Effect.void));", (None,)),
    "stepped": ('return Effect.fn("x")(function* () { yield* @; }, Effect.ignore);', (None,)),
}


def test_javascripts_handlers_are_found_in_every_form(tmp_path):
    def app(guarded):
        uses = {name: (text if guarded else "@;").replace("@", f"{name}()") for name, (text, _) in JAVASCRIPT.items()}
        uses["bare"] = "bare(); try { JSON.parse(text.trim()); } catch {}" if guarded else "bare();"
        top = f'import {{ Effect, pipe }} from "effect"; import {{ {", ".join(uses)} }} from "./store.js";\n'
        return top + "".join(f"async function use_{name}() {{ {text} }}\n" for name, text in uses.items())

    store = "class Busy extends Error {}\n" + "".join(f"export const {name} = () => 1;\n" for name in JAVASCRIPT)
    change = change_of(
        tmp_path, {"app.ts": app(False), "store.ts": f"{store}export function bare() {{}}"}, {"app.ts": app(True)}
    )

    for side in ("base", "head"):
        calls = guarded_calls(change, side)
        assert {call.target: call.errors for call in calls} == {
            f"store.ts:{name}": errors for name, (_, errors) in JAVASCRIPT.items()
        }
        assert [call.name for call in calls if call.is_effect] == list(JAVASCRIPT)[-5:]


def test_a_handler_of_typed_failures_has_those_that_the_effect_makes(tmp_path):
    top = """
        import { Data, Effect } from "effect";
        class Busy extends Data.TaggedError("Busy") {}
        class Gone extends Data.TaggedError("Gone") {}
        const read = Effect.fn("Prices.get")(function* () {
          if (closed) yield* new Gone();
          return yield* Effect.tryPromise({ try: () => fetch(new Address()), catch: () => new Busy() });
        });
    """
    change = change_of(tmp_path, {"app.ts": f"{top}read().pipe(Effect.retry({{}}));"}, {"app.ts": f"{top}read();"})

    assert found(change) == {"app.ts:Prices.get": ((None, "Gone", "Busy"),) * 2}


def test_a_node_packages_method_and_a_default_export_are_found(tmp_path):
    top = 'const { Pool } = require("pool"); const load = require("./load");\n'
    files = {
        "node_modules/pool/lib/pool.js": "class Pool {\n  async query() {}\n}",
        "load.js": "module.exports = function () {};",
        "app.js": f"{top}pool.query(load());",
    }
    change = change_of(tmp_path, files, {"app.js": f"{top}try {{ pool.query(load()); }} catch {{}}"})

    assert set(found(change)) == {"pool/lib/pool.js:Pool.query", "load.js:module.exports"}


@pytest.mark.parametrize("call", ["load().then(show)", "load().send()"])
def test_a_namesake_in_the_apps_bundle_is_not_what_it_calls(tmp_path, call):
    bundle = "const library = {\n  then() {},\n  send() {},\n};\n//# sourceMappingURL=page.js.map\n"
    built = {"dist/page.js": bundle, "dist/page.js.map": "{}"}
    page = "function load() {}\nfunction show() { %s; }\n"
    change = change_of(tmp_path, {**built, "page.js": page % f"{call}.catch(show)"}, {**built, "page.js": page % call})

    assert list(found(change)) == ["page.js:load"]


def test_a_large_upgrade_guards_only_some_calls_and_all_of_the_apps_own(tmp_path):
    def code(error):
        guarded = "def f{n}(): pass\ndef g{n}():\n    try: f{n}()\n    except {error}: pass\n"
        return "".join(guarded.format(n=n, error=error) for n in range(60))

    base, head = (dict.fromkeys(("app.py", f"{LIBRARY}/big.py"), code(error)) for error in ("KeyError", "OSError"))
    change = change_of(tmp_path, base | {".venv/pyvenv.cfg": ""}, head)
    files = [each.target.partition(":")[0] for each in guarded_calls(change, "head")]
    assert (files.count("app.py"), files.count("big.py")) == (60, 40)
