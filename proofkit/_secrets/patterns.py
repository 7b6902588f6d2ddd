"""Where a text gives a secret away, by its shape or by what stands before it. Each pattern takes linear time."""

import base64
import re
from collections.abc import Iterator
from typing import NamedTuple

from proofkit._secrets.names import (
    MIN_SECRET_LENGTH,
    Holds,
    describes,
    holds,
    is_identifier,
    is_placeholder,
    is_secret,
    is_words,
    looks_random,
    says_nothing,
)
from proofkit._secrets.statements import named_values


class Found(NamedTuple):
    start: int
    end: int
    name: str
    sure: bool = True  # else it may be a word of prose or of code, and is hidden only where it stands


def in_text(text: str) -> Iterator[Found]:
    for pattern in (_settings, _pairs, _statements, _markup, _urls, in_command, _sentences, _tokens, _private_keys):
        yield from pattern(text)


# Shapes

_PREFIXES = (
    r"gh[opsur]_|github_pat_",
    r"gl(?:pat|dt|rt|ptt|cbt|ft|imt|agent|oas|soat)-",  # GitLab
    r"sk-|pplx-|gsk_|xai-|hf_|r8_",  # model APIs
    r"[sr]k_(?:live|test|prod)_|whsec_",  # Stripe
    r"xox[abeoprs][-.]|xapp-",  # Slack
    r"AIza|ya29\.|GOCSPX-",  # Google
    r"npm_|pypi-|rubygems_|dckr_pat_|AKCp",  # registries
    r"do[opr]_v1_|hv[bs]\.|dp\.(?:pt|st)\.|pul-|pscale_(?:tkn|pw|oauth)_|sbp_|sb_secret_|HRKU-|fo1_|dapi",  # hosting
    r"SG\.|xkeysib-|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|lin_api_|ntn_|PMAK-|glsa_|glc_|sntry[su]_|ATATT3|AGE-SECRET-KEY-",
)
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?=[\w.-]{20}|\d{8})(?:"
    r"(?<![\w-])eyJ[\w-]{8,}+(?:\.[\w-]*+){2}(?:\.[\w-]++\.[\w-]++)?"  # JSON Web Tokens, signed or encrypted
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"
    r"|\d{8,10}:AA[\w-]{33}"  # Telegram
    r"|(?:gh[opsur]_|[sr]k_live_|sk-)[A-Za-z0-9]{24}[\w-]*+"
    rf"|(?:{'|'.join(_PREFIXES)})(?P<rest>[\w-]++(?:\.[\w-]{{8,}}+)*+)"
    r")",
    re.ASCII,
)
_WEBHOOK = re.compile(
    r"(?:hooks\.[\w.-]{1,60}+/(?:services|workflows|triggers|hooks/catch)|/api/webhooks|/IncomingWebhook)"
    r"(?:/[\w-]++(?=/\w)){1,3}/([\w-]{6,}+)"
)
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{16,}+=*+|(?<![\w+/\\])[A-Za-z0-9+/]++=*+(?=\s*+-----END)")
_LONGEST_KEY = 13_000


def _tokens(text: str) -> Iterator[Found]:
    for token in _TOKEN.finditer(text):
        if (rest := token["rest"]) is None or (len(rest) >= 16 and looks_random(rest)):
            yield Found(*token.span(), "token")
    yield from (Found(*hook.span(1), "webhook") for hook in _WEBHOOK.finditer(text))


def _private_keys(text: str) -> Iterator[Found]:
    """Line by line, since each may have a log's prefix, and since the text may begin or end in the middle of a key."""
    edges = list(_KEY_EDGE.finditer(text))
    for before, after in zip([None, *edges], [*edges, None], strict=True) if edges else ():
        begun, ended = bool(before and before[1] == "BEGIN"), bool(after and after[1] == "END")
        start, end = before.end() if before else 0, after.end() if after else len(text)
        start, end = (start, min(end, start + _LONGEST_KEY)) if begun else (max(start, end - _LONGEST_KEY), end)
        for line in _KEY_LINE.finditer(text, start, end) if begun or ended else ():
            if (begun and ended) or (len(line[0]) >= 40 and not line[0].islower()):
                yield Found(*line.span(), "private key", sure=len(line[0]) >= 16)


# Names and their values

_SETTING = re.compile(
    r"(?<![\w.-])(?<!\[(?=secret:))(?P<name>[\w.-]{2,100}+)(?P<closed>[\"']?\]?)(?:: [\w\[\]|]{1,30}+(?= = ))?"
    r"(?P<sign>[ \t]{0,40}+(?:=>|={1,3}+|:=?)[ \t]{0,40}+)(?:[|>][+-]?\r?\n[ \t]++)?"
)
_QUOTED = re.compile(
    r"""(?:\[\s*+|(?<=":)\r?\n[ \t]*+|[A-Z]\w{1,30}+\()?[bfru]?(["'`])(?:\1\1)?+(?P<value>(?:(?!\1)[^\\\r\n]|\\.)*+)"""
)
# A bare value ends before the next setting of a list, of a connection string or of a form.
_BARE = re.compile(
    r"""(?:[^\s"'`<>\\,;&]|(?<=\w)["'`>](?=\w)|[,;](?![\w.-]{2,40}+[=:])|&(?![a-z_]{2,40}+=|\w{2,4};))++"""
)
_PARAMETER = re.compile(r"""[^\s"'`<>\\&#]++""")
_VARIABLE = re.compile(r"(?:[^\s\\]|\\(?![nr\"]))++")
_PLAIN = re.compile(r"[\w+/.~%-]++(?::[\w+/-]++)?=*+")
_PHRASE = re.compile(r"(?:[^\s=:#]++ )++[^\s=:#]++(?=\r?$)", re.MULTILINE)
_LINE_START = re.compile(r"(?:^|\n)[ \t+-]*+(?:export )?\Z")
_CODE = re.compile(r"[A-Za-z_][\w.?]++[(\[][\w.]{0,30}+(?:[()\[\],]|$|(?<=[a-z_]{3})=|\*\*)")
_BRACKETED = re.compile(r"\{|[\[(]+[A-Za-z_.]*+(?:[\[\](),]|$)")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|oauth|dpop) ++(?=\S)")
_CRUMB = re.compile(r""" ?([\w.-]++)="?([^\s;"'\\]*+)"?;?""")
_PAIR = re.compile(
    r"""["'](#?[\w-]{2,60}+)["'],\s*+(?P<member>["']?value["']?[:=] ?)?b?(?=(["'])((?:(?!\3)[^\\\r\n]|\\.)++)\3)"""
)
_TAG = re.compile(r"(?i)<(?:input|meta|add)\s[^<>]{1,2000}+")
_ATTRIBUTE = re.compile(r"""(?i)\s(name|key|type|value|content)\s{0,9}=\s{0,9}(?:"([^"]*)"|'([^']*)'|([^\s"'\\]+))""")
_ELEMENT = re.compile(r"<([\w:.-]{2,60}+)>([^<>\r\n]++)</\1>")
_FORM_PART = re.compile(r'; name="([^"\r\n]{1,80}+)"\r?\n\r?\n([^\r\n]++)')


def under_name(name: str, text: str, start: int, end: int, *, handed_over: bool = False) -> Iterator[Found]:
    """The secrets in `text[start:end]`, which is the whole value of `name`."""
    if not holds(name):
        return
    if name.lower().endswith(("cookie", "cookies")) and _CRUMB.match(text, start, end):
        yield from _cookies(name, text, start, end)
    elif scheme := _SCHEME.match(text, start, end):
        if not says_nothing(text[scheme.end() : end]) and (holds(name) >= Holds.KEY or end - scheme.end() >= 16):
            yield Found(scheme.end(), end, name, sure=" " not in text[scheme.end() : end])
    elif is_secret(name, text[start:end], handed_over=handed_over):
        yield Found(start, end, name)


def _cookies(header: str, text: str, start: int, end: int) -> Iterator[Found]:
    while crumb := _CRUMB.match(text, start, end):
        name, value = crumb.groups()
        if is_secret(name, value) or (len(value) >= MIN_SECRET_LENGTH and not says_nothing(value)):
            yield Found(*crumb.span(2), name, sure=bool(holds(name)) or looks_random(value))
        start = end if header.lower().startswith("set") else crumb.end()  # what follows is Path and Expires


def _settings(text: str) -> Iterator[Found]:
    """NAME=value, Name: value, "name": "value", and their like in any language."""
    done = 0
    for setting in _SETTING.finditer(text):
        name, start = setting["name"].lstrip("-."), setting.end()
        if not holds(name) or start <= done:
            continue
        if quoted := _QUOTED.match(text, start):
            if not _is_no_literal(setting, quoted["value"]):
                yield from under_name(name, text, *quoted.span("value"))
        elif name.lower().endswith("cookie") and _CRUMB.match(text, start):
            yield from _cookies(name, text, start, len(text))
        elif "==" not in setting["sign"] and (span := _bare_value(setting, name)):
            done = span[1]
            yield from _unless_prose(setting, name, *span)


def _is_no_literal(setting: re.Match[str], quoted: str) -> bool:
    if setting["closed"]:
        return False
    if quoted[:1] in ")],; ":  # the quote after "Password: " ends the string that the name is in
        return True
    # "Unexpected token: 'else'" and "does not pass: 'status'" are sentences.
    ends_a_clause = setting.string[setting.start() - 2 : setting.start()].removesuffix(" ").isalpha()
    is_a_word = setting["name"].isalpha() and setting["name"].islower() and not setting["name"].endswith("password")
    return ends_a_clause and is_a_word and ":" in setting["sign"] and not looks_random(quoted)


def _bare_value(setting: re.Match[str], name: str) -> tuple[int, int] | None:
    text, start = setting.string, setting.end()
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    if text[setting.start() - 1 : setting.start()] in ("?", "&", "#") and setting["sign"] == "=":
        pattern = _PARAMETER
    elif name.isupper() and setting["sign"] == "=" and _starts_line(setting):
        return value.span() if (value := _VARIABLE.match(text, start)) else None
    else:
        pattern = _BARE if holds(name) >= Holds.TOKEN else _PLAIN
    if not (value := pattern.match(text, start)):
        return None
    if setting["sign"].endswith(" ") and re.match(r"[A-Za-z_]+=[^=]", value[0]):  # it has none, and this is the next
        return None
    return (start, value.end()) if value[0][0] in "${<[" else (start, start + len(value[0].rstrip(".,;:)]}")))


def _unless_prose(setting: re.Match[str], name: str, start: int, end: int) -> Iterator[Found]:
    text, sign = setting.string, setting["sign"]
    value, password = text[start:end], holds(name) == Holds.PASSWORD and name.lower() != "pass"
    phrase = password and _starts_line(setting) and sign[0] != " " and _PHRASE.match(text, start)
    if phrase and not says_nothing(phrase[0]) and (sign == "=" or is_words(phrase[0])):
        yield Found(*phrase.span(), name, sure=False)
    handed_over = sign == "=" and (name.isupper() or setting["name"].startswith("-")) and not _CODE.match(value)
    if not is_secret(name, value, handed_over=handed_over) or _BRACKETED.match(value):
        return
    if (
        looks_random(value)
        or handed_over
        or (sign == "=" and text[setting.start() - 1 : setting.start()] in ("?", "&"))
    ):
        yield Found(start, end, name)
    elif start > setting.end():  # after a scheme, such as Bearer
        yield Found(start, end, name, sure=not is_identifier(value))
    elif sign == ":" or (name.lower() == "pass" and sign != "=") or _CODE.match(value) or "://" in value:
        return  # module:function, a test's result, a call, an endpoint
    elif not is_words(value):
        yield Found(start, end, name, sure=not value.isidentifier() or sign[0] != " ")
    elif _is_no_variable(setting, value, end, password=password):
        yield Found(start, end, name, sure=not is_identifier(value))


def _is_no_variable(setting: re.Match[str], value: str, end: int, *, password: bool) -> bool:
    """Whether letters alone are the value itself, and not the start of a sentence or a name in the code."""
    text, sign = setting.string, setting["sign"]
    following, compound = text[end : end + 1], not setting["name"].isalpha()
    if "." in value or (following in (",", ")", ";") and holds(value) and following != ""):
        return False
    if sign == "=":
        return following not in (",", ")") or password
    if "=" in sign:  # an INI file has no indentation, and code that reads a secret mostly has
        return text[setting.start() - 1 : setting.start()] in ("", "\n") and following in "\r\n"
    return (password or compound) and (following in "\r\n" or (password and following in ",}"))


def _starts_line(setting: re.Match[str]) -> bool:
    return bool(_LINE_START.search(setting.string, max(0, setting.start() - 40), setting.start()))


def _pairs(text: str) -> Iterator[Found]:
    """("Authorization", "…"), fill("#password", "…") and {"name": "TOKEN", "value": "…"}."""
    for pair in _PAIR.finditer(text):
        if pair["member"] or is_pair(pair[1], pair[4]):
            yield from under_name(pair[1].lstrip("#"), text, *pair.span(4))


def is_pair(name: str, value: str) -> bool:
    """Two words in a row may be just a list of names."""
    return holds(name) >= Holds.TOKEN and (name[0] == "#" or not is_words(value) or bool(_SCHEME.match(value)))


def _statements(text: str) -> Iterator[Found]:
    for name, start, end in named_values(text):
        if not is_identifier(value := text[start:end]) or (holds(name) == Holds.PASSWORD and value.isalpha()):
            yield from (each._replace(sure=looks_random(value)) for each in under_name(name, text, start, end))


def _markup(text: str) -> Iterator[Found]:
    for tag in _TAG.finditer(text):
        spans = {each[1].lower(): each.span(each.lastindex or 0) for each in _ATTRIBUTE.finditer(text, *tag.span())}
        if value := spans.get("value") or spans.get("content"):
            for naming in filter(None, map(spans.get, ("name", "key", "type"))):
                yield from under_name(text[slice(*naming)], text, *value)
    for pattern in (_ELEMENT, _FORM_PART):
        for field in pattern.finditer(text):
            yield from under_name(field[1], text, *field.span(2))


# URLs, commands and sentences

_USER = re.compile(
    r"""://(?P<user>[^\s:/?#"'<>\\]{0,200})(?::(?!(?:\d*+|\$?\{\w*\})[/?#"',])"""
    r"""(?P<password>[^\s/"]{1,2000}|[^\s@"]{1,200}))?@(?=[\w\[{$/])"""
)
_GO_DSN = re.compile(r":([^\s:]{1,200})@(?:tcp|unix)\(")
_GAP = r"""(?:[ \t]++|["'],\s*+(?=["']))"""  # in a shell's line, or in a list that was printed
_WORD = r"""(?:"(?P<double>[^"\r\n]++)"|'(?P<single>[^'\r\n]++)'|(?P<bare>[^\s"'`\\<|-][^\s"'`\\]*+))"""
_OPTION = re.compile(rf"(?<![\w-])--?(?P<name>[A-Za-z][\w-]{{2,60}}+){_GAP}(?={_WORD})")
_LOGIN = re.compile(
    rf"""(?<![\w-])(?:-[uU]|--(?:proxy-)?user|--auth)(?:=|{_GAP})["']?[\w@.+-]*+:(?!\d++\b)(?P<bare>[^\s"'\\]++)"""
)
_SHORT_OPTION = re.compile(
    r"\b(?:(?:mysql|mariadb)[\w-]*+[^\r\n]{0,200}?[ \"']-p"
    rf"|(?:sshpass|login|mongo\w*+)\b[^\r\n]{{0,200}}?[ \"']-p{_GAP}"
    rf"|redis-cli[^\r\n]{{0,200}}?[ \"']-a{_GAP})(?!['\"],){_WORD}"
)
_SENTENCE = re.compile(r"""(?i)\b(bearer|basic|pass(?:word|phrase))(?: is| was)? (["']?)(?![{$])([^\s"'`\\<>]{3,}+)""")
_MENTION = re.compile(
    r"(?i)(password|token|secret|(?:api|secret|access)[ _-]?key)(?P<words>(?:[ \t:|>-]{1,9}+[a-z]{2,12}+\b){0,3}?)"
    r"""[ \t:|>-]{0,9}[ \t]["']?(?P<value>[\w+~-][\w+/~-]{15,}+(?:\.[\w-]{8,}+)*+=*+)"""
)


def _urls(text: str) -> Iterator[Found]:
    for url in _USER.finditer(text):
        if (password := url["password"]) and (password.isalnum() or not says_nothing(password)):
            yield Found(*url.span("password"), "password", sure=password != url["user"] or not is_words(password))
        if len(url["user"]) >= 16 and looks_random(url["user"]):  # a token in the user's place
            yield Found(*url.span("user"), "token")
    for dsn in _GO_DSN.finditer(text) if "@tcp(" in text or "@unix(" in text else ():
        if not is_placeholder(dsn[1]):
            yield Found(*dsn.span(1), "password")


def in_command(text: str) -> Iterator[Found]:
    """--password X, curl's -u USER:X, and the short options of programs that are known to take one."""
    if "-" not in text:
        return
    for option in _OPTION.finditer(text):
        span = option.span(option.lastgroup or 0)
        for found in under_name(option["name"], text, *span, handed_over=True):
            yield found._replace(sure=not is_identifier(text[slice(*span)]))
    for pattern in (_LOGIN, _SHORT_OPTION):
        for option in pattern.finditer(text):
            if not says_nothing(value := option[option.lastgroup or 0]):
                yield Found(*option.span(option.lastgroup or 0), "password", sure=not is_identifier(value))


def _sentences(text: str) -> Iterator[Found]:
    """Such as "sent Bearer X", "the password is 'X'" and "wrong API key provided: X"."""
    for sentence in _SENTENCE.finditer(text):
        name, quote, value = sentence[1].lower(), sentence[2], sentence[3].rstrip(".,;:)]}")
        if name == "basic":
            telling = ":" in decoded(value)
        elif name == "bearer":
            telling = len(value) >= MIN_SECRET_LENGTH and not is_words(value) and "=" not in value.rstrip("=")
        else:
            telling = bool(quote) or looks_random(value) or bool(re.fullmatch(r"[A-Za-z][\w!@#$%&*]*\d[\w!]*", value))
        if telling and not says_nothing(value):
            yield Found(sentence.start(3), sentence.start(3) + len(value), name, sure=not is_identifier(value))
    for mention in _MENTION.finditer(text):
        value, between = mention["value"], mention["words"].lower().split()
        # In "a token for order 9f86…" it is an id.
        is_id = between and (describes(between[-1]) or (between[-1] not in ("is", "was") and value.islower()))
        if looks_random(value) and not is_id:
            yield Found(*mention.span("value"), mention[1].lower())


def decoded(basic: str) -> str:
    """USER:PASSWORD, if this is the value of Basic authentication."""
    try:
        return base64.b64decode(basic, validate=True).decode()
    except ValueError:
        return ""
