import json
import random
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._evidence.events import Breakage, Exchange
from proofkit._standins.entry import recording
from proofkit._standins.learning.learned import Learned
from proofkit._standins.learning.summary import summarise
from proofkit._standins.lookup import Withheld
from tests.standins import payments
from tests.standins.exam import RECORDINGS, SERVERS, sit
from tests.standins.hars import ask, entry, exchange
from tests.support.cli import proofkit

CHARGE = {"amount": 700, "order": "B-1"}


def call(api, method, target, body=None, **headers):
    """The status and the JSON, or the reason for withholding."""
    answer = ask(api, target, None if body is None else json.dumps(body), method=method, **headers)
    return answer.headers["X-Proofkit-Withheld"] or (answer.status, json.loads(answer.body or "null"))


def creates(*pairs_of_bodies):
    return [exchange("POST", "/things", sent, made, 201) for sent, made in pairs_of_bodies]


@pytest.fixture
def api(standin, journal):
    yield standin(*payments.recorded(), learn=True)
    assert list(journal.read(Breakage)) == []


@pytest.mark.parametrize("server", SERVERS)
def test_new_requests_get_the_real_servers_answers_and_never_a_wrong_one(standins, server):
    marks = list(sit(standins.open("api", RECORDINGS / f"{server}.har", learn=True), server))
    assert [seen for _, mark, seen in marks if mark == "wrong"] == []
    for kind in ("read", "write"):
        counts = Counter(mark for each, mark, _ in marks if each == kind)
        assert counts["right"] >= 0.8 * counts.total(), [seen for _, mark, seen in marks if mark != "right"]


@pytest.mark.parametrize("server", SERVERS)
def test_the_recorded_session_itself_gets_the_recorded_bytes(standins, server):
    api = standins.open("api", RECORDINGS / f"{server}.har", learn=True)
    for each in json.loads((RECORDINGS / f"{server}.har").read_text())["log"]["entries"]:
        request, response = each["request"], each["response"]
        body = request.get("postData", {}).get("text")
        answer = ask(api, "/" + request["url"].split("/", 3)[3], body, method=request["method"])
        assert (answer.status, answer.body.decode()) == (response["status"], response["content"].get("text", ""))
    assert {each.answer for each in api.requests} == {"recorded"}


def random_request(dice):
    charge = f"/charges/ch_{dice.randint(1, 4):04}"
    body = {"amount": dice.choice([20, 333, 4000, 9500]), "order": dice.choice(["A-1", "B-2"])}
    return dice.choice(
        [
            *[("POST", "/charges", body, {})] * 4,
            ("POST", "/charges", CHARGE, {"Idempotency_Key": dice.choice("xy")}),
            ("POST", "/charges", {"order": "B-2"}, {}),
            ("PATCH", charge, dice.choice([{"memo": "New"}, {"order": "B-2"}]), {}),
            ("POST", f"{charge}/capture", None, {}),
            ("POST", f"{charge}/notes", {"text": "Seen"}, {}),
            ("DELETE", charge, None, {}),
            *(("GET", each, None, {}) for each in (charge, f"{charge}/notes", "/charges", "/charges?order=B-2")),
            *(("GET", each, None, {}) for each in ("/balance", "/health")),
        ]
    )


def test_no_random_session_gets_an_answer_that_the_service_would_not_give(standin):
    answered = Counter()
    for seed in range(30):
        dice, real, api = random.Random(seed), payments.Payments(), standin(*payments.recorded(), learn=True)
        for method, target, body, headers in (random_request(dice) for _ in range(20)):
            truth, given = real(method, target, body, **headers), call(api, method, target, body, **headers)
            answered[not isinstance(given, str)] += 1
            if not isinstance(given, str):
                timeless = [re.sub(r"18\d{8}", "", json.dumps(each, sort_keys=True)) for each in (given, truth)]
                assert timeless[0] == timeless[1], (seed, method, target)
    assert answered[True] > answered[False]


def test_retry_charges_twice_unless_it_repeats_its_idempotency_key(api, journal):
    plain = [call(api, "POST", "/charges", CHARGE) for _ in range(2)]
    keyed = [call(api, "POST", "/charges", CHARGE, Idempotency_Key="mine") for _ in range(2)]
    seen = [(status, charge["id"]) for status, charge in (*plain, *keyed)]
    assert seen == [(201, "ch_0001"), (201, "ch_0002"), (201, "ch_0003"), (200, "ch_0003")]
    assert api.objects("/charges/") == [charge for _, charge in (*plain, keyed[0])]
    assert [(each.path, each.json(), each.answer) for each in api.requests] == [("/charges", CHARGE, "inferred")] * 4
    assert [(each.kind, each.inferred) for each in journal.read(Exchange)] == [("served", True)] * 4


def test_retry_of_the_very_request_that_was_recorded_twice_is_new_without_its_key(api):
    first = {"amount": 1200, "order": "A-1"}
    assert [call(api, "POST", "/charges", first)[1]["id"] for _ in range(2)] == ["ch_0001", "ch_0002"]
    assert [each.answer for each in api.requests] == ["recorded", "inferred"]


def test_repeated_idempotency_key_is_withheld_if_the_recording_does_not_show_its_effect(standin):
    api = standin(*creates(({"a": "x"}, {"id": 1, "a": "x"})), learn=True)
    answers = [call(api, "POST", "/things", {"a": "z"}, Idempotency_Key="1") for _ in range(2)]
    assert answers == [(201, {"id": 1, "a": "z"}), "not-learned"]


def keyed_creates(carry):
    for number in (1, 2):
        members, headers = carry(f"key-{number}")
        made = {"id": number, "a": f"x{number}"}
        yield exchange("POST", "/things", {"a": made["a"], **members}, made, 201, sent=headers)


@pytest.mark.parametrize(
    "carry",
    [
        lambda key: ({}, {"X-Idempotency-Key": key}),
        lambda key: ({}, {"X-Attempt": key}),
        lambda key: ({"ticket": key}, {}),
    ],
)
@pytest.mark.parametrize(("keys", "second"), [("12", (201, {"id": 2, "a": "z"})), ("11", "not-learned")])
def test_repeat_of_anything_that_may_be_an_idempotency_key_is_withheld(standin, carry, keys, second):
    api = standin(*keyed_creates(carry), learn=True)
    answers = [call(api, "POST", "/things", {"a": "z", **sent}, **headers) for sent, headers in map(carry, keys)]
    assert answers == [(201, {"id": 1, "a": "z"}), second]


@pytest.mark.parametrize("carry", [lambda key: ({}, {"traceparent": key}), lambda _: ({}, {"X-Request-Id": "same"})])
def test_blind_retry_creates_twice_if_what_it_repeats_is_no_key(standin, carry):
    api = standin(*keyed_creates(carry), learn=True)
    assert [call(api, "POST", "/things", {"a": "z"}, **carry("1")[1])[1]["id"] for _ in range(2)] == [1, 2]


def test_repeated_key_of_an_action_is_withheld(api):
    call(api, "POST", "/charges", CHARGE)
    answers = [call(api, "POST", "/charges/ch_0001/capture", Idempotency_Key="mine") for _ in range(2)]
    assert (answers[0][0], answers[1]) == (200, "not-learned")


@pytest.mark.parametrize(("answer", "status"), [({"name": "c", "size": 1}, 200), (None, 204)])
def test_rename_is_not_answered_for_another_object(standin, answer, status):
    reads = [exchange("GET", f"/files/{name}", None, {"name": name, "size": 1}) for name in "abc"]
    listing = exchange("GET", "/files", None, [{"name": name, "size": 1} for name in "ab"])
    rename = exchange("PATCH", "/files/a", {"name": "c"}, answer, status)
    api = standin(listing, *reads[:2], rename, reads[2], learn=True)
    assert call(api, "GET", "/files/c") == "after-unknown-write"
    assert call(api, "PATCH", "/files/b", {"name": "d"}) == "method-not-recorded"
    assert call(api, "GET", "/files/b") == "after-unknown-write"


def test_update_that_sends_another_key_is_withheld(standin):
    things = [{"id": number, "a": "x"} for number in (1, 2)]
    updates = [exchange("PUT", f"/things/{each['id']}", each, each) for each in things]
    api = standin(exchange("GET", "/things", None, things), *updates, learn=True)
    assert call(api, "PUT", "/things/2", {"id": 2, "a": "y"}) == (200, {"id": 2, "a": "y"})
    assert call(api, "PUT", "/things/2", {"id": 7, "a": "y"}) == "not-learned"


@pytest.mark.parametrize(("answer", "given"), [({"freed": 512}, "not-learned"), ({"code": 200}, (200, {"code": 200}))])
def test_figure_in_the_answer_for_one_object_is_not_given_for_another(standin, answer, given):
    listing = exchange("GET", "/things", None, [{"id": 1}, {"id": 2}])
    api = standin(listing, exchange("DELETE", "/things/1", None, answer), learn=True)
    assert call(api, "DELETE", "/things/2") == given


def test_each_standin_has_its_own_state_and_gives_the_same_bytes(standins):
    apis = [standins.open(name, RECORDINGS / "kinto.har", learn=True) for name in ("one", "two")]
    path, body = "/v1/buckets/shop/collections/goods/records", '{"data": {"name": "Pot", "price": 3}}'
    one, two = ([ask(api, path, body).body, ask(api, path, body).body, ask(api, path).body] for api in apis)
    assert (one == two, one[0] == one[1], len(json.loads(one[2])["data"])) == (True, False, 6)


@pytest.mark.parametrize(
    "body",
    [
        {"amount": 4800, "order": "A-1"},  # between what was taken and what was refused
        {"amount": -5, "order": "A-1"},
        {"amount": "12", "order": "A-1"},
        {"amount": 12},
        {**CHARGE, "coupon": "x"},
        [CHARGE],
    ],
    ids=str,
)
def test_write_of_a_kind_that_was_never_recorded_is_withheld_and_so_is_what_it_may_have_changed(api, body):
    assert call(api, "POST", "/charges", body) == "not-learned"
    assert [call(api, "GET", each) for each in ("/charges", "/charges/ch_0001")] == ["after-unknown-write"] * 2
    with pytest.raises(UsageError, match=r"no longer knows what /charges holds .*POST /charges"):
        api.objects("/charges")


def test_withheld_update_leaves_the_other_objects_known(api):
    made = [call(api, "POST", "/charges", CHARGE) for _ in range(2)]
    assert call(api, "PATCH", "/charges/ch_0001", {"colour": "red"}) == "not-learned"
    reads = [call(api, "GET", f"/charges/ch_000{number}") for number in (1, 2)]
    assert reads == ["after-unknown-write", (200, made[1][1])]


def test_recorded_figure_outside_the_collections_is_withheld_once_the_state_differs(api):
    assert call(api, "GET", "/balance") == (200, {"cents": 0})
    call(api, "POST", "/charges", CHARGE)
    assert [call(api, "GET", each) for each in ("/balance", "/health")] == ["state-differs", (200, {"status": "ok"})]


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (lambda n, sent: sent["qty"] * sent["price"], 35),
        (lambda n, sent: f"INV-{n:05}", "INV-00001"),
        (lambda n, sent: f"{sent['title'].lower().replace(' ', '-')}-{n}", "new-thing-1"),
        (lambda n, sent: f"{sent['price']:.2f}", "7.00"),
        (lambda n, sent: {"self": f"/things/{n}", "kind": "thing"}, {"self": "/things/1", "kind": "thing"}),
        (lambda n, sent: sent["price"] ** 2 + 3, None),
        (lambda n, sent: sent["title"][::-1], None),
    ],
)
def test_member_is_worked_out_only_by_a_rule_that_gives_every_recorded_value(standin, made, expected):
    bodies = [{"title": t, "qty": q, "price": p} for t, q, p in (("Red hat", 2, 30), ("Old map", 3, 11), ("Cup", 9, 4))]
    api = standin(*creates(*((b, {"id": n, **b, "x": made(n, b)}) for n, b in enumerate(bodies, 1))), learn=True)
    body = {"title": "New thing", "qty": 5, "price": 7}
    assert call(api, "POST", "/things", body) == (
        (201, {"id": 1, **body, "x": expected}) if expected else "not-learned"
    )


def test_figure_that_was_seen_once_holds_only_for_the_same_request(standin):
    api = standin(*creates(({"amount": 500}, {"id": 8, "amount": 500, "fee": 45})), learn=True)
    answers = [call(api, "POST", "/things", {"amount": amount}) for amount in (500, 500, 900)]
    assert answers == [*((201, {"id": key, "amount": 500, "fee": 45}) for key in (8, 9)), "not-learned"]


@pytest.mark.parametrize("envelope", [{"total": 57}, {"has_more": True}, {"next": "/things?cursor=x9"}], ids=str)
def test_first_page_alone_does_not_pass_for_the_whole_collection(standin, envelope):
    listing = exchange("GET", "/things", None, {"items": [{"id": 1, "a": "x"}, {"id": 2, "a": "y"}], **envelope})
    missing = exchange("GET", "/things/99", None, {"error": "gone"}, 404)
    api = standin(listing, missing, *creates(({"a": "z"}, {"id": 60, "a": "z"})), learn=True)
    assert call(api, "POST", "/things", {"a": "new"}) == (201, {"id": 60, "a": "new"})
    assert [call(api, "GET", each) for each in ("/things", "/things/7")] == ["not-learned"] * 2


def test_one_recorded_exchange_that_a_rule_does_not_reproduce_rules_it_out(standin):
    refused = exchange("POST", "/things", {"a": "x"}, {"error": "Not today."}, 400)
    accepted = creates(({"a": "y"}, {"id": 1, "a": "y"}), ({"a": "x"}, {"id": 2, "a": "x"}))
    assert call(standin(*accepted, learn=True), "POST", "/things", {"a": "new"})[0] == 201
    assert call(standin(refused, *accepted, learn=True), "POST", "/things", {"a": "new"}) == "not-learned"


def test_form_is_learned_like_json(standin):
    form = "application/x-www-form-urlencoded"
    recorded = creates(({}, {"id": 1, "n": 20, "a": "x"}), ({}, {"id": 2, "n": 31, "a": "y"}))
    for each, text in zip(recorded, ("n=20&a=x", "n=31&a=y"), strict=True):
        each["request"]["postData"] = {"mimeType": form, "text": text}
    answer = ask(standin(*recorded, learn=True), "/things", "a=new+one&n=5", Content_Type=form)
    assert json.loads(answer.body) == {"id": 1, "n": 5, "a": "new one"}


def test_inferred_answer_needs_the_credential_too(standin):
    api = standin(exchange("POST", "/things", {"a": "x"}, {"id": 1, "a": "x"}, sent={"X-Api-Key": "k"}), learn=True)
    assert call(api, "POST", "/things", {"a": "y"}, X_Api_Key="other") == (200, {"id": 1, "a": "y"})
    assert call(api, "POST", "/things", {"a": "y"}) == "credential-missing"


def test_unrecorded_write_outside_the_collections_may_have_changed_any_of_them(api):
    assert [call(api, "POST", "/checkout", {}), call(api, "GET", "/charges")] == [
        "path-not-recorded",
        "after-unknown-write",
    ]


def test_rules_of_two_hosts_are_not_mixed(standin):
    made = [
        exchange("POST", f"https://{host}.invalid/things", {"a": host}, {"id": n, "a": host})
        for n, host in enumerate("ab", 1)
    ]
    assert call(standin(*made, learn=True), "POST", "/things", {"a": "new"}) == "several-hosts"
    assert call(standin(*made, learn=True, host="b.invalid"), "POST", "/things", {"a": "new"})[1]["id"] == 2


def test_objects_says_what_is_wrong_with_the_question(api, standin):
    with pytest.raises(UsageError, match=r"no collection at /orders\. It learned /charges and /charges/\{id\}/notes"):
        api.objects("/orders")
    with pytest.raises(UsageError, match="learn=True"):
        standin(entry()).objects("/")


SCALARS = st.sampled_from(
    [None, True, 0, 1, 2, 2.5, 1e308, 1_800_000_000, "", "1", "x", "2026-02-31", "/a/1", "\ud800"]
)
NAMES = st.sampled_from(["id", "id", "a", "a_id", "data", "next", "total"])
BODIES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner), max_leaves=5)
OBJECTS = st.fixed_dictionaries({"id": st.sampled_from([1, 2, "x"])}, optional={"a": BODIES, "a_id": SCALARS})
EXCHANGES = st.builds(
    exchange,
    st.sampled_from(["GET", "GET", "POST", "POST", "PUT", "PATCH", "DELETE"]),
    st.sampled_from(
        ["/", "/a", "/a", "/a", "/a/1", "/a/2", "/a/x", "/a/1/b", "/a/1/b/1", "/a?page=2", "/a?a=1&sort=a"]
    ),
    st.none() | OBJECTS | BODIES,
    OBJECTS | st.lists(OBJECTS, max_size=3) | BODIES,
    st.sampled_from([200, 200, 200, 201, 400, 404]),
    st.sampled_from([{}, {"Location": "/a/2"}, {"Link": '</a?page=2>; rel="next"'}]),
)


@given(st.lists(EXCHANGES, max_size=12), st.lists(EXCHANGES, max_size=12))
def test_any_recording_is_learned_from_and_any_request_is_answered_or_withheld(recorded, later):
    recordings = [recording(each, {}.get) for each in recorded]
    assert summarise(recordings).requests == len(recorded)
    learned = Learned(recordings)
    for each in (*later, *recorded):
        asked = recording(each, {}.get).asked
        try:
            assert learned.answer(asked).status in (200, 201, 400, 404)
        except Withheld:
            if asked.writes:
                learned.lose_track(asked)


def test_command_says_what_was_learned_and_what_to_record_next(tmp_path):
    printed = proofkit("standin", RECORDINGS / "drf.har", cwd=tmp_path, expect=0).stdout
    assert 'label is "TK-{key}"' in printed
    assert "task refers to one of /api/tasks. When that is deleted, the object is deleted too." in printed
    assert "POST /api/tasks/: what happens without project. Record one that leaves it out." in printed
    summary = json.loads(proofkit("standin", RECORDINGS / "drf.har", "--json", cwd=tmp_path, expect=0).stdout)
    assert [each["path"] for each in summary["collections"]] == ["/api/projects", "/api/tasks", "/api/comments"]
    assert "cannot be read" in proofkit("standin", "none.har", cwd=tmp_path, expect=2).stderr
