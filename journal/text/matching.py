"""Finding text in a document: exactly, as whole lines with other blanks or indentation, or whatever is most like it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import merge
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from ..errors import InvalidError, WriteError
from .document import Document

# These bound the time, whatever the file and the text.
_MOST_LINES = 300_000
_WIDTH = 120
_PROBES = 3
_CANDIDATES = 12
_COMPARED = 3000
_MIN_SIMILARITY = 55
EXACTLY = "exactly"

_BLANKS = " \t"
_TAB_WIDTHS = (4, 8, 2, 3)
_RARE = 64  # A line with no more copies than this is looked up; commoner ones need a scan.
_SCAN_LIMIT = 4_000_000_000  # Lines scanned over all the searches of one file.


def occurrences(document: Document, text: str, *, overlapping: bool) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each occurrence of `text` in the body."""
    try:
        needle = document.encode(text.replace("\r\n", "\n"))
    except WriteError:
        return
    if document.separator == b"\r":
        needle = needle.replace(b"\r", b"\n")
    flat = document.flat()
    # In some legacy encodings the second byte of a character can look like ASCII.
    multibyte = not flat.isascii() and document.codec != "utf-8"
    breaks, last = needle.count(b"\n"), len(needle.rpartition(b"\n")[2])
    line = line_start = counted = 0
    at = flat.find(needle)
    while at >= 0:
        line += flat.count(b"\n", counted, at)
        line_start = max(line_start, flat.rfind(b"\n", counted, at) + 1)
        counted = at
        whole = not multibyte or not document.decode(flat[line_start:at]).endswith("\ufffd")
        if whole:
            start = document.offset(line) + at - line_start
            yield start, (document.offset(line + breaks) if breaks else start) + last
        at = flat.find(needle, at + len(needle) if whole and not overlapping else at + 1)


def nearest(document: Document, wanted: Sequence[str]) -> tuple[int, int] | None:
    """Return the most similar range of lines, from 0 and without its end, or None if none is close."""
    from rapidfuzz import fuzz, process

    lines = [line[: 2 * _WIDTH].strip()[:_WIDTH] for line in document.texts(0, _MOST_LINES)]
    sought = [line[: 2 * _WIDTH].strip()[:_WIDTH] for line in wanted[:_COMPARED]]
    starts: set[int] = set()
    for n in sorted(range(len(sought)), key=lambda n: -len(sought[n]))[:_PROBES]:
        starts |= {
            max(at - n, 0) for _, _, at in process.extract(sought[n], lines, scorer=fuzz.ratio, limit=_CANDIDATES)
        }
    whole = "\n".join(sought)[:_COMPARED]

    def similarity(start: int) -> float:
        there = "\n".join(lines[start : start + len(sought)])[:_COMPARED]
        partly = fuzz.partial_ratio(whole, there) if len(sought) == 1 and len(there) > len(whole) else 0
        return max(fuzz.ratio(whole, there), 0.9 * partly)

    best = max(sorted(starts), key=similarity, default=None)
    if best is None or not whole.strip() or similarity(best) < _MIN_SIMILARITY:
        return None
    return best, min(best + len(wanted), document.total)


class NumberedLine(NamedTuple):
    number: int
    mark: str
    """What parts the number from the text. It is empty for a blank line that has lost its tab."""
    text: str


def split_number(line: str) -> NumberedLine | None:
    """Split a line as tools show it: `12<TAB>text`, `    12→text`, `12: text`, `L12: text` or `12 | text`."""
    found = re.fullmatch(r" *+L?([0-9]{1,9})(?:([\t→])| *+([|│]) ?|(:)(?![0-9]{2}) ?|$)(.*)", line)
    return NumberedLine(int(found[1]), found[2] or found[3] or found[4] or "", found[5]) if found else None


@dataclass(frozen=True, slots=True)
class LooseMatch:
    """A place where the wanted lines occur. `how` completes the sentence "It matched ..."."""

    start: int
    how: str
    convert: Callable[[str], str | None] | None = None

    def reindent(self, new_lines: Sequence[str]) -> list[str] | None:
        """Give `new_lines` the change of indentation that the match needed; None if one cannot take it."""
        if self.convert is None:
            return list(new_lines)
        result: list[str] = []
        for line in new_lines:
            converted = self.convert(line) if line.strip(_BLANKS) else line
            if converted is None:
                return None
            result.append(converted)
        return result


def find_loosely(wanted: Sequence[str], lines: Sequence[str]) -> list[LooseMatch]:
    """List all matches of the strictest kind that has any, in order, overlapping ones included.

    The kinds are: exact (`how` is `EXACTLY`), ignoring trailing blanks, and one change of indentation.
    """
    for kind in LineMatcher(lines).kinds(wanted):
        if found := list(kind):
            return found
    return []


class LineMatcher:
    """Searches one file many times, indexing it once for each kind of match that is needed."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    def kinds(self, wanted: Sequence[str], start: int = 0) -> Iterator[Iterator[LooseMatch]]:
        """Lazily yield each kind's matches at or after `start`, strictest kind first."""
        if not wanted:
            return
        yield (LooseMatch(at, EXACTLY) for at in self._exact.find(wanted, start))
        trimmed = [line.rstrip(_BLANKS) for line in wanted]
        yield (LooseMatch(at, "ignoring trailing blanks") for at in self._trimmed.find(trimmed, start))
        if any(trimmed):
            by_start = attrgetter("start")
            found = merge(self._shifted(trimmed, start), *self._retabbed(trimmed, start), key=by_start)
            yield (next(same) for _, same in groupby(found, key=by_start))

    @cached_property
    def _exact(self) -> _Index:
        return _Index(self._lines)

    @cached_property
    def _trimmed(self) -> _Index:
        return _Index([line.rstrip(_BLANKS) for line in self._lines])

    @cached_property
    def _outline(self) -> _Index:
        return _Index(_outline(self._lines))

    def _shifted(self, wanted: list[str], start: int) -> Iterator[LooseMatch]:
        blank = sum(1 for _ in takewhile(lambda line: not line, wanted))
        theirs = _indent(wanted[blank])
        # Leave out the step that leads to the first line: that step is the shift.
        for token in self._outline.find(_outline(wanted[blank:])[1:], 2 * (start + blank)):
            at = token // 2
            if any(self._lines[at - back].strip(_BLANKS) for back in range(1, blank + 1)):
                continue
            ours = _indent(self._lines[at])
            if ours.endswith(theirs):
                extra = ours.removesuffix(theirs)
                yield LooseMatch(at - blank, f"after indenting by {_amount(extra)}", extra.__add__)
            elif theirs.endswith(ours):
                extra = theirs.removesuffix(ours)
                yield LooseMatch(at - blank, f"after dedenting by {_amount(extra)}", partial(_dedent, extra))

    def _retabbed(self, wanted: list[str], start: int) -> Iterator[Iterator[LooseMatch]]:
        has_tabs = any("\t" in _indent(line) for line in wanted)
        for width in _TAB_WIDTHS:
            convert = partial(_to_spaces if has_tabs else _to_tabs, width)
            how = f"with {width} spaces for each tab" if has_tabs else f"with a tab for each {width} spaces"
            starts = self._trimmed.find([convert(line) for line in wanted], start)
            yield map(partial(LooseMatch, how=how, convert=convert), starts)


class _Index:
    """Finds runs in a sequence of strings, in time linear in the two lengths at worst."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = list(keys)
        self._counts = Counter(keys)
        self._first: dict[str, int] = {}
        self._next = [-1] * len(keys)
        self._scanned = 0
        for at in range(len(keys) - 1, -1, -1):
            key = keys[at]
            self._next[at] = self._first.get(key, -1)
            self._first[key] = at

    def find(self, run: Sequence[str], start: int) -> Iterator[int]:
        run = list(run)
        offset = min(range(len(run)), key=lambda at: self._counts[run[at]])
        if self._counts[run[offset]] > _RARE:
            yield from self._scan(run, start)
            return
        at = self._first.get(run[offset], -1)
        while at >= 0:
            if at - offset >= start and self._keys[at - offset : at - offset + len(run)] == run:
                yield at - offset
            at = self._next[at]

    @cached_property
    def _coded(self) -> tuple[dict[str, str], str]:
        """The sequence with one character for each common key, so that `str.find` can search it."""
        common = (key for key, count in self._counts.items() if count > _RARE)
        codes = {key: chr(number) for number, key in enumerate(common, 1)}
        return codes, "".join([codes.get(key, "\0") for key in self._keys])

    def _scan(self, run: list[str], start: int) -> Iterator[int]:
        codes, text = self._coded
        pattern = "".join(codes[key] for key in run)
        at = self._seek(pattern, start)
        tail = pattern
        while at >= 0:
            yield at
            # Overlapping matches repeat with one period, so only its last repeat needs comparing.
            if len(tail) < len(pattern) and text.startswith(tail, at + len(pattern)):
                at += len(tail)
            else:
                following = self._seek(pattern, at + 1)
                at, tail = following, pattern[at - following :]

    def _seek(self, pattern: str, start: int) -> int:
        text = self._coded[1]
        at = text.find(pattern, start)
        self._scanned += (len(text) if at < 0 else at) - start
        if self._scanned > _SCAN_LIMIT:
            raise InvalidError(
                "too_large",
                "The file is too long and repetitive to search for so many changes at once.",
                "Send fewer changes in each call, or give their line numbers.",
            )
        return at


def _outline(lines: Sequence[str]) -> list[str]:
    """Turn each line into two tokens: its step from the previous indentation, then its text.

    Runs that differ by a uniform shift have the same tokens, apart from their first step.
    """
    tokens: list[str] = []
    before = ""
    for line in lines:
        text = line.strip(_BLANKS)
        indent = _indent(line) if text else before
        if indent == before:
            tokens += ("\n", text)
        else:
            shared = sum(takewhile(bool, map(str.__eq__, before, indent)))
            tokens += (f"\n{before[shared:]}\n{indent[shared:]}", text)
            before = indent
    return tokens


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANKS))]


def _dedent(prefix: str, line: str) -> str | None:
    return line[len(prefix) :] if line.startswith(prefix) else None


def _to_spaces(width: int, line: str) -> str:
    return _indent(line).expandtabs(width) + line.lstrip(_BLANKS)


def _to_tabs(width: int, line: str) -> str:
    tabs, spaces = divmod(len(_indent(line).expandtabs(width)), width)
    return "\t" * tabs + " " * spaces + line.lstrip(_BLANKS)


def _amount(indent: str) -> str:
    counts = ((indent.count("\t"), "tab"), (indent.count(" "), "space"))
    return " and ".join(f"{count} {name}{'s' * (count > 1)}" for count, name in counts if count) or "nothing"
