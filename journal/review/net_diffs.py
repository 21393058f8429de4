"""A session's net change, as one diff for each file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..errors import DamagedStore
from ..history.masking import Masker
from ..history.moves import Moves
from ..history.net_change import NetChange, net_change
from ..history.session_work import SessionWork
from ..model import Change, File
from ..operation import Operation
from ..results import Gap
from ..text.similarity import find_moves
from .diffs import Differ
from .model import NetDiff


def net_diffs(
    operation: Operation, work: SessionWork, masker: Masker, only: str | None = None, damaged: list[Gap] | None = None
) -> Iterator[NetDiff]:
    """Yield the net change to each file, in order of path. A moved file is one diff, under its last name.

    A file whose versions cannot be read is left out, and gets a gap in `damaged` if that is given.
    """
    comings = _comings_and_goings(work)
    # Whether a file was moved depends on all the others that came or went.
    wanted = work.targets if only is None else comings if only in comings else work.targets.keys() & {only}
    nets: dict[str, NetChange] = {}
    for path in sorted(wanted):
        try:
            nets[path] = net_change(operation.journal, work, path, operation.reviewed_files)
        except DamagedStore as error:
            if damaged is not None:
                message = f"The change to {path} cannot be shown. {error.message}"
                damaged.append(Gap(path=path, reason="not_stored", message=message, hint=error.hint))
            elif only in (None, path):
                raise
    moves = _Renames(operation, {path: nets[path] for path in comings if path in nets}, comings).find()
    left = {name for earlier in moves.values() for name in earlier}
    differ = Differ(operation, masker)
    for path, net in nets.items():
        if net.before != net.after and path not in left and only in (None, path):
            diff = differ.of_net(net, [nets[name] for name in moves.get(path, ())])
            if diff.sections:
                yield diff


def _comings_and_goings(work: SessionWork) -> dict[str, list[tuple[int, Change]]]:
    """Map each path of the work to the changes that created or removed it, with their entries, oldest first."""
    found: dict[str, list[tuple[int, Change]]] = {}
    for entry in work.entries:
        for change in entry.changes:
            if change.path in work.targets and not (change.before and change.after):
                found.setdefault(change.path, []).append((entry.number, change))
    return found


class _Renames:
    """Joins the files that the work removed to those that it created.

    A move is one that an entry names, or one found by likeness: between a file as it was removed and another as it was
    created, or else between the two as the review would show them.
    """

    def __init__(
        self, operation: Operation, nets: Mapping[str, NetChange], comings: Mapping[str, Sequence[tuple[int, Change]]]
    ) -> None:
        self._journal, self._moves, self._nets = operation.journal, Moves(operation), nets
        steps = [(number, change) for path in nets for number, change in comings[path]]
        self._removals = {c.path: (number, c) for number, c in steps if not c.after and not nets[c.path].after}
        self._creations = {c.path: c for _, c in reversed(steps) if c.after and not nets[c.path].before}
        self._sources = {
            c.path: c.moved_from
            for number, c in steps
            if c.moved_from in self._removals and c.moved_from and (number, 0) in nets[c.path].target_states
        }
        """The path from which each file came."""

    def find(self) -> dict[str, list[str]]:
        """Map each moved file to the paths that it had before, oldest first."""
        if self._removals and self._creations:
            self._join_hops()
            self._join_ends()
        moves: dict[str, list[str]] = {}
        taken = set[str]()
        for path, net in self._nets.items():
            earlier = self._chain(path)[:-1]
            if earlier and net.after and not net.before and self._nets[earlier[0]].before and taken.isdisjoint(earlier):
                moves[path] = earlier
                taken.update(earlier)
        return moves

    def _chain(self, path: str) -> list[str]:
        """List a file's paths up to this one, oldest first."""
        paths = {path: None}
        while not self._nets[path].before and (path := self._sources.get(path, path)) not in paths:
            paths[path] = None
        return list(reversed(paths))

    def _join_hops(self) -> None:
        gone = sorted(self._removals.keys() - self._sources.values())
        come = sorted(self._creations.keys() - self._sources.keys())
        self._join(find_moves(gone, partial(self._read, False), come, partial(self._read, True)))

    def _read(self, is_new: bool, path: str) -> File | None:
        with contextlib.suppress(DamagedStore):
            return self._journal.file(self._creations[path].after if is_new else self._removals[path][1].before)
        return None

    def _join_ends(self) -> None:
        nets, followed = self._nets, set(self._sources.values())
        lost = {chain[-1]: chain[0] for chain in map(self._chain, sorted(self._removals.keys() - followed))}
        new = {chain[0]: chain[-1] for chain in (self._chain(path) for path in self._creations if nets[path].after)}
        gone = [path for path, first in lost.items() if nets[first].before]
        come = sorted(path for path in new if not nets[path].before)
        self._join(find_moves(gone, lambda path: nets[lost[path]].before, come, lambda path: nets[new[path]].after))

    def _join(self, found: Mapping[str, str]) -> None:
        for target, source in found.items():
            if self._moves.is_certain(source, target, self._removals[source][0]):
                self._sources[target] = source
