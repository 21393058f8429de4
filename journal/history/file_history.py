"""Part of one path's history, and the file that results if any of its changes are undone or redone.

To flip a part is to undo it if it is in force, and to redo it if it is not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property

from ..log.journal import Journal
from ..log.steps import up_to
from ..model import FORM_PART, MODE_PART, Change, File, Part, PartState, Step, StepId, Version
from ..text.document import Document
from ..text.merge import replace_lines
from ..text.splice import carry_form, transplant
from ..text.weave import BASE, Weave, flips, weave_in


class Unrepresentable(Exception):
    """The wanted parts do not make a file, for example because joining their lines would change the line breaks."""


def states_after(steps: Sequence[Step]) -> dict[Part, PartState]:
    """Return the state in which some steps leave each part that they make or switch."""
    states: dict[Part, PartState] = {}
    for entry, change in steps:
        states |= {(entry, part): "on" for part in change.parts}
        states |= {(switch.entry, switch.part): switch.now for switch in change.switches}
    return states


def file_lines(file: File | None) -> list[bytes]:
    """Return a text file's lines without their endings. Any other file has none."""
    document = Document.of(file)
    return document.keys() if document else []


class FileHistory:
    def __init__(
        self, journal: Journal, steps: Sequence[Step], current: File | None, preferred: str | None = None
    ) -> None:
        self._journal, self._preferred = journal, preferred
        self.path, self.current = steps[-1].change.path, current
        self.steps = up_to(journal, steps, current)
        self.changes: dict[StepId, Change] = dict(self.steps)
        self.states = states_after(self.steps)
        self.undone_elsewhere: Set[StepId] = frozenset()
        """The rewrites that are being undone at the path to which the file had moved."""
        self._wholes = {(entry, 0) for entry, change in self.steps if change.parts and change.hunks is None}

    def until(self, at: int) -> FileHistory:
        """Return the history as it stood just after one of its steps."""
        if at == len(self.steps) - 1:
            return self
        return FileHistory(
            self._journal, self.steps[: at + 1], self._file(self.steps[at].change.after), self._preferred
        )

    @cached_property
    def weave(self) -> Weave:
        return weave_in(Weave(), self.steps)

    def conflicts(self, flipped: Set[Part]) -> set[tuple[Part, Part]]:
        """Return each pair of an earlier and a later part that would conflict if the given parts were flipped."""
        if not self._nearest(flipped)[1]:
            return set()  # the file has had exactly those parts in force before
        return self.weave.conflicts({part for part in flipped if part in self.weave})

    def closure(self, flipped: Set[Part], *, share_gaps: bool = False) -> set[Part]:
        """Return the given parts, and every part that has to be flipped with them."""
        flipped = set(flipped)
        while True:
            more: set[Part] = set()
            for earlier, later in self.conflicts(flipped):
                if share_gaps and self.weave.only_order_is_unknown(earlier, later, flipped):
                    continue
                if earlier in flipped and later in flipped:
                    raise Unrepresentable
                more.add(earlier if later in flipped else later)
            if not more:
                return flipped
            flipped |= more

    def separable(self, parts: Set[Part], flipped: Set[Part] = frozenset()) -> set[Part]:
        """Return those of the parts that can be flipped, besides `flipped`, without flipping any other."""
        left = set(parts)
        while left and (stuck := left & {part for pair in self.conflicts(left | flipped) for part in pair}):
            left -= stuck
        return left

    @cached_property
    def rewritten(self) -> dict[Part, StepId]:
        """Map each part that a rewrite has undone to the entry of that rewrite."""
        found: dict[Part, StepId] = {}
        for entry, change in self.steps:
            for switch in change.switches:
                found.pop(switch[:2], None)
                found |= {switch[:2]: entry} if change.rewrite and switch.now == "moot" else {}
        return found

    def held(self, target_states: Mapping[Part, PartState]) -> set[Part]:
        """Return the parts that stay out of the file because their rewrite stays, once these states are met."""
        by_rewrite: dict[StepId, set[Part]] = defaultdict(set)
        for part, entry in self.rewritten.items():
            by_rewrite[entry].add(part)
        held: set[Part] = set()
        for entry in sorted(by_rewrite.keys() - self.undone_elsewhere, reverse=True):
            own = [(entry, part) for part in self.changes[entry].parts]
            if not own or any(part in held or target_states.get(part, self.states[part]) != "off" for part in own):
                held |= {part for part in by_rewrite[entry] if target_states.get(part) != "on"}
        return held

    def file_with(self, flipped: Set[Part]) -> File | None:
        """Return the file as it would be with these parts flipped. The parts must not clash."""
        version, rest = self._nearest(flipped)
        file = self._file(version)
        lines = {part for part in rest if part[1] >= 0}
        if lines & self._wholes or (lines and file is None):
            raise Unrepresentable
        if file is None:
            return None
        if lines:
            file = replace(file, data=self._rewoven(file, flipped, lines).to_bytes())
        # Undo newest first, then redo oldest first. A later change of the mode or form wins over each.
        coming = {part for part in rest if (self.states[part] == "off") == (part in flipped)}
        for part in [*sorted(rest - coming, reverse=True), *sorted(coming)]:
            change = self.changes[part[0]]
            before = change.base or change.before
            source, target = (before, change.after) if part in coming else (change.after, before)
            if part[1] == MODE_PART and source and target and file.mode == source.mode:
                file = replace(file, mode=target.mode)
            if part[1] == FORM_PART and (document := Document.of(file, self._preferred)):
                reformed = carry_form(document, self.document(source), self.document(target))
                file = replace(file, data=reformed.to_bytes()) if reformed.total == document.total else file
        return replace(file, owner=self.current.owner) if self.current else file

    def _nearest(self, flipped: Set[Part]) -> tuple[Version | None, set[Part]]:
        """Return a version to start from, and the parts that would still have to be flipped in it.

        If the file once had exactly the wanted parts in force, that is the version, and no parts remain.
        Otherwise it is the newest that differs only in lines, mode and form.
        """
        differing = set(flipped)
        version = self.steps[-1].change.after
        best: tuple[Version | None, set[Part]] | None = None
        for step in [*reversed(self.steps), None]:
            if not differing:
                return version, differing
            if best is None and differing.isdisjoint(self._wholes):
                best = version, set(differing)
            if step:
                differing ^= flips(step)
                version = step.change.before
        return best or (version, differing)

    def _rewoven(self, file: File, flipped: Set[Part], lines: Set[Part]) -> Document:
        document = Document.of(file, self._preferred)
        if document is None:
            raise Unrepresentable
        target = self.weave.active ^ {part for part in flipped if part in self.weave}
        patches = self.weave.patches(target ^ lines, target)
        sources = {
            entry: self.document(self.steps[0].change.before if entry == BASE else self.changes[entry].after)
            for entry in sorted({piece.entry for patch in patches for piece in patch.pieces})
        }
        if not document.endings:
            document.usual_ending = next((s.ending(0) for s in sources.values() if s.endings), b"\n")
        replacements = (
            (
                (start, end),
                b"".join(transplant(sources[p.entry], p.start, p.size, document, max(start - 1, 0)) for p in pieces),
            )
            for start, end, pieces in patches
        )
        result = replace_lines(document, replacements)[0]
        growth = sum(sum(piece.size for piece in pieces) - (end - start) for start, end, pieces in patches)
        reread = Document.of(replace(file, data=result.to_bytes()))
        if reread is None or reread.total != document.total + growth:
            raise Unrepresentable
        return result

    def _file(self, version: Version | None) -> File | None:
        if version and self.current and version.blob == self.current.version.blob:
            return self.current if version.mode == self.current.mode else replace(self.current, mode=version.mode)
        return self._journal.file(version)

    def document(self, version: Version | None) -> Document:
        return Document.of(self._file(version), self._preferred) or Document(b"", b"")
