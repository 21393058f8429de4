"""A plan: what some paths hold now, and what they are to hold. Making one changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .model import Change, File
from .text.compare import describe
from .worktree.paths import parents
from .worktree.tree import FileState, WorkTree


class Write(NamedTuple):
    before: FileState
    after: File | None
    change: Change

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def changes_file(self) -> bool:
        """A rollback can switch an entry off without changing a byte."""
        return self.change.before != self.change.after


class Plan(NamedTuple):
    writes: tuple[Write, ...]
    prune: tuple[str, ...] = ()
    """Folders to remove if the writes leave them empty."""

    @classmethod
    def pruning(cls, writes: Sequence[Write], was_made: Callable[[str], object], folders: Iterable[str] = ()) -> Plan:
        """A plan that also takes away `folders`, and those that entries made, if it leaves them empty."""
        gone = (write.path for write in writes if write.changes_file and not write.after)
        emptied = {folder for path in gone for folder in parents(path)}
        return cls(tuple(writes), tuple(sorted({*folders, *filter(was_made, emptied)})))

    def obstacle(self, tree: WorkTree) -> tuple[str, str] | None:
        """A file that cannot be made, and the file or folder in its way."""
        made = {write.path for write in self.writes if write.after}
        gone = {write.path for write in self.writes if write.before.file and not write.after}
        for write in self.writes:
            if not write.after:
                continue
            if above := next((folder for folder in parents(write.path) if folder in made), None):
                return write.path, above
            blocker = write.before.obstacle
            if blocker is None or blocker in gone:
                continue
            if not tree.is_folder(blocker) or not all(folder or path in gone for path, folder in tree.walk(blocker)):
                return write.path, blocker
        return None

    def diff(self, context: int, preferred: str | None = None) -> Iterator[str]:
        by_path = {write.path: write for write in self.writes}
        moved = {write.change.moved_from for write in self.writes}
        for write in self.writes:
            if write.changes_file and write.path not in moved:
                source = by_path.get(write.change.moved_from or write.path, write)
                yield from describe(write.change, source.before.file, write.after, context, preferred)
