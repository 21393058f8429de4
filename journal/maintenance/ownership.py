"""Keeping a store with its project: following one that has moved, and leaving one that has taken its path.

The check comes before the store is opened for a call, because opening it may finish an entry that was cut short,
and that writes files. Each change is one rename or one durable write under the locks, and is decided again from
the disk if another process got there first.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Generator

from .. import identity, location
from ..caller import Caller, Connection
from ..errors import BetError, WriteError
from ..identity import FolderId, Identity
from ..log.journal import Journal
from ..operation import Access
from ..project import Project
from ..store.refs import JOURNAL
from ..worktree.filesystem import RealFileSystem
from ..worktree.git_folders import git_folders_around

_TRIES = 5
_ABOUT_HISTORY = re.compile(r"\b(?:undo|redo|roll ?back|session|entry|journal)\b")


@contextlib.contextmanager
def checked(project: Project, caller: Caller, connection: Connection, access: Access) -> Generator[None]:
    """Give the root its own project's store for the block. Enter this before the store's lock, never after.

    While the root is the folder that the store remembers, this costs one stat and one small read.
    """
    if not project.has_identity:
        yield
        return
    check = _Check(project, caller)
    check.settle()
    notice = None if caller.front_end == "hook" else check.notice  # nobody sees a hook's warnings
    if notice and notice not in connection.warnings:
        connection.warnings.append(notice)
    try:
        yield
    except BetError as error:
        if error.code == "not_found" and _ABOUT_HISTORY.search(error.message):
            error.hint = " ".join(filter(None, [error.hint, notice or _where_history_may_be(project)]))
        raise
    if not project.read_only:
        with contextlib.suppress(BetError, OSError):  # the call has succeeded, and the next one tries again
            check.finish(wrote=access != "look", was_told=bool(notice) and notice not in connection.warnings)


class _Check:
    def __init__(self, project: Project, caller: Caller) -> None:
        self._project, self._caller = project, caller
        self._root, self._store = project.tree.root, project.journal.path
        self._folder: FolderId | None = None
        self._known: Identity | None = None
        self._was_empty = False
        self.notice: str | None = None

    def settle(self) -> None:
        for _ in range(_TRIES):
            self._folder, self._known = identity.folder_id(self._root), identity.read(self._store)
            self.notice = (self._known and self._known.notice) or self.notice
            if self._folder is None:
                self._was_empty = True
                return
            if (self._known and self._known.folder == self._folder) or self._step(self._folder):
                return
        raise WriteError("busy", f"Other processes keep moving the store {self._store}.", "Try again.")

    def _step(self, folder: FolderId) -> bool:
        """Deal with a root that the store does not remember. Return False if the store has to be looked at again."""
        home = os.path.dirname(self._store)
        has_journal = location.has_journal(self._root, home)
        if has_journal and not self._known and not self._is_newer_than_the_journal(folder):
            return True
        known = () if has_journal else identity.known_stores(home)
        moved = next((store for store in known if store.has_moved_to(self._root, folder)), None)
        if not has_journal and (moved is None or self._project.read_only):
            return True
        from . import stores

        try:
            if moved:
                stores.follow_move(moved, self._root)
                return False
            return self._judge(folder)
        except stores.StoreMoved:
            return False

    def _is_newer_than_the_journal(self, folder: FolderId) -> bool:
        """Say whether the root was made after the last entry. A store without an identity has only that to go by."""
        with contextlib.suppress(OSError):
            return (folder.born or 0) > os.path.getmtime(os.path.join(self._store, JOURNAL))
        return False

    def _judge(self, folder: FolderId) -> bool:
        """Keep the store for a root that was made anew, or set it aside."""
        from . import evidence, stores

        project, known = self._project, self._known
        journal = Journal(RealFileSystem(), self._store, project.tree, read_only=project.read_only)
        # The store's own lock is taken, and not the journal's, so that nothing is recovered into this folder.
        with contextlib.closing(journal), journal.store.explained(), journal.store.locked(create=False):
            if not journal.exists or identity.read(self._store) != known:
                return False
            was_seen_empty = known is not None and known.empty_folder == folder
            watched = not was_seen_empty and evidence.was_replaced_by_a_command(
                journal, self._root, folder, self._caller
            )
            if not watched and evidence.is_empty(self._root):
                self._was_empty = True
                if known and not was_seen_empty:
                    self._note(known._replace(empty_folder=folder))
                return True
            if watched or evidence.is_same_project(journal, project.tree, known):
                self._note(self._renewed(folder))
                return True
        self.notice = f"{self._root} was made anew, and has neither the git history nor the files that bet recorded."
        if project.read_only:
            self.notice += " The history shown is that of the earlier project."
            return True
        place = stores.set_aside(self._store, known, journal.revision)
        self.notice += (
            f" The earlier history was set aside. `bet stores adopt {shlex.quote(place)}` takes it back, here or "
            "wherever that project is now."
        )
        return False

    def _renewed(self, folder: FolderId) -> Identity:
        from . import evidence

        former = self._known.former_roots if self._known else ()
        return evidence.describe(self._root, folder)._replace(former_roots=former, notice=self.notice)

    def _note(self, found: Identity) -> None:
        """Replace the identity, under the store's lock. A full disk must not stop a reader, so a failure is let go."""
        if not self._project.read_only:
            with contextlib.suppress(OSError):
                self._project.journal.store.write_file(identity.FILE, found.encode())
                self._known = found

    def finish(self, *, wrote: bool, was_told: bool) -> None:
        """Remember the root if the store is new to it, or if bet has filled it. Drop a notice that was shown."""
        known, folder = self._known, self._folder
        if was_told:
            self.notice = None
        if self._was_empty:
            from . import evidence

            is_filled = self._caller.front_end != "hook" and not evidence.is_empty(self._root)
            folder = identity.folder_id(self._root) if is_filled else None
        is_new = wrote and folder is not None and (known is None or known.folder != folder)
        if not (is_new or (known and known.notice != self.notice)) or not self._project.journal.writable:
            return
        found = self._renewed(folder) if is_new and folder else known and known._replace(notice=self.notice)
        with self._project.journal.store.locked(create=False):
            if found and self._project.journal.writable and identity.read(self._store) == known:
                self._note(found)


def _is_other_checkout(place: str, root: str) -> bool:
    there, here = git_folders_around(place), git_folders_around(root)
    return bool(there and here and there.common == here.common and there.own != here.own)


def _where_history_may_be(project: Project) -> str | None:
    """Name a store that may hold the history that a call did not find."""
    from . import stores

    with contextlib.suppress(BetError, OSError):
        if found := stores.likely_history(os.path.dirname(project.journal.path), project.tree.root):
            if found.root and not found.set_aside and _is_other_checkout(found.root, project.tree.root):
                there = f"`--root {shlex.quote(found.root)}` uses it"
                return f"Another checkout of this repository has a history of its own, and {there}."
            name = found.path if found.set_aside else found.root or found.path
            what = "An earlier history was set aside" if found.set_aside else f"bet has a history for {found.root}"
            return f"{what}. If that is this project, `bet stores adopt {shlex.quote(name)}` brings it here."
    return None
