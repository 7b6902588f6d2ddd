import base64
import gzip
import json
import urllib.request
import zlib
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._evidence.events import Exchange
from proofkit._evidence.values import same
from proofkit._secrets import Redactor, Secret
from proofkit._standins import matching
from tests.standins.hars import ORIGIN, ask, entry, pairs, write

SECRET = "s3cr3t/value+1"
RANDOM = "q7Zk2LmX9vB4nR8sT1wY6cD3"
PACKED = gzip.compress(b"[1.25]")
REVALIDATED = entry(status=304, request={"headers": pairs({"If-None-Match": "tag"})})
JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, 1.0, 2**70, 2**70 + 1, "1", "true", "list", "bool"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.sampled_from("ab"), values),
    max_leaves=3,
)


@pytest.mark.parametrize(
    ("target", "gist"),
    [
        ("/items?b=x+y&a=1&a=2&empty=", "found"),
        ("/items?empty&a=2&b=x%20y&a=1", "found"),
        ("/items?b=x+y&a=1&empty=", "query-differs"),
        ("/items?b=x+y&a=1&a=2&a=2&empty=", "query-differs"),
        ("/items?b=x%2By&a=1&a=2&empty=", "query-differs"),
        ("/items", "query-differs"),
        ("/items/", "path-not-recorded"),
        ("/Items", "path-not-recorded"),
        ("/%e6%97%a5%E6%9C%AC/a%2fb", "escaped"),
        ("/%E6%97%A5%E6%9C%AC/a/b", "path-not-recorded"),
        ("/line%0Abreak", "path-not-recorded"),
        ("/typed?page=2&all=true&ratio=0.5", "typed"),
        ("/typed?page=2&all=True&ratio=0.5", "query-differs"),
        ("/?", "root"),
    ],
)
def test_request_matches_by_path_and_by_query_in_any_order(standin, target, gist):
    typed = entry("/typed", "typed", request={"queryString": pairs({"page": 2, "all": True, "ratio": 0.5})})
    api = standin(
        entry("/items?a=1&a=2&b=x%20y&empty=", "found"),
        entry("/日本/a%2Fb#top", "escaped"),
        typed,
        entry(ORIGIN, "root"),
    )
    assert ask(api, target).gist == gist


def multipart(boundary, *fields):
    parts = (f'--{boundary}\r\nContent-Disposition: form-data; name="{n}"\r\n\r\n{v}\r\n' for n, v in fields)
    return "".join(parts) + f"--{boundary}--\r\n"


@pytest.mark.parametrize(
    ("recorded", "sent", "content_type", "gist"),
    [
        ('{"a": 1, "b": ["é"]}', '{"b":["\\u00e9"],"a":1.0}', "application/json", "ok"),
        ('{"a": 1}', '{"a": true}', "application/json", "body-differs"),
        ('{"a": 1}', '{"a": "1"}', "application/json", "body-differs"),
        ("[1, 2]", "[2, 1]", "application/json", "body-differs"),
        ("0.10000000000000000001", "0.1", "application/json", "body-differs"),
        ('{"a": 1}', "", "application/json", "body-differs"),
        ("a=1&b=x+y", "b=x%20y&a=1", matching.FORM, "ok"),
        ("a=1&b=2", "a=1", matching.FORM, "body-differs"),
        ("a=1&b=2", "b=2&a=1", "text/plain", "body-differs"),
        ("naïve\n", "naïve\n", "text/plain", "ok"),
        (multipart("one", ("a", "é"), ("b", 2)), multipart("two", ("b", 2), ("a", "é")), "multipart/form-data", "ok"),
        (multipart("one", ("a", "é")), multipart("two", ("a", "è")), "multipart/form-data", "body-differs"),
        (multipart("one", ("é", 1)), multipart("two", ("è", 1)), "multipart/form-data", "body-differs"),
    ],
)
def test_write_is_served_only_if_its_body_means_the_same(standin, recorded, sent, content_type, gist):
    assert ask(standin(write("/", recorded, content_type)), "/", sent, Content_Type=content_type).gist == gist


@given(JSON, JSON)
def test_json_bodies_match_exactly_when_their_values_are_the_same(one, other):
    bodies = [matching.body(json.dumps(value, sort_keys=value is one).encode(), "") for value in (one, other)]
    assert (bodies[0] == bodies[1]) == same(one, other)


@given(st.lists(st.tuples(st.text(min_size=1), st.text())), st.randoms())
def test_query_is_the_same_however_it_is_ordered_and_escaped(fields, random):
    shuffled = random.sample(fields, len(fields))
    assert matching.query(urlencode(fields)) == matching.query(urlencode(shuffled, quote_via=quote))
    assert matching.query(urlencode(fields)) != matching.query(urlencode([*fields, ("a", "")]))


def test_form_that_was_saved_only_as_fields_matches(standin):
    posted = {"mimeType": matching.FORM, "text": "", "params": pairs({"count": 2, "name": "x y"})}
    api = standin(entry(method="POST", request={"postData": posted}))
    assert ask(api, "/", "name=x+y&count=2", Content_Type=matching.FORM).gist == "ok"


def test_repeats_answer_in_recorded_order_and_the_last_one_stays(standin):
    times = {
        "third": "2026-01-01T12:00:03+02:00",
        "first": "2026-01-01T10:00:01.000Z",
        "second": "2026-01-01T10:00:02Z",
    }
    polls = [entry("/job", text, startedDateTime=time) for text, time in times.items()]
    api = standin(*polls, entry("/job?other", "other", startedDateTime=times["first"]))
    targets = ["/job", "/job?other", "/job?wrong", "/job", "/job", "/job"]
    assert [ask(api, each).gist for each in targets] == ["first", "other", "query-differs", "second", "third", "third"]


def test_served_and_withheld_requests_are_recorded_with_the_reason(standin, journal):
    api = standin(entry("/items?page=1&size=9", status=404))
    ask(api, "/items?size=9&page=1")
    ask(api, "/items?size=9&page=2")
    ask(api, "/items", method="DELETE")
    assert [(e.kind, e.to, e.method, e.path, e.status, e.error) for e in journal.read(Exchange)] == [
        ("served", "api1", "GET", "/items?size=9&page=1", 404, None),
        (
            "withheld",
            "api1",
            "GET",
            "/items?size=9&page=2",
            501,
            "query-differs: the nearest recording differs in page",
        ),
        ("withheld", "api1", "DELETE", "/items", 501, "method-not-recorded: the HAR has this path only with GET"),
    ]


@pytest.mark.parametrize(
    ("recorded", "gist"),
    [
        (entry(content={"size": 0, "mimeType": "x-unknown"}), ""),
        (entry(content={"mimeType": "text/plain"}), ""),
        (entry(status=204, content={"size": -1}), ""),
        (entry(status=302, content={"size": 31}), ""),
        (entry(content={"size": -1}, headers={"Content-Length": "0"}), ""),
        (entry(content={"size": 31}), "response-not-recorded"),
        (entry(content={"size": 31, "text": ""}), "response-not-recorded"),
        (entry(content={"size": -1}), "response-not-recorded"),
        (entry(content={"size": 0}, headers={"Content-Length": "31"}), "response-not-recorded"),
        (entry(content={"_file": "lost.json"}), "response-not-recorded"),
        (REVALIDATED, "only-cached"),
        (entry(status=0), "no-response"),
        (entry(status=-1), "no-response"),
        (entry(status=101), "no-response"),
        (entry(request={"bodySize": 31}), "body-not-recorded"),
    ],
)
def test_what_the_har_left_out_is_withheld_but_what_was_empty_is_served(standin, recorded, gist):
    assert ask(standin(recorded)).gist == gist


def test_abandoned_and_cached_repeats_are_passed_over(standin):
    api = standin(entry(status=0), entry(text="fresh"), REVALIDATED)
    assert [ask(api).gist, ask(api, If_None_Match="tag").status, ask(api).gist] == ["fresh", 304, "fresh"]


def test_body_is_served_as_the_browser_decoded_it(standin):
    raw = bytes(range(256))
    headers = [
        (":status", "200"),
        ("content-encoding", "br"),
        ("content-length", "7"),
        ("transfer-encoding", "chunked"),
        ("set-cookie", "a=1\nb=2"),
        ("x-name", "é\0"),
    ]
    content = {"mimeType": "image/png", "encoding": "base64", "text": base64.encodebytes(raw).decode()}
    latin = entry("/latin", "é", headers={"Content-Type": "text/plain; charset=ISO-8859-1"})
    api = standin(entry(headers=headers, content=content), latin, entry("/head", method="HEAD", content={"size": 9}))
    answer = ask(api)
    assert (answer.body, answer.headers["content-type"], answer.headers["content-encoding"]) == (raw, "image/png", None)
    assert answer.headers.get_all("set-cookie") == ["a=1", "b=2"]
    assert (ask(api, "/latin").body, ask(api, "/head", method="HEAD").status) == (b"\xe9", 200)


def test_head_keeps_the_length_of_the_body_that_it_leaves_out(standin):
    api = standin(entry(method="HEAD", headers={"Content-Length": "48213"}, content={"size": 0}))
    assert ask(api, method="HEAD").headers["Content-Length"] == "48213"


def stored(body, encoding, kind="application/json", **headers):
    content = {"mimeType": kind, "encoding": "base64", "text": base64.b64encode(body).decode()}
    return entry(headers={"Content-Encoding": encoding, **headers}, content=content)


@pytest.mark.parametrize(
    ("recorded", "body", "encoding"),
    [
        (stored(PACKED, "gzip"), b"[1.25]", None),
        (stored(zlib.compress(b"[1.25]"), "deflate"), b"[1.25]", None),
        (stored(zlib.compress(b"[1.25]", wbits=-15), "deflate"), b"[1.25]", None),
        (stored(b"[1.25]", "gzip"), b"[1.25]", None),
        (stored(b"[1.25]", "br"), b"[1.25]", None),
        (stored(b"\x8b\x02\x80[1.25]\x03", "br"), b"\x8b\x02\x80[1.25]\x03", "br"),
        (stored(PACKED, "gzip", "application/octet-stream", **{"Content-Length": "49"}), PACKED, None),
    ],
)
def test_body_that_was_stored_packed_is_unpacked_or_keeps_its_encoding(standin, recorded, body, encoding):
    answer = ask(standin(recorded))
    assert (answer.body, answer.headers["Content-Encoding"]) == (body, encoding)


@pytest.mark.parametrize(
    ("content", "headers", "served"),
    [
        ({"text": "x" * 2**20, "size": 3_000_000}, {}, False),
        ({"text": "x" * 2**20, "size": 2**20}, {}, False),
        ({"text": '{"a": "b'}, {"Content-Length": "900"}, False),
        ({"text": "x" * 2**20}, {"Content-Length": str(2**20)}, True),
        ({"text": '{"key": "edited"}', "size": 900}, {}, True),
        ({"text": "after a byte order mark", "size": 26}, {}, True),
    ],
    ids=range(6),
)
def test_body_that_the_recorder_cut_short_is_withheld(standin, content, headers, served):
    gist = ask(standin(entry(content=content, headers=headers))).gist
    assert gist == (content["text"] if served else "response-cut-short")


def sending(headers, target="/", text="ok", **more):
    return entry(target, text, request={"headers": pairs(headers)}, **more)


def test_range_gets_its_own_part_or_the_whole_but_never_another(standin):
    parts = [sending({"Range": f"bytes={span}"}, text=span, status=206) for span in ("0-3", "4-7")]
    api = standin(*parts, entry("/whole", "all"))
    gists = [ask(api, Range=f"bytes={span}").gist for span in ("4-7", "0-3", "0-3", "8-")]
    assert gists == ["4-7", "0-3", "0-3", "range-differs"]
    assert (ask(api).gist, ask(api, "/whole", Range="bytes=0-1").gist) == ("range-differs", "all")


def test_request_gets_the_format_that_it_asked_for(standin):
    api = standin(sending({"Accept": "text/csv"}, text="csv"), sending({"Accept": "text/xml"}, text="xml"))
    assert [ask(api, Accept=kind).gist for kind in ("text/xml", "text/csv", "text/csv")] == ["xml", "csv", "csv"]


@pytest.mark.parametrize("name", ["Authorization", "X-Api-Key", "Cookie"])
def test_request_without_the_credential_that_every_recording_had_is_withheld(standin, journal, name):
    api = standin(sending({name: f"sid={SECRET}", "Idempotency-Key": "1"}))
    gists = [ask(api, **headers).gist for headers in ({}, {name: ""}, {name: "sid=another"})]
    assert gists == ["credential-missing", "credential-missing", "ok"]
    assert f"lacks {name}," in next(journal.read(Exchange)).error


def test_credential_is_needed_only_where_the_recording_needed_it(standin):
    signed = sending({"Authorization": SECRET, "Cookie": "sid=1"}, "/me", "you")
    api = standin(entry("/public"), entry("/me", "who?", status=401), signed)
    assert [ask(api, "/public").gist, ask(api, "/me", Authorization="x").gist] == ["ok", "you"]
    assert [ask(api, "/me").gist for _ in range(2)] == ["who?"] * 2


def test_read_that_an_unknown_write_may_have_changed_is_withheld(standin):
    reads = ["/api/v1/orders", "/api/v1/orders/7", "/api/v1/users/1/orders.json", "/api/v1/rates", "/"]
    api = standin(write("/api/v1/orders", "recorded"), *map(entry, reads))
    assert [ask(api, target).gist for target in reads] == ["ok"] * 5
    ask(api, "/api/v1/orders", "other")
    assert [ask(api, target).gist for target in reads] == ["after-unknown-write"] * 3 + ["ok"] * 2


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("body", ["pay", '{"method": "pay"}', '{"query": "mutation { pay }"}'])
def test_write_that_is_sent_more_often_than_recorded_is_withheld_and_so_is_all_that_follows(standin, body, learn):
    api = standin(*[write("/rpc", body)] * 2, write("/rpc", "balance"), entry("/balance"), learn=learn)
    assert [ask(api, "/rpc", body).gist for _ in range(3)] == ["ok", "ok", "write-repeated"]
    assert [ask(api, "/balance").gist, ask(api, "/rpc", "balance").gist] == ["after-unknown-write"] * 2


@pytest.mark.parametrize(
    ("method", "body", "status", "again"),
    [
        ("POST", '{"query": "query Rates { rates }"}', 200, "ok"),
        ("POST", "grant_type=client_credentials", 200, "ok"),
        ("POST", "pay", 402, "ok"),
        ("PUT", "pay", 200, "ok"),
        ("PUT", "pay", 201, "write-repeated"),
        ("DELETE", "pay", 200, "write-repeated"),
    ],
)
def test_repeat_that_can_change_nothing_more_leaves_the_other_answers_known(standin, method, body, status, again):
    request = {"postData": {"mimeType": matching.FORM, "text": body}}
    api = standin(entry("/a", method=method, status=status, request=request), entry("/b"))
    gists = [ask(api, "/a", body, method=method, Content_Type=matching.FORM).gist for _ in range(2)]
    assert [*gists, ask(api, "/b").gist] == ["ok", again, "ok"]


@pytest.mark.parametrize(
    ("cookie", "sent_back"),
    [
        ("sid=1; Domain=.service.invalid; Path=/; Secure; HttpOnly", "sid=1"),
        ("sid=1;secure;SameSite=None;Partitioned; expires=Wed, 01-Jan-2025 00:00:00 GMT", "sid=1"),
        ("__Host-sid=1; Path=/; Secure", "__Host-sid=1"),
        ("sid=deleted; Domain=service.invalid; Expires=Sun, 01 Jan 2023 00:00:00 GMT", None),
    ],
)
def test_cookie_is_usable_at_the_standins_address_unless_it_was_deleted(standin, cookie, sent_back):
    api = standin(entry(headers={"Set-Cookie": cookie}, startedDateTime="2024-01-01T00:00:00Z"))
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    for _ in range(2):
        client.open(api.url).close()
    assert api.requests[-1].headers.get("cookie") == sent_back
    assert "SameSite" not in ask(api).headers["Set-Cookie"]


@pytest.mark.parametrize(
    ("mark", "encode"),
    [({"encoding": "base64"}, lambda each: base64.b64encode(each).decode()), ({"_isBinary": True}, bytes.hex)],
)
def test_pollys_chunks_are_joined_and_unpacked(standin, mark, encode):
    content = {"mimeType": "application/json", "text": json.dumps([encode(PACKED[:10]), encode(PACKED[10:])]), **mark}
    assert ask(standin(entry(headers={"Content-Encoding": "gzip"}, content=content))).body == b"[1.25]"


def test_redirects_and_next_pages_lead_back_to_the_standin(standin):
    links = f'<{ORIGIN}/items?page=2>; rel="next", <https://docs.invalid/>; rel="help"'
    api = standin(entry(status=302, headers={"Location": f"{ORIGIN}/new", "Link": links}))
    headers = ask(api).headers
    assert (headers["Location"], headers["Link"]) == (f"{api.url}/new", links.replace(ORIGIN, api.url))


def test_request_recorded_at_two_hosts_is_withheld_until_one_is_chosen(standin):
    entries = [entry(text="api"), entry("https://cdn.invalid/", "cdn"), entry("https://cdn.invalid/a", "only")]
    both = standin(*entries, entry("data:text/plain,x"), entry("wss://push.invalid/a"))
    assert (ask(both).gist, ask(both, "/a").gist) == ("several-hosts", "only")
    assert ask(standin(*entries, host="CDN.invalid")).gist == "cdn"
    with pytest.raises(UsageError, match=r"Choose one of api\.service\.invalid, cdn\.invalid"):
        standin(*entries, host="other")


@pytest.mark.parametrize(
    "recorded",
    [
        entry(request={"headers": pairs({"Authorization": f"Bearer {SECRET}"})}),
        entry(request={"headers": pairs({"cookie": f"theme=dark; sid={SECRET}"})}),
        entry(request={"headers": pairs({"X-Grant": f"Bearer {SECRET}"})}),
        entry(f"/?token={SECRET}"),
        entry(request={"cookies": pairs({"sid": SECRET})}),
        entry(request={"queryString": pairs({"api_key": SECRET})}),
        entry(f"/?access_token={quote(SECRET)}"),
        entry(f"https://app:{quote(SECRET, safe='')}@api.invalid/"),
        entry(headers={"Set-Cookie": f"a=1; Path=/\nsid={SECRET}; HttpOnly"}),
        entry(headers={"Location": f"/back#id_token={quote(SECRET)}"}),
        entry(text=json.dumps({"user": [{"refreshToken": SECRET}]}).replace("/", "\\/")),
        entry(text=json.dumps({"tokens": 1, "access_token": [SECRET]})),
        entry(text=json.dumps({"data": json.dumps({"password": SECRET})})),
        entry(text=json.dumps({"download": f"/file?token={quote(SECRET)}"})),
        entry(text=f"access_token={quote(SECRET)}&scope=all"),
        entry(text=f'<meta content="{SECRET}" name="csrf-token">', headers={"Content-Type": "text/html"}),
        entry(content={"encoding": "base64", "text": base64.b64encode(json.dumps({"jwt": SECRET}).encode()).decode()}),
        write("/", json.dumps({"password": SECRET})),
        write("/", urlencode({"client_secret": SECRET}), matching.FORM),
        write("/", multipart("x", ("password", SECRET)), "multipart/form-data"),
    ],
)
def test_credential_anywhere_in_the_har_is_a_secret_before_any_request(standin, journal, recorded):
    standin(recorded)
    assert Redactor(journal.read(Secret)).finds(SECRET)


def test_key_is_a_secret_only_if_it_looks_like_one(standin, journal):
    data = {"key": "PROJECT-1234", "sortKey": "created_at", "author": "the authors", "token_type": "Bearer-ish"}
    headers = {"Access-Control-Allow-Credentials": "true", "WWW-Authenticate": 'Basic realm="the api"'}
    standin(entry(text=json.dumps([data, {"key": RANDOM}]), headers=headers))
    assert [secret.value for secret in journal.read(Secret)] == [RANDOM]


@pytest.mark.parametrize(
    "token", [f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", f"sk-proj-{RANDOM}", f"ghp_{RANDOM * 2}", "AKIA" + "A1" * 8]
)
def test_token_of_a_known_shape_is_a_secret_under_any_name(standin, journal, token):
    places = [entry(text=f'["{token}"]'), entry(f"/hooks/{token}"), entry(headers={"X-Grant": token})]
    for count, place in enumerate(places, 1):
        standin(place, entry(text=f"task-{RANDOM} risk-assessment-for-the-2026-budget"))
        assert [secret.value for secret in journal.read(Secret)] == [token] * count


def test_signature_and_code_are_secrets_only_if_they_look_random(standin, journal):
    standin(entry(f"/file?X-Amz-Signature={RANDOM}&code=not_found"), entry(text='{"code": "invalid_request_error"}'))
    assert [secret.value for secret in journal.read(Secret)] == [RANDOM]
