"""Undoing parts of one file's history: exactly if possible, else adapted, else by a way through the conflict.

An exact undo switches parts off. Any other result is a rewrite: a change with hunks of its own, which marks the parts
`moot`, just as a revert by hand would. So a redo only has to switch those hunks off, and gives back the same bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal, NamedTuple

from .. import syntax
from ..model import File, Part, PartState, StepId, Switch, listed_ids
from ..results import OverwrittenLine
from ..text.diff import shortest
from ..text.document import Document, text_of
from ..text.similarity import squashed, words_in
from .adapt import Adapted, Adapter, marked, stages
from .by_hand import HandReverts
from .file_history import FileHistory
from .revert import Conflict, Outcome, revert

Way = Literal["refuse", "skip", "merge", "force"]
"""What to do where later work is in the way."""


class Site(NamedTuple):
    """Where a file is now, and what it holds."""

    path: str
    file: File | None
    origin: File | None
    """If the undo takes back the move that brought the file here: what its old path gets."""


@dataclass
class FileOutcome:
    file: File | None
    """What the site is to hold."""
    switches: tuple[Switch, ...] = ()
    is_rewrite: bool = False
    is_adapted: bool = False
    has_markers: bool = False
    renames: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    by_hand: frozenset[StepId] = frozenset()
    overwritten: frozenset[StepId] = frozenset()
    lines: tuple[OverwrittenLine, ...] = ()
    layout_left: frozenset[StepId] = frozenset()
    """The entries that reformatted lines which stay so, because a merge by syntax does not see layout."""

    def as_rewrite(self) -> FileOutcome | None:
        """Return the same result as a rewrite, or None if it brings a part back into the file."""
        if any(switch.was == "off" for switch in self.switches):
            return None
        switches = (switch._replace(now="moot") if switch.now == "off" else switch for switch in self.switches)
        return replace(self, switches=tuple(s for s in switches if s.was != s.now), is_rewrite=True)


class FileUndo:
    """`gives_way` says whether a blocked part is left, whatever the way is."""

    def __init__(
        self, history: FileHistory, site: Site, way: Way, encoding: str | None, gives_way: Callable[[Part, Part], bool]
    ) -> None:
        self._history, self._site, self._way, self._encoding = history, site, way, encoding
        self._gives_way = gives_way
        self._has_moved = site.path != history.path
        self.evidence = HandReverts(history, site.file)
        self.leads_back = False
        """Whether the outcome is for the path of the site's origin."""
        self._surviving: set[Part] = set()
        """The parts whose text is in the file in some other place or form, where not even force finds it."""
        self.left: set[Part] = set()
        self.skipped: set[Part] = set()

    def run(self, parts: Mapping[Part, PartState]) -> FileOutcome:
        """Raises `Conflict` if the way is to refuse, or if not even force can join the lines."""
        while parts:
            adapted = None
            try:
                exact = revert(self._history, parts, force=False)
            except Conflict as error:
                conflict = error
            else:
                if not (self._in_force(parts) and (self._has_moved or (adapted := self._correction(parts, exact)))):
                    return self._exact(exact)
                later = {entry for entry in self._history.changes if entry > max(parts)[0]}
                conflict = Conflict({entry for entry, _ in parts}, later)
            by_lines = self._has_moved or conflict.is_doubtful or self._site.origin is not None
            if by_lines or not adapted:
                adapted = self._adapt(parts, by_lines=by_lines)
            if adapted and not adapted.conflicts:
                return self._rewrite(parts, adapted.kept, is_adapted=True, renames=adapted.renames)
            if adapted and self._surviving and self._way != "refuse":
                self.skipped |= self._surviving
                parts = {part: to for part, to in parts.items() if part not in self._surviving}
                continue
            if self._way == "force":
                return self._forced(parts, adapted, conflict)
            blocked = {own for own, other in conflict.pairs if other in self.left or self._gives_way(own, other)}
            if blocked := blocked & parts.keys():
                self.left |= blocked
            elif self._way == "refuse":
                raise conflict
            elif self._way == "merge" and adapted and (outcome := self._merged(parts, adapted)):
                return outcome
            else:
                blocked = adapted.conflicts if adapted else {own for own, _ in conflict.pairs}
                self.skipped |= (blocked := blocked & parts.keys() or set(parts))
            parts = {part: to for part, to in parts.items() if part not in blocked}
        return FileOutcome(self._site.file)

    def _in_force(self, parts: Mapping[Part, PartState]) -> set[Part]:
        """Return the parts that are to go and are in the file, or would be once their rewrite is undone."""
        history = self._history
        going = (part for part, to in parts.items() if to != "on")
        found = {part for part in going if history.states[part] == "on" or part in history.rewritten}
        return found - history.held(parts)

    def _exact(self, outcome: Outcome) -> FileOutcome:
        file = self._site.file if self._has_moved else outcome.file
        return FileOutcome(file, outcome.switches, by_hand=outcome.by_hand, overwritten=outcome.overwritten)

    def _adapt(self, parts: Mapping[Part, PartState], *, by_lines: bool) -> Adapted | None:
        self._surviving = set()
        if any(self._history.states[part] == "off" != to for part, to in parts.items()):
            return None  # a rewrite can only take parts out
        if not (found := stages(self._history, self._in_force(parts))):
            return None
        self.leads_back = bool(self._site.origin and not found[-1].old)
        if self.leads_back:
            found[-1] = found[-1]._replace(old=self._site.origin)
        take = self._way in ("merge", "force")
        adapted = Adapter(self._site.path, self._encoding, by_lines or take, take).run(found, self._site.file)
        if adapted and (take or not adapted.conflicts):
            self._surviving = self.evidence.survivors(self._in_force(parts), adapted.taken)
            adapted.conflicts |= self._surviving
        return adapted

    def _correction(self, parts: Mapping[Part, PartState], exact: Outcome) -> Adapted | None:
        """Return the adapted result if the exact one is wrong as code, after later indenting, renaming or moving."""
        history, path, own = self._history, self._site.path, {entry for entry, _ in self._in_force(parts)}
        first = min(own)
        if all(entry in own for entry, _ in history.steps if entry > first):
            return None
        now, result = (text_of(file, self._encoding) for file in (history.current, exact.file))
        if not (now and result and (adapted := self._adapt(parts, by_lines=False))):
            return None
        if adapted.conflicts:
            words = words_in(result.encode())
            is_wrong = any(old.encode() in words for old, _ in adapted.renames)
        elif (other := text_of(adapted.kept, self._encoding) or "") == result:
            return None
        else:
            is_wrong = syntax.same_code(path, result, other, ignore_docstrings=False) is False
        is_wrong = is_wrong or (syntax.parses(path, result) is False and syntax.parses(path, now) is True)
        return adapted if is_wrong else None

    def _rewrite(
        self, parts: Mapping[Part, PartState], file: File | None, *, is_adapted: bool, renames: list[tuple[str, str]]
    ) -> FileOutcome:
        states = self._history.states
        due = (Switch(*part, states[part], "on" if to == "on" else "moot") for part, to in sorted(parts.items()))
        switches = tuple(switch for switch in due if "off" != switch.was != switch.now)
        relaid = frozenset(entry for entry, _ in self.evidence.layout_left(self._in_force(parts), file))
        if file == self._site.file and not self.leads_back:
            by_hand = frozenset(switch.entry for switch in switches if not self._history.rewritten)
            return FileOutcome(file, switches, by_hand=by_hand - relaid, layout_left=relaid)
        return FileOutcome(file, switches, is_rewrite=True, is_adapted=is_adapted, renames=renames, layout_left=relaid)

    def _merged(self, parts: Mapping[Part, PartState], adapted: Adapted) -> FileOutcome | None:
        if adapted.kept == adapted.taken:
            return self._rewrite(parts, adapted.kept, is_adapted=True, renames=adapted.renames)
        names = listed_ids(sorted({entry for entry, _ in adapted.conflicts}), 4)
        if not (file := marked(adapted, self._encoding, names)):
            return None
        # The parts that conflict stay in force, since the person may well keep their lines.
        settled: dict[Part, PartState] = {
            part: to for part, to in parts.items() if self.leads_back or part not in adapted.conflicts
        }
        return replace(self._rewrite(settled, file, is_adapted=False, renames=adapted.renames), has_markers=True)

    def _forced(self, parts: Mapping[Part, PartState], adapted: Adapted | None, conflict: Conflict) -> FileOutcome:
        """Overwrite only the lines that conflict. The weave takes whole hunks, so it serves only if it agrees."""
        try:
            outcome = None if self._has_moved else self._exact(revert(self._history, parts, force=True))
        except Conflict:
            outcome = None
        if adapted and not (outcome and outcome.file == adapted.taken):
            outcome = self._rewrite(parts, adapted.taken, is_adapted=False, renames=adapted.renames)
            outcome.overwritten = frozenset(conflict.blockers if adapted.kept != adapted.taken else ())
        if not outcome:
            raise Conflict(set(conflict.wanted), set())
        kept = adapted.kept if adapted else self._site.file
        return replace(outcome, lines=tuple(self._overwritten_lines(parts, kept, outcome.file)))

    def _overwritten_lines(
        self, parts: Mapping[Part, PartState], kept: File | None, result: File | None
    ) -> Iterator[OverwrittenLine]:
        """Yield the lines that go, and that neither the parts wrote nor the file had before them, layout aside."""
        history = self._history
        # If the work ends by moving the file away, the later lines are those that it took along.
        last = history.document(history.steps[-1].change.before) if history.steps[-1].entry == max(parts)[0] else None
        now = Document.of(self._site.file, self._encoding) if self._site.file else last
        earlier = history.document(history.changes[min(parts)[0]].before), Document.of(self._site.origin)
        lines = [b"", *self.evidence.written(parts.keys()), *chain(*map(_lines, earlier))]
        known, joined = set(map(_bare, lines)), b"".join(map(_bare, lines))
        contested = {line for _, line in _removed(Document.of(kept) or now, result)}
        for number, line in _removed(now, result):
            # Away from the conflicts, a piece of a known line is only what a formatter has wrapped.
            if now and _bare(line) not in known and (line in contested or _bare(line) not in joined):
                yield OverwrittenLine(path=self._site.path, line=number + 1, text=now.decode(line))


def _lines(document: Document | None) -> list[bytes]:
    return document.keys() if document else []


def _removed(before: Document | None, after: File | None) -> Iterator[tuple[int, bytes]]:
    old, new = _lines(before), _lines(Document.of(after))
    return ((number, old[number]) for hunk in shortest(old, new) for number in range(hunk.start, hunk.end))


def _bare(text: bytes) -> bytes:
    return squashed(text).translate(None, b"()")
