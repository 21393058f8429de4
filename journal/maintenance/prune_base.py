"""What must remain of pruned entries, for those that are kept to behave as before.

Each path keeps its last step, reduced to the version that it left. A path keeps whole steps as well, as far back
as a kept rollback or redo refers, and as far back as a view may.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ..model import Change, StepId, StoredEntry
from ..worktree.paths import parents

_SESSIONS = 200
"""How many wholly pruned sessions are remembered, in case they go on."""


def _references(changes: Iterable[Change]) -> Iterator[tuple[str, StepId]]:
    """Yield the path and number of each earlier step that these changes switch."""
    return ((change.path, switch.entry) for change in changes for switch in change.switches)


def _cut_sessions(pruned: Sequence[StoredEntry], kept: Sequence[StoredEntry]) -> tuple[str, ...]:
    """List the sessions that lose work, the most lately active last."""
    cut = pruned[-1].number
    names = [name for entry in pruned for name in entry.pruned_sessions]
    names += [entry.session for entry in pruned if entry.session and entry.changes]
    names += [entry.session for entry in (*pruned, *kept) if entry.session and any(n <= cut for n in entry.claims)]
    going_on = {entry.session for entry in kept}
    newest = list(dict.fromkeys(reversed(names)))
    return tuple(name for at, name in enumerate(newest) if at < _SESSIONS or name in going_on)[::-1]


class PruneBase:
    def __init__(
        self, pruned: Sequence[StoredEntry], kept: Sequence[StoredEntry], is_viewed: Callable[[StoredEntry], bool]
    ) -> None:
        """`is_viewed` tells the entries whose old versions a view may still name."""
        self._cut = pruned[-1].number
        self._whole_from: dict[str, StepId] = {}
        self._ended: set[str] = set()
        self._need(_references(change for entry in kept for change in entry.changes))
        remains: list[StoredEntry] = []
        for entry in reversed(pruned):
            if is_viewed(entry):
                self._need((change.path, entry.number) for change in entry.changes)
            changes, is_whole = self._reduce(entry)
            if changes or not remains:
                remnant = StoredEntry(number=entry.number, time=entry.time, kind="baseline", changes=changes)
                remains.append(replace(remnant, branch=entry.branch, commit=entry.commit) if is_whole else remnant)
        paths = {change.path for entry in (*remains, *kept) for change in entry.changes}
        folders = {folder for entry in pruned for folder in entry.folders}
        self.root = replace(
            remains[0],
            message="The history up to here was pruned",
            folders=tuple(sorted(folders & {folder for path in paths for folder in parents(path)})),
            pruned_sessions=_cut_sessions(pruned, kept),
            pruned=tuple(remains[:0:-1]),
        )
        """The entry that stands for all the pruned ones. It has the number of the last."""

    def _need(self, steps: Iterable[tuple[str, StepId]]) -> None:
        for path, number in steps:
            self._whole_from[path] = min(number, self._whole_from.get(path, number))

    def _has(self, path: str, number: StepId) -> bool:
        return number > self._cut or number >= self._whole_from.get(path, self._cut + 1)

    def _reduce(self, entry: StoredEntry) -> tuple[tuple[Change, ...], bool]:
        """Return what must remain of an entry's changes, and whether any remains whole."""
        changes, is_whole = list[Change](), False
        for change in entry.changes:
            if self._has(change.path, entry.number):
                changes.append(change)
                self._need(_references([change]))
                is_whole = True
            elif change.path not in self._ended:
                self._ended.add(change.path)
                changes += [Change(change.path, None, change.after)] if change.after else []
        return tuple(changes), is_whole

    def suffices_for(self, entries: Iterable[StoredEntry]) -> bool:
        return all(self._has(*step) for entry in entries for step in _references(entry.changes))
