"""A session's net change, as one diff for each file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..errors import DamagedStore
from ..history.masking import Masker
from ..history.net_change import NetChange, net_change
from ..history.session_work import SessionWork, TargetStates
from ..model import StoredEntry
from ..operation import Operation
from ..results import Gap
from .diffs import Differ
from .model import NetDiff


def net_diffs(
    operation: Operation, work: SessionWork, masker: Masker, only: str | None = None, damaged: list[Gap] | None = None
) -> Iterator[NetDiff]:
    """Yield the net change to each file, in order of path. A moved file is one diff, under its last name.

    A file whose versions cannot be read is left out, and gets a gap in `damaged` if that is given.
    """
    target_states = work.targets
    sources = _move_sources(work.entries, target_states)
    wanted = sorted(target_states) if only is None else [*_earlier_paths(sources, only), only]
    paths = [path for path in wanted if path in target_states]
    nets: dict[str, NetChange] = {}
    for path in paths:
        try:
            nets[path] = net_change(operation.journal, work, path, operation.tree)
        except DamagedStore as error:
            if damaged is None:
                raise
            message = f"The change to {path} cannot be shown. {error.message}"
            damaged.append(Gap(path=path, reason="not_stored", message=message, hint=error.hint))
    moves: dict[str, list[str]] = {}
    for path, net in nets.items():
        earlier = _earlier_paths(sources, path)
        gone = all(name in nets and not nets[name].after for name in earlier)
        if earlier and gone and net.after and not net.before and nets[earlier[0]].before:
            moves[path] = earlier
    left = {name for earlier in moves.values() for name in earlier}
    differ = Differ(operation, masker)
    for path, net in nets.items():
        if net.before != net.after and path not in left and only in (None, path):
            diff = differ.of_net(net, [nets[name] for name in moves.get(path, ())])
            if diff.sections:
                yield diff


def _move_sources(work: Sequence[StoredEntry], target_states: TargetStates) -> dict[str, str]:
    """Map each moved file to the path that it came from, counting only moves that are in force."""
    moves = ((entry.number, change) for entry in work for change in entry.changes)
    return {
        c.path: c.moved_from for number, c in moves if c.moved_from and (number, 0) in target_states.get(c.path, ())
    }


def _earlier_paths(sources: Mapping[str, str], path: str) -> list[str]:
    """List the paths that a file had before this one, oldest first."""
    paths = [path]
    while (source := sources.get(paths[0])) and source not in paths:
        paths.insert(0, source)
    return paths[:-1]
