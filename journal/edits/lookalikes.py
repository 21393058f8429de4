"""Name the characters, hard or impossible to see, in which some text differs from the nearest text in a file.

Both sides are reduced to what they look like, to find the place. The real characters there are then compared.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from ..model import plural
from ..text.document import Document
from ..text.matching import nearest
from ..text.merge import Range

# These bound the time, whatever the file and the text.
_MOST_LINES = 300_000
_MOST_SEARCHED = 8_000_000
_MOST_COMPARED = 200_000
_MOST_NAMED = 4
_MOST_VISIBLE = 3
_SPELLINGS = {"→": "->", "⟶": "->", "←": "<-", "↔": "<->", "⇒": "=>", "≤": "<=", "≥": ">=", "≠": "!=", "\u00b4": "'"}
_CONTROLS = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\f": "FORM FEED", "\x1b": "ESCAPE"}


class _Difference(NamedTuple):
    at: int
    """The offset in the file's lines that were compared."""
    in_file: str
    wanted: str

    @property
    def is_hard_to_see(self) -> bool:
        ours, theirs = _look(self.in_file), _look(self.wanted)
        return ours == theirs or (len(ours) == len(theirs) and all(map(_may_look_alike, ours, theirs)))


def describe_difference(document: Document, wanted: str, what: str, lines: Range | None = None) -> str:
    """Return sentences that name the hidden differences, or "" if there are none. `what` names the wanted text."""
    wanted = "\n".join(document.split(wanted))
    if not _look(wanted).strip() or len(wanted) > _MOST_COMPARED:
        return ""
    place = lines or _place(document, wanted)
    there = "\n".join(document.texts(*place))[:_MOST_COMPARED] if place else ""
    if not place or (wanted in there and not lines):
        return ""
    start, end = (0, len(there)) if lines and len(_look(there)) == len(_look(wanted)) else _span(there, wanted)
    differences = list(_differences(there[start:end], wanted, start))
    hidden = [each for each in differences if each.is_hard_to_see]
    visible = sum(max(len(each.in_file), len(each.wanted)) for each in differences if not each.is_hard_to_see)
    if visible:
        hidden = [each for each in hidden if (each.in_file + each.wanted).strip(" ")]
    if not hidden or visible > min(_MOST_VISIBLE, len(wanted) // 8):
        return ""
    firsts: dict[tuple[str, str], _Difference] = {}
    for each in hidden:
        firsts.setdefault((each.in_file, each.wanted), each)
    named = [_sentence(each, there, place[0], what) for each in list(firsts.values())[:_MOST_NAMED]]
    rest = [f"There {'is' if n == 1 else 'are'} {n:,} more like that." for n in [len(hidden) - len(named)] if n]
    opening = "Part of the difference is hard to see." if visible else "The only difference is hard to see."
    return " ".join([opening, *named, *rest])


def _place(document: Document, wanted: str) -> Range | None:
    seen = _look(document.decode(document.flat(0, _MOST_LINES)[:_MOST_SEARCHED]))
    if (at := seen.find(_look(wanted))) < 0:
        return nearest(document, wanted.split("\n"))
    first = seen.count("\n", 0, at)
    return first, first + wanted.count("\n") + 1


def _span(there: str, wanted: str) -> tuple[int, int]:
    """Find the part of some lines that looks most like `wanted`, which may start and end inside a line."""
    from rapidfuzz import fuzz

    seen, sought = _look(there), _look(wanted)
    looks = [(at, look) for at, character in enumerate(there) for look in _look_of(character)]
    offsets = [at for (_, last), (at, look) in pairwise([(0, ""), *looks]) if last + look != "--"]
    if len(seen) < len(sought):
        return 0, len(there)
    if (first := seen.find(sought)) < 0:
        rough = fuzz.partial_ratio_alignment(sought[:60], seen.partition("\n")[0] + "\n" * 60)
        near = range(max(rough.dest_start - 8, 0), rough.dest_start + 9) if rough else ()
        fitting = [at for at in (0, *near, len(seen) - len(sought)) if at + len(sought) <= len(seen)]
        first = max(fitting, key=lambda at: sum(map(str.__eq__, seen[at : at + len(sought)], sought)))
    start, end = offsets[first], offsets[first + len(sought) - 1] + 1
    before, after = _unseen(there[:start][::-1]), _unseen(there[end:])
    lead, trail = _unseen(wanted), _unseen(wanted[::-1])
    marks = "".join(takewhile(unicodedata.combining, after))
    is_indent = lead and there[: start - len(before)][-1:] in ("", "\n")
    return start - len(before if is_indent else before[: len(lead)]), end + max(len(after[: len(trail)]), len(marks))


def _unseen(text: str) -> str:
    return "".join(takewhile(lambda character: not _look_of(character), text))


def _differences(there: str, wanted: str, offset: int) -> Iterator[_Difference]:
    from rapidfuzz.distance import Levenshtein

    for is_equal, group in groupby(Levenshtein.opcodes(there, wanted), key=lambda step: step.tag == "equal"):
        if not is_equal:
            steps = list(group)
            first, last = steps[0], steps[-1]
            ours, theirs = there[first.src_start : last.src_end], wanted[first.dest_start : last.dest_end]
            yield _Difference(offset + first.src_start, ours, theirs)


def _look(text: str) -> str:
    """Reduce a text to its plainest look. A run of hyphens looks like one dash."""
    return re.sub("--+", "-", text.translate({ord(character): _look_of(character) for character in set(text)}))


@cache
def _look_of(character: str) -> str:
    """Reduce a character to its plainest look. Blanks, marks and invisible characters have none."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character == "\n" or "!" <= character <= "~":
        return character
    if category in ("Cc", "Cf", "Mn", "Me") or category[0] == "Z" or name.endswith((" FILLER", " BLANK")):
        return ""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if letter := re.fullmatch(r"LATIN (?:SMALL LETTER (?:DOTLESS|SCRIPT)|LETTER SMALL CAPITAL) ([A-Z])", name):
        return letter[1] if "CAPITAL" in name else letter[1].lower()
    if "QUOTATION MARK" in name or "APOSTROPHE" in name:
        return "'" if "SINGLE" in name or "APOSTROPHE" in name else '"'
    if category == "Pd" or name == "MINUS SIGN":
        return "-"
    parts = unicodedata.normalize("NFKD", character)
    return character if parts == character else "".join(map(_look_of, parts))


def _may_look_alike(one: str, other: str) -> bool:
    """Say whether two characters can be taken for each other: letters of two alphabets, or two signs."""
    if one == other or (one + other).isascii():
        return one == other
    if one.isalpha() and other.isalpha():
        scripts = {unicodedata.name(each, "").partition(" ")[0] for each in (one, other)}
        return len(scripts) == 2 and all(each.lower() != each.upper() for each in (one, other))
    return not (one.isascii() and one.isalnum() and other.isalnum())


def _sentence(difference: _Difference, there: str, first_line: int, what: str) -> str:
    line = first_line + there.count("\n", 0, difference.at) + 1
    where = f"At line {line}, column {difference.at - there.rfind(chr(10), 0, difference.at)}"
    if not difference.wanted:
        return f"{where}, the file has {_names(difference.in_file)}, which {what} lacks."
    if not difference.in_file:
        return f"{where}, {what} has {_names(difference.wanted)}, which the file lacks."
    is_form = unicodedata.normalize("NFC", difference.in_file) == unicodedata.normalize("NFC", difference.wanted)
    form = ", which is the same text in another Unicode normal form" if is_form else ""
    return f"{where}, the file has {_names(difference.in_file)} and {what} has {_names(difference.wanted)}{form}."


def _names(text: str) -> str:
    runs = [(character, len(list(same))) for character, same in groupby(text)]
    names = [f"U+{ord(c):04X} {_name(c)}" + f" ({count:,} times)" * (count > 1) for c, count in runs[:_MOST_NAMED]]
    rest = sum(count for _, count in runs[_MOST_NAMED:])
    return " + ".join(names + [plural(rest, "more character")] * bool(rest))


def _name(character: str) -> str:
    if character == "\ufeff":
        return "ZERO WIDTH NO-BREAK SPACE (a byte order mark)"
    unnamed = "(a control character)" if unicodedata.category(character) == "Cc" else "(unnamed)"
    return _CONTROLS.get(character) or unicodedata.name(character, unnamed)
