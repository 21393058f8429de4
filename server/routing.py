"""Serving each call in the workspace where the agent is.

An agent can enter a linked worktree while its server keeps the root that it started with. The hook that announces
a call knows the agent's folder, and notes that folder's workspace in the journal of the server's root.

A client can also have several roots, and change them. No hook sees which of them a call goes to, so the router itself
links the parts of the session. Without that, a rollback of the session would pass over some of its work in silence.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from ..journal.edits.tool import Tool
from ..journal.errors import BetError, WriteError, invalid, not_found
from ..journal.log.open_calls import OpenTurn
from ..journal.log.tables import OPEN_CALLS
from ..journal.model import listing
from ..journal.operation import Operation
from ..journal.project import Project
from ..journal.results import Chip, Entry
from ..journal.service import Service
from ..journal.worktree.paths import inside

_PATH_KEYS = ("file", "path", "file_path", "target_file", "to", "from")
_LIST_KEYS = ("edits", "files")
_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File:|\+\+\+) (?!/dev/null)([^\t\r\n]+)", re.MULTILINE)
_CHIP = re.compile(r"\s*(?:chip://)?([0-9]{1,15})(?:/[0-9]+|\.0)?\s*")
_ENTRY = re.compile(r"\be?([0-9]{1,15})\b", re.IGNORECASE)
_REMEMBERED_CALLS = 200


class Router:
    """A server's services, one for each workspace that its agent has worked in. It takes one call at a time."""

    def __init__(self, main: Service, tell: Callable[[str], None]) -> None:
        """`tell` is given what the model should hear with the next reply."""
        self._tell = tell
        self._main, self.root = main, main.project.tree.root
        self._services = {self.root: main}
        self._agents = self.root
        """The workspace where the agent was at its last announced call."""
        self._others: Sequence[str] = ()
        """The workspaces of the client's other roots."""
        self._written: set[str] = set()
        """The workspaces that calls have written in."""
        self._undone_in: str | None = None
        """The workspace of the last rollback."""
        self._left: set[str] = set()
        """Former main workspaces that were written in, and that the present one has no link to yet."""
        self._served = deque[tuple[str, float]](maxlen=_REMEMBERED_CALLS)
        self._issuers: dict[str, set[str]] = {}
        """For each chip and entry that a reply has named, the workspaces in which that number was given out."""

    def close(self) -> None:
        for service in list(self._services.values()):
            service.close()

    def set_workspaces(self, main: str, others: Sequence[str]) -> None:
        """Follow the client's roots. A transaction that is open stays in its workspace."""
        if main != self.root:
            self._main = self._service(main)
            self._left = self._written - {self._main.project.tree.root}
            self.root = self._agents = self._main.project.tree.root
            self._tell(f"The client's roots have changed, so relative paths now start at {self.root}.")
        self._others = others

    def call(
        self,
        tool: Tool,
        name: str,
        arguments: Mapping[str, object],
        is_cancelled: Callable[[], bool],
        *,
        degraded: bool,
    ) -> object:
        """Run a tool in the workspace that the call is meant for. `name` is the tool's name as the client sent it."""
        root = self._choose(tool, name, arguments)
        self._check_numbers(root, tool, arguments)
        is_by_path = root in self._others and root != self._agents
        if is_by_path and root not in self._services:
            self._tell(f"{root} is a workspace of its own. Go on naming its files by their absolute paths.")
        if tool.name == "search" and self._others and not any(map(os.path.isabs, _paths(arguments))):
            others = listing([other for other in (self.root, *self._others) if other != root])
            self._tell(f"Only {root} was searched. For {others}, give that path as `file`.")
        service, writes = self._service(root), may_write(tool, arguments)
        for connection in (service.connection, self._main.connection):
            connection.tool_call, connection.is_cancelled = (name, arguments), is_cancelled
        if writes and not service.project.read_only:
            self._link_left(name)
            if is_by_path:
                self._join(root, self._link(root, name))
        try:
            result = service.call(tool.name, arguments, degraded=degraded)
        except BetError as error:
            self._note_numbers(root, error)
            if error.code == "stale" and "unknown" in error.message and len(self._services) > 1:
                error.message += f" This call is for {root}, and a view holds only in the workspace where it was read."
            raise
        self._note_numbers(root, result)
        if writes:
            self._written.add(root)
            self._undone_in = root if arguments.get("action") == "rollback" else self._undone_in
        return result

    def _link(self, root: str, tool: str) -> OpenTurn:
        """Note in the main workspace that the session works in another too, and return the session's turn."""
        from ..journal.record.calls import CallEvent
        from ..journal.record.recorder import Recorder

        def link(operation: Operation) -> OpenTurn:
            operation.stop_if_cancelled()
            (recorder := Recorder(operation)).link(CallEvent("", "bet", tool, roots=[root]))
            return recorder.turn

        return self._main.run(link, "write")

    def _join(self, root: str, turn: OpenTurn) -> None:
        """Take up the main workspace's session and turn in another workspace."""
        from ..journal.record.recorder import Recorder

        def join(operation: Operation) -> None:
            (recorder := Recorder(operation)).join(self.root, turn)
            recorder.start()

        (service := self._service(root)).connection.session = self._main.connection.session
        service.run(join, "write")

    def _link_left(self, tool: str) -> None:
        for root in sorted(self._left):
            turn = self._link(root, tool)
            with contextlib.suppress(BetError):  # a rollback names a workspace that is gone or unusable
                self._join(root, turn)
        self._left.clear()

    def keep_malformed(self, text: str, error: BetError) -> None:
        """Keep a request that could not be read as a chip, where the agent last was."""
        from ..journal.edits.refused import keep_malformed

        root = self._agents if self._agents in self._services else self.root
        keep_malformed(self._services[root], text, error)
        self._note_numbers(root, error)

    def _service(self, root: str) -> Service:
        if root not in self._services:
            for old, service in list(self._services.items()):
                if not (service is self._main or service.connection.trx or os.path.isdir(old)):
                    self._services.pop(old).close()
            self._services[root] = Service(Project(root, read_only=self._main.project.read_only), self._main.caller)
        return self._services[root]

    def _choose(self, tool: Tool, name: str, arguments: Mapping[str, object]) -> str:
        is_announced = self._read_announcement(name, arguments)
        staging = next((root for root, service in self._services.items() if service.connection.trx), None)
        if staging and tool.name == "trx":
            return staging
        if self._agents != self.root and not os.path.isdir(self._agents):
            gone, self._agents = self._agents, self.root
            if is_announced:
                raise not_found(f"The agent's workspace {gone} is gone.", "Change to a folder that exists.")
        has_choice = self._others or self._agents != self.root
        roots = {self._holder(path) for path in _paths(arguments)} if has_choice else set[str]()
        if len(roots) > 1:
            raise invalid(
                f"This call names files in two workspaces, {' and '.join(sorted(roots)[:2])}.",
                f"Make one call for each. Relative paths start at {self._agents}.",
            )
        root = roots.pop() if roots else self._agents
        if tool.name == "trx":
            root = self._for_undo(root, arguments)
        is_listing = tool.name == "insert-chip" and not arguments
        if staging and root != staging and not (tool.read_only or is_listing):
            raise WriteError(
                "conflict",
                f"Transaction {self._services[staging].connection.trx} is open in {staging}, and this edit is for "
                f"another workspace, {root}.",
                "Commit or abort the transaction, then send the edit again.",
            )
        return root

    def _for_undo(self, root: str, arguments: Mapping[str, object]) -> str:
        """Send a redo after its rollback. Refuse to undo "the newest edits" if they may be in another root."""
        action, is_named = arguments.get("action"), any(map(arguments.get, ("id", "to", "file")))
        elsewhere = sorted(self._written.intersection(self._others) - {root})
        if action == "rollback" and elsewhere and not is_named:
            raise invalid(
                f"This call is for {root}, but you have also made changes in {listing(elsewhere)}.",
                "Give the absolute path of the workspace that you mean as `file`.",
            )
        return self._undone_in if action == "redo" and self._undone_in and self._undone_in in elsewhere else root

    def _read_announcement(self, name: str, arguments: Mapping[str, object]) -> bool:
        """Learn where the agent is from the hook that announced a call, and say whether one did.

        The file is replaced atomically, so no lock is needed. Each announcement counts once, so that equal calls
        from two worktrees do not both land in one.
        """
        notes = self._main.project.journal.load(OPEN_CALLS)
        notes.calls = [call for call in notes.calls if (call.id, call.time) not in self._served]
        if call := notes.announced(name, arguments):
            self._served.append((call.id, call.time))
            self._agents = call.workspace or self.root
        return call is not None

    def _holder(self, name: str) -> str:
        """Return the workspace that a path means. The agent's own refuses a path that lies in none."""
        name = name.removeprefix("file://")
        name = os.path.expanduser(name) if name.startswith("~/") else name
        if not os.path.isabs(name) or "\0" in name:
            return self._agents
        real = os.path.join(os.path.realpath(os.path.dirname(name)), os.path.basename(name))
        holders = (root for root in (self._agents, self.root, *self._others) if inside(root, real) is not None)
        return max(holders, key=len, default=self._agents)

    def _note_numbers(self, root: str, reply: object) -> None:
        """Remember which workspace a reply's chip and entry are in. A listing settles what its numbers mean."""
        if chip := getattr(reply, "chip", None):
            self._issuers.setdefault(f"chip {chip}", set()).add(root)
        if entry := getattr(reply, "event_id", None):
            self._issuers.setdefault(f"entry {entry}", set()).add(root)
        for kind, field in (("chip", "chips"), ("entry", "entries")):
            for item in getattr(reply, field, ()):
                if isinstance(item, Chip | Entry):
                    self._issuers[f"{kind} {item.id}"] = {root}

    def _check_numbers(self, root: str, tool: Tool, arguments: Mapping[str, object]) -> None:
        """Refuse a chip or an entry that may be another workspace's, since each workspace counts from 1."""
        names: list[str] = []
        if chip := _CHIP.fullmatch(str(arguments.get("chip", arguments.get("from", "")))):
            names, lister = [f"chip {int(chip[1])}"], "insert-chip with no arguments"
        else:
            lister = "log"
            if tool.name == "trx" and arguments.get("action") == "rollback":
                point = _ENTRY.fullmatch(str(arguments.get("to", "")))
                numbers = _ENTRY.findall(str(arguments.get("id", ""))) + ([point[1]] if point else [])
                names = [f"entry e{int(number)}" for number in numbers]
        for name in names:
            if others := sorted(self._issuers.get(name, set()) - {root}):
                raise invalid(
                    f"This call is for {root}, but {name} was given out in {others[0]}, and each workspace has its "
                    "own numbers.",
                    f"If you mean the one here, check it with be-{lister}, then repeat the call. "
                    "Otherwise change to the other workspace first, or give an absolute path in it as `file`.",
                )


def may_write(tool: Tool, arguments: Mapping[str, object]) -> bool:
    """Say whether a call is meant to change something. The arguments have not been checked yet."""
    is_looking = not arguments or arguments.get("action") == "status" or arguments.get("preview") in (True, "true")
    return not (tool.read_only or is_looking)


def _paths(arguments: Mapping[str, object]) -> Iterator[str]:
    """Yield the paths that a call names. The arguments have not been checked yet, so they may have any shape."""
    for key in _PATH_KEYS:
        if isinstance(value := arguments.get(key), str) and value and not (key == "from" and _CHIP.fullmatch(value)):
            yield value
    if isinstance(glob := arguments.get("glob"), str) and os.path.isabs(glob):
        yield glob
    if isinstance(patch := arguments.get("patch"), str):
        yield from _PATCHED.findall(patch)
    for key in _LIST_KEYS:
        items = arguments.get(key)
        if isinstance(items, str):
            with contextlib.suppress(ValueError, RecursionError):
                items = json.loads(items)
        for item in cast("list[object]", items) if isinstance(items, list) else [items]:
            if isinstance(item, dict):
                yield from _paths(cast("dict[str, object]", item))
            elif isinstance(item, str) and isinstance(items, list):
                yield item
            elif item:
                yield "."  # what cannot be read here may hold a relative path
