"""What a name, and the look of a value, say about whether the value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

MIN_SECRET_LENGTH = 8  # anything shorter may also be an id or an ordinary word


class Holds(IntEnum):
    """What a header, variable, parameter or member of some name holds."""

    NOTHING = 0
    MAYBE = 1  # code, session: a secret only if it is long and looks random
    NEAR = 2  # PASSWORD_OF_ADMIN, AUTH_PROVIDER: also if it is handed to a program, and is no plain identifier
    KEY = 3  # key, X-Key, auth: if it looks random, or is handed to a program
    TOKEN = 4
    PASSWORD = 5  # may be an ordinary word, or several


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"pass|pw|\w*(?:password|passwd|passphrase|passcode|pwd)")
_TOKEN = re.compile(
    r"authorization|bearer|cookies?|credentials?|creds|csrf|xsrf|jwt|otp|pat|pepper|salt|\w*(?:sessid|sessionid|secret|token)"
    r"|(?:access|account|admin|api|app|auth|client|encryption|hmac|licen[cs]e|master|private|secret|service|signing)key"
)
_MAYBE = _words("code dsn hook passwords secrets session sid sig signature tokens webhook")
# First words that make a question, a limit or a function of the name: has_password, max_token, get_secret.
_NO_VALUE = _words("can forgot get has is max min no num require requires should skip use")
# Words before "key" or "token" that make it an ordinary id.
_ORDINARY = {
    "key": _words(
        "blob cache column composite correlation dedup dedupe dict entity event feature field file flag foreign group "
        "idempotency index issue item job lock lookup message meta object order parent partition primary public "
        "publishable query range record routing row shard sort task translation unique"
    ),
    "token": _words("cancel cancellation continuation idempotency next page pagination sync"),
}
# Last words that say nothing: SECRET_KEY_BASE, DB_PASSWORD_PROD.
_SUFFIXES = _words(
    "b base confirm confirmation dev header hex live new old plain prod production raw staging string test text v value"
)
# Last words that describe a credential and are none: SSH_AUTH_SOCK, token_type, secret.py.
_ABOUT = _words(
    "algorithm arn at commit count digest dir domain email endpoint expires expiry field file fingerprint host id ids "
    "issuer kind label length method mode name path port provider ref region rev revision scope scopes sha sock status "
    "ttl type uri url user username uuid version cjs css html js json jsx md mjs mp png py toml ts tsx txt yaml yml"
)


@lru_cache(maxsize=4096)
def holds(name: str) -> Holds:
    words = _words_of(name)
    while words and words[-1] in _SUFFIXES:
        words.pop()
    if not words or name == "OLDPWD":
        return Holds.NOTHING
    before, last = ["", *words][-2:]
    if last in _ABOUT:
        return Holds.MAYBE if before + last in ("hookurl", "webhookurl", "webhookuri", "secretid") else Holds.NOTHING
    if before in _ORDINARY.get(last, ()):
        return Holds.NOTHING
    if " " in name.strip():  # a sentence, as the name of a note may be
        return min(holds("_".join(words)), Holds.MAYBE)
    if before and words[0] in _NO_VALUE:
        return min(holds("_".join(words[1:][-8:])), Holds.MAYBE)
    if _PASSWORD.fullmatch(last):
        return Holds.PASSWORD
    if _TOKEN.fullmatch(last) or (last == "key" and _TOKEN.fullmatch(before + last)):
        return Holds.TOKEN
    if last in ("key", "auth"):
        return Holds.KEY
    if before and (last == "keys" or any(_PASSWORD.fullmatch(each) or _TOKEN.fullmatch(each) for each in words)):
        return Holds.NEAR
    if any(holds("_".join(words[: index + 1][-2:])) for index, each in enumerate(words) if each in ("auth", "key")):
        return Holds.NEAR
    return Holds.MAYBE if last in _MAYBE else Holds.NOTHING


def is_credential_name(name: str) -> bool:
    """X-Key and apiKey, but not keyboard, sort_key or token_type."""
    return holds(name) >= Holds.NEAR


def describes(name: str) -> bool:
    """Whether a value of this name is an id or a description, however it looks and wherever it stands."""
    words = _words_of(name)
    return bool(words) and (words[-1] in _ABOUT or (words[-1] == "key" and not holds(name)))


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_PIECE = re.compile(rf"{_WORD.pattern}|\d+")
_MIXED = re.compile(r"\d[A-Za-z]++\d++[A-Za-z]|[A-Za-z]\d++[A-Za-z]++\d++[A-Za-z]|[a-z]{21}|[A-Z]{21}|\d{21}")
_HEX = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d{0,15}[a-f])[0-9a-f]{16}")
_LETTERS = re.compile(r"(?:[^\W\d]|[ .'-])+")
# What programs write in place of a secret.
_STAND_IN = re.compile(
    r"(?is)[\W_]*|x{3,}|\d{1,3}|%(?:\(\w+\))?[sr]|\$?\{.*\}|\$\(.*|\$(?-i:[A-Z_]+|[a-z_]+)|<[^\d>]*>?"
    r"|\[[a-z ]+\]?|.*\[secret:.*|(?:~|\.\.?|\{\w+\})/.*|(?-i:/[A-Za-z_][a-z_]+)(?:/.*)?"
)
_STATES = _words(
    "a absent accepted an and any argument await bad basic bearer bool boolean bytes cannot changed denied dict "
    "disabled empty enabled error expected expired failed false filtered flag for found function hidden if in include "
    "incorrect int invalid is masked mismatch missing must n/a new nil no none not null number object off ok omit on "
    "option optional or please present redacted refreshed rejected required reset revoked same-origin set should str "
    "string the to too true unauthorized undefined unknown unset updated valid was with wrong yes"
)
_ARTICLES = _words("a an and for in new on or the to with")  # a passphrase has them too
_DEFAULTS = _words(
    "admin changeme dev development example guest localhost mysql pass password postgres rabbitmq redis root secret "
    "test testing token user username"
)


def looks_random(value: str) -> bool:
    """Whether a machine made some of it up: a8f3x9k2, but not sha256sum or getUserById."""
    if " " in value:
        return False
    return bool(_HEX.search(value)) or any(
        _MIXED.search(run) or len(_PIECE.findall(run)) >= max(5, len(run) / 2.8) for run in _RUN.findall(value)
    )


def is_words(value: str) -> bool:
    return bool(_LETTERS.fullmatch(value)) and not looks_random(value)


def is_identifier(value: str) -> bool:
    """Whether it may as well be a word of prose, or a name in code."""
    return bool(re.fullmatch(r"[^\W\d]{1,11}|[A-Za-z]*[_.][A-Za-z_.]+", value)) and not looks_random(value)


def is_placeholder(value: str) -> bool:
    """Such as null, ***, ${TOKEN} or a path."""
    return value.lower().strip(" .!") in _STATES or bool(_STAND_IN.fullmatch(value.strip()))


def says_nothing(value: str) -> bool:
    """Whether it stands where a secret would, but is a placeholder or a message, such as "is too short"."""
    words = value.lower().strip(" .!").split()
    is_message = len(words) > 1 and set(words) & (_STATES - _ARTICLES) and not any(map(looks_random, value.split()))
    return bool(is_message) or is_placeholder(value)


def is_secret(name: str, value: str, *, handed_over: bool = False) -> bool:
    """`handed_over` is for a variable, a header or an option, as opposed to data."""
    kind = holds(name)
    if not kind or (is_placeholder if handed_over else says_nothing)(value) or (name == "PWD" and value[0] == "/"):
        return False
    if kind == Holds.PASSWORD:
        return True
    if kind == Holds.TOKEN or (kind == Holds.KEY and handed_over):
        return len(value) >= MIN_SECRET_LENGTH or not value.isdigit()
    if len(value) < MIN_SECRET_LENGTH or re.search(r"://|:.*:|\.[a-z]{2,4}$", value):
        return False
    if kind == Holds.NEAR and handed_over:
        return not (is_identifier(value) or value.isdigit() or " " in value)
    return looks_random(value) and (kind == Holds.KEY or len(value) >= 16)


def is_default(value: str) -> bool:
    """A password that everybody knows. Hiding it everywhere would rewrite postgres:// and the word "password"."""
    return value.lower() in _DEFAULTS


def stands_out(value: str) -> bool:
    """Whether it can be hidden wherever it appears, without rewriting ordinary words and numbers."""
    if len(value) >= MIN_SECRET_LENGTH:
        return True
    mixed = re.search(r"[^\W\d_]", value) and re.search(r"[\d!#$%&*+?@^~]|[a-z][A-Z].*[a-z][A-Z]", value)
    return len(value) >= 5 and bool(mixed)
