"""Keeping track of what an agent has yet to be told: undone work, a file that its call broke, or a reviewer's comments.

The first two are derived from the journal, and the store only notes how far each agent has been told. Nearly every hook
has nothing to say, so this module asks one question of the index and looks for one ref. The code that words a notice
is loaded on demand.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..log.reader import Query
from ..log.records import safe_key
from ..log.tables import FEEDBACK, TOLD, Told
from ..model import Kind
from ..operation import Operation

UNDO_KINDS: tuple[Kind, ...] = ("rollback", "redo", "restore")
_MOST_AGENTS = 500
_MOST_UNCHECKED = 20


class Listener(NamedTuple):
    """The agent to which a hook's output goes."""

    subagent: str | None
    folder: str | None
    """Where it works, which decides how a notice names files."""


class Inbox:
    """What one agent has yet to hear from one workspace. Use it within one operation."""

    def __init__(self, operation: Operation, listener: Listener) -> None:
        self._operation, self._journal, self._listener = operation, operation.journal, listener
        self._session, self._agents = operation.session, operation.journal.load(TOLD)
        # A subagent starts where the main agent is. What it is told, the main agent must still hear.
        self._key = f"{self._session}\n{listener.subagent}" if listener.subagent else self._session
        self._told = self._agents.get(self._key) or Told(self._agents.get(self._session, Told()).entry)

    def keep(self, entries: Sequence[int]) -> None:
        """Put off the syntax check of a call's entries, because its hook cannot tell the agent anything."""
        self._save(self._told._replace(unchecked=[*self._told.unchecked, *entries][-_MOST_UNCHECKED:]))

    def take_unchecked(self) -> Sequence[int]:
        entries = self._told.unchecked
        self._save(self._told._replace(unchecked=()))
        return entries

    def has_undos(self) -> bool:
        return bool(self._journal.find(Query(kinds=UNDO_KINDS, after=self._told.entry), 1))

    def take_undos(self) -> list[str]:
        """Return the lines that say what others have undone of the session's work, which then counts as told."""
        own = self._journal.find(Query(session=self._session, uncertain=True))
        found = own and self._journal.find(Query(kinds=UNDO_KINDS, after=max(self._told.entry, own[-1])))
        lines: list[str] = []
        if found:
            from .undone_work import describe

            lines = describe(self._operation, found[::-1], self._listener.folder)
        self._save(self._told._replace(entry=self._journal.head()))
        return lines

    def note_hook(self, *, is_prompt: bool, takes_context: bool, at_home: str = "") -> str:
        """Learn from a hook of the main agent when its client takes added context, and return that.

        `at_home` is the answer in the session's own workspace, which has seen all its prompts.
        """
        known = at_home or self._told.hears
        if self._listener.subagent or not (is_prompt or takes_context):
            return known
        if takes_context:
            hears = "prompt" if is_prompt or known == "prompt" else "call"
        else:
            hears = "call" if known == "call" else "never"
        self._save(self._told._replace(hears=hears))
        return hears

    def roots_with_comments(self, *, is_prompt: bool) -> list[str]:
        """List the workspaces whose waiting comments this hook is to tell, this one first.

        Comments go to the main agent with a prompt. They come after a call only if its client takes nothing with a
        prompt, or if the last notice had no room for them.
        """
        row = None if self._listener.subagent else self._journal.rows(FEEDBACK).get(safe_key(self._session))
        is_due = row and (is_prompt or row.begun or self._told.hears != "prompt")
        return [self._operation.tree.root, *row.elsewhere] if row and is_due else []

    def _save(self, told: Told) -> None:
        if told != self._told:
            self._told = told
            others = [item for item in self._agents.items() if item[0] != self._key]
            self._journal.save(TOLD, dict([*others, (self._key, told)][-_MOST_AGENTS:]))
