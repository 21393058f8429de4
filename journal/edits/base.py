"""The files that edits are planned against, and following line numbers from an older view into those files."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .. import syntax
from ..errors import ReadError, invalid, not_found
from ..history.log import label
from ..log.reader import Query
from ..log.steps import steps_since, up_to
from ..model import UNRECORDED, EntryDraft, File, Step, StepId, entry_id, listing, plural
from ..operation import Operation
from ..plan import Plan
from ..text.compare import compare
from ..text.document import Document
from ..text.merge import Conflicted, Range, carry
from ..worktree.tree import FileState
from . import views
from .views import ViewedFile

END = -1
"""As the line to insert after: the last line, whichever that is by then."""
_RANGE = re.compile(r"([0-9]{1,15})(?:-([0-9]{1,15}))?")
_ALMOST = re.compile(r"[-0-9, ]+|all", re.IGNORECASE)


class Address(NamedTuple):
    name: str
    start: int | None = None
    end: int | None = None
    whole: bool = False


@dataclass(frozen=True)
class Text:
    """A text file as it is now."""

    path: str
    file: File
    document: Document

    @property
    def length_note(self) -> str:
        """The words "a.py has 3 lines", for a message."""
        return f"{self.path} has {plural(self.document.total, 'line')}"


class EditBase:
    """The files as they are in the working tree. `StagedBase` lays a transaction's edits over them."""

    trx: str | None = None
    """The transaction in which edits are staged, if they are."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.folder = operation.caller.folder
        self._states: dict[str, FileState] = {}

    def exists(self, name: str) -> bool:
        return self.operation.tree.finds(name, self.folder)

    def address(self, file: str) -> Address:
        """Split a name such as `a.py:10-20`. If a file really has the whole name, nothing is split off."""
        name, colon, suffix = file.rpartition(":")
        if not (name and colon) or self.exists(file):
            return Address(file)
        if suffix in ("", "ALL"):
            return Address(name, whole=bool(suffix))
        if suffix == str(END):
            return Address(name, END, END)
        if numbers := _RANGE.fullmatch(suffix):
            return Address(name, int(numbers[1]), int(numbers[2] or numbers[1]))
        if _ALMOST.fullmatch(suffix) and self.exists(name):
            raise invalid(f"{suffix[:40]!r} is not a line range.", f"Write {name}:10, {name}:10-20 or {name}:ALL.")
        return Address(file)

    def resolve(self, name: str, *, follow: bool = True) -> str:
        path = self.operation.tree.resolve(name, self.folder, follow=follow)
        if not path or name.endswith(("/", "/.")):
            raise invalid(f"{name} names a folder.", "Give the path of a file.")
        return path

    def file_state(self, path: str) -> FileState:
        if path not in self._states:
            self._states[path] = self.operation.tree.file_state(path)
        return self._states[path]

    def file(self, path: str) -> File:
        state = self.file_state(path)
        if state.file:
            return state.file
        self.refuse_special(state)
        raise not_found(f"{path} does not exist in {self.operation.tree.root}.", self._suggestion(path))

    def refuse_special(self, state: FileState) -> None:
        if state.stat and not state.file:
            what = "a folder" if stat.S_ISDIR(state.stat.mode) else "a pipe, socket or device"
            raise invalid(f"{state.path} is {what}.", "Give the path of a regular file.")

    def _suggestion(self, path: str) -> str:
        from difflib import get_close_matches

        tree, (folder, slash, name) = self.operation.tree, path.rpartition("/")
        names = tree.fs.names(tree.absolute(folder))[:5000] if tree.is_folder(folder) else []
        if close := [folder + slash + found for found in get_close_matches(name, names, 3) if found != name]:
            return f"Did you mean {listing(close)}? To create the file, write it."
        return "Check the path. To create the file, write it."

    def text(self, path: str) -> Text:
        file = self.file(path)
        document = Document.of(file, self.operation.settings.encoding)
        if document is None:
            raise ReadError(
                "binary", f"{path} is a binary file, so it has no lines.", "Use a tool made for its format."
            )
        return Text(path, file, document)

    def text_at(self, file: str) -> tuple[Text, Address]:
        """Read the file that a name such as `a.py:10-20` means."""
        where = self.address(file)
        return self.text(self.resolve(where.name)), where

    def view(self, path: str, file: File) -> str:
        return views.create(self.operation, path, file)

    def path_of(self, view_id: str | None) -> str | None:
        view = views.find(self.operation, view_id or "")
        return view.path if view else None

    def history(self, view: ViewedFile) -> tuple[list[Step], StepId]:
        """Return the steps that matter for following a view, and the entry at which the view was taken."""
        journal = self.operation.journal
        landed = view.trx and journal.find(Query(kinds=("edit",), trx=view.trx, after=view.entry), 1)
        position = landed[0] - 1 if landed else view.entry  # staged lines were in no version before that
        return steps_since(journal, view.path, position + 1), position

    def is_own(self, entry: StepId) -> bool:
        """Say whether the caller's session made an entry."""
        found = self.operation.journal.entry_of(entry)
        return found is not None and found.session == self.operation.session

    def label(self, entry: StepId) -> str:
        return label(self.operation, entry)

    def recent(self, path: str, count: int) -> list[Step]:
        """Return a path's last `count` steps, oldest first."""
        journal = self.operation.journal
        return journal.steps(path, journal.nth_newest(path, count))

    def obstacle(self, plan: Plan) -> tuple[str, str] | None:
        return plan.obstacle(self.operation.tree)

    def carry(self, view: ViewedFile, file: File, ranges: Sequence[Range]) -> list[Range | Conflicted]:
        """Find where each range of a view's lines is in `file`, or else which entries changed it."""
        journal = self.operation.journal
        steps, position = self.history(view)
        earlier = [step for step in steps if step.entry <= position]
        later = [step for step in steps if step.entry > position]
        if not later:
            found = carry([], [Step(UNRECORDED, compare(view.path, view.file, file))], ranges)
        elif later[0].change.before and later[0].change.before.blob == view.file.version.blob:
            found = carry(earlier, up_to(journal, later, file), ranges)
        else:  # the journal never saw the viewed version, so first get to one that it did see
            entry, change = later[0]
            found = carry([], [Step(entry, compare(view.path, view.file, journal.file(change.after)))], ranges)
            kept = [item for item in found if not isinstance(item, Conflicted)]
            onward = iter(carry([*earlier, later[0]], up_to(journal, later, file)[1:], kept))
            found = [item if isinstance(item, Conflicted) else next(onward) for item in found]
        if view.file.data == file.data:  # whatever happened in between, it is what the agent saw
            return [old if isinstance(new, Conflicted) else new for old, new in zip(ranges, found, strict=True)]
        inferred = [step.entry for step in later if self._is_inferred(step.entry)]
        if not later or later[-1].change.after != file.version:
            inferred.append(UNRECORDED)
        return _in_same_function(view, file, ranges, found, tuple(inferred)) if inferred else found

    def _is_inferred(self, entry: StepId) -> bool:
        found = self.operation.journal.entry_of(entry)
        return found is not None and found.kind in ("outside", "native", "shell")

    def apply(self, plan: Plan, draft: EntryDraft) -> tuple[str | None, dict[str, str]]:
        """Carry out a plan. Returns the new entry's id, and a view id for each file written."""
        number = self.operation.apply(plan, draft)
        return entry_id(number), {w.path: views.view_id(w.path, w.after, number) for w in plan.writes if w.after}


def _in_same_function(
    view: ViewedFile,
    file: File,
    ranges: Sequence[Range],
    found: Sequence[Range | Conflicted],
    entries: tuple[StepId, ...],
) -> list[Range | Conflicted]:
    """Mark as conflicted each range that ended up in another function. An inferred diff can match look-alike lines."""

    def functions(version: File, spans: Iterable[Range]) -> list[str | None] | None:
        document = Document.of(version) if len(version.data) <= syntax.MAX_BYTES else None
        lines = [min(start + 1, end) for start, end in spans]
        return syntax.enclosing_names(view.path, document.text(), lines) if document else None

    then = functions(view.file, ranges)
    now = then and functions(file, (item.near if isinstance(item, Conflicted) else item for item in found))
    if not (then and now):
        return list(found)
    moved = zip(found, then, now, strict=True)
    return [
        item if old == new or isinstance(item, Conflicted) else Conflicted(entries, item) for item, old, new in moved
    ]
