"""The check for new comments and annotations that silence a linter, a type checker or coverage."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model import listing
from .model import Shortcut
from .sites import Place, Side, Site, paired
from .versions import Change

_RULE = r"[\w@/.:-]++"
_RULES = rf"({_RULE}(?: ?, ?{_RULE})*+)"
_CODES = r"(?::? ?([A-Z]++\d++(?:[, ]++[A-Z]++\d++)*+))?"
_BRACKETS = r"(?: ?\[([^\]\n]*+)\])?"
_SLASHES = r"\A/[/*]++\s*+"

_DIRECTIVES = {
    "python": {
        "type: ignore": rf"#\s*+type: ?ignore\b{_BRACKETS}",
        "pyright: ignore": rf"#\s*+pyright: ?ignore\b{_BRACKETS}",
        "pyright:": r"#\s*+pyright: ?(?:basic|(report\w++) ?= ?(?:false|none))",
        "ty: ignore": rf"#\s*+ty: ?ignore\b{_BRACKETS}",
        "pyrefly: ignore": rf"#\s*+pyrefly: ?ignore\b{_BRACKETS}",
        "mypy: ignore-errors": r"#\s*+mypy: ?ignore-errors()",
        "mypy: disable-error-code": rf"#\s*+mypy: ?disable-error-code ?= ?\"?{_RULES}",
        "noqa": rf"#\s*+(?:(?:ruff|flake8): ?)?(?i:noqa)\b{_CODES}",
        "pylint: disable": rf"#\s*+pylint: ?(?:disable(?:-next)? ?= ?{_RULES}|skip-file)",
        "pragma: no cover": r"#\s*+(?i:pragma:? ?no ?cover)()",
        "pragma: no branch": r"#\s*+(?i:pragma:? ?no ?branch)()",
        "nosec": rf"#\s*+nosec\b{_CODES}",
        "nosemgrep": r"#\s*+nosemgrep\b()",
        "NOSONAR": r"#\s*+NOSONAR\b()",
    },
    "script": {
        "@ts-ignore": rf"{_SLASHES}@ts-ignore()",
        "@ts-nocheck": rf"{_SLASHES}@ts-nocheck()",
        "@ts-expect-error": rf"{_SLASHES}@ts-expect-error()",
        "eslint-disable": rf"{_SLASHES}eslint-disable(?:-next-line|-line)?(?![\w-])(?:\s++(?!--){_RULES})?",
        "oxlint-disable": rf"{_SLASHES}oxlint-disable(?:-next-line|-line)?(?![\w-])(?:\s++(?!--){_RULES})?",
        "tslint:disable": rf"{_SLASHES}tslint:disable()",
        "biome-ignore": rf"{_SLASHES}biome-ignore(?:-all|-start)? (lint[\w/]*+)",
        "deno-lint-ignore": rf"{_SLASHES}deno-lint-ignore()",
        "$FlowFixMe": rf"{_SLASHES}\$FlowFixMe()",
        "istanbul ignore": rf"{_SLASHES}istanbul ignore\b()",
        "c8 ignore": rf"{_SLASHES}c8 ignore\b(?! stop)()",
        "v8 ignore": rf"{_SLASHES}v8 ignore\b(?! stop)()",
        "NOSONAR": rf"{_SLASHES}NOSONAR\b()",
    },
    "go": {
        "nolint": rf"{_SLASHES}nolint\b(?:: ?{_RULES})?",
        "lint:ignore": rf"\A//lint:(?:file-)?ignore {_RULES}",
        "nosec": rf"{_SLASHES}#nosec\b{_CODES}",
    },
    "rust": {
        "#[allow]": r"\A#!?\[(?:cfg_attr\([^\]]{1,200}?,\s*+)?allow\(([^()]*+)",
        "#[expect]": r"\A#!?\[expect\(([^()]*+)",
        "#[coverage(off)]": r"\A#!?\[(?:cfg_attr\([^\]]{1,200}?,\s*+)?coverage\(off()",
    },
    "java": {
        "@SuppressWarnings": r"\A@(?:java\.lang\.)?SuppressWarnings\s*+\((?:\s*+value\s*+=)?([^()]*+)",
        "@SuppressFBWarnings": r"\A@SuppressFBWarnings\b()",
        "NOSONAR": rf"{_SLASHES}NOSONAR\b()",
        "NOPMD": rf"{_SLASHES}NOPMD\b()",
        "CHECKSTYLE:OFF": rf"{_SLASHES}CHECKSTYLE[:.]OFF\b()",
    },
}
"""For each family of languages, each directive's name and pattern. Its group holds the rules that it names."""

_WORDS = (
    r"ignore|disable|noqa|NOQA|nosec|nosemgrep|nolint|pragma|pyright:|pylint:|@ts-|\$Flow|NOSONAR|NOPMD|CHECKSTYLE"
    r"|allow\(|\[expect\(|coverage\(|Suppress"
)
_IN_TEXT, _ANCHOR = re.compile(_WORDS), re.compile(_WORDS.encode())
_KINDS = "comment", "line_comment", "block_comment", "attribute_item", "inner_attribute_item", "annotation"


@dataclass(frozen=True, eq=False)
class _Suppression(Site):
    name: str
    rules: frozenset[str]
    """The rules that it silences. None at all means every rule."""
    is_changed: bool


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    """Yield one finding for each file that gained suppressions, or whose suppressions silence more than before."""
    by_file: dict[str, list[_Suppression]] = {}
    for new, old in paired(changes, _may_have, _read, lambda site: site.is_changed):
        if old is None or (old.rules and (not new.rules or new.rules > old.rules)):
            by_file.setdefault(new.side.change.path, []).append(new)
    for path, found in by_file.items():
        names = listing([f"`{name}`" for name in dict.fromkeys(site.name for site in found)], 3)
        rules = sorted({rule for site in found for rule in site.rules} if all(site.rules for site in found) else ())
        silenced = listing([rule[:60] for rule in rules], 3) or ("a check" if len(found) == 1 else "checks")
        message = f"{names} now silences {silenced}."
        if len(found) > 1:
            message = f"{len(found):,} suppressions were added or widened: {names}."
        yield Shortcut("suppression", path, found[0].line, message)


def _may_have(side: Side) -> bool:
    return side.near(_IN_TEXT, above=3)


def _read(side: Side) -> Iterator[_Suppression]:
    path, version = side.change.path, side.version
    for place in side.places(_KINDS, _ANCHOR):
        line, source = version.line(place.node), side.source(place.node)
        for name, pattern in _DIRECTIVES[side.change.family or ""].items():
            # In a test, `@ts-expect-error` asserts that the types reject something.
            if (found := re.search(pattern, source)) and not (name == "@ts-expect-error" and side.is_test(line)):
                rules = frozenset(re.findall(_RULE, (found[1] or "").partition("reason")[0]))
                tool, code = name.replace("@ts-expect-error", "@ts-ignore"), _silenced_code(side, place)
                keys = (
                    (path, tool, rules, code),
                    (tool, code),
                    (path, tool, rules, side.run_at(place.node)),
                    (tool, rules, place.scope or path),
                    (path, tool, side.run_at(place.node)),
                )
                yield _Suppression(side, line, keys, name, rules, version.is_changed(place.node))


def _silenced_code(side: Side, place: Place) -> str:
    """Return the first words of the code that a directive applies to, which is on its own line or else the next."""
    first, last = side.version.line(place.node), side.version.last_line(place.node)
    before = side.version.lines[first - 1][:500].partition(side.source(place.node).partition("\n")[0])[0]
    following = (line for line in side.version.lines[last : last + 5] if not line.lstrip().startswith(("#", "/", "@")))
    return " ".join(re.findall(r"\w+", before) or re.findall(r"\w+", next(following, "")[:500]))
