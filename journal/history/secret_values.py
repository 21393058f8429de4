"""Reading the strings that would give away a secret file's content, whatever the file's format.

Masking a value that a project uses all over, such as `localhost`, would ruin a review and give the value away besides.
So common values are left alone, and so are plain words unless their name says that they are a password.
"""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..secrets import SHORTEST
from ..text.phrases import unescaped

_QUOTED = r""""(?P<double>(?:[^"\\]|\\.)*+)"?|'(?P<single>[^']*+)'?|`(?P<back>[^`]*+)`?"""
_SETTING = re.compile(
    r"""(?i:export\s++|set\s++|\$env:|-\s++)?["']?(?P<name>[\w.-]++)["']?\s*+(?:=>|[:?]?=|:(?!//))\s*+(?P<rest>.*)"""
)
_PAIR = re.compile(
    rf"""(?<![\w.-])(?P<name>[\w.-]++)(?:["']?\s?[=:>]\s*+|(?<=\bpassword)\s++)
         (?:{_QUOTED}|(?=(?P<bare>[^\s"',;&<]{{1,256}}+)))""",
    re.VERBOSE,
)
"""A setting within a line, as in JSON, XML, `.netrc`, a query or a connection string."""
_SEVERAL_LINES = re.compile(r"""(?m)^[\w \t.-]++[=:][ \t]*+(?:"([^"\n]*+\n[^"]*+)"|'([^'\n]*+\n[^']*+)')""")
_LOGINS = (
    r"(?:://|^)[^\s:/@]*+:(?!//)([^\s@]{1,256}+)@",
    r"(?:://|^)[^\s:/@]*+:(?!//)(\S{1,256})@",
    r"(?<![:/])[:/]([^\s:/@]++)@",
    r"^(?:[^\s:]++:){4}(\S++)$",
    r"^(?i:bearer|basic|token) (\S++)$",
)
"""The password in a URL or DSN, which may itself hold an `@`, in a line of `.pgpass`, and in a header."""
_EMBEDDED = (
    r"://([^\s:/@]{10,256}+)@",
    r"(?i)--?[\w-]{0,30}(?:pass|password|secret|key|token)[ =]([^\s\"']++)",
    r"(?<=\w)/((?=[a-z]*+[A-Z])(?=[A-Z]*+[a-z])[A-Za-z]{20,256}+)",
)
"""A token that stands for a URL's user, follows an option, or is part of a webhook's path."""
_SECRET_WORD = re.compile(r".*(?:pw|pwd|pass|passwd|password|phrase|secret|key|token|salt)s?|auth|cred\w*|pin")
_ABOUT = frozenset(
    """algorithm backend days dir driver enabled expiry file header host id length method minutes mode name path prefix
    provider scheme seconds store strategy timeout ttl type uri url user username""".split()
)
"""A name that ends in one of these says something about a secret, as `TOKEN_TYPE` does."""
_NOTHING = re.compile(
    r"""(?ix) true | false | yes | no | on | off | none | null | [01] | [\W_]{0,5} | \[?masked\]? | <[\w -]*+>
      | \$\{[\w:-]*+\} | (?-i:\$[A-Z_]++) | your[a-z_ -]*(?:here|key|token|secret|password) | x++"""
)
"""A switch or a placeholder."""
_COMMON = re.compile(
    r"""(?ix) development | production | staging | testing | default | enabled | disabled | example | change[_-]?me
      | password | secret | postgres | postgresql | database
      | (?:[\w+]++://)? (?:localhost | 127\.0\.0\.1 | 0\.0\.0\.0 | \[::1\]) (?::[0-9]++)?
        (?:/(?:[a-z_-]++|v?[0-9]{1,2})?)*+"""
)
_ORDINARY = re.compile(
    r"""(?x) [A-Za-z ]{1,11} | [0-9]{1,5} | [0-9]+00 | v?[0-9]{1,3}(?:\.[0-9]{1,3}){1,2}
      | (?:\.{0,2}|~)(?:/(?:v[0-9]++|[a-z_.-]++))++/?"""
)
"""A word no longer than `development`, a small or round number, a version or a path. A password may be any of them."""
_FRAME = re.compile(r"\[[\w .-]*+\]|-----[A-Z0-9 ]++-----|</?[\w.-]++>")


class _Value(NamedTuple):
    text: str
    is_password: bool


def revealing(texts: Iterable[str], is_project_name: Callable[[str], bool]) -> set[str]:
    """Return the strings to mask for some secret files. None has a line break, so masking keeps line numbers.

    `is_project_name` says whether a value names one of the project's files, as that of `FLASK_APP` does.
    """
    lines: set[str] = set()
    values: set[_Value] = set()
    for text in texts:
        lines.update(map(str.strip, text.split("\n")))
        for match in _SEVERAL_LINES.finditer(text):
            values.update(_Value(line.strip(), True) for line in (match[1] or match[2]).split("\n"))
    values.update(value for line in lines for value in _in_line(line))
    values.update([inner for value in values for inner in _within(value)])
    return {form for value in values if _reveals(value, is_project_name) for form in _forms(value)}


def _reveals(value: _Value, is_project_name: Callable[[str], bool]) -> bool:
    text = value.text
    if len(text) < SHORTEST or any(pattern.fullmatch(text) for pattern in (_NOTHING, _COMMON, _FRAME)):
        return False
    return value.is_password or not (
        _ORDINARY.fullmatch(text) or (not re.search("[0-9]", text) and is_project_name(text))
    )


def _in_line(line: str) -> Iterator[_Value]:
    """Yield each way to read a line's values. A setting that is commented out counts, but no other comment does."""
    text = re.sub(r"^(?:#++|;|//(?=\s))\s*+", "", line)
    setting = _SETTING.fullmatch(text)
    if text != line and not (setting and ("=" in text or " " not in setting["rest"])):
        return
    is_base64 = re.fullmatch(r"[\w+/]++=++\W*+", text) and not text.isupper() and not text.islower()
    if setting and not is_base64:
        is_password = _names_a_password(setting["name"])
        readings = list(_readings(setting["rest"], is_password))
        yield from (_Value(reading, is_password) for reading in readings)
        first = readings[0]
        if is_password and (len(first) < SHORTEST or _COMMON.fullmatch(first)) and not _NOTHING.fullmatch(first):
            end = setting.start("rest") + setting["rest"].find(first) + len(first)
            yield _Value(text[setting.start("name") : end], False)  # only with its name does it give anything away
    else:
        bare = text.removeprefix("- ").removesuffix(",").strip("\"'")
        yield _Value(bare, " " not in bare)
    yield from _logins(text)
    for pair in _PAIR.finditer(text):
        is_password, is_apart = _names_a_password(pair["name"]), text[pair.start() - 1 : pair.start()].isspace()
        if is_password or pair.lastgroup != "bare" or (is_apart and pair[0].endswith("=")):
            yield _Value(pair[pair.lastindex or 0], is_password)


def _readings(rest: str, is_password: bool) -> Iterator[str]:
    """Yield what follows a name, without quotes or a comment. Programs differ on where a comment starts."""
    if quoted := re.match(_QUOTED, rest):
        yield quoted[quoted.lastindex or 0]
        if len(rest) > quoted.end() and rest[-1] == rest[0] and not rest[quoted.end()].isspace():
            yield rest[1:-1]
        return
    yield re.split(r"(?<=\s)#", rest, maxsplit=1)[0].rstrip().removesuffix(",")
    if is_password:
        yield from (rest, rest.partition("#")[0].rstrip())


def _within(value: _Value) -> Iterator[_Value]:
    """Yield the secrets that are part of a value, or encoded in it."""
    text = value.text
    yield from _logins(text)
    if "\\n" in text:
        yield from (value._replace(text=line) for line in re.split(r"(?:\\r)?\\n", text))
    if '\\"' in text:
        yield from _in_line(unescaped(text))
    for word in re.findall(r"[A-Za-z0-9]{16,}+", text):
        if word != text and len(re.findall("[0-9]+", word)) > 1:
            yield _Value(word, False)
    yield from (_Value(found, True) for pattern in _EMBEDDED for found in re.findall(pattern, text))
    if value.is_password and (parts := re.findall(r"""[^\s,;:"'\[\]{}]++""", text))[1:]:
        yield from (_Value(part.removeprefix("-"), False) for part in parts)
    if value.is_password:
        with contextlib.suppress(ValueError):
            if (decoded := base64.b64decode(text, validate=True).decode("ascii").strip()).isprintable():
                yield from (_Value(decoded, True), _Value(decoded.partition(":")[2], True))


def _logins(text: str) -> Iterator[_Value]:
    if ":" in text or "@" in text or " " in text:
        yield from (_Value(found, True) for pattern in _LOGINS for found in re.findall(pattern, text))


def _names_a_password(name: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])|[A-Z]", name[-200:])]
    return bool(words) and words[-1] not in _ABOUT and any(map(_SECRET_WORD.fullmatch, words))


def _forms(value: _Value) -> set[str]:
    """Return a value, and the spellings of it that decoding a text's escapes would not bring back."""
    text = value.text
    forms = {text, " ".join(text.split()), text.replace(" ", "+"), text.replace("$", "$$"), text.replace("'", "''")}
    if value.is_password:
        forms.add(base64.b64encode(text.encode(errors="replace")).decode())
        for shift in range(3):  # within longer base64, as in `Authorization: Basic`, it starts at one of three offsets
            data = text.encode(errors="replace")[shift:]
            forms.add(base64.b64encode(data[: len(data) // 3 * 3]).decode() * (len(data) >= SHORTEST))
    return forms
