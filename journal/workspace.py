"""The library's public face."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from . import spanning, undo_turns, units
from .caller import new_session, this_process
from .edits.arguments import SHAPES, ArgumentReader, list_of, string
from .edits.restore import restore
from .errors import invalid, not_found
from .history import log, net_change
from .history.select import Selection
from .history.switching import UndoOptions
from .history.turns import UNDO_TOOL
from .library import Chips, Editor, StrPath, Transaction, Views
from .operation import undoing
from .project import Project
from .results import BatchResult, LogResult, Session, Status, TrxResult, Turn, UndoResult
from .service import Service
from .share import routing
from .share.routing import reaching
from .text.gitpatch import git_patch
from .worktree.filesystem import FileSystem

if TYPE_CHECKING:  # each is imported by its method, so that a program which only edits starts quickly
    from .maintenance.gc import GcResult
    from .record.snapshot import SnapshotResult
    from .review.blame import BlameResult
    from .review.export import ExportResult
    from .review.gate import CheckResult
    from .review.looks import AcceptResult
    from .review.model import ReviewResult
    from .review.summary import SummaryResult
    from .review.verify import VerifyResult
    from .share.blame import RangeBlameResult
    from .share.fetch import FetchResult
    from .share.notes import NotesResult
    from .share.push import PushResult

_LISTS = ("command", "exclude", "fail_on", "keep")


def _several(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str | os.PathLike) else given


def _checked(method: str, **given: object) -> dict[str, Any]:
    """Check and convert arguments as a tool's are, for a method that is not a tool. Those that are None are dropped."""
    shapes = {name: list_of(string()) if name in _LISTS else SHAPES.get(name, string()) for name in given}
    return {name: "" for name in given if given[name] == ""} | ArgumentReader().fields(method, shapes, given)


class Workspace(Editor):
    """A project folder and its journal. Safe to share between threads and with other processes."""

    def __init__(
        self,
        root: StrPath | None = None,
        *,
        fs: FileSystem | None = None,
        store: StrPath | None = None,
        session: str | None = None,
        agent: str | None = None,
        read_only: bool = False,
    ) -> None:
        caller = this_process("library", agent or "library", session)
        self._session = caller.session or new_session()
        project = Project(root, fs=fs, store=store, read_only=read_only)
        self._service = Service(project, caller._replace(session=self._session))
        self.views, self.chips = Views(self._service), Chips(self._service)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    @property
    def root(self) -> str:
        return self._service.project.tree.root

    @property
    def store(self) -> str:
        """The store's git folder, which exists from the first read or edit on."""
        return self._service.project.journal.path

    @property
    def session(self) -> str:
        return self._session

    def transaction(self, message: str | None = None, *, id: str | None = None) -> Transaction:
        """Begin a transaction, or take up the open one `id`. The workspace's own edits stay outside it."""
        project, caller = self._service.project, self._service.caller
        begun = Service(project, caller).call("trx", {"action": "begin", "message": message, "id": id})
        return Transaction(Service(project, caller._replace(trx=begun.trx)), begun.trx)

    def trx(
        self,
        action: str,
        *,
        step: int | None = None,
        id: str | None = None,
        to: str | None = None,
        file: StrPath | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
    ) -> TrxResult | UndoResult:
        """The `be-trx` tool, whose steps count this session's own entries only."""
        return self._call("trx", locals())

    def log(
        self,
        file: StrPath | None = None,
        *,
        id: str | None = None,
        session: str | None = None,
        turn: int | str | None = None,
        grep: str | None = None,
        since: str | datetime | None = None,
        before: str | None = None,
        limit: int | None = None,
        all: bool = False,
        diff: bool = False,
        commands: bool = False,
    ) -> LogResult:
        """Entries, newest first. With `id`, that one and its diff, or those of a range such as `e3..e5`.

        With `commands`, the result also lists the shell calls, including those that changed nothing.
        """
        name = None if file is None else os.fspath(file)
        find = partial(log.log, file=name, id=id, session=session, since=since, before=before, limit=limit)
        grep = _checked("log", grep=grep).get("grep")
        with reaching(self._service, session, [id]) as service:
            return service.run(partial(find, turn=turn, grep=grep, all=all, diff=diff, commands=commands))

    def rollback(
        self,
        *ids: str | None,
        id: str | None = None,
        step: int | None = None,
        session: str | None = None,
        turn: int | str | None = None,
        to: str | datetime | None = None,
        since: str | datetime | None = None,
        file: StrPath | None = None,
        force: bool = False,
        skip_conflicts: bool = False,
        merge: bool = False,
        preview: bool = False,
        message: str | None = None,
    ) -> UndoResult:
        """Undo entries as `bet rollback` does, keeping later work. By default, the newest in force."""
        message = _checked("rollback", message=message).get("message")
        if None in ids:  # the `event_id` of an edit that changed nothing must not come to mean "the newest"
            raise not_found("None is not an entry: that call made none.", "Check `event_id` first.")
        names = [str(name) for name in (*ids, id) if name is not None]
        selection = Selection(names, step, session, to, since, [] if file is None else [os.fspath(file)])
        options = UndoOptions("rollback", force, preview, message, skip_conflicts=skip_conflicts, merge=merge)
        with reaching(self._service, session, [*names, to]) as service:
            return undo_turns.rollback(service, selection, turn, options)

    def undo(
        self,
        count: int = 1,
        *,
        session: str | None = None,
        file: StrPath | None = None,
        force: bool = False,
        skip_conflicts: bool = False,
        merge: bool = False,
        preview: bool = False,
        message: str | None = None,
    ) -> UndoResult:
        """Undo the newest turn that has changes in force, or `count` of them. The result names them in `turns`."""
        given = _checked("undo", session=session, file=file, message=message)
        options = UndoOptions(
            UNDO_TOOL, force, preview, given.get("message"), skip_conflicts=skip_conflicts, merge=merge
        )
        paths = [given["file"]] if "file" in given else []
        with reaching(self._service, session) as service:
            return undo_turns.undo(service, count, given.get("session"), paths, options)

    def turns(self, *, session: str | None = None, limit: int | None = None) -> tuple[Turn, ...]:
        """List the turns that have entries, of one session or of all, newest first."""
        with reaching(self._service, session) as service:
            return undo_turns.listed(service, _checked("turns", session=session).get("session"), limit)

    def redo(self, *, force: bool = False, preview: bool = False, message: str | None = None) -> UndoResult:
        """Reverse the newest rollback that has not been redone."""
        message = _checked("redo", message=message).get("message")
        options = UndoOptions("redo", force, preview, message)
        return spanning.redo(self._service, options)

    def restore(
        self, file: StrPath, *, at: str | datetime, preview: bool = False, message: str | None = None
    ) -> BatchResult:
        """Give a file, or the journal's files in a folder, the state they had at an entry, a snapshot or a time."""
        name, message = os.fspath(file), _checked("restore", message=message).get("message")
        return self._service.run(lambda operation: restore(operation, name, at, preview, message), undoing(preview))

    def diff(
        self,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        *,
        session: str | None = None,
        turn: int | str | None = None,
        since: str | datetime | None = None,
        file: StrPath | None = None,
    ) -> bytes:
        """A patch for `git apply`: from one point to another, or of a session (by default the last) or its turns."""
        what = net_change.Comparison(start, end, session, turn, since, [] if file is None else [os.fspath(file)])
        with reaching(self._service, session, [start, end]) as service:
            return service.run(
                lambda operation: b"".join(git_patch(*pair) for pair in net_change.pairs(operation, what))
            )

    def sessions(self) -> tuple[Session, ...]:
        """This workspace's own and the fetched ones, newest first."""
        return self._service.run(routing.sessions)

    def status(self) -> Status:
        from .edits.trx.actions import describe as open_transactions

        gaps = spanning.last_sessions_gaps(self._service)
        return replace(self._service.run(log.status), gaps=gaps, transactions=self._service.run(open_transactions))

    def review(
        self, session: str = "last", *, turn: int | str | None = None, patch: bool = False, new: bool = False
    ) -> ReviewResult:
        """Show a session's work and what needs attention. `patch` adds diffs, and `new` leaves out accepted work."""
        from .review.session import review

        session = _checked("review", session=session).get("session", "last")
        with reaching(self._service, session, or_newest=True) as service:
            found = service.run(lambda operation: review(operation, session, turn=turn, patch=patch, new=new))
        return spanning.with_other_workspaces(self._service, found)

    def accept(self, session: str = "last", *, to: str | datetime | None = None) -> AcceptResult:
        """Mark a session's work as reviewed: all so far, or exactly that up to an entry, a snapshot or a time."""
        from .review.looks import accept

        session = _checked("accept", session=session).get("session", "last")
        with reaching(self._service, session) as service:
            return service.run(lambda operation: accept(operation, session, to), "undo")

    def verify(
        self,
        command: Sequence[str],
        *,
        session: str | None = None,
        turn: int | str | None = None,
        keep: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
    ) -> VerifyResult:
        """Run a command in a scratch copy with all of a session's work, and then with only its test files."""
        from .review.verify import VerifyOptions, verify

        if isinstance(command, str) or not command:
            raise invalid("command must be a list of words.", 'Give the program and its arguments, as in ["pytest"].')
        given = _checked("verify", session=session, command=command, keep=_several(keep), exclude=_several(exclude))
        return verify(self._service, VerifyOptions(turn=turn, **given))

    def check(
        self,
        *,
        session: str | None = None,
        fail_on: str | Sequence[str] = (),
        since: str | datetime | None = None,
        range: str | None = None,
        new: bool = False,
    ) -> CheckResult:
        """Look for owed tests, undeclared changes and these kinds of finding. `passed` says if there are none."""
        from .review.gate import CheckOptions
        from .share.check import check

        given = _checked("check", session=session, fail_on=_several(fail_on), range=range)
        return check(self._service, CheckOptions(since=since, new=new, **given))

    @overload
    def blame(self, file: StrPath, *, start: int = 1, end: int | None = None) -> BlameResult: ...
    @overload
    def blame(self, file: StrPath | None = None, *, range: str) -> RangeBlameResult: ...
    def blame(
        self, file: StrPath | None = None, *, start: int = 1, end: int | None = None, range: str | None = None
    ) -> BlameResult | RangeBlameResult:
        """Name the entry that wrote each line of a file, or of the lines from `start` to `end`.

        With `range`, such as `main..HEAD`, do that for the lines that those git commits add, in `file` if it is given.
        """
        from .share.blame import blame_file, blame_range

        if range is None:
            lines = _checked("blame", file=file or "", start=start, end=end)
            return blame_file(self._service, lines.pop("file"), **lines)
        if (start, end) != (1, None):
            raise invalid("A range of commits has its own lines.", "Leave out start and end.")
        given = _checked("blame", file=file, range=range)
        return blame_range(self._service, given["range"], given.get("file"))

    def push(
        self,
        remote: str | None = None,
        *,
        session: str | None = None,
        prompts: bool = False,
        exclude: str | Sequence[str] = (),
        no_exclude: bool = False,
        withdraw: bool = False,
        preview: bool = False,
    ) -> PushResult:
        """Publish a session, by default the last, on a git remote, or `withdraw` it. The result says what left."""
        from .share.push import PushOptions, push

        given = _checked("push", remote=remote, session=session, exclude=_several(exclude))
        return push(
            self._service,
            PushOptions(prompts=prompts, no_exclude=no_exclude, withdraw=withdraw, preview=preview, **given),
        )

    def fetch(self, remote: str | None = None) -> FetchResult:
        """Bring the sessions that were published on a git remote. Those that are not sound are in `refused`."""
        from .share.fetch import fetch

        return fetch(self._service, _checked("fetch", remote=remote).get("remote"))

    def notes(self, range: str, *, preview: bool = False) -> NotesResult:
        """Write git notes, in git-ai's format, that say which agent wrote the lines of each commit in a range."""
        from .share.notes import notes

        return notes(self._service, _checked("notes", range=range or "")["range"], preview=preview)

    def export(
        self,
        session: str = "last",
        *,
        turn: int | str | None = None,
        format: Literal["patch", "mbox", "trace"] | None = None,
        branch: str | None = None,
        exclude: str | Sequence[str] = (),
        force: bool = False,
        stage: bool = False,
        by: Literal["entry", "turn"] = "entry",
    ) -> ExportResult:
        """Give a session's work in a `format`, by default as a patch, or make a git `branch` of it, or `stage` it.

        An mbox or a branch has a commit for each entry, or with `by` for each turn.
        """
        from .review.export import export

        given = _checked("export", session=session, branch=branch, exclude=_several(exclude))
        session, branch, patterns = given.get("session", "last"), given.get("branch"), given.get("exclude", ())
        if stage or branch is not None:
            self._service.check_writable()
        with reaching(self._service, session) as service:
            return service.run(
                lambda operation: export(operation, session, format, branch, patterns, force, turn, stage=stage, by=by)
            )

    def summary(self, *, session: str | None = None, since: str | datetime | None = None) -> SummaryResult:
        """Count what agents did, by kind, provenance, risk and file."""
        from .review.summary import summarise

        session = _checked("summary", session=session).get("session")
        return self._service.run(lambda operation: summarise(operation, session, since))

    def snapshot(self, message: str | None = None) -> SnapshotResult:
        """Record the whole tree, and mark a point to roll back to."""
        from .record.snapshot import snapshot

        message = _checked("snapshot", message=message).get("message")
        return self._service.run(lambda operation: snapshot(operation, message), "write")

    def gc(
        self, *, keep: str | timedelta | None = None, max_size: str | int | None = None, preview: bool = False
    ) -> GcResult:
        """Prune old entries and pack the store. The limits are as in the settings, unless they are given."""
        from .maintenance.gc import gc

        span = keep if keep is None or isinstance(keep, timedelta) else units.duration("0s" if keep == "0" else keep)
        size = None if max_size is None else units.size(max_size)
        if keep is not None and (span is None or span < timedelta()):
            raise invalid(f"keep cannot be {keep!r:.80}.", 'Give a duration, such as "30d".')
        if max_size is not None and size is None:
            raise invalid(f"max_size cannot be {max_size!r:.80}.", 'Give a size, such as "500MB".')
        return gc(self._service, keep=span, max_size=size, preview=preview)
