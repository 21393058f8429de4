"""Gathering the review of one session: its net change, entries, turns and concerns."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..edits.trx.actions import describe as open_transactions
from ..errors import BetError, not_found
from ..history import gaps, log, revisions, shell_calls, undo
from ..history.masking import Masker
from ..history.moves import Moves
from ..history.session_work import SessionWork, Stretch, query_for, session_of
from ..log.reader import Query
from ..log.tables import CHIPS, MARKS
from ..model import File, StoredEntry, entry_id, git_mode, listing, number_of, plural
from ..operation import Operation
from ..present import open_line
from ..results import Entry, FileChange, Gap
from ..text.document import Document
from . import marks
from .attention import concerns
from .committed import Commit
from .diffs import NOT_RECORDED, NOT_SCANNED, is_scanned, plain_diff
from .evidence import Evidence, gather_evidence
from .looks import Look
from .model import NetDiff, ReviewedFile, ReviewedTurn, ReviewResult, Section, Verdict
from .net_diffs import net_diffs
from .reading import with_aids
from .runs import qualified, verdict

_MOST_MOVES = 5


@dataclass(frozen=True)
class ReviewData:
    """A review, and all that is needed to draw it without the store."""

    review: ReviewResult
    diffs: Mapping[str, NetDiff]
    comments: tuple[marks.Comment, ...]
    head: int
    """The journal's newest entry at the time."""


def review(
    operation: Operation, name: str, *, turn: int | str | None = None, patch: bool = False, new: bool = False
) -> ReviewResult:
    """Review a session, or the turns of it that `turn` names. With `patch`, each file has its diff."""
    found = gather(operation, name, turn, new=new)
    if not patch:
        return found.review
    patches = {path: "".join(f"{line}\n" for line in plain_diff(diff)) for path, diff in found.diffs.items()}
    return replace(found.review, files=tuple(replace(file, diff=patches[file.path]) for file in found.review.files))


def reviewed(operation: Operation, name: str, turn: int | str | None = None) -> Stretch:
    """Find a session or its turns, even if they only ran commands. `last` is the last turn that edited."""
    return revisions.stretch(operation, name, turn, calls="last" not in str(turn))


def gather(operation: Operation, name: str, turn: int | str | None = None, *, new: bool = False) -> ReviewData:
    """With `new`, the work that was accepted is left out. The verdict is still that on all of the work."""
    operation.settle()
    with _naming_transactions(operation):
        stretch = reviewed(operation, name, turn)
        gatherer = _Gatherer(operation, stretch)
    operation.let_go()
    whole, look = SessionWork(operation.journal, stretch), gatherer.look
    if not (new and look.has_accepted):
        return gatherer.data(whole, new=False)
    return gatherer.data(*look.new_work(whole, stretch), verdict(gatherer.evidence(whole, [])), new=True)


@contextlib.contextmanager
def _naming_transactions(operation: Operation) -> Generator[None]:
    """If there is no session to review, say so too if its edits may only be staged."""
    try:
        yield
    except BetError as error:
        if error.code == "not_found" and (staged := open_transactions(operation)):
            error.message += f" Not yet in any file: transaction {open_line(staged[-1])}."
            error.hint = f"`bet trx status --trx {staged[-1].id}` shows it. {error.hint}"
        raise


class _Gatherer:
    def __init__(self, operation: Operation, stretch: Stretch) -> None:
        self._operation, self._journal, self._stretch = operation, operation.journal, stretch
        self._session, self._masker = session_of(stretch), Masker(operation)
        self._numbers = self._journal.find(query_for(self._journal, stretch)._replace(uncertain=True))[::-1]
        self._commands = self._masker.result(shell_calls.shell_calls(operation, stretch))
        if not (self._numbers or self._commands):
            raise not_found(f"There is no session {self._session[:80]!r}.", "List them with `bet sessions`.")
        self._shown: dict[int, Entry] = {}
        self.look = Look(operation, self._session)

    def _entry(self, stored: StoredEntry) -> Entry:
        if stored.number not in self._shown:
            self._shown[stored.number] = self._masker.entry(log.show(self._operation, stored))
        return self._shown[stored.number]

    def _agent(self, entries: Sequence[StoredEntry]) -> str | None:
        if not entries:
            return next((row.agent for row in shell_calls.rows(self._operation, self._stretch) if row.agent), None)
        first = entries[0]
        return first.agent or next((s.agent for s in first.suspects if s.session == self._session), None)

    def evidence(self, work: SessionWork, damaged: list[Gap]) -> Evidence:
        diffs = with_aids(list(net_diffs(self._operation, work, self._masker, damaged=damaged)))
        head = Commit(self._operation, self._operation.checkout.head().commit, work.entries)

        def marked(diff: NetDiff, section: Section) -> Section:
            committed, accepted = head.has(diff, section), self.look.is_accepted(work, section.target_states)
            if not (committed or accepted):
                return section
            return replace(section, hunk=replace(section.hunk, committed=committed, accepted=accepted))

        by_path = {d.file.path: replace(d, sections=tuple(marked(d, section) for section in d.sections)) for d in diffs}
        entries = list(map(self._entry, work.entries))
        return gather_evidence(self._operation, self._stretch, entries, by_path, self._commands)

    def data(self, work: SessionWork, after: int = 0, known: Verdict | None = None, *, new: bool) -> ReviewData:
        """Review some work, with the entries that came `after` one. `known` is the verdict on all of the work."""
        operation, journal, session, masker = self._operation, self._journal, self._session, self._masker
        decoded = {entry.number: entry for entry in work.entries}
        every = [decoded.get(number) or journal.entry(number) for number in self._numbers]
        listed = [entry for entry in every if entry.kind != "baseline"] or every
        spanned = [entry for entry in every if entry.number > after or entry.kind == "baseline"]
        stored_entries = [entry for entry in listed if entry.number > after]
        commands = tuple(call for call in self._commands if number_of(call.after) >= after)
        times = [item.time for item in (*stored_entries, *commands)] or [
            item.time for item in (*listed, *self._commands)
        ]
        started, ended = min(times), max(times)
        pruning, found = revisions.pruning_of(operation, self._stretch), list[Gap]()
        evidence = self.evidence(work, found)
        # An uncertain deletion is a gap here, since the net change cannot show it.
        undone = undo.foresee(operation, [entry for entry in spanned if entry.private and not entry.suspects])
        found += [*gaps.pruned(pruning), *gaps.of_session(operation, session)]
        found += gaps.of_entries(operation, spanned, undone)
        viewed, comments = marks.read(operation, session)
        files = tuple(_file(diff, viewed.get(path, ())) for path, diff in evidence.diffs.items())
        attention = masker.result(concerns(evidence))
        said = qualified(known or verdict(evidence), attention)
        if said.state == "none" and found and not files:
            said = replace(said, message=f"{said.message} That leaves out the gaps.")
        review = ReviewResult(
            session=session,
            agent=self._agent(listed),
            model=masker.result(shell_calls.model_of(operation, self._stretch)),
            verdict=masker.result(said),
            started=started,
            ended=ended,
            seconds=int((ended - started).total_seconds()),
            added=sum(file.added for file in files),
            removed=sum(file.removed for file in files),
            turns=_turns(stored_entries, masker),
            attention=attention,
            files=files,
            entries=tuple(map(self._entry, stored_entries)),
            commands=commands,
            others=tuple(map(masker.entry, _others(operation, stored_entries, files))) if stored_entries else (),
            warnings=(*pruning, *gaps.remarks(spanned), *_moved_since(operation, work, evidence.diffs)),
            private=tuple(_private(operation, undone)),
            gaps=gaps.tidy(found),
            turn=None if isinstance(self._stretch, str) else self._stretch.numbers,
            accepted=entry_id(self.look.row.accepted) if self.look.row.accepted else None,
            new=new,
            fetched=operation.is_fetched,
            transactions=tuple(t for t in open_transactions(operation) if t.session == session or t.time >= started),
        )
        return ReviewData(review, evidence.diffs, comments, journal.head())


def _file(diff: NetDiff, ticks: Container[str]) -> ReviewedFile:
    return ReviewedFile(
        **vars(diff.file),
        masked=diff.masked,
        viewed=diff.fingerprint in ticks,
        notes=diff.notes,
        definitions=diff.definitions,
        hunks=tuple(section.hunk for section in diff.sections),
    )


def _moved_since(operation: Operation, work: SessionWork, diffs: Mapping[str, NetDiff]) -> list[str]:
    """Say where the files are now that the review shows under the paths which the session knew."""
    if operation.is_fetched:
        return [] if operation.reviewed_files else _unlike_here(operation)
    moves, said = Moves(operation), list[str]()
    for path in (path for path in diffs if path in work.targets and not operation.tree.exists(path)):
        if found := moves.destination(path, max(work.authors(path).values())):
            said += [f"{path} has since been moved to {found.path}."] * found.is_certain
    rest = len(said) - _MOST_MOVES
    return [*said[:_MOST_MOVES], f"And {plural(rest, 'more file')} too."] if rest > 0 else said


def _unlike_here(operation: Operation) -> list[str]:
    """Say which files of a fetched session are not here as it left them, since the review shows them as published."""

    def content(file: File | None) -> object:
        document = Document.of(file)
        return file and (document.keys() if document else file.data, git_mode(file.mode))

    def differs(path: str) -> bool:
        with contextlib.suppress(BetError):
            return content(operation.tree.file_state(path).file) != content(journal.file(journal.version(path)))
        return True

    journal = operation.journal
    paths = list(filter(differs, journal.paths()))
    return [f"This is the work as it was published. These files differ from that here: {listing(paths)}."] * bool(paths)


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
    for path in (*journal.paths("", numbers[-1], numbers[0]), *journal.private_paths(numbers[-1])):
        with contextlib.suppress(OSError):
            files.append(tree.fs.stat(tree.absolute(path)))
    rows = [(key, table.revision(key)) for table in (journal.rows(MARKS), journal.rows(CHIPS)) for key in table.names()]
    staged, look = [chain.commits for chain in journal.staging.every()], Look(operation, session).row
    progress = look.accepted, look.parts, shell_calls.revision(operation, session)
    return session, journal.revision, operation.settings, files, rows, operation.checkout.head(), staged, progress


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
    numbers = {number_of(name) for name in named - {NOT_RECORDED, NOT_SCANNED}}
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
