"""Find the placeholders that a change puts in, such as `// ... rest of the code unchanged ...`.

Review lists them, and the editing tools refuse those that took the place of code. Three things decide that: what the
words say, what stands beside them, and how much went. The plainer the words, the less needs to have gone.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ..text.merge import Block
from .languages import PYTHON, UNKNOWN, language_of
from .validity import Quotations, enclosing_lines

_LONGEST_LINE = 300
_MOST_PER_FILE = 200
_FEW, _SEVERAL, _MANY = 2, 4, 10
"""How many more lines must go than come, for evidence that is good, fair and weak."""

_OPENER = r"\{?/\*+|//+!?|\{?#+|<!--|<%#|\{\{!(?:--)?|\{\{/\*|@\*|\(\*|\{-|--(?:\[\[)?|;+|%+|<#"
_CLOSER = r"\*+/\}{0,2}|-->|#[}>]|%>|(?:--)?\}\}|\*[@)]|-\}|\]\]"
_COMMENT = re.compile(rf"({_OPENER}|(?:['\"!*]|::|(?i:rem)|\.\.)(?= ))(.+?)(?:{_CLOSER})?")
_BESIDE_CODE = re.compile(
    r"(?:\{?/\*|<!--)(.+?)(?:\*/|-->)|(?<!:)(?://|(?<=\s)(?:#|--(?= )|;(?= )))(.+)|[{\[:>] *(\.\.\.|…) *(?:[}\]<]|$)"
)
_ONLY_A_FRAME = re.compile(r"(?:.*: *)?(?:pass|\.\.\.)|.*[{(\[:>]|(?:.*(?:\{ +\}|\[ +\]|> *</\w+>))?[\s})\];,]*")
"""Code that only opens, closes or fills a body, so that a comment beside it has nothing to describe."""
_REMARK = re.compile(r"#(?![a-z])|//|/\*|\*(?: |/|$)|-- |<!--|;")
_DECLARES = re.compile(r"class .*\b(?:Protocol|ABC|ABCMeta)\b|if .*TYPE_CHECKING|@.*(?:abstract|overload)")

_CODE = (
    r"(?:code|implementations?|logic|methods?|functions?|class(?:es)?|files?|modules?|imports|tests?|cases|routes"
    r"|handlers?|components?|contents?|body|fields|properties|props|config(?:uration)?|settings|styles|lines|endpoints"
    r"|definitions|script|program|stuff|jsx|html|css|markup|steps|jobs|helpers|includes|rules|sections?|entries|items"
    r"|document|text|readme|template|dependencies|services|options|keys|types|members|rows|targets|page|docstring)"
)
_WORDS = r"(?:[\w.()'`,/-]++ ){0,3}?"
_REST = r"(?:the )?(?:rest|remainder)(?: of (?:the |your |this )?)?"
_OTHER = r"(?:(?:all|the|your|keep|leave) ){0,3}(?:existing|remaining|previous|original|other|unchanged|same)"
_KEPT = (
    r"(?:(?:is|are|remains?|stays?|kept|left) ){0,2}(?:exactly )?(?:unchanged|unmodified|untouched"
    r"|(?:the )?same(?: as (?:before|above|(?:in )?(?:the )?original))?|as (?:before|it (?:is|was)|they (?:are|were))"
    r"|as[ -]is|omitted|elided|truncated)(?: (?:here|below|above|for brevity|from (?:the )?original))?"
)
_HERE = r"(?:(?:goes|go|continues?|remains?) )?here"
_SURE = re.compile(
    rf"(?:{_REST} ?{_WORDS}{_CODE}|{_OTHER} {_WORDS}{_CODE})(?: above| below)?,? (?:{_KEPT}|{_HERE}|remains?)"
    rf"|(?:{_REST}|everything else),? {_KEPT}|(?:the )?rest of (?:the |your )?(?:existing )?(?:code|implementation)"
    rf"|(?:keep|leave) (?:(?:the|all) )?(?:existing|rest of the) {_WORDS}(?:code|implementation)(?: .*+)?"
    rf"|{_WORDS}(?:omitted|elided|truncated|removed) for brevity"
    rf"|(?:(?:add|insert|put) )?your {_WORDS}(?:code|implementation|logic) {_HERE}|(?:implementation|code) goes here"
)
"""What a comment says that is an elision, unless it describes the code beside it."""
_AFTER_DOTS = re.compile(
    rf"(?:{_REST}|{_OTHER}|(?:\d++ )?more|keep|as before|no changes?)\b(?: \S++){{0,8}}|{_WORDS}(?:{_KEPT}|{_HERE})"
)
_NAMES_CODE = re.compile(rf"\b(?:{_CODE}|rest|existing|unchanged|omitted|before)\b")
_DOUBTFUL = re.compile(
    rf"(?:\S++ ){{0,8}}?(?:unchanged|unmodified|same as (?:before|above|(?:the )?original)|as before|for brevity"
    rf"|(?:remains?|stays?) (?:exactly )?(?:the same|as[ -]is|as (?:it was|they were)))(?: here| below| above)?"
    rf"|(?:keep |leave )?(?:{_REST}|everything (?:else|below|above))(?: ?\S++){{0,4}}? {_KEPT}"
    rf"|(?:keep )?{_REST} ?{_WORDS}{_CODE}(?: continues| follows)?|{_OTHER} {_WORDS}{_CODE}|{_WORDS}{_CODE} omitted"
    rf"|{_WORDS}{_CODE} (?:remains?|stays?) the same as(?: \S++){{1,8}}"
    rf"|no (?:other |further )?changes?(?: (?:here|below|above|to the rest.*+))?|snip"
)
"""What a comment says that may well describe the code beside it."""


class Revision(NamedTuple):
    """A file's lines before and after a change, and the runs of lines that differ."""

    path: str
    old: Sequence[str]
    new: Sequence[str]
    blocks: Sequence[Block]


class Elision(NamedTuple):
    path: str
    line: int
    """Counted from 1."""
    text: str
    replaced: int
    """How many lines it took the place of. This is 0 for a comment that can only be an elision, but was just added."""


class _Phrase(NamedTuple):
    """Words on a line that may be an elision."""

    text: str
    column: int
    form: Literal["comment", "bare", "beside_code"]
    is_sure: bool
    has_dots: bool
    has_words: bool
    code: str = ""
    """The rest of the line."""


def may_be_elision(line: str) -> bool:
    """Say from its words alone whether a line needs a closer look."""
    return _phrase(line) is not None


def new_elisions(revisions: Sequence[Revision]) -> Iterator[Elision]:
    """Yield the elisions that some changes add. One that only moved, even to another of these files, is not new."""
    found = [each for revision in revisions for each in _Reader(revision).elisions()]
    removed = (r.old[n] for r in revisions if found for block in r.blocks for n in range(*block.span))
    before = Counter(map(_identity, removed))
    lines = {revision.path: revision.new for revision in revisions}
    for elision in sorted(found, key=lambda each: each.replaced):
        key = _identity(lines[elision.path][elision.line - 1])
        before[key] -= 1
        if before[key] < 0:
            yield elision


def _identity(line: str) -> str:
    """Return what an elision is known by when it moves. Dots alone are so common that their indentation counts."""
    phrase = _phrase(line)
    return phrase.text if phrase and phrase.has_words else line


def _phrase(line: str) -> _Phrase | None:
    text = line.strip()
    if not text or len(text) > _LONGEST_LINE:
        return None
    column = line.index(text)
    if (comment := _COMMENT.fullmatch(text)) and (said := _read(comment[2], is_comment=True)):
        return _Phrase(text, column, "comment", *said)
    if said := _read(text, is_comment=False):
        return _Phrase(text, column, "bare", *said)
    for found in () if _REMARK.match(text) else _BESIDE_CODE.finditer(text):
        if said := _read(found[found.lastindex or 0], is_comment=True):
            start, end = found.span(3) if found[3] else found.span()
            code = f"{text[:start]} {text[end:]}".strip()
            return _Phrase(text if found[3] else found[0], column + start, "beside_code", *said, code)
    return None


def _read(text: str, *, is_comment: bool) -> tuple[bool, bool, bool] | None:
    """Return whether some text is surely an elision, has dots and has words. Return None if it is no elision."""
    text = text.replace("…", "...").lower().strip(" \t\"'*_,").removeprefix("- ").removeprefix("// ")
    words = " ".join(re.sub(r'\.{3,}|[\[\](){}<>]|": "', " ", text).strip(" \t.-=*:").split())
    dots_first, dots_last = text.lstrip(" ([<-=").startswith("..."), text.rstrip(" )]>-=").endswith("...")
    if not words:
        return (False, True, False) if dots_first and (is_comment or text in ("...", "[...]", "(...)")) else None
    if not is_comment and not dots_last and re.match(r"\.\.\.\S", text) and not _SURE.fullmatch(words):
        return None  # spread syntax, as in `...rest`
    is_set_off = dots_first or dots_last or text[0] + text[-1] in ("[]", "()")
    if not is_comment and " " not in words and not (dots_first or text in ("[unchanged]", "(unchanged)")):
        return None  # a name
    if _SURE.fullmatch(words) or (dots_first and _AFTER_DOTS.fullmatch(words) and _NAMES_CODE.search(words)):
        return True, is_set_off, True
    if _DOUBTFUL.fullmatch(words) and (is_comment or is_set_off):
        return dots_last and bool(re.match(rf"{_REST}|{_OTHER}", words)), dots_first or dots_last, True
    is_aside = dots_first and (dots_last or (is_comment and words.count(" ") < 6) or text.endswith((")", "]")))
    return (False, True, True) if is_aside and (is_comment or not re.search(r"[=;]|\w\(", text)) else None


class _Loss(NamedTuple):
    """What happened between two lines that a change surely kept."""

    lines: int
    """How many lines went, blank ones included."""
    gone: list[str]
    """The lines with words in them that went, and that the change put nowhere else."""
    fresh: list[str]
    """The lines with words in them that came, apart from comments and elisions."""
    has_fence: bool
    """Whether a Markdown fence went."""

    def reaches(self, count: int) -> bool:
        excess = len(self.gone) - len(self.fresh)
        return excess >= count and (count < _MANY or excess > len(self.fresh))

    def is_more_than_rewording(self) -> bool:
        """Say whether anything went, other than lines that came back in an edited form."""
        if self.reaches(1) or len(self.gone) <= _FEW:
            return self.reaches(1)
        from rapidfuzz import fuzz, process

        lost = (not process.extractOne(line, self.fresh, scorer=fuzz.ratio, score_cutoff=70) for line in self.gone[:99])
        return sum(lost) > _FEW


class _Reader:
    def __init__(self, revision: Revision) -> None:
        self.path, self.old, self.new, self.blocks = revision
        self.language = language_of(self.path, "\n".join(self.new[:40]))
        self._losses: dict[range, _Loss] = {}

    def elisions(self) -> Iterator[Elision]:
        added = ((index, n) for index, b in enumerate(self.blocks) for n in range(b.new, b.new + b.added))
        phrases = [(index, n, phrase) for index, n in added if (phrase := _phrase(self.new[n]))]
        for index, n, phrase in sorted(phrases, key=lambda item: not item[2].is_sure)[:_MOST_PER_FILE]:
            loss = self._loss(index)
            if loss.gone and self._took_place(n, phrase, loss):
                yield Elision(self.path, n + 1, phrase.text, loss.lines)
            elif self._is_plain(n, phrase):
                yield Elision(self.path, n + 1, phrase.text, 0)

    def _is_plain(self, n: int, phrase: _Phrase) -> bool:
        """Say whether a phrase is a comment of its own that can only be an elision, even if nothing went."""
        is_comment = phrase.form == "comment" and not self.language.prose and self.language is not UNKNOWN
        return phrase.is_sure and is_comment and not (self._is_in_paragraph(n, phrase) or self._is_quoted(n, phrase))

    def _took_place(self, n: int, phrase: _Phrase, loss: _Loss) -> bool:
        if self._quotations.is_example(n):  # which may be shortened, but the loss must end where the example does
            return phrase.is_sure and loss.has_fence and not loss.fresh and loss.reaches(_MANY)
        if self._is_quoted(n, phrase):
            return phrase.is_sure and loss.reaches(_MANY)
        if self._is_in_paragraph(n, phrase):
            code = [line for line in loss.gone if phrase.is_sure or not _REMARK.match(line)]
            return (phrase.is_sure or not phrase.has_words) and loss._replace(gone=code).reaches(_MANY)
        if phrase.is_sure and phrase.has_dots:
            return loss.is_more_than_rewording()
        if not phrase.has_words and self._is_syntax(n, phrase):
            return False
        if self._describes_code(n, phrase, loss):
            return (phrase.is_sure or phrase.has_dots) and loss.reaches(_MANY)
        if phrase.is_sure:
            return loss.is_more_than_rewording()
        is_only_dots = phrase.form == "comment" and phrase.has_dots and not phrase.has_words
        return loss.reaches(_FEW if is_only_dots else _SEVERAL) and len(loss.gone) > 1.5 * len(loss.fresh)

    def _is_quoted(self, n: int, phrase: _Phrase) -> bool:
        """Say whether a phrase is in a string, a longer comment or a documentation comment."""
        return self._quotations.holds(n, phrase.column) or bool(re.match(r"/\*\*|//[/!]|#[!:]|[\"']\S", phrase.text))

    def _is_in_paragraph(self, n: int, phrase: _Phrase) -> bool:
        opener = _REMARK.match(phrase.text) if phrase.form == "comment" and not self.language.prose else None
        beside = [*self.new[max(n - 2, 0) : n], *self.new[n + 1 : n + 3]]
        count = sum(line.lstrip().startswith(opener[0]) and not _phrase(line) for line in beside) if opener else 0
        return count >= (3 if phrase.is_sure and phrase.has_dots else 2)

    def _is_syntax(self, n: int, phrase: _Phrase) -> bool:
        """Say whether dots are the body of a Python declaration, or the end of a YAML document."""
        if self.language.name == "YAML":
            return self.new[n] == "..." and "---" in self.new
        if self.language is not PYTHON or phrase.text.startswith("#"):
            return False
        heads = [n, *enclosing_lines(self.new, n)]
        lines = (self.new[at].strip() for head in heads for at in range(max(head - 2, 0), head + 1))
        return self.path.endswith(".pyi") or any(map(_DECLARES.match, lines))

    def _describes_code(self, n: int, phrase: _Phrase, loss: _Loss) -> bool:
        """Say whether a phrase has new code beside it or right below it, or is a sentence among others."""
        if phrase.form == "beside_code":
            return not _ONLY_A_FRAME.fullmatch(phrase.code)
        below = self.new[n + 1] if n + 1 < len(self.new) else ""
        if phrase.form == "bare" and not phrase.has_dots:
            return True
        is_level = len(below) - len(below.lstrip()) == phrase.column
        return is_level and below.strip() in loss.fresh and below.strip() != "pass"

    def _loss(self, index: int) -> _Loss:
        """Measure a block together with the neighbours that only a chance match, such as a `}`, parts it from."""
        group = next((known for known in self._losses if index in known), None)
        if group is None:
            first = last = index
            while first and self._is_joined(first - 1):
                first -= 1
            while last + 1 < len(self.blocks) and self._is_joined(last):
                last += 1
            group = range(first, last + 1)
            self._losses[group] = self._measure(self.blocks[first : last + 1])
        return self._losses[group]

    def _is_joined(self, index: int) -> bool:
        kept = range(self.blocks[index].span[1], self.blocks[index + 1].old)
        return len(kept) <= 6 and all(not _has_words(self.old[n]) or self._copies[self.old[n]] > 1 for n in kept)

    def _measure(self, blocks: Sequence[Block]) -> _Loss:
        removed, added = Counter(_removed(self.old, blocks)), Counter(_added(self.new, blocks))
        gone = [line for line in (removed - self._all_added).elements() if _has_words(line)]
        fresh = [line for line in (added - removed).elements() if _has_words(line) and not _phrase(line)]
        if not self.language.prose:
            code = [line for line in gone if not _REMARK.match(line)]
            if len(gone) - len(code) < _MANY:
                gone, fresh = code, [line for line in fresh if not _REMARK.match(line)]
        went = removed - added
        return _Loss(went.total(), gone, fresh, any(line.startswith("```") for line in went))

    @cached_property
    def _copies(self) -> Counter[str]:
        return Counter(self.old)

    @cached_property
    def _all_added(self) -> Counter[str]:
        return Counter(_added(self.new, self.blocks))

    @cached_property
    def _quotations(self) -> Quotations:
        return Quotations(self.language, self.new)


def _removed(old: Sequence[str], blocks: Iterable[Block]) -> Iterator[str]:
    return (old[n].strip() for block in blocks for n in range(*block.span))


def _added(new: Sequence[str], blocks: Iterable[Block]) -> Iterator[str]:
    return (new[n].strip() for block in blocks for n in range(block.new, block.new + block.added))


def _has_words(line: str) -> bool:
    return any(map(str.isalnum, line))
