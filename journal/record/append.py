"""Turning observations into entries: one for each call, one for each set of suspects, and a baseline."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..errors import BetError
from ..log.open_calls import OpenCall
from ..log.reader import Query
from ..model import Change, EntryDraft, File, Flag, PrivateChange, StoredGap, Suspect
from ..operation import Operation
from ..text.compare import compare
from .attribute import Finding, Verdict, matches_prediction
from .observations import Observations

_EMPTY = File(b"", 0).version.blob


class _Group:
    """What becomes one entry."""

    def __init__(self, verdict: Verdict, git: bool) -> None:
        self.owner, self.suspects, self.git = verdict.owner, verdict.suspects, git
        self.changes: list[Change] = []
        self.private: list[PrivateChange] = []
        self.gaps: list[StoredGap] = []
        self.claims: tuple[int, ...] = ()
        self.is_explained = True


def append(
    observations: Observations,
    judge: Callable[[Finding], Verdict],
    ending: OpenCall | None = None,
    claims: Sequence[int] = (),
    own_gaps: Sequence[StoredGap] = (),
    *,
    claims_explained: bool = True,
) -> None:
    """Append the entries. `claims` and `own_gaps` go to the entry of `ending`, the call that is ending."""
    groups: dict[tuple[object, tuple[Suspect, ...], bool], _Group] = {}

    def group_of(verdict: Verdict, git: bool = False) -> _Group:
        key = verdict.owner and (verdict.owner.session, verdict.owner.id), verdict.suspects, git
        return groups.get(key) or groups.setdefault(key, _Group(verdict, git))

    for item in (item for item in observations.items if not item.is_baseline):
        finding = Finding(item.change.path, None if item.git else item.change, item.beside, not item.change.after)
        group = group_of(judge(finding) if item.watched else Verdict(), item.git)
        group.changes.append(item.change)
        group.is_explained &= item.explained or bool(group.owner and matches_prediction(group.owner, item.change))
    copied = list(observations.copied.values())
    for change in observations.private.values():
        # What others do to logs and databases would drown the log, and no rollback would take it back.
        is_shown = any(verdict := judge(Finding(change.path, is_gone=not change.after))) or change.undoable
        (group_of(verdict).private if is_shown else copied).append(change)
    recorded = _gaps_of(observations.operation, ending) if ending and (observations.gaps or own_gaps) else ()
    own_gaps = [gap for gap in own_gaps if gap not in recorded]
    for gap in (gap for gap in observations.gaps if gap not in recorded):
        if any(verdict := judge(Finding(gap.path or ".git", is_gone=True))):
            group_of(verdict).gaps.append(gap)
    if ending and (claims or own_gaps):
        group = group_of(Verdict(ending))
        group.claims, group.is_explained = tuple(claims), group.is_explained and claims_explained
        group.gaps += own_gaps
    transaction, sources = observations.transaction, _sources(observations)
    for group in sorted((group for group in groups.values() if not group.owner), key=lambda group: not group.git):
        flags: tuple[Flag, ...] = ("git",) * group.git + ("uncertain",) * bool(group.suspects)
        transaction.append(
            _filled(
                observations.operation, EntryDraft(kind="outside", flags=flags, suspects=group.suspects), group, sources
            )
        )
    if (baseline := tuple(item.change for item in observations.items if item.is_baseline)) or copied:
        transaction.append(EntryDraft(kind="baseline", changes=baseline, private=tuple(copied)))
    for group in sorted(groups.values(), key=lambda group: (group.owner is ending, not group.git)):
        if group.owner:
            transaction.append(
                _filled(observations.operation, _own_draft(observations, group.owner, group), group, sources)
            )


def _gaps_of(operation: Operation, call: OpenCall) -> list[StoredGap]:
    """List the gaps that a call has already, as it has if its end is being handled again after a kill."""
    entries = operation.journal.entries(Query(session=call.session, after=call.since, with_gaps=True), changes=False)
    return [gap for entry in entries if (entry.tool, entry.command) == (call.tool, call.command) for gap in entry.gaps]


def draft_of(operation: Operation, call: OpenCall) -> EntryDraft:
    draft = operation.draft("native" if call.kind == "native" else "shell", call.tool, session=call.session)
    return replace(draft, agent=call.agent, command=call.command, description=call.description)


def _own_draft(observations: Observations, call: OpenCall, group: _Group) -> EntryDraft:
    inferred = call.kind != "native" or not group.is_explained
    flags: tuple[Flag, ...] = ("inferred", "git") if group.git else ("inferred",) if inferred else ()
    made = observations.folders if call.kind == "shell" else [name[:-1] for name in call.absent if name.endswith("/")]
    draft = draft_of(observations.operation, call)
    return replace(
        draft,
        commit=draft.commit if group.git else observations.built_on or draft.commit,
        folders=tuple(sorted(filter(observations.operation.tree.is_folder, made))),
        flags=flags,
        claims=group.claims,
    )


def _filled(operation: Operation, draft: EntryDraft, group: _Group, sources: Mapping[str, str]) -> EntryDraft:
    changes = _with_moves(operation, group.changes)
    targets = [change.path for change in changes if not change.moved_from] + [change.path for change in group.private]
    moves = tuple((sources[path], path) for path in targets if path in sources)
    return replace(draft, changes=changes, private=tuple(group.private), moves=moves, gaps=tuple(group.gaps))


def _sources(observations: Observations) -> dict[str, str]:
    """Map each file that now has the content which another file has lost to that other file."""
    journal, tree = observations.operation.journal, observations.operation.tree
    changes = [item.change for item in observations.items if not (item.is_baseline or item.git)]
    private = [*observations.private.values()]
    lost = {c.before.blob: c.path for c in changes if c.before and c.before.blob != _EMPTY}
    lost |= {c.before.digest: c.path for c in private if c.before and c.before.digest and c.before.size}
    gained = [(c.path, c.after.blob) for c in changes if c.after] + [
        (c.path, c.after.digest) for c in private if c.after
    ]
    # A journaled file is known by its blob and a private one by its digest, so a move between the two needs both.
    sizes = {c.before.size for c in private if c.before}
    has_private_target = any(change.after and change.after.digest and change.undoable for change in private)
    for change in changes if sizes or has_private_target else ():
        with contextlib.suppress(BetError, OSError):
            if has_private_target and (file := journal.file(change.before)) and file.data:
                lost[journal.copies.of_file(file).digest] = change.path
            if change.after and (found := tree.fs.stat(place := tree.absolute(change.path))) and found.size in sizes:
                gained += [(change.path, version.digest)] if (version := journal.copies.identify(place)) else []
    return {path: lost[content] for path, content in gained if lost.get(content, path) != path}


def _with_moves(operation: Operation, changes: list[Change]) -> tuple[Change, ...]:
    """Pair each new file with a removed one of the same bytes, or else of like lines, if the pairing is clear."""
    removed: dict[object, list[str]] = defaultdict(list)
    created: dict[object, list[str]] = defaultdict(list)
    for change in changes:
        if (version := change.before or change.after) and not (change.before and change.after):
            for key in {(version.blob, *change.path.split("/")[::-1][:depth]) for depth in range(4)}:
                (created if change.after else removed)[key].append(change.path)
    sources = {new[0]: removed[key][0] for key, new in created.items() if len(new) == 1 == len(removed.get(key, ()))}
    edits = _edited_moves(operation, changes, {*sources, *sources.values()}) if removed and created else {}
    sources |= {path: edit.path for path, edit in edits.items()}
    moved = set(sources.values())

    def as_half(change: Change) -> Change:
        edit = edits.get(change.path) or Change(change.path, None, None)
        return replace(change, moved_from=sources.get(change.path), added=edit.added, removed=edit.removed)

    return tuple(as_half(change) if change.path in sources or change.path in moved else change for change in changes)


def _edited_moves(operation: Operation, changes: list[Change], paired: set[str]) -> dict[str, Change]:
    """Map each file that was moved and edited to the change on its way, which has its old path."""
    from ..text.similarity import find_moves

    by_path = {change.path: change for change in changes if change.path not in paired}

    def read(path: str) -> File | None:
        with contextlib.suppress(BetError):
            change = by_path[path]
            return operation.tree.file_state(path).file if change.after else operation.journal.file(change.before)
        return None

    gone = [path for path, change in by_path.items() if not change.after]
    new = [path for path, change in by_path.items() if not (change.before or change.base)]
    return {to: compare(path, read(path), read(to)) for to, path in find_moves(gone, read, new, read).items()}
