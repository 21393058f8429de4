"""Find the placeholders that a change puts in, such as `// ... rest of the code unchanged ...`.

Review lists them, and the editing tools refuse those that took the place of code. Three things decide that: what the
words say, what stands beside them, and how much went. The stronger one of these is, the weaker the others may be.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from ..text.merge import Block
from .elision_words import REMARK, SURE, Phrase, phrase_of, weigh
from .languages import PYTHON, UNKNOWN, language_of
from .validity import Quotations, enclosing_lines

_MOST_PER_FILE = 200
_FEW, _MANY, _MOST = 2, 10, 15

_Place = Literal["alone", "by_code", "in_text"]
"""Where a phrase stands: with nothing to describe, by new code that it may describe, or in a string or a paragraph."""
_REFUSED: dict[_Place, dict[int, int]] = {
    "alone": {SURE: 1, 3: _FEW, 2: 4, 1: _MOST},
    "by_code": {SURE: 4, 3: 20},
    "in_text": {SURE: _MANY},
}
"""How many lines must be lost for a phrase to be a placeholder, by its place and the points of its words."""
_DOUBTED: dict[_Place, dict[int, int]] = {"alone": {0: _MOST}, "by_code": {2: 20}, "in_text": {3: 20, 2: 20}}
"""The same for a phrase that only may be one."""

_ONLY_A_FRAME = re.compile(r"(?:.*: *)?(?:pass|\.\.\.)|.*[{(\[:>]|(?:.*(?:\{ +\}|\[ +\]|> *</\w+>))?[\s})\];,]*")
"""Code that only opens, closes or fills a body, so that a comment beside it has nothing to describe."""
_DECLARES = re.compile(r"class .*\bProtocol\b|if .*TYPE_CHECKING|@.*(?:abstract|overload)")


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
    is_sure: bool = True
    """False if the words prove too little, though they are about all that is left of many lines."""


def may_have_elision(added: Iterable[str], removed: int) -> bool:
    """Say whether a change needs a closer look, from its new lines and the number of lines that it removes."""
    phrases = filter(None, map(phrase_of, added))
    return removed >= _MOST or any(removed >= _REFUSED["alone"].get(each.weight.points, _MOST) for each in phrases)


def new_elisions(revisions: Sequence[Revision]) -> Iterator[Elision]:
    """Yield the elisions that some changes add. One that only moved, even to another of these files, is not new.

    An elision that took the place of lines has only moved if it is still under the same line, such as a function's.
    """
    found = [each for revision in revisions for each in _Reader(revision).elisions()]
    lines = {revision.path: revision.new for revision in revisions}
    wanted = {_identity(lines[each.path][each.line - 1]) for each in found}
    before: dict[str, list[str]] = {}
    for _, old, _, blocks in revisions if found else ():
        for n in (n for block in blocks for n in range(*block.span)):
            if (key := _identity(old[n])) in wanted and len(before.setdefault(key, [])) < _MOST_PER_FILE:
                before[key].append(_owner(old, n))
    for elision in sorted(found, key=lambda each: each.replaced):
        new, n = lines[elision.path], elision.line - 1
        owners, owner = before.get(_identity(new[n]), []), _owner(new, n)
        if owner in owners:
            owners.remove(owner)
        elif owners and not (elision.replaced and elision.is_sure):
            owners.pop()
        else:
            yield elision


def _identity(line: str) -> str:
    """Return what an elision is known by when it moves. Dots alone are so common that their indentation counts."""
    phrase = phrase_of(line)
    return phrase.text if phrase and phrase.weight.has_words else line


def _owner(lines: Sequence[str], n: int) -> str:
    """Return the line that a line is indented under, up to its parameters."""
    return next((lines[head].strip().partition("(")[0] for head in enclosing_lines(lines, n)), "")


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
    remarks: list[str]
    """The comments that went."""

    def reaches(self, count: int) -> bool:
        """Say whether so many more lines went than came, and half as many again."""
        return len(self.gone) - len(self.fresh) >= count and len(self.gone) > 1.5 * len(self.fresh)

    def exceeds_rewording(self, count: int) -> bool:
        """Say whether so many lines went, other than lines that came back in an edited form."""
        if len(self.gone) - len(self.fresh) >= count:
            return True
        lost = (line for line in self.gone[:99] if not _resembles(line, self.fresh))
        return len(self.gone) > _FEW and sum(1 for _ in lost) >= max(count, _FEW + 1)


def _resembles(line: str, others: Sequence[str]) -> bool:
    from rapidfuzz import fuzz, process

    return bool(process.extractOne(line, others, scorer=fuzz.ratio, score_cutoff=70))


class _Reader:
    def __init__(self, revision: Revision) -> None:
        self.path, self.old, self.new, self.blocks = revision
        self.language = language_of(self.path, "\n".join(self.new[:40]))
        self._losses: dict[range, _Loss] = {}

    def elisions(self) -> Iterator[Elision]:
        phrases = [(index, n, phrase) for index, n in self._candidates() if (phrase := self._phrase(n))]
        phrases.sort(key=lambda item: (-item[2].weight.points, -self.blocks[item[0]].removed))
        for index, n, phrase in phrases[:_MOST_PER_FILE]:
            loss = self._loss(index)
            is_sure = self._took_place(n, self._in_context(n, phrase, self.blocks[index]), loss) if loss.gone else None
            if is_sure is not None:
                yield Elision(self.path, n + 1, phrase.text, loss.lines, is_sure)
            elif self._is_plain(n, phrase):
                yield Elision(self.path, n + 1, phrase.text, 0)

    def _phrase(self, n: int) -> Phrase | None:
        return phrase_of(self.new[n], self.language.prose)

    def _candidates(self) -> Iterator[tuple[int, int]]:
        """Yield each new line with its block. A placeholder that a diff matched with another function's is new too."""
        for index, block in enumerate(self.blocks):
            end = block.new + block.added
            yield from ((index, n) for n in range(block.new, end))
            phrase = self._phrase(end) if block.removed >= _MANY and end < len(self.new) else None
            if phrase and phrase.weight.has_dots and phrase.weight.points >= 2:
                owner = _owner(self.old, block.span[1])
                if owner != _owner(self.new, end) and any(line.startswith(owner) for line in self._all_added):
                    yield index, end

    def _in_context(self, n: int, phrase: Phrase, block: Block) -> Phrase:
        """Weigh a phrase again with the line that it wraps onto, and dots by the code that they may be part of."""
        weight = phrase.weight
        if weight.has_dots and not weight.has_words and phrase.form != "comment":
            return phrase._replace(weight=weight._replace(points=min(weight.points, self._most_for_dots(n, phrase))))
        if phrase.form == "comment" and not weight.has_dots and weight.points < SURE:
            near = map(self._phrase, range(max(n - 1, block.new), min(n + 2, block.new + block.added)))
            words = " ".join(each.words for each in near if each and each.form == "comment")
            return phrase._replace(weight=weigh(words, is_comment=True))
        return phrase

    def _most_for_dots(self, n: int, phrase: Phrase) -> int:
        """Return 0 for dots that are surely syntax, 1 for those that may well be, and otherwise no limit."""
        above, below = ("".join(self.new[at : at + 1]).strip() for at in (n - 1, n + 1))
        if phrase.text.startswith(("#", "/")):
            return SURE
        if self.language.name == "YAML" and self.new[n] == "..." and "---" in self.new:
            return 0
        if self.language.name in ("C", "C++") and above.endswith(",") and f"{phrase.text}{below}".startswith("...)"):
            return 0
        if self.language is PYTHON:
            heads = [n, *enclosing_lines(self.new, n)]
            lines = (self.new[at].strip() for head in heads for at in range(max(head - 2, 0), head + 1))
            is_argument = phrase.text == "...," and above.endswith(("(", "["))
            if self.path.endswith(".pyi") or is_argument or any(map(_DECLARES.match, lines)):
                return 0
            if (phrase.code or above).startswith("class ") or any("ABC" in self.new[head] for head in heads):
                return 1
        opening = self.new[n][: phrase.column].strip()
        return SURE if not opening or any(line.lstrip().startswith(opening) for line in self.old) else 1

    def _is_plain(self, n: int, phrase: Phrase) -> bool:
        """Say whether a phrase is a comment of its own that can only be an elision, even if nothing went."""
        is_comment = phrase.form == "comment" and not self.language.prose and self.language is not UNKNOWN
        is_sure = is_comment and phrase.weight.points == SURE
        return is_sure and not (self._is_in_paragraph(n, phrase) or self._is_quoted(n, phrase))

    def _took_place(self, n: int, phrase: Phrase, loss: _Loss) -> bool | None:
        """Judge whether a phrase stands for the lost lines: True is sure, False possible, and None no."""
        points, has_dots, has_words = phrase.weight
        if not points and not (has_words and loss.reaches(_MOST) and self._is_all_that_is_left(phrase, loss)):
            return None
        if self._quotations.is_example(n):  # which may be shortened, but the loss must end where the example does
            return (points == SURE and loss.has_fence and not loss.fresh and loss.reaches(_MANY)) or None
        place: _Place = "alone"
        if phrase.form == "sentence" or self._is_quoted(n, phrase):
            place = "in_text"
        elif self._is_in_paragraph(n, phrase):
            code = [line for line in loss.gone if points == SURE or not REMARK.match(line)]
            place, points, loss = "in_text", points if has_words else SURE, loss._replace(gone=code)
        elif has_words and not (points == SURE and has_dots) and self._describes_code(n, phrase, loss):
            place = "by_code"
        has_lost = loss.exceeds_rewording if points == SURE and place != "in_text" else loss.reaches
        if points in _REFUSED[place] and has_lost(_REFUSED[place][points]):
            return points > 1 or len(loss.gone) > 4 * len(loss.fresh)
        return False if points in _DOUBTED[place] and has_lost(_DOUBTED[place][points]) else None

    def _is_all_that_is_left(self, phrase: Phrase, loss: _Loss) -> bool:
        """Say whether no code came with a comment, and the comment is not an old one reworded."""
        if len(loss.fresh) > _MANY or not REMARK.match(phrase.text):
            return False
        is_alone = all(line == "pass" or phrase_of(line) for line in loss.fresh)
        was_code = sum(not REMARK.match(line) for line in loss.gone) >= _MOST
        return is_alone and was_code and not _resembles(phrase.text, loss.remarks)

    def _is_quoted(self, n: int, phrase: Phrase) -> bool:
        """Say whether a phrase is in a string, a longer comment or a documentation comment."""
        is_marked = phrase.form == "string" or re.match(r"/\*\*|//[/!]|#[!:]", phrase.text)
        return bool(is_marked) or self._quotations.holds(n, phrase.column)

    def _is_in_paragraph(self, n: int, phrase: Phrase) -> bool:
        opener = REMARK.match(phrase.text) if phrase.form == "comment" and not self.language.prose else None
        if not opener:
            return False
        mark, sides = opener[0], (self.new[max(n - 2, 0) : n][::-1], self.new[n + 1 : n + 3])
        beside = (line for side in sides for line in takewhile(lambda x: x.lstrip().startswith(mark), side))
        count = sum(not _has_cues(line) for line in beside)
        return count >= (3 if phrase.weight.points == SURE and phrase.weight.has_dots else 2)

    def _describes_code(self, n: int, phrase: Phrase, loss: _Loss) -> bool:
        """Say whether a phrase has new code beside it, or is the heading of new code below it."""
        if phrase.form == "beside_code":
            return not _ONLY_A_FRAME.fullmatch(phrase.code)
        lines = (line for line in self.new[n + 1 : n + 5] if line.strip() or phrase.weight.has_dots)
        below = next((line for line in lines if self.language.prose or not REMARK.match(line.lstrip())), "")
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
        fresh = [line for line in (added - removed).elements() if _has_words(line) and not _has_cues(line)]
        if not self.language.prose:
            code = [line for line in gone if not REMARK.match(line)]
            if len(gone) - len(code) < _MANY:
                gone, fresh = code, [line for line in fresh if not REMARK.match(line)]
        went = removed - added
        has_fence = any(line.startswith("```") for line in went)
        return _Loss(went.total(), gone, fresh, has_fence, list(filter(REMARK.match, went)))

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


def _has_cues(line: str) -> bool:
    phrase = phrase_of(line)
    return bool(phrase) and phrase.weight.points >= (SURE if phrase.form in ("sentence", "string") else 2)
