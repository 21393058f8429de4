"""Making the bundle of one session. This decides all that leaves the machine with a push.

Fields are copied by name, so one that is added to an entry later stays here until someone lists it.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from ..errors import DamagedStore, InvalidError, not_found
from ..history import gaps, revisions, shell_calls
from ..history.session_work import SessionWork, links
from ..log.reader import Query
from ..log.steps import steps_since
from ..log.tables import CallRow
from ..model import MODE_PART, MOST_NUMBERS, Change, Step, StepId, StoredEntry, Suspect, Version
from ..operation import Operation
from ..results import Gap
from ..review.sharing import StrictMasker
from ..text.document import Document
from ..worktree.repository import Repository
from . import masks
from .bundle import Bundle, Omission, Why, versions_in
from .commands import CommandFilter
from .validation import LONGEST_NAME, is_coherent, is_safe_path, shared_mode
from .withholding import Withholder

_AUTHORS_FIELDS = "tool session agent model message branch commit command description turn declarations".split()
_CALLS_FIELDS = """state session description agent model turn folder is_elsewhere since entries exit outcome tests
failures runners""".split()


def extract(operation: Operation, session: str, *, prompts: bool, exclude: Sequence[str] = ()) -> Bundle:
    operation.settle()
    operation.let_go()
    if len(session) > LONGEST_NAME or operation.journal.head() >= MOST_NUMBERS - 1:
        message = f"Only a session with an id of up to {LONGEST_NAME} characters can be published, and only from a "
        hint = "`bet export` gives its work as a patch."
        raise InvalidError("too_large", f"{message}journal of under {MOST_NUMBERS - 1:,} entries.", hint)
    return _Extractor(operation, session, prompts, exclude).bundle()


class _Extractor:
    def __init__(self, operation: Operation, session: str, prompts: bool, exclude: Sequence[str]) -> None:
        self._operation, self._journal, self._session = operation, operation.journal, session
        self._prompts, self._exclude = prompts, exclude
        self._masker, self._repository = StrictMasker(operation), Repository.around(operation.tree.root)
        self._work = SessionWork(self._journal, session)
        every = self._journal.entries(Query(session=session, uncertain=True))
        self._own = {entry.number: entry for entry in every if entry.kind not in ("baseline", "snapshot")}
        if not self._own:
            raise not_found(f"Session {session} has no entries to publish.", "Choose another from `bet sessions`.")
        self._base = next((entry.commit for entry in self._own.values() if entry.commit), None)

    def bundle(self) -> Bundle:
        bundle = self._whole()
        withholder = Withholder(self._operation, self._masker, self._repository, self._base)
        left_out, ends = withholder.reasons(bundle, self._work.entries, self._exclude), bundle.histories
        back = {p for p, why in left_out.items() if why == "stashed" and ends[p][0][1].before == ends[p][-1][1].after}
        bundle = bundle.with_paths(lambda path: None if path in back else path).without(left_out)
        lines = {path: self._masks(bundle, path, history) for path, history in bundle.histories.items()}
        bundle = bundle.with_files(lambda path, file: masks.with_lines(file, lines[path]))
        bundle = replace(bundle, masked=tuple(path for path in bundle.histories if lines[path]))
        bundle = bundle.without(
            {p: "damaged" for p, steps in bundle.histories.items() if not is_coherent(bundle, steps)}
        )
        return self._with_words(bundle)

    def _whole(self) -> Bundle:
        """Gather each changed file's history, from the session's first change to the last step that concerns it."""
        changes, contents = defaultdict[int, list[Change]](list), dict[str, bytes]()
        first = {change.path: entry.number for entry in reversed(self._work.entries) for change in entry.changes}
        for path, number in first.items():
            steps = steps_since(self._journal, path, number)
            while steps[-1].entry not in self._work.numbers and not any(
                switch.entry in self._work.numbers for switch in steps[-1].change.switches
            ):
                steps.pop()
            for entry, change in _plain(steps):
                changes[entry].append(change)
                for version in filter(None, (change.before, change.after, change.base)):
                    with contextlib.suppress(DamagedStore):
                        contents[version.blob] = contents.get(version.blob) or self._journal.blob(version.blob)
        numbers = sorted({*changes, *self._own})
        return Bundle(
            session=self._session,
            origin=self._journal.origin,
            folder=self._repository.prefix if self._repository else "",
            entries=tuple(self._entry(number, changes[number]) for number in numbers),
            contents=contents,
        )

    def _entry(self, number: int, changes: Sequence[Change]) -> StoredEntry:
        stored = self._own.get(number) or self._journal.entry(number, changes=False)
        is_own, paths = stored.session == self._session, {change.path for change in changes}
        entry = StoredEntry(
            number=number,
            time=stored.time,
            kind=stored.kind if is_own or stored.kind in ("rollback", "redo") else "outside",
            changes=tuple(c if c.moved_from in paths else replace(c, moved_from=None) for c in changes),
            flags=tuple(flag for flag in stored.flags if is_own or flag in ("git", "adapted")),
            undoes=stored.undoes,
            reverses=stored.reverses,
        )
        if is_own:
            fields = {name: getattr(stored, name) for name in (*_AUTHORS_FIELDS, "moves", "folders")}
            return replace(entry, **fields, prompt=stored.prompt if self._prompts else None)
        for one in (one for one in stored.suspects if one.session == self._session):
            suspect = Suspect(one.session, one.agent, one.role, one.since, tool=one.tool, turn=one.turn)
            return replace(entry, suspects=(suspect,), flags=(*entry.flags, "uncertain"))
        return replace(entry, message="Other work, whose author is not published" if entry.kind == "outside" else None)

    def _masks(self, bundle: Bundle, path: str, history: Sequence[tuple[int, Change]]) -> dict[bytes, bytes]:
        encoding, sources = self._operation.encoding, {path, *(c.moved_from for _, c in history if c.moved_from)}
        committed = (self._repository and self._repository.committed(self._base, source) for source in sources)
        known = set[bytes]().union(*(text.keys() for text in map(Document.of, committed) if text))
        documents = (Document.of(bundle.file(version), encoding) for version in dict.fromkeys(versions_in(history)))
        return masks.masks_for(filter(None, documents), known, self._masker)

    def _with_words(self, bundle: Bundle) -> Bundle:
        """Add the commands and the gaps, and mask all that is not a file's content."""
        omissions = [one for one in bundle.omissions if one.path in self._work.targets]
        staying = {one.path for one in bundle.omissions if one.path}
        staying.update(change.path for entry in self._own.values() for change in entry.private)
        numbers, published = {entry.number for entry in bundle.entries}, bundle.histories.keys()
        commands = CommandFilter(
            self._own.values(), staying, published, self._operation.settings.secrets, self._prompts
        )
        entries = [
            replace(
                entry,
                command=commands.shown(entry.command, entry.agent),
                undoes=tuple(number for number in entry.undoes if number in numbers),
                reverses=entry.reverses if entry.reverses in numbers else None,
            )
            for entry in bundle.entries
        ]
        rows = shell_calls.rows(self._operation, self._session)
        calls = self._masker.result(tuple(_call(at, row, commands) for at, row in enumerate(rows)))
        omissions += (one for one in self._omissions() if not (one.why == "uncertain" and one.path in published))
        root = self._operation.tree.root
        bundle = replace(bundle, entries=tuple(entries)).with_paths(self._shown)
        return replace(
            bundle,
            root=root if any(root in (call.command or "") for call in calls) else None,
            entries=tuple(map(self._masked, bundle.entries)),
            calls=calls,
            omissions=tuple(dict.fromkeys(map(self._named, omissions))),
        )

    def _shown(self, path: str) -> str | None:
        return path if is_safe_path(path.removesuffix("/")) and self._masker.name(path) == path else None

    def _named(self, one: Omission) -> Omission:
        """Keep a gap's path only if that is a plain one, and is known to be the session's business."""
        return one._replace(path=None if one.why == "uncertain" else one.path and self._shown(one.path))

    def _masked(self, entry: StoredEntry) -> StoredEntry:
        return replace(self._masker.result(replace(entry, changes=())), changes=entry.changes)

    def _omissions(self) -> Iterator[Omission]:
        """Yield the gaps that a rollback here would leave, and the private files that only it could put back."""
        operation, session, first = self._operation, self._session, min(self._own)
        turns: dict[int | None, list[StoredEntry]] = defaultdict(list)
        for entry in self._own.values():
            turns[entry.turn or next((s.turn for s in entry.suspects if s.session == session), None)].append(entry)
        for entries in turns.values():
            private = {change.path: entry for entry in entries for change in entry.private}
            for gap in gaps.tidy(gaps.of_entries(operation, entries, gaps.Undone())):
                entry = private.get(gap.path or "")
                yield Omission((entry or entries[-1]).number, self._why(gap, entry), gap.path)
        yield from [Omission(first, "elsewhere")] * bool(links(self._journal, session))
        yield from [Omission(first, "not_stored")] * bool(revisions.pruning_of(operation, session))
        yield from [Omission(max(self._own), "unrecorded")] * bool(gaps.of_session(operation, session))

    def _why(self, gap: Gap, private: StoredEntry | None) -> Why:
        if private and not private.suspects and gap.reason != "git":
            return "secret" if self._masker.hides(gap.path or "") else "private"
        return "not_stored" if gap.reason in ("kept", "conflict") else gap.reason


def _call(at: int, row: CallRow, commands: CommandFilter) -> CallRow:
    command = commands.shown(row.command, row.agent, row.entries, ran_tests=bool(row.outcome))
    call = CallRow(str(at), row.time, row.after, command=command, **{n: getattr(row, n) for n in _CALLS_FIELDS})
    # A reader cannot tell which tests a cut command ran, so its pass must not stand for those of another.
    return call._replace(outcome="unknown") if call.outcome == "passed" and command != row.command else call


def _plain(steps: Sequence[Step]) -> Iterator[tuple[int, Change]]:
    """Leave out what concerns only this machine: owners, and permissions that git would not keep."""
    new_modes = set[StepId]()
    for entry, change in steps:
        sides = {side: getattr(change, side) for side in ("before", "after", "base")}
        versions = {side: one and Version(one.blob, shared_mode(one.mode)) for side, one in sides.items()}
        switches = tuple(one for one in change.switches if one.part != MODE_PART or one.entry in new_modes)
        plain = replace(change, **versions, switches=switches, unknown=(), fetched=())
        new_modes.update([entry] * (MODE_PART in plain.parts))
        yield cast("int", entry), plain
