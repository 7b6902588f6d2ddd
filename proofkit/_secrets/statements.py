"""Values whose telling name is not beside them, but elsewhere in the same statement or entry."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofkit._secrets.names import Holds, describes, holds, looks_random

_LONGEST_STATEMENT = 600
_STEMS = ("pass", "pwd", "secret", "token", "key", "cred", "auth", "bearer", "jwt", "salt", "pepper", "identified")
_TELLING = re.compile("|".join(case(stem) for stem in _STEMS for case in (str.lower, str.title, str.upper)))


class Named(NamedTuple):
    name: str
    start: int  # of its value
    end: int


def named_values(text: str) -> Iterator[Named]:
    for start, end in _near_telling_words(text):
        yield from _in_entries(text, start, end)
        yield from _in_groups(text, start, end)
        yield from _in_code(text, start, end)


def _near_telling_words(text: str) -> Iterator[tuple[int, int]]:
    """The stretches that are worth a closer look. Each ends with a line, so that no value is cut in two."""
    start = end = 0
    for word in _TELLING.finditer(text):
        if word.start() - _LONGEST_STATEMENT > end:
            yield start, end
            start = word.start() - _LONGEST_STATEMENT
        if word.end() + _LONGEST_STATEMENT > end:
            end = text.find("\n", word.end() + _LONGEST_STATEMENT) + 1 or len(text) + _LONGEST_STATEMENT
    if end:
        yield start, end


# Entries, as in a manifest: the name and the value are two members of one object.

_LABEL = r"""["']?(?i:(?:parameter_?)?(?:name|key))["']?[ \t]*+[:=][ \t]*+["']?(?P<name>[\w.-]{2,100}+)["']?"""
_VALUE = (
    r"""["']?(?i:(?:parameter_?)?value|default(?:_?value)?)["']?[ \t]*+[:=][ \t]*+(?:[|>][+-]?\r?\n[ \t]++)?"""
    r"""(?:"(?P<double>[^"\r\n]++)"|'(?P<single>[^'\r\n]++)'|(?P<bare>[^\s"',}]++))"""
)
_NEXT_MEMBER = (
    r"""(?:,[ \t]*+|,?[ \t]*+\r?\n[ \t]*+"""
    r"""(?:(?!["']?(?:name|key)\b)["']?\w{1,30}+["']?[ \t]*+[:=][^\r\n]{1,200}+\r?\n[ \t]*+){0,3}?)"""
)
_ENTRIES = [
    re.compile(rf"(?<![\w.-]){_LABEL}{_NEXT_MEMBER}{_VALUE}"),
    re.compile(rf"(?:- |\{{\s{{0,40}}+){_VALUE}{_NEXT_MEMBER}{_LABEL}"),
    re.compile(rf"(?<![\w.-])(?P<name>[\w.-]{{2,100}}+):(?=\r?\n){_NEXT_MEMBER}{_VALUE}"),
    re.compile(r"<(?:name|key)>(?P<name>[\w.-]{2,100}+)</\w++>\s{0,80}+<(?:value|string)>(?P<bare>[^<\r\n]++)"),
    re.compile(r"\$\{(?P<name>[\w.-]{2,100}+):[-=]?(?P<bare>[^\s{}?+][^\s{}]*+)\}"),
    re.compile(r"""\bENV (?P<name>\w{2,100}+) ++["']?(?P<bare>[^\s"']++)"""),
    re.compile(r"""<\w++ (?:name|key)=["'](?P<name>[\w.-]{2,100}+)["']>(?P<bare>[^<\r\n]++)<"""),
    re.compile(r"""- ["']?--(?P<name>[\w-]{2,100}+)["']?\r?\n[ \t]*+- ["']?(?P<bare>[^\s"'-][^\s"']*+)"""),
    re.compile(r"""(?<![\w.-])(?P<name>[\w.-]{2,100}+) ?= ?(?:"{3}|'{3})\\?\r?\n[ \t]*+(?P<bare>[^\s"']++)\s*+["']"""),
    # The rest name no member, and give a password.
    re.compile(
        r"""(?:\bauth ?[=:] ?[(\[]|(?:Basic|Digest)Auth\()[^,()\r\n]{1,80}+, ?["'](?P<bare>[^"'\r\n]++)["'][)\]]"""
    ),
    re.compile(r"""(?:\bIDENTIFIED BY '|\b(?:requirepass|masterauth) "?)(?P<bare>[^\s"']++)"""),
]


def _in_entries(text: str, start: int, end: int) -> Iterator[Named]:
    for entry in (each for pattern in _ENTRIES for each in pattern.finditer(text, start, end)):
        group = next(name for name, value in entry.groupdict().items() if value and name != "name")
        yield Named(entry.groupdict().get("name", "password"), *entry.span(group))


# Groups: one name stands above or before several values, of which those that look random count.

_GROUP = re.compile(
    r"""(?m)^(?P<indent>[ \t]*+)["']?(?P<name>[\w.-]{3,100}+)["']?"""
    r"(?::[ \t]*+(?P<block>(?:\r?\n(?P=indent)[ \t-][^\r\n]*+){1,20}+)| ?[=:] ?\{(?P<braces>[^{}]{1,600}+))"
)
_MEMBER = re.compile(r"""(?:(?P<label>[\w.-]++)["']?: ++)?["']?(?P<value>[\w+/=~.-]++)""")
_OF_SEVERAL = re.compile(r"(?i)(?:secrets|passwords|tokens|credentials|api_?keys)$")


def _in_groups(text: str, start: int, end: int) -> Iterator[Named]:
    while group := _GROUP.search(text, max(start, 0), end):
        start, name = group.end("name"), group["name"]
        if (is_of_several := _OF_SEVERAL.search(name)) or (group["block"] and holds(name) >= Holds.TOKEN):
            for member in _MEMBER.finditer(text, start, group.end()):
                is_value = (is_of_several and not describes(member["label"])) if member["label"] else True
                if is_value and len(member["value"]) >= 16 and looks_random(member["value"]):
                    yield Named("secret" if is_of_several else name, *member.span("value"))


# Code: the value is wrapped, is a default, or is an argument.

_NAME = re.compile(r"""(?<![\w-])(?P<name>[\w-]{3,100}+)(?P<quoted>(?:[ =][<\[]\w{1,30}+[>\]])?["'`])?""")
_PART = re.compile(
    r"""[ \t]*+(?:[bru]?(?P<quote>["'`])(?P<literal>(?:(?!(?P=quote))[^\\\r\n]|\\.)*+)(?P=quote)(?P<key>:)?"""
    r"|(?P<goes_on>(?:\|\||\?\?|=++|[+,]|\\(?=\r?\n)|or\b)\s*+|\r?\n\s*+(?=\|\||\?\?|[.+]))"
    r"|(?P<word>[\w-]++)(?P<label>[ \t]*+[:=](?!=))?|(?P<sign>[^\s\\]|\r?\n))"  # escaped text is read once unescaped
)
_VALUE_LABEL = re.compile(r"(?i)(?:default|fallback)(?:_?value)?|value")
_FALLBACKS = ("||", "??", "or")
_KEYWORDS = ("await", "else", "if", "new")


def _in_code(text: str, start: int, end: int) -> Iterator[Named]:
    done = 0
    for found in _NAME.finditer(text, start, end):
        name = found["name"]
        if found.start() >= done and name != "pass" and _TELLING.search(name) and holds(name) >= Holds.TOKEN:
            for named in _literals(found):
                done = named.end
                yield named


def _literals(name: re.Match[str]) -> Iterator[Named]:
    """The strings in the rest of the statement that stand where a value does, or look random and have no other name."""
    text, called = name.string, name["name"].lstrip("-")
    is_argument = bool(name["quoted"]) and not text.startswith(":", name.end())
    position, depth = name.end(), int(is_argument)
    label, is_value, after_word = "", False, False
    while part := _PART.match(text, position, name.end() + _LONGEST_STATEMENT):
        position, sign, word = part.end(), (part["goes_on"] or part["sign"] or "").strip(" \t\r\n"), part["word"]
        if part["key"] or part["label"]:
            label = part["literal"] or word or ""
            is_value = bool(_VALUE_LABEL.fullmatch(label)) or not depth  # at the top it is the name's type
            label = "" if is_value else label
        elif (literal := part["literal"]) is not None:
            if not label and (is_value or (len(literal) >= 16 and looks_random(literal))):
                yield Named(called, *part.span("literal"))
        elif word:
            if after_word and word not in _KEYWORDS:
                return  # prose
            is_value = False
        elif sign in ("(", "[", "{"):
            depth, is_value = depth + 1, is_value and sign == "("
        elif sign in (")", "]", "}", ",", ";") or (part["sign"] and not sign):
            if not depth or sign == ";" or (not sign and is_argument and depth == 1 and not _is_in_call(name)):
                return
            depth -= sign in (")", "]", "}")
            label, is_value = ("", False) if sign else (label, is_value)
        elif sign not in ("", "+", "\\"):
            is_value = sign == "=" or (sign in _FALLBACKS and not depth)
        after_word = bool(word) and not part["label"] and word not in _KEYWORDS


def _is_in_call(name: re.Match[str]) -> bool:
    return bool(re.search(r"""[(,]\s*+["'`][^"'`]*+\Z""", name.string[max(0, name.start() - 80) : name.start()]))
