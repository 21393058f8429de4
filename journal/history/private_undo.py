"""Switching changes to private files off and on. Such a file changes whole, and only if it is as the change left it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import BetError
from ..model import MAX_FILE_BYTES, PRIVATE_PART, File, Part, PartState, PrivateChange, PrivateVersion, Switch
from ..operation import Operation
from ..plan import PrivateWrite
from ..worktree.tree import FileState

if TYPE_CHECKING:
    from ..worktree.mirror import Mirror


class PrivateFile:
    """One private file, as an undo would leave it. Nothing is written."""

    def __init__(
        self, operation: Operation, path: str, parts: Mapping[Part, PartState], chosen: Container[int]
    ) -> None:
        """`chosen` are the entries that the undo is aimed at."""
        self._operation, self._journal, self._chosen = operation, operation.journal, chosen
        self.path, self.state = path, operation.tree.file_state(path, read=False)
        self._steps = self._journal.private_steps(path)
        due = {number: to for (number, part), to in parts.items() if part == PRIVATE_PART}
        self._waiting = [(n, change, "off") for n, change in reversed(self._steps) if due.get(n, "on") != "on"]
        self._waiting += [(n, change, "on") for n, change in self._steps if due.get(n) == "on"]
        self._on_disk = self.version = self._identify()
        self._file: File | None = None
        """Its content, once journaled changes have been switched too."""
        self.switches: list[Switch] = []

    def _identify(self) -> PrivateVersion | None:
        file, found = self.state.file, self.state.stat
        if not (file and found):
            return None
        sizes = (v.size for _, change, _ in self._waiting for v in (change.before, change.after) if v)
        with contextlib.suppress(OSError):
            if found.size <= MAX_FILE_BYTES or found.size in sizes:
                return self._journal.copies.identify(self._operation.tree.absolute(self.path))
        return PrivateVersion("", found.size, file.mode, file.owner)

    def switch(self, is_due: Callable[[int, bool], bool] = lambda number, is_undo: True) -> None:
        """Switch the waiting changes in turn, for as long as they are due and the file allows it."""
        start = self.version, list(self.switches)
        while self._waiting and is_due(self._waiting[0][0], self._waiting[0][2] == "off"):
            number, change, to = self._waiting[0]
            if not (self._undo(number, change) if to == "off" else self._redo(number, change)):
                self._waiting = []
                break
            self.switches.append(Switch(number, PRIVATE_PART, *(("on", "off") if to == "off" else ("off", "on"))))
            del self._waiting[0]
        version = self.version
        if version and version not in (start[0], self._on_disk) and not self._can_write(version):
            (self.version, self.switches), self._waiting = start, []

    def _can_write(self, version: PrivateVersion) -> bool:
        if version.is_repository:
            return self._mirror().can_restore(version.digest)
        return self._journal.copies.is_sound(version)

    def _mirror(self) -> Mirror:
        return self._journal.mirror(self.path.removesuffix(".git"))

    def _undo(self, number: int, change: PrivateChange) -> bool:
        if change.before and change.before.is_repository:
            if self.state.stat:
                return self._mirror().is_in(change.before.digest, self._operation.tree.absolute(self.path[:-5]))
        elif self.version != change.after:
            return self.version == change.before and not change.stale  # someone has put it back
        self.version = change.before if change.after else self._before_the_run(number, change)
        return True

    def _before_the_run(self, number: int, deletion: PrivateChange) -> PrivateVersion | None:
        """Return what a deleted file comes back as: what it was before the chosen entries began to change it.

        That reaches back only over changes which no rollback takes back by themselves, and never over someone else's.
        """
        version = deletion.before
        for entry, change in reversed([step for step in self._steps if step.entry < number]):
            made = self._journal.entry(entry, changes=False)
            if made.kind == "baseline" and not change.before:  # the file was only copied
                continue
            if entry not in self._chosen or made.suspects or change.undoable:
                break
            if change.before is None:
                return None
            if not change.stale and self._journal.copies.has(change.before):
                version = change.before
        return version

    def _redo(self, number: int, change: PrivateChange) -> bool:
        if change.before and change.before.is_repository:  # a repository is never removed
            return True
        given = (c.after for _, c in self._steps if any(switch.entry == number for switch in c.switches))
        if self.version not in (change.before, change.after, *given):
            return False
        self.version = change.after
        return True

    def as_state(self) -> FileState:
        """Return the file with its content, for journaled changes to be switched in it."""
        version = self.version
        if version == self._on_disk:
            return self._operation.tree.file_state(self.path)
        file = version and File(self._journal.copies.content(version).data, version.mode, version.owner)
        return self.state._replace(file=file)

    def give(self, file: File | None) -> None:
        self._file, self.version = file, file and self._journal.copies.of_file(file)

    def write(self, *, preview: bool) -> PrivateWrite | None:
        """Return the write that carries out the switches. Unless previewing, copy what it replaces, for a redo."""
        if not self.switches:
            return None
        before, after, copies = self._on_disk, self.version, self._journal.copies
        if before and after:
            after = replace(after, owner=before.owner)
        if not preview and before != after:
            if self._file and after == copies.of_file(self._file):
                copies.add_file(self._file)
            if before and not copies.is_sound(before):
                copies.add(self._operation.tree.absolute(self.path))
        return PrivateWrite(self.state, PrivateChange(self.path, before, after, switches=tuple(self.switches)))


def would_switch(
    operation: Operation, path: str, parts: Mapping[Part, PartState], chosen: Container[int]
) -> PrivateFile | None:
    """Work out the undo of a private file alone. Return None if the file cannot be looked at."""
    with contextlib.suppress(BetError):
        (file := PrivateFile(operation, path, parts, chosen)).switch()
        return file
    return None
