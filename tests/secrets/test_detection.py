"""What a text gives away by itself, and what it must keep."""

import ast
import base64
import hashlib
import html
import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence.events import Check, Note
from proofkit._secrets import Redactor, Secret, secrets_in, secrets_in_settings
from tests.support.cli import ROOT


def made(length, seed=""):
    """Built here, so that no scanner takes this file for a leak."""
    digest = hashlib.shake_128(seed.encode()).digest(length)
    return "".join((string.ascii_letters + string.digits)[byte % 62] for byte in digest)


RANDOM = made(36)
PASSWORDS = """
    DB_PASSWORD=%s
    export PGPASSWORD='%s' && psql
    level=info user=bob password=%s attempt=2
    db_password: %s
    password = %s
    {"user": "bob", "password": "%s"}
    {'client_secret': '%s'}
    { password: '%s' }
    Settings(debug=True, secret_key='%s')
    Settings(password=SecretStr('%s'))
    User(name=bob, password=%s)
    PASSWORD: str = "%s"
    config["password"] = "%s"
    'password' => '%s',
    Server=db;Uid=sa;Pwd=%s;Database=shop
    user=bob&password=%s&next=1
    POST /login?user[password]=%s&next=1
    java -Dspring.datasource.password=%s -jar app.jar
    postgresql://shop:%s@db.example.test/shop
    shop:%s@tcp(127.0.0.1:3306)/shop
    redis://:%s@127.0.0.1:6379
    sync --password %s --verbose
    sync --db-password=%s
    sync --password "%s"
    Command '['sync', '--password', '%s']' returned 1
    curl -u me:%s http://localhost/
    mysql -h db -u root -p%s shop
    sshpass -p %s ssh host
    docker login -u me -p %s
    redis-cli -a %s ping
    Authorization: Bearer %s
    X-Api-Key: %s
    Cookie: theme=dark; csrftoken=%s
    <password>%s</password>
    <input type="password" value="%s">
    {"name": "DB_PASSWORD", "value": "%s"}
    page.fill("#password", "%s")
    CREATE USER bob WITH PASSWORD '%s';
"""
TOKENS = """
    GET /callback?state=1&code=%s
    GET /maps?key=%s HTTP/1.1
    https://%s@errors.example.test/7
    https://hooks.slack.com/services/T01/B02/%s
    https://discord.com/api/webhooks/123456/%s
    curl -H "X-Api-Key:%s"
    [('authorization', 'Bearer %s')]
    sent Bearer %s twice
    invalid token %s.
    Incorrect API key provided: %s.
    ENV API_TOKEN %s
    Cookie(name='sid', value='%s')
    aws_secret_access_key = %s
    SECRET_KEY_BASE=%s
    //registry.example.test/:_authToken=%s
    Set-Cookie: sid=%s; Path=/accounts/login
    <meta name="csrf-token" content="%s">
"""
SHAPES = [
    *(prefix + RANDOM for prefix in ("ghp_", "github_pat_", "sk-", "sk-ant-api03-", "sk_live_", "glpat-", "xoxb-12-")),
    *(prefix + RANDOM for prefix in ("AIza", "npm_", "hf_", "SG.", "whsec_")),
    "AKIA" + made(16).upper(),
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + RANDOM,
]
ORDINARY = """
    {"sort_key": "created_at", "cache_key": "products:page:2", "partition_key": "customer_id", "key": "invoices/march"}
    {"id": "0b54f3a2-77c1-4e0f-9a3d-5c1b2e8f6a90", "idempotency_key": "9f86d081884c7d659a2feaa0c55ad015"}
    {"next_page_token": "a8f3x9k2a8f3x9k2a8f3", "token_type": "bearer", "max_tokens": 4096, "input_tokens": 12}
    {"password": "This field is required.", "token": null, "has_password": "sometimes", "code": "ECONNREFUSED"}
    {"auth/secret.py": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}
    commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b request_id=a8f3x9k2a8f3x9k2a8f3
    SyntaxError: Unexpected token: identifier
    Unexpected token '<', "<html>" is not valid JSON
    Failed to refresh access_token: connection refused
    invalid password: too short
    head does not pass: 'stock page 2' is 500, not 200, in pass 2 of 2
    issued a token for order 0b54f3a2-77c1-4e0f-9a3d-5c1b2e8f6a90
    token = provider.load_token(signing_name=name)
    could not read secret: TimeoutError
    token = request.headers["Authorization"]
    return connect(user=user, password=password, token=self.token)
    const token = await getToken();
    def login(password: str, token: Token) -> None:
    password = input("Password: ")
    SECRET_KEY = os.environ["SECRET_KEY"]
    headers = {"Authorization": f"Bearer {token}"}
    fields = ["password", "email"]
    DB_PASSWORD=${DB_PASSWORD} API_TOKEN=$TOKEN SECRET=*** KEY=<yours>
    PASSWORD= USER=bob
    Password: ████████
    PWD=/home/bob SSH_AUTH_SOCK=/tmp/ssh-a8f3x9k2/agent.1
    auth:login tests/test_auth.py::test_token tokens.py:refresh_token
    --- PASS: TestLogin
    http://localhost:3000/@vite/client http://127.0.0.1:{port}/a?mail=a@b.test git@github.com:acme/shop
    docker run -u 1000:1000 -p 8080:80 app && mkdir -p build
    pass --token or set it
    sk-learn-compatible-estimators npm_config_user_agent_string hf_hub_download_timeout
    WWW-Authenticate: Bearer realm="shop"
    Cookie: theme=dark
    token=[secret:a8f3x9k2a8f3x9k2a8f3] postgres://app:[secret:password]@db
"""
ESCAPINGS = {
    "as it is": str,
    "in JSON": json.dumps,
    "in HTML": html.escape,
    "in a URL": lambda text: quote(text, safe=""),
    "in colour": lambda text: text.replace("=", "\x1b[0m=\x1b[35m"),
}


def lines(block):
    return [line.strip() for line in block.strip().splitlines()]


@pytest.mark.parametrize("line", lines(PASSWORDS))
def test_a_password_of_any_length_is_hidden_and_nothing_else(line):
    before, after = line.split("%s")
    for password in (RANDOM, "Xk7q2Lm", "qzj", "4711"):
        if password == "4711" and not any(word in line.lower() for word in ("pass", "pwd", "://:", "shop:")):
            continue
        redacted = Redactor().text(line % password)
        assert redacted.startswith(f"{before}[secret:"), redacted
        assert redacted.endswith(f"]{after}"), redacted


@pytest.mark.parametrize("line", [*lines(PASSWORDS), *lines(TOKENS)])
def test_a_credential_is_hidden_under_escapes_and_where_the_text_repeats_it(line):
    for escape in ESCAPINGS.values():
        redacted = Redactor().text(escape(f"first {RANDOM}\n{line % RANDOM}\nlast"))
        assert RANDOM[:8] not in redacted
        assert "last" in redacted


@pytest.mark.parametrize("token", SHAPES)
def test_a_token_is_known_by_its_shape_alone(token):
    assert Redactor().text(f"GET /in/{token}?t={token}.") == "GET /in/[secret:token]?t=[secret:token]."


@pytest.mark.parametrize("line", lines(ORDINARY))
def test_ids_code_and_messages_stay(line):
    assert Redactor().text(line) == line


def messages(file):
    """Its strings, with plausible words in the blanks of f-strings."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.JoinedStr):
            blanks = {ord("r"): "'stock page'", -1: "orders"}
            yield "".join(
                part.value if isinstance(part, ast.Constant) else blanks[part.conversion] for part in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_the_messages_of_the_judge_the_report_and_the_command_line_stay():
    files = [file for package in ("_cli", "_judge", "_report") for file in (ROOT / "proofkit" / package).rglob("*.py")]
    texts = {text for file in files for text in messages(file)}

    assert len(texts) > 500
    assert [text for text in texts if Redactor().finds(text)] == []


@pytest.mark.parametrize("password", ["p@ssw0rd", "ab/cd", "a#b?c", "p%40ss", "it's"])
def test_a_password_with_a_urls_own_signs_is_hidden_whole(password):
    assert Redactor().text(f"amqp://me:{password}@mq:5672/a") == "amqp://me:[secret:password]@mq:5672/a"


@pytest.mark.parametrize("value", ["django-insecure-a&bc=d#e)f(2", "correct horse battery staple", "a;bb=c,dd=e"])
def test_a_variables_value_is_hidden_to_the_end_of_its_line(value):
    assert Redactor().text(f"A=1\nDB_PASSWORD={value}\nB=2") == "A=1\nDB_PASSWORD=[secret:DB_PASSWORD]\nB=2"


@pytest.mark.parametrize("kept", [slice(None), slice(3), slice(2, None)], ids=["whole", "start", "end"])
@pytest.mark.parametrize("joint", ["\n", "\\n", "\napp | "])
def test_a_private_key_is_hidden_line_by_line_even_if_the_text_holds_only_one_end(kept, joint):
    body = [made(64, seed) for seed in "abc"]
    key = joint.join(["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"][kept])

    redacted = Redactor().text(f"loading\n{key}\ndone")

    assert not any(line[8:20] in redacted for line in body)
    assert (redacted.count("\n"), redacted[-4:]) == (key.count("\n") + 2, "done")


def test_a_password_that_everybody_knows_is_hidden_only_where_it_stands():
    redacted = Redactor().text("postgres://postgres:postgres@db has no password\nPGPASSWORD=password")
    assert redacted == "postgres://postgres:[secret:password]@db has no password\nPGPASSWORD=[secret:PGPASSWORD]"


def test_members_are_hidden_by_their_names_and_in_the_rest_of_the_record():
    value = {"pin": 4711, "password": 4711, "tokens": 12, "credentials": {"user": "bob", "data": ["an-ordinary-one"]}}
    note = Redactor().record(Note(name="n", value=["an-ordinary-one", value]))

    hidden = {"password": "[secret:password]", "credentials": {"user": "bob", "data": ["[secret:credentials]"]}}
    assert note.value == ["[secret:credentials]", value | hidden]
    assert Redactor().record(Note(name="token", value="abc")).value == "[secret:token]"
    assert Redactor().record(Note(name="token refresh", value="done")).value == "done"


def test_checks_keep_the_names_by_which_they_are_matched():
    check = Check(name="password: weak", actual=1, equals=1, ok=True)
    assert Redactor().record(check) == check


def test_a_commands_words_give_away_their_passwords():
    words = ["mysql", "-pXk7q2Lm", "--api-token", "two words!", "--sort-key", "name"]

    assert {secret.value for secret in secrets_in(words)} == {"Xk7q2Lm", "two words!"}
    assert Redactor().record(words) == ["mysql", "-p[secret:password]", words[2], "[secret:api-token]", *words[4:]]


@pytest.mark.parametrize(
    "word", ["--password=correct-horse", "--password horsebatt", "--key plain-words", "-pswordfish"]
)
def test_an_options_value_is_a_secret_whatever_it_looks_like(word):
    [secret] = secrets_in(["mysql", *word.split()])
    assert word.endswith(secret.value)
    assert len(secret.value) > 8


def test_settings_give_away_what_an_app_may_show_alone():
    settings = {
        "Authorization": "Basic " + base64.b64encode(b"me:open-sesame").decode(),
        "Cookie": "theme=dark; sid=second-value",
        "X-Key": "ordinary-words",
        "CI_JOB_TOKEN": "a-jobs-own",
        "PASSWORD_OF_ADMIN": "correct-horse",
        "PASSPHRASE": "this is not short",
        "DATABASE_URL": "postgres://app:p%40ssw0rd@db/app",
        "ALERT_WEBHOOK_URL": f"https://chat.example.test/in/{RANDOM}",
    }
    ordinary = {"SORT_KEY": "created_at", "AUTH_PROVIDER": "keycloak", "GITHUB_SHA": "9f86d081" * 5, "PWD": "/__w/a"}

    found = {secret.value for secret in secrets_in_settings(settings.items())}

    assert found >= {"open-sesame", "second-value", "ordinary-words", "p@ssw0rd", RANDOM}
    assert found >= {"a-jobs-own", "correct-horse", "this is not short"}
    assert secrets_in_settings(ordinary.items()) == []


def test_an_argument_holds_a_secret_by_its_name_its_shape_or_its_registration():
    holds = Redactor([Secret("key", "registered-one")]).holds_secret

    assert holds("request.password", "abc")
    assert holds("url", f"/in/ghp_{RANDOM}")
    assert holds("query", "q=registered-one")
    assert not holds("sort_key", "created_at")
    assert not holds("count", 12345)


PIECES = st.sampled_from(
    [*"=: \n\"'\\/@&%<>[]{},;-?", "password", "token", "Cookie", "://", "Bearer ", "%41", RANDOM, "x1"]
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_has_its_spans_within_it_and_keeps_no_secret_that_it_gave_away(text):
    assert all(0 <= start < end <= len(text) for start, end, _ in Redactor().spans(text))
    if RANDOM in {secret.value for secret in secrets_in(text)}:
        assert RANDOM not in Redactor().text(text)
