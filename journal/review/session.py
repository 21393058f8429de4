"""Gathering the review of one session: its net change, entries, turns and concerns."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import not_found
from ..history import gaps, log, revisions, undo
from ..history.masking import Masker
from ..history.moves import Moves
from ..history.session_work import SessionWork, query_for, session_of
from ..history.shell_calls import shell_calls
from ..log.reader import Query
from ..log.tables import CHIPS, MARKS
from ..model import StoredEntry, entry_id, plural
from ..operation import Operation
from ..results import Entry, FileChange, Gap
from . import marks
from .attention import concerns
from .diffs import NOT_RECORDED, NOT_SCANNED, is_scanned, plain_diff
from .evidence import gather_evidence
from .model import NetDiff, ReviewedFile, ReviewedTurn, ReviewResult
from .net_diffs import net_diffs
from .reading import with_aids
from .runs import verdict

_MOST_MOVES = 5


@dataclass(frozen=True)
class ReviewData:
    """A review, and all that is needed to draw it without the store."""

    review: ReviewResult
    diffs: Mapping[str, NetDiff]
    comments: tuple[marks.Comment, ...]
    head: int
    """The journal's newest entry at the time."""


def review(operation: Operation, name: str, *, turn: int | str | None = None, patch: bool = False) -> ReviewResult:
    """Review a session, or the turns of it that `turn` names. With `patch`, each file has its diff."""
    found = gather(operation, name, turn)
    if not patch:
        return found.review
    patches = {path: "".join(f"{line}\n" for line in plain_diff(diff)) for path, diff in found.diffs.items()}
    return replace(found.review, files=tuple(replace(file, diff=patches[file.path]) for file in found.review.files))


def gather(operation: Operation, name: str, turn: int | str | None = None) -> ReviewData:
    operation.settle()
    journal, stretch = operation.journal, revisions.stretch(operation, name, turn)
    session, work = session_of(stretch), SessionWork(journal, stretch)
    decoded = {entry.number: entry for entry in work.entries}
    numbers = journal.find(query_for(journal, stretch)._replace(uncertain=True))
    spanned = [decoded.get(number) or journal.entry(number) for number in reversed(numbers)]
    if not spanned:
        raise not_found(f"There is no session {session[:80]!r}.", "List them with `bet sessions`.")
    stored_entries = [entry for entry in spanned if entry.kind != "baseline"] or spanned
    masker, pruning, found = Masker(operation), revisions.pruning_of(operation, stretch), list[Gap]()
    diffs = {diff.file.path: diff for diff in with_aids(list(net_diffs(operation, work, masker, damaged=found)))}
    # An uncertain deletion is a gap here, since the net change cannot show it.
    undone = undo.foresee(operation, [entry for entry in spanned if entry.private and not entry.suspects])
    found += [*gaps.pruned(pruning), *gaps.of_session(operation, session), *gaps.of_entries(operation, spanned, undone)]
    entries = tuple(masker.entry(log.show(operation, stored)) for stored in stored_entries)
    viewed, comments = marks.read(operation, session)
    files = tuple(
        ReviewedFile(
            **vars(diff.file),
            masked=diff.masked,
            viewed=diff.fingerprint in viewed.get(path, ()),
            notes=diff.notes,
            definitions=diff.definitions,
            hunks=tuple(section.hunk for section in diff.sections),
        )
        for path, diff in diffs.items()
    )
    own = set(map(entry_id, work.numbers))
    commands = tuple(map(masker.shell_call, shell_calls(operation, stretch)))
    evidence = gather_evidence(operation, stretch, [entry for entry in entries if entry.id in own], diffs, commands)
    review = ReviewResult(
        verdict=verdict(evidence),
        commands=commands,
        session=session,
        agent=stored_entries[0].agent
        or next((s.agent for s in stored_entries[0].suspects if s.session == session), None),
        started=stored_entries[0].time,
        ended=stored_entries[-1].time,
        seconds=max(int((stored_entries[-1].time - stored_entries[0].time).total_seconds()), 0),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        turns=_turns(stored_entries, masker),
        attention=tuple(replace(concern, message=masker.text(concern.message)) for concern in concerns(evidence)),
        files=files,
        entries=entries,
        others=tuple(map(masker.entry, _others(operation, stored_entries, files))),
        warnings=(*pruning, *gaps.remarks(spanned), *_moved_since(operation, work, diffs)),
        private=tuple(_private(operation, undone)),
        gaps=gaps.tidy(found),
        turn=None if isinstance(stretch, str) else stretch.numbers,
    )
    return ReviewData(review, diffs, comments, journal.head())


def _moved_since(operation: Operation, work: SessionWork, diffs: Mapping[str, NetDiff]) -> list[str]:
    """Say where the files are now that the review shows under the paths which the session knew."""
    moves, said = Moves(operation), list[str]()
    for path in (path for path in diffs if path in work.targets and not operation.tree.exists(path)):
        if found := moves.destination(path, max(work.authors(path).values())):
            said += [f"{path} has since been moved to {found.path}."] * found.is_certain
    rest = len(said) - _MOST_MOVES
    return [*said[:_MOST_MOVES], f"And {plural(rest, 'more file')} too."] if rest > 0 else said


def _private(operation: Operation, undone: gaps.Undone) -> Iterator[FileChange]:
    """Yield the net change to each private file that a rollback would put back."""
    for path, before in sorted(undone.private.items()):
        if before or operation.tree.exists(path):
            change = "created" if not before else "modified" if operation.tree.exists(path) else "deleted"
            yield FileChange(path=path, change=change, added=0, removed=0, private=True)


def first_prompts(operation: Operation) -> dict[str, str]:
    """Map each session to the prompt of its first entry, masked. Sessions without one are left out."""
    journal, masker = operation.journal, Masker(operation)
    prompts = {one.id: journal.entry(one.first, changes=False).prompt for one in journal.sessions()}
    return {name: masker.text(prompt) for name, prompt in prompts.items() if prompt}


def cache_key(operation: Operation, session: str) -> object:
    """Return a value that is cheap to get, and stays the same for as long as the session's review would."""
    operation.settle()
    journal, tree = operation.journal, operation.tree
    numbers = journal.find(Query(session=session, uncertain=True)) or [0]
    files: list[object] = []
    for path in (*journal.paths("", numbers[-1], numbers[0]), *journal.private_paths(numbers[-1]), ".git/refs/heads"):
        with contextlib.suppress(OSError):
            files.append(tree.fs.stat(tree.absolute(path)))
    rows = [(key, table.revision(key)) for table in (journal.rows(MARKS), journal.rows(CHIPS)) for key in table.names()]
    return session, journal.revision, operation.settings, files, rows


def _turns(entries: Sequence[StoredEntry], masker: Masker) -> tuple[ReviewedTurn, ...]:
    grouped: dict[int, list[StoredEntry]] = {}
    for entry in entries:
        if entry.turn is not None:
            grouped.setdefault(entry.turn, []).append(entry)
    return tuple(
        ReviewedTurn(
            number=number,
            prompt=next((masker.text(r.prompt) for r in made if r.prompt), None),
            entries=tuple(entry_id(entry.number) for entry in made),
        )
        for number, made in grouped.items()
    )


def _others(operation: Operation, entries: Sequence[StoredEntry], files: Sequence[ReviewedFile]) -> Iterator[Entry]:
    """Yield other people's entries that bear on the session, each with only the files that the session touched too."""
    journal = operation.journal
    own, first = {stored.number for stored in entries}, entries[0].number
    paths = {change.path for stored in entries for change in stored.all_changes}
    hunks = [hunk for file in files for hunk in file.hunks]
    named = {name for hunk in hunks for name in (*hunk.changed_since, *hunk.includes)}
    numbers = {int(name[1:]) for name in named - {NOT_RECORDED, NOT_SCANNED}}
    for path in paths:
        for number, change in (*journal.steps(path, first), *journal.private_steps(path, first)):
            is_near = number < entries[-1].number or any(switch.entry in own for switch in change.switches)
            if is_near and isinstance(number, int):
                numbers.add(number)
    for number in sorted(numbers - own):
        if journal.has(number) and journal.entry(number, changes=False).kind != "baseline":
            entry = log.show(operation, journal.entry(number))
            is_adapted = "adapted" in entry.flags  # such an undo may have followed a file to another path
            shown = tuple(f for f in entry.files if is_adapted or f.path in paths or f.moved_from in paths)
            if entry.kind == "outside" and not any(is_scanned(operation, file.path) for file in shown):
                entry = replace(entry, message="The file is not scanned, so the author is unknown")
            yield replace(entry, files=shown)
