"""How much of a change to a file git made by moving HEAD."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..model import File
from ..text.compare import compare
from ..text.merge import merge_files
from ..worktree.heads import HeadWatcher, checked_out, holds
from ..worktree.paths import parents
from .observations import Observation, Observations


def credit_git(
    observations: Observations, observation: Observation, file: File | None, heads: Mapping[str, HeadWatcher]
) -> list[Observation]:
    """Replay the moves on the file as it was. What they do not account for is a change of its own, after git's."""
    path = observation.change.path
    top = next((f"{folder}/" for folder in parents(path) if f"{folder}/" in heads), "")
    moves = heads[top].moved(path[len(top) :])
    if not moves or (all(move.reset for move in moves) and not holds(file, moves[-1].after)):
        return [observation]
    between = before = observations.operation.journal.file(observation.change.before)
    for move in moves:
        if holds(between, move.before):
            between = checked_out(move.after, file or between)
        elif not holds(between, move.after):
            between = merge_files(checked_out(move.before, between), between, checked_out(move.after, between))
            if between is None:
                return [observation._replace(git=True)]
    same = (between and between.data) == (file and file.data)
    if same or (holds(file, moves[-1].after) and holds(between, moves[-1].after)):
        return [observation._replace(git=True)]
    if between == before:
        return [observation]
    if between and file:
        between = replace(between, owner=file.owner)
    observations.transaction.add_file(between)
    return [
        observation._replace(change=compare(path, before, between), git=True),
        observation._replace(change=compare(path, between, file)),
    ]
