"""One call of one caller on one project, which begins under the journal's lock."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from .caller import Caller, Connection, new_session
from .errors import InvalidError, WriteError
from .log.open_calls import OpenCalls
from .log.tables import OPEN_CALLS
from .log.transaction import PlanOutdated
from .model import EntryDraft, Kind, now
from .plan import Plan, Write
from .project import Project
from .settings import Settings

if TYPE_CHECKING:
    from .results import Gap
    from .worktree.tree import FileState

T = TypeVar("T")
Access = Literal["look", "view", "undo", "write"]
"""look: no store is made. view: one is, if it can be. undo: the store is written, if there is one."""

Settle = Callable[["Operation", bool], None]

_COMMANDS = "cli-"
_IDLE = timedelta(minutes=30)
_LONG_DIFF = 1 << 20


def undoing(preview: bool) -> Access:
    return "look" if preview else "undo"


class Operation:
    """What the code of a call works with. Settings and open calls are read once, when they are first needed."""

    is_fetched = False
    """Whether the journal is a passing copy of one fetched session, whose work the files here may or may not have."""

    def __init__(self, project: Project, caller: Caller, connection: Connection, settle: Settle, tries: int) -> None:
        """`tries` is how often the call's work has been started before."""
        self.caller, self.connection = caller, connection
        self.tree, self.journal = project.tree, project.journal
        self.checkout, self.stores, self.watchers = project.checkout, project.stores, project.watchers
        self.project, self._settle = project, settle
        self._has_settled, self._tries = False, tries
        self.missed: list[tuple[str, Gap]] = []
        """Sessions whose latest calls could not be recorded, each with the gap that says so."""

    def settle(self, *, always: bool = False) -> None:
        """Record what open calls and failed hooks have left unrecorded. With `always`, scan even if there are none."""
        if self.journal.has_let_go:
            if always and not self._tries:
                raise PlanOutdated
        elif always or not self._has_settled:
            self._has_settled = True
            self._settle(self, always)

    def let_go(self) -> None:
        """Say that the rest of the call only reads, so that hooks and edits need not wait for it.

        If it turns out to need a scan, the work starts again, and scans here. A third try keeps the lock.
        """
        if self._tries < 2 and self.journal.exists:
            if self._tries:
                self.settle(always=True)
            self.journal.let_go()

    @property
    def recorded_root(self) -> str:
        """The root that the journal's commands ran in."""
        return self.tree.root

    @property
    def reviewed_files(self) -> Callable[[str], FileState] | None:
        """Reads the files that a review holds work against. None means that work is shown as it ended."""
        return self.tree.file_state

    def align(self) -> set[int]:
        """Fit the journal to the files before an undo, and return the entries whose work those turn out to lack.

        This workspace's own journal has followed the files all along.
        """
        return set()

    def has_masks(self, path: str) -> bool:
        """Say whether the journal's versions of a file have masks in place of some text."""
        return False

    def objection(self, write: Write) -> Gap | None:
        """Return the gap for a write that an undo has to leave out. This workspace's own history is trusted."""
        return None

    @cached_property
    def settings(self) -> Settings:
        return self.project.read_settings()

    @property
    def usable_settings(self) -> Settings:
        """The settings, or cautious defaults while they are broken. Undo has to work even then."""
        try:
            return self.settings
        except InvalidError:
            return Settings(prompts=False)

    @property
    def encoding(self) -> str | None:
        return self.usable_settings.encoding

    @cached_property
    def open_calls(self) -> OpenCalls:
        return self.journal.load(OPEN_CALLS)

    @cached_property
    def session(self) -> str:
        """The caller's session. This is the only place where it is worked out, from the best evidence to the least."""
        caller, connection = self.caller, self.connection
        announced = connection.tool_call and not caller.session and self.open_calls.announced(*connection.tool_call)
        return (
            caller.session
            or (announced and announced.session)
            or self.open_calls.enclosing_run(caller.processes)
            or (caller.front_end == "command" and self.open_calls.enclosing_call(caller.client_sessions))
            or connection.session
            or caller.default_session
            or self._session_of_recent_commands()
        )

    def _session_of_recent_commands(self) -> str:
        last = self.journal.newest_by(self.caller.agent, _COMMANDS)
        return last.session if last and last.session and now() - last.time < _IDLE else new_session(_COMMANDS)

    @property
    def trx(self) -> str | None:
        """The transaction in which the caller's edits are staged, if they are."""
        return self.connection.trx or self.caller.trx

    def warn(self, text: str) -> None:
        self.connection.warnings.append(text)

    def resolve(self, name: str, *, follow: bool = True) -> str:
        """Return the workspace path that the caller means by a name."""
        return self.tree.resolve(name, self.caller.folder, follow=follow)

    def diff_limit(self, preview: bool) -> int | None:
        """Return how long a reply's diff may be. A preview's is not cut needlessly, since no log has the rest."""
        return self.caller.reply_limit or (None if preview else _LONG_DIFF)

    def draft(self, kind: Kind, tool: str | None, message: str | None = None, session: str | None = None) -> EntryDraft:
        """Start an entry with who makes it, in which turn and on which commit. The session defaults to the caller's."""
        session, (branch, commit) = session or self.session, self.checkout.head()
        turn = self.open_calls.turns.get(session)
        return EntryDraft(
            kind=kind,
            tool=tool,
            session=session,
            agent=self.caller.agent,
            model=turn and turn.model,
            message=message,
            branch=branch,
            commit=commit,
            turn=turn and turn.number,
            prompt=turn.prompt if turn and self.usable_settings.prompts else None,
        )

    def stop_if_cancelled(self) -> None:
        """Refuse a call that its client has cancelled. Ask this only while the call has written nothing."""
        if self.connection.is_cancelled():
            raise WriteError(
                "busy", "The call was cancelled before it wrote anything.", "Send it again if you want it."
            )

    def apply(self, plan: Plan, draft: EntryDraft) -> int:
        """Carry out a plan as one entry, and return its number."""
        self.stop_if_cancelled()
        with self.journal.write() as transaction:
            return transaction.apply(plan, draft)


class Runner(Protocol):
    """The service, as seen by work that takes the lock several times, such as `gc` or a bisect."""

    project: Project
    caller: Caller

    def run(self, work: Callable[[Operation], T], access: Access = "look") -> T: ...
