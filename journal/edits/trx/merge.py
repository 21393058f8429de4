"""Merging a transaction's staged edits into one plan for the files as they are now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...history.switching import in_the_way
from ...log.staging import Chain
from ...model import UNRECORDED, File, Hunk, Step
from ...plan import Plan, Write
from ...text.compare import compare
from ...text.document import Document
from ...text.merge import Block, Conflicted, Range, blocks_of, merge3
from ...text.splice import carry_form, exact_hunks, form_changed, refine, transplant
from ...text.weave import Weave, weave_in
from .. import explain
from ..base import EditBase
from ..checks import check_writable
from ..plan_builder import moved
from ..views import ViewedFile

Hunks = tuple[Hunk, ...] | None


class _Conflict(Exception):
    """A staged file cannot be merged. The exception's text says where, and who is in the way."""


def plan(base: EditBase, chain: Chain) -> Plan:
    merger, origins = _Merger(base, chain), _moves(chain)
    writes, conflicts = list[Write](), list[str]()
    for path in sorted(chain.steps.keys() - set(origins.values())):
        try:
            writes += merger.moved(origins[path], path) if path in origins else [merger.changed(path)]
        except _Conflict as conflict:
            conflicts.append(str(conflict))
    merged = Plan.pruning([write for write in writes if write.changes_file], base.operation.journal.made_folder)
    if not conflicts and (found := base.obstacle(merged)):
        conflicts.append(f"{found[0]}: {found[1]} is in its way")
    if conflicts:
        raise in_the_way(
            conflicts,
            f"{chain.id} is still open. Give each such `file` to its rollback, which keeps the staged text as a chip; "
            "stage that again on the file as it is now; and commit. Or abort it.",
            of=chain.id,
        )
    for write in merged.writes:
        check_writable(base.operation, write.before)
    return merged


def _moves(chain: Chain) -> dict[str, str]:
    """Map the new path of each moved file to its old path, if nothing was staged at the old path afterwards."""
    origins: dict[str, str] = {}
    for entry in chain.edits:
        arrived = {c.path: origins.get(c.moved_from, c.moved_from) for c in entry.changes if c.moved_from}
        gone = {change.path for change in entry.changes if change.after is None}
        origins = {path: origin for path, origin in origins.items() if path not in gone} | arrived
    steps = chain.steps
    return {
        path: origin
        for path, origin in origins.items()
        if origin in steps
        and steps[origin][0].change.before
        and [step.change.after is None for step in steps[origin]].index(True) == len(steps[origin]) - 1
        and not steps[path][0].change.before
    }


class _Merger:
    def __init__(self, base: EditBase, chain: Chain) -> None:
        self._base, self._chain, self._journal = base, chain, base.operation.journal

    def _ends(self, path: str) -> tuple[File | None, File | None]:
        steps = self._chain.steps[path]
        return self._journal.file(steps[0].change.before), self._journal.file(steps[-1].change.after)

    def changed(self, path: str) -> Write:
        (original, staged), state = self._ends(path), self._base.file_state(path)
        present = state.file
        if staged in (original, present):
            return Write(state, present, compare(path, present, present))
        after, hunks = self._rebased(path, original, staged, net_hunks(self._chain.steps[path], original, staged))
        return Write(state, after, compare(path, present, after, hunks))

    def moved(self, origin: str, path: str) -> list[Write]:
        """Return the two writes of a move. The moved file keeps what others did to it meanwhile."""
        source, target = self._base.file_state(origin), self._base.file_state(path)
        if target.file or not source.file:
            return [self.changed(origin), self.changed(path)]
        after, _ = self._rebased(origin, self._ends(origin)[0], self._ends(path)[1], None)
        arrival = moved(compare(path, None, after), compare(origin, source.file, after))
        return [Write(source, None, compare(origin, source.file, None)), Write(target, after, arrival)]

    def _rebased(
        self, path: str, original: File | None, staged: File | None, hunks: Hunks
    ) -> tuple[File | None, Hunks]:
        """Make the change from `original` to `staged` in the file on disk. Also returns the exact hunks, if known."""
        present = self._base.file_state(path).file
        if present == original and not (staged and present):
            return staged, None
        if not (original and staged and present) or (
            present != original and len({f.is_link for f in (original, staged, present)}) > 1
        ):
            done = "removed" if not present else "created" if not original else "changed"
            raise _Conflict(f"{path}: {self._who(path)} {done} it")
        file = replace(present, mode=present.mode if staged.mode == original.mode else staged.mode)
        if staged.data == original.data:
            return file, None
        if present.data == original.data:
            return replace(file, data=staged.data), hunks
        old, new, now = (Document.of(f, self._base.operation.settings.encoding) for f in (original, staged, present))
        if not (old and new and now):
            raise _Conflict(f"{path}: {self._who(path)} changed it")
        hunks = (compare(path, original, staged).hunks or ()) if hunks is None else hunks
        view = ViewedFile(path, self._chain.forked_at(path), original)
        blocks, placed = blocks_of(hunks), list[tuple[Block, Range]]()
        for block, place in zip(blocks, self._base.carry(view, present, [block.span for block in blocks]), strict=True):
            if isinstance(place, Conflicted):
                who = explain.labels(self._base, place.entries)
                raise _Conflict(f"{path}: {who} changed {explain.span(block.span)}, or too near it")
            if not _fits(block, new, now):
                raise _Conflict(f"{path}: {self._who(path)} made it {now.codec}, which cannot hold the staged text")
            placed.append((block, place))
        merged, splices = merge3(old, new, now, placed)
        if form_changed(old, new, hunks):
            return replace(file, data=carry_form(merged, old, new).to_bytes()), None
        return replace(file, data=merged.to_bytes()), exact_hunks(now, merged, splices)

    def _who(self, path: str) -> str:
        later = self._journal.steps(path, self._chain.forked_at(path) + 1)
        return explain.labels(self._base, [step.entry for step in later] or [UNRECORDED])


def _fits(block: Block, staged: Document, present: Document) -> bool:
    """Say whether staged lines would read the same in the encoding that the file has now."""
    if not block.added or (text := staged.flat(block.new, block.new + block.added)).isascii() or present.body.isascii():
        return True
    return present.decode(transplant(staged, block.new, block.added, present, 0)).split() == staged.decode(text).split()


def net_hunks(steps: Sequence[Step], original: File | None, staged: File | None) -> Hunks:
    """Combine the exact hunks of several edits. Returns None if any of the edits changed the file as a whole."""
    old, new = Document.of(original), Document.of(staged)
    if old is None or new is None or any(step.change.hunks is None for step in steps):
        return None
    weave = weave_in(Weave(), steps)
    patches = weave.patches(set(), weave.active)
    return refine(old, new, [Hunk(p.start, p.end - p.start, sum(piece.size for piece in p.pieces)) for p in patches])
