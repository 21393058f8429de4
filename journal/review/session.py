"""One session, gathered for review."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..context import Operation
from ..errors import ReadError
from ..history import log, revisions
from ..history.net_change import net_change
from ..history.select import STEP_KINDS, TargetStates, targets_to_undo
from ..log.index import Query
from ..model import StoredEntry, entry_id
from ..results import Entry
from . import marks
from .attention import concerns
from .diffs import NOT_RECORDED, NOT_SCANNED, Differ, is_scanned
from .masking import Masker
from .model import NetDiff, Review, ReviewedFile, Turn


@dataclass(frozen=True)
class ReviewData:
    """A review, and all that is needed to draw it without the store."""

    review: Review
    diffs: Mapping[str, NetDiff]
    comments: tuple[marks.Comment, ...]
    head: int
    """The journal's newest entry at the time."""


def records_of(operation: Operation, session: str) -> list[StoredEntry]:
    index = operation.store.index
    return [index.record(number) for number in reversed(index.find(Query(session=session)))]


def is_own_work(record: StoredEntry) -> bool:
    """What git did when it moved HEAD is listed with a session, but is not its work."""
    return record.kind in (*STEP_KINDS, "rollback", "redo") and "git" not in record.details.flags


def survey(operation: Operation, name: str) -> ReviewData:
    session = revisions.session_id(operation, name)
    records = records_of(operation, session)
    if not records:
        raise ReadError("not_found", f"There is no session {session[:80]!r}.", "List them with `bet sessions`.")
    masker = Masker(operation)
    work = list(filter(is_own_work, records))
    diffs = {diff.file.path: diff for diff in net_diffs(operation, work, masker)}
    entries = tuple(masker.entry(log.entry(operation, record.number)) for record in records)
    viewed, comments = marks.read(operation, session)
    files = tuple(
        ReviewedFile(
            **vars(diff.file),
            masked=diff.masked,
            viewed=viewed.get(path) == diff.fingerprint,
            notes=diff.notes,
            hunks=tuple(section.hunk for section in diff.sections),
        )
        for path, diff in diffs.items()
    )
    own = {entry_id(record.number) for record in work}
    review = Review(
        session=session,
        agent=records[0].agent,
        started=records[0].time,
        ended=records[-1].time,
        seconds=max(int((records[-1].time - records[0].time).total_seconds()), 0),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        turns=_turns(records, masker),
        attention=concerns(operation, session, [entry for entry in entries if entry.id in own], diffs),
        files=files,
        entries=entries,
        others=tuple(map(masker.entry, _others(operation, records, files))),
        warnings=tuple(revisions.pruning_of(operation, session)),
    )
    return ReviewData(review, diffs, comments, operation.store.index.head())


def first_prompts(operation: Operation) -> dict[str, str]:
    """What each session was asked, where its first entry says."""
    index, masker = operation.store.index, Masker(operation)
    prompts = {name: index.record(first, changes=False).details.prompt for name, first, *_ in index.sessions()}
    return {name: masker.text(prompt) for name, prompt in prompts.items() if prompt}


def stamp(operation: Operation, session: str) -> object:
    """Cheap to take, and the same for as long as the session's review would be."""
    store, tree = operation.store, operation.tree
    numbers = store.index.find(Query(session=session)) or [0]
    files: list[object] = []
    for path in store.index.paths("", numbers[-1], numbers[0]):
        with contextlib.suppress(OSError):
            files.append(tree.fs.stat(tree.absolute(path)))
    refs = [f"refs/{folder}/{name}" for folder in ("marks", "chips") for name in store.refs.names(folder)]
    return session, store.tip, operation.settings, files, [(ref, store.refs.get(ref)) for ref in refs]


def net_diffs(
    operation: Operation, work: Sequence[StoredEntry], masker: Masker, only: str | None = None
) -> Iterator[NetDiff]:
    """By path. A file that was moved is one diff, under its last name."""
    target_states = targets_to_undo(operation, work)
    sources = _sources(work, target_states)
    paths = (
        sorted(target_states)
        if only is None
        else [path for path in (*_trail(sources, only), only) if path in target_states]
    )
    own = {record.number for record in work}
    nets = {path: net_change(operation, path, target_states[path], own) for path in paths}
    trails: dict[str, list[str]] = {}
    for path, net in nets.items():
        trail = _trail(sources, path)
        gone = all(name in nets and not nets[name].after for name in trail)
        if trail and gone and net.after and not net.before and nets[trail[0]].before:
            trails[path] = trail
    left = {name for trail in trails.values() for name in trail}
    differ = Differ(operation, masker)
    for path, net in nets.items():
        if net.before != net.after and path not in left and only in (None, path):
            diff = differ.of_net(net, [nets[name] for name in trails.get(path, ())])
            if diff.sections:
                yield diff


def _sources(work: Sequence[StoredEntry], target_states: TargetStates) -> dict[str, str]:
    """Where each file was moved from, by moves that are in force."""
    moves = ((record.number, change) for record in work for change in record.changes)
    return {
        c.path: c.moved_from for number, c in moves if c.moved_from and (number, 0) in target_states.get(c.path, ())
    }


def _trail(sources: Mapping[str, str], path: str) -> list[str]:
    trail = [path]
    while (source := sources.get(trail[0])) and source not in trail:
        trail.insert(0, source)
    return trail[:-1]


def _turns(records: Sequence[StoredEntry], masker: Masker) -> tuple[Turn, ...]:
    grouped: dict[int, list[StoredEntry]] = {}
    for record in records:
        if record.details.turn is not None:
            grouped.setdefault(record.details.turn, []).append(record)
    return tuple(
        Turn(
            number=number,
            prompt=next((masker.text(r.details.prompt) for r in made if r.details.prompt), None),
            entries=tuple(entry_id(record.number) for record in made),
        )
        for number, made in grouped.items()
    )


def _others(operation: Operation, records: Sequence[StoredEntry], files: Sequence[ReviewedFile]) -> Iterator[Entry]:
    """Each with only those of its files that the session touched too."""
    index = operation.store.index
    own = {record.number for record in records}
    paths = {change.path for record in records for change in record.changes}
    hunks = [hunk for file in files for hunk in file.hunks]
    named = {name for hunk in hunks for name in (*hunk.changed_since, *hunk.includes)}
    numbers = {int(name[1:]) for name in named - {NOT_RECORDED, NOT_SCANNED}}
    for path in paths:
        for number, change in index.steps(path, records[0].number):
            if number < records[-1].number or any(switch.entry in own for switch in change.switches):
                numbers.add(number)
    for number in sorted(numbers - own):
        kept = index.find(Query(after=number - 1, before=number + 1))  # gc may have pruned it
        if kept and index.record(number, changes=False).kind != "baseline":
            entry = log.entry(operation, number)
            shown = tuple(f for f in entry.files if f.path in paths or f.moved_from in paths)
            if entry.kind == "outside" and not any(is_scanned(operation, file.path) for file in shown):
                entry = replace(entry, message="The file is not scanned, so the author is unknown")
            yield replace(entry, files=shown)
