"""Find what belongs to a tool's reply or to a patch, but was sent as a file's text.

That is line numbers, the control lines of a patch format, a diff's `+` marks, and Markdown fences. Real files hold
all of these too, so each finding says whether the evidence is sure.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from ..model import plural, shorten
from ..syntax.elision import Revision
from ..syntax.languages import UNKNOWN, language_of
from ..syntax.validity import Quotations, parses
from ..text.matching import NumberedLine, split_number

_MOST_LINES = 2000
"""How many lines of each run are read. A fault of this kind shows at the start of a run, or at its end."""
_MOST_CONTROL_LINES = 100
_MOST_PARSES = 3
_OPENING = r"\*\*\* Begin Patch|(?:<{5,9}|-{5,9}) SEARCH"
_CLOSING = r"\*\*\* End (?:Patch|of File)|(?:>{5,9}|\+{5,9}) REPLACE"
_CONTROL = re.compile(
    rf"{_OPENING}|{_CLOSING}|\*\*\* (?:(?:Add|Update|Delete) File|Move to): \S.*|@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*"
    r"|diff --git \S+ \S+|\\ No newline at end of file"
)
_REPLY = re.compile(r"\S{1,300}+ lines \d+-\d+ of \d+, viewed_code_id=\S+|\(more follows: read on with start=\d+\)")
_FENCE = re.compile(r"`{3,}+ ?[\w+#.-]*")
_OTHER_FENCE = re.compile(r"(?:(~{3,}+) ?|<(source|sourcecode|code|codeblock|pre)>)[\w+#.-]*")
"""The start of a fence that counts only if it is around all of the new text, or all of the file."""
_SHOWS_TEXT = re.compile(r"<(?=pre\b|code\b|docs\b|textarea\b|[^<>]{0,200}?markdown)([\w-]++)", re.IGNORECASE)
_SPACED_NUMBER = re.compile(r" *+([0-9]{1,9}) ++(\S.*)")
_PATCH_FILE = re.compile(r"\.(?:patch|diff|debdiff|rej|mbox|eml)(?:\.\w+)?$", re.IGNORECASE)
_TABLE_FILE = re.compile(r"\.(?:[ctp]sv|tab|dat|data|log|out|conllu?|bed|srt)$", re.IGNORECASE)
_SAMPLE_FILE = re.compile(r"(?:^|/)_*(?:tests?|fixtures?|test_?data|snapshots?)_*/|\.(?:snap|golden|expected)$")
_HOLDS_MARKDOWN = re.compile(r"(?:^|/)\.?[^./]*$|\.(?:\w*md\w*|prompt|j2|jinja2?|tmpl|tpl|template)$", re.I)
_NUMBERS_REMEDY = "Send the text without the line numbers. A read shows them, but they are not part of the file."
_OWN_TEXT_REMEDY = "Send only the file's own text."


class Leftover(NamedTuple):
    line: int
    """Counted from 1."""
    what: str
    """Completes the sentence "The new text has ..."."""
    remedy: str
    is_sure: bool


def may_be_leftover(line: str) -> bool:
    """Say from a line alone whether it needs a closer look."""
    text = line.strip()
    is_marked = line.startswith("+") or text == "======="
    patterns = _CONTROL, _REPLY, _FENCE, _OTHER_FENCE, _SPACED_NUMBER
    return is_marked or bool(split_number(line) or any(pattern.fullmatch(text) for pattern in patterns))


def find_leftover(revision: Revision) -> Leftover | None:
    """Return the best evidence of a leftover among the lines that a change adds."""
    found = list(_Finder(revision).leftovers())
    return next((each for each in found if each.is_sure), found[0] if found else None)


class _Finder:
    def __init__(self, revision: Revision) -> None:
        self.path, self.old, self.new, self.blocks = revision
        self.language = language_of(self.path, "\n".join(self.new[:40]))
        self.is_code = not self.language.prose and self.language is not UNKNOWN
        self.runs = [range(block.new, block.new + block.added) for block in self.blocks if block.added]
        self.quotations = Quotations(self.language, self.new)
        self._parses_left = _MOST_PARSES

    def leftovers(self) -> Iterator[Leftover]:
        is_sample = _PATCH_FILE.search(self.path) or (not self.is_code and _SAMPLE_FILE.search(self.path))
        for run in self.runs:
            found = [self._numbers(run[:_MOST_LINES], only_own=bool(is_sample))]
            if not is_sample:
                found += self._control_line(run), self._other_fence(run), self._diff_marks(run[:_MOST_LINES])
                found.append(self._spaced_numbers(run[:_MOST_LINES]))
            yield from filter(None, found)
            if any(each and each.is_sure for each in found):
                return

    def _numbers(self, run: range, *, only_own: bool) -> Leftover | None:
        lines = {n: line for n in run if (line := split_number(self.new[n]))}
        marks = [line.mark for line in lines.values() if line.mark]
        if not marks:
            return None
        first = min(n for n in lines if lines[n].mark)
        what = f"line numbers before {plural(len(lines), 'line')}, as in {shorten(self.new[first], 60)!r}"
        found = Leftover(first + 1, what, _NUMBERS_REMEDY, True)
        is_whole = all(n in lines or not self.new[n].strip() for n in run)
        own = [line.number - 1 for line in lines.values() if self._is_own(line)]
        if len(own) >= (1 if is_whole or marks[0] in "\t→" else 2) and 4 * len(own) >= min(len(lines), 8):
            is_replacement = any(block.old <= own[0] < block.span[1] for block in self.blocks)
            return found if is_replacement or not (only_own or self._is_quoted(first)) else None
        steps = [b.number - a.number for a, b in pairwise(lines.values())]
        if only_own or _TABLE_FILE.search(self.path) or 2 * steps.count(1) < len(steps):
            return None
        is_sure = self._judge_numbers(first, lines, marks[0], is_whole)
        if is_sure is None or self._is_quoted(first) or (marks[0] in self._old_marks and not self._breaks):
            return None
        return found._replace(is_sure=is_sure)

    def _spaced_numbers(self, run: range) -> Leftover | None:
        """Find the file's own lines with their numbers and only spaces before them, which a list may have too."""
        lines = ((n, found) for n in run if (found := _SPACED_NUMBER.fullmatch(self.new[n])))
        own = [n for n, found in lines if self._is_own(NumberedLine(int(found[1]), " ", found[2]))]
        if len(own) < 2 or (self._is_quoted(own[0]) and not any(b.new == run[0] and b.removed for b in self.blocks)):
            return None
        what = f"line numbers before the file's own lines, as in {shorten(self.new[own[0]], 60)!r}"
        return Leftover(own[0] + 1, what, _NUMBERS_REMEDY, self._breaks)

    def _is_own(self, line: NumberedLine) -> bool:
        """Say whether a numbered line is the line of that number in the file."""
        there = self.old[line.number - 1] if 0 < line.number <= len(self.old) else ""
        return there.strip() == line.text.strip() and any(map(str.isalpha, there))

    def _judge_numbers(self, first: int, lines: dict[int, NumberedLine], mark: str, is_whole: bool) -> bool | None:
        """Judge numbers that the file's own lines do not vouch for: True is sure, False likely, and None data."""
        start, texts = lines[first].number, [line.text for line in lines.values()]
        is_in_place, is_tools_mark = start == first + 1, mark in "\t→│"
        known = sum(text.strip() in self._old_texts for text in texts)
        if is_tools_mark and (start > 1 or self.is_code) and known >= max(2, len(texts) / 2):
            return True
        if (is_tools_mark or is_whole) and self._breaks and self._mends({n: lines[n].text for n in lines}):
            return True
        has_layout = len(texts) > 2 and any(not text.strip() or text.startswith(("  ", "\t")) for text in texts)
        if is_tools_mark and (self.is_code or mark != "\t"):
            is_likely = is_in_place or len(texts) > 1
        else:
            is_likely = is_in_place and is_whole and (has_layout or (is_tools_mark and start > 1))
        return self._breaks if is_likely else None

    def _control_line(self, run: range) -> Leftover | None:
        ends = run if len(run) <= 2 * _MOST_LINES else [*run[:_MOST_LINES], *run[-_MOST_LINES:]]
        kinds = islice(((n, kind) for n in ends if (kind := self._kind(n))), _MOST_CONTROL_LINES)
        found = [(n, kind) for n, kind in kinds if not self._is_quoted(n)]
        if not found or (self._had_control_lines and not self._breaks):
            return None
        n, kind = found[0]
        text, texts = self.new[n].strip(), [self.new[n].strip() for n, _ in found]
        what = f"{shorten(text, 60)!r}, which is {kind}"
        remedy = _OWN_TEXT_REMEDY
        if "patch" in kind:
            remedy += " To apply a patch, give all of it to be-apply (`bet apply`) as `patch`."
        if text == "=======" and len(found) == 1:
            return Leftover(n + 1, what, remedy, self._breaks)
        if _FENCE.fullmatch(text) and self.language.markup and n not in (0, len(self.new) - 1):
            return Leftover(n + 1, what, remedy, False)  # it is text there, which a program may read as Markdown
        is_first = not any(self.new[above].strip() for above in range(run.start, n))
        is_unopened = any(re.fullmatch(_CLOSING, t) for t in texts) and not any(re.match(_OPENING, t) for t in texts)
        names_file = any(re.search(rf"(?:^|[ /]){re.escape(self.path.rpartition('/')[2])}(?: |$)", t) for t in texts)
        is_sure = self.is_code or is_unopened or (is_first and (names_file or bool(self.old)))
        return Leftover(n + 1, what, remedy, is_sure and not (self.language.prose and _FENCE.fullmatch(text)))

    def _kind(self, n: int) -> str | None:
        text = self.new[n].strip()
        is_header = text.startswith("--- ") and "".join(self.new[n + 1 : n + 2]).startswith("+++ ")
        is_header |= text == "@@" and "".join(self.new[n + 1 : n + 2]).startswith(("+", "-", " "))
        is_added = text.startswith("+") and re.fullmatch(f"{_OPENING}|{_CLOSING}", text[1:])
        if is_header or is_added or _CONTROL.fullmatch(text) or (text == "=======" and self._is_divider(n)):
            return "a control line of a patch"
        if _REPLY.fullmatch(text):
            return "part of the reply to a read"
        if not _FENCE.fullmatch(text):
            return None
        if self.language.prose or (not self.is_code and _HOLDS_MARKDOWN.search(self.path)):
            is_wrapper = n == 0 and text.lstrip("`") in ("markdown", "md") and _FENCE.fullmatch(self.new[-1])
            return "a Markdown fence around the whole file" if is_wrapper else None
        if (self.language.markup or self.language.jsx) and self._is_shown_as_text(n):
            return None
        return "a Markdown fence" if self.is_code or n in (0, len(self.new) - 1) else None

    def _is_shown_as_text(self, n: int) -> bool:
        """Say whether a line is in an element that holds code or Markdown, such as `<pre>` or `<div markdown>`."""
        above, below = "\n".join(self.new[max(n - _MOST_LINES, 0) : n]), "\n".join(self.new[n : n + _MOST_LINES])
        tags = list(_SHOWS_TEXT.finditer(above))[-_MOST_CONTROL_LINES:]
        return any(f"</{tag[1]}>" in below and above.find(f"</{tag[1]}>", tag.end()) < 0 for tag in tags)

    def _other_fence(self, run: range) -> Leftover | None:
        """Find tildes, or a tag such as `<source>`, around new text in a file that has no use for them."""
        opener = _OTHER_FENCE.fullmatch(self.new[run[0]].strip())
        closer = opener and (opener[1] or f"</{opener[2]}>")
        is_whole = run[0] == 0 and len(self.new) > 2 and self.new[-1].strip() == closer
        if not opener or not (is_whole or (len(run) > 2 and self.new[run[-1]].strip() == closer)):
            return None
        has_tags = self.language.markup or self.language.jsx or not self.is_code or self.language.name == "PHP"
        if self.language.prose or self._is_quoted(run[0]) or (opener[2] and has_tags):
            return None
        what = f"{opener[0]!r}, which is a fence around the text"
        return Leftover(run[0] + 1, what, _OWN_TEXT_REMEDY, self.is_code) if self.is_code or is_whole else None

    def _is_divider(self, n: int) -> bool:
        """Say whether a row of seven `=` is neither a heading's underline nor one of git's conflict markers."""
        is_underline = not self.is_code and (self.language.prose or "".join(self.new[n - 1 : n]).istitle())
        return not is_underline and not self._has_conflict

    def _diff_marks(self, run: range) -> Leftover | None:
        lines = {n: self.new[n] for n in run if self.new[n].strip()}
        plus = [n for n in lines if lines[n][0] == "+"]
        if not plus or any(line[0] not in "+- " for line in lines.values()) or self._is_quoted(plus[0]):
            return None
        what = f"a diff's `+` before {plural(len(plus), 'line')}, as in {shorten(lines[plus[0]], 60)!r}"
        remedy = "Send the lines without the marks, or give the whole diff to be-apply (`bet apply`) as `patch`."
        found = Leftover(plus[0] + 1, what, remedy, True)
        unmarked = {n: None if line[0] == "-" else line[1:] for n, line in lines.items()}
        if self._breaks and self._mends(unmarked):
            return found
        is_list = not self.is_code and all(re.match(r"\s*[-+] \S|\+[\d(=+-]", line) for line in lines.values())
        if is_list or (self._had_plus_lines and not self._breaks):
            return None
        if any(line[0] == "-" and line[1:].strip() in self._old_texts for line in lines.values()):
            return found
        if len(plus) < max(len(lines), 2):
            return None
        known = sum(line[1:].strip() in self._old_texts for line in lines.values())
        is_all_code = self.is_code and len(run) >= min(len(self.new), _MOST_LINES)
        return found._replace(is_sure=is_all_code or self._breaks or known >= max(2, len(plus) / 2))

    def _is_quoted(self, n: int) -> bool:
        return self.quotations.holds(n, len(self.new[n]) - len(self.new[n].lstrip()))

    def _mends(self, changed: dict[int, str] | dict[int, str | None]) -> bool:
        """Say whether the file parses with some lines changed, or dropped where they are None."""
        self._parses_left -= 1
        lines = (changed.get(n, line) for n, line in enumerate(self.new))
        return self._parses_left >= 0 and bool(parses(self.path, _joined([line for line in lines if line is not None])))

    @cached_property
    def _breaks(self) -> bool:
        return parses(self.path, _joined(self.new)) is False and bool(parses(self.path, _joined(self.old)))

    @cached_property
    def _old_texts(self) -> set[str]:
        return {line.strip() for line in self.old if any(map(str.isalpha, line))}

    @cached_property
    def _old_marks(self) -> set[str]:
        return {line.mark for line in map(split_number, self.old) if line}

    @cached_property
    def _had_control_lines(self) -> bool:
        return any(_CONTROL.fullmatch(line.strip()) or _REPLY.fullmatch(line) for line in self.old)

    @cached_property
    def _had_plus_lines(self) -> bool:
        return any(line.startswith("+") for line in self.old)

    @cached_property
    def _has_conflict(self) -> bool:
        return any(line.startswith(("<<<<<<<", ">>>>>>>")) and not _CONTROL.fullmatch(line) for line in self.new)


def _joined(lines: Sequence[str]) -> str:
    return "\n".join([*lines, ""])
