"""Dealing with an entry that a crash or a failed write left unfinished."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..context import Operation
from ..errors import BetError
from ..model import Change, File, StoredEntry, Version, entry_id, listing, version_of
from ..plan import Plan, Write
from ..worktree.atomic_write import AtomicWrite, around, sweep, sync_folders
from .intent import Intent

_TRIES = 2
_LEFTOVERS = "leftovers"


def recover(operation: Operation) -> None:
    """Leave every file of an unfinished entry before it or after it, unless the tree has moved on."""
    store = operation.store
    _sweep_leftovers(operation)
    if store.intent.stage() is None:
        return
    intent = store.intent.read()
    if intent and intent.parent == store.tip:
        record = store.read_commit(intent.commit)
        if obstacle := _settle(operation, intent, record):
            _record_interruption(operation, intent, record, obstacle)
    store.sync_branch()
    forget(operation, intent)


def _settle(operation: Operation, intent: Intent, record: StoredEntry) -> str | None:
    """Gives the reason if it cannot be done. An error that lasts must not block later edits."""
    obstacle = None
    for _ in range(_TRIES):
        try:
            return None if _resolve(operation, intent, record) else "files have changed since"
        except (OSError, BetError) as error:
            if operation.store.reread_tip() != intent.parent:
                return None
            obstacle = f"of an error: {getattr(error.__cause__ or error, 'strerror', None) or error}"
    return obstacle


def _resolve(operation: Operation, intent: Intent, record: StoredEntry) -> bool:
    """Finish the entry, drop it or take it back. False if that would overwrite someone's later work."""
    tree, store = operation.tree, operation.store
    changes = _targets(intent, record)
    landed = {change.path: change for change in changes if _has_landed(operation, intent, change)}
    rest = {change.path: change for change in changes if change.path not in landed}
    if changes and not landed:
        _land(operation, intent, AtomicWrite(tree, {}, intent.token), record.folders)
        return True
    if store.intent.stage() == "intent.back":
        untouched = all(_holds(operation, path, change.before) for path, change in rest.items())
        if not untouched or _is_obstructed(operation, [replace(c, after=c.before) for c in landed.values()]):
            return False
        put_back(operation, intent, record)
        return True
    if rest and (
        not all(_is_as_landed(operation, intent, record, change) for change in landed.values())
        or not all(_is_waiting(operation, intent, change) for change in rest.values())
        or _is_obstructed(operation, list(rest.values()))
    ):
        return False
    files = {path: store.file(change.after) for path, change in rest.items()}
    try:
        _land(operation, intent, AtomicWrite(tree, files, intent.token, intent.temps), intent.prune)
    except OSError:
        if not all(_holds(operation, path, change.after) for path, change in landed.items()):
            raise
        put_back(operation, intent, record)
        return True
    store.advance(intent.commit)
    operation.notices.append(f"{entry_id(record.number)} had been cut short, and is now finished.")
    return True


def put_back(operation: Operation, intent: Intent, record: StoredEntry) -> None:
    """Give the files that an entry has already replaced their old content again."""
    operation.store.intent.move_to("intent.back")
    landed = [change for change in _targets(intent, record) if _holds(operation, change.path, change.after)]
    sweep(operation.tree, around(intent.fingerprints), intent.token)
    writer = AtomicWrite(
        operation.tree, _files(operation, {change.path: change.before for change in landed}), intent.token
    )
    writer.prepare()
    _land(operation, intent, writer, record.folders)


def forget(operation: Operation, intent: Intent | None) -> None:
    """Temp files that cannot be removed now are noted for later, so that they do not block other edits."""
    if intent and not sweep(operation.tree, folders := around(intent.fingerprints), intent.token):
        operation.store.shelf(_LEFTOVERS).put(intent.token, {"folders": folders})
    operation.store.intent.clear()


def _sweep_leftovers(operation: Operation) -> None:
    for token in operation.store.refs.names(_LEFTOVERS):
        shelf = operation.store.shelf(_LEFTOVERS)
        with contextlib.suppress(OSError):
            if (item := shelf.get(token)) and sweep(operation.tree, item.fields["folders"], token):
                shelf.drop(token)


def _targets(intent: Intent, record: StoredEntry) -> list[Change]:
    return [change for change in record.changes if change.path in intent.fingerprints]


def _holds(operation: Operation, path: str, version: Version | None) -> bool:
    """Raises if the path cannot be read: a guess could leave half an entry behind."""
    try:
        return version_of(operation.tree.file_state(path).file) == version
    except BetError as error:
        if error.code == "too_large":
            return False
        raise


def _has_landed(operation: Operation, intent: Intent, change: Change) -> bool:
    """Whether a change reached the disk, even if someone has since built on it."""
    if _holds(operation, change.path, change.after):
        return True
    temp = intent.temps.get(change.path)
    if temp is None or operation.store.intent.stage() != "intent.armed":
        return False
    return _holds(operation, temp, None) and not _holds(operation, change.path, change.before)


def _is_as_landed(operation: Operation, intent: Intent, record: StoredEntry, change: Change) -> bool:
    """Where a file was removed, only the entry's own files and folders may have appeared."""
    obstacle = operation.tree.file_state(change.path).obstacle
    own = obstacle is None or obstacle in intent.temps or obstacle in record.folders
    return own and _holds(operation, change.path, change.after)


def _is_waiting(operation: Operation, intent: Intent, change: Change) -> bool:
    """Whether a target and its temp file are as the crash left them."""
    return (
        _holds(operation, change.path, change.before)
        and operation.tree.file_state(change.path).fingerprint == intent.fingerprints[change.path]
        and (change.after is None or _holds_bytes(operation, intent.temps[change.path], change.after))
    )


def _holds_bytes(operation: Operation, path: str, version: Version) -> bool:
    """Some file systems do not keep the mode that a file was given."""
    file = operation.tree.file_state(path).file
    return file is not None and file.version.blob == version.blob


def _is_obstructed(operation: Operation, changes: Sequence[Change]) -> bool:
    writes = (Write(operation.tree.file_state(c.path), operation.store.file(c.after), c) for c in changes)
    return Plan(tuple(writes)).obstacle(operation.tree) is not None


def _land(operation: Operation, intent: Intent, writer: AtomicWrite, prune: Sequence[str]) -> None:
    """The process that was killed may not have synced its own renames."""
    writer.apply(prune)
    sync_folders(operation.tree, around(intent.fingerprints))


def _files(operation: Operation, versions: Mapping[str, Version | None]) -> dict[str, File | None]:
    files: dict[str, File | None] = {}
    for path, version in versions.items():
        file, present = operation.store.file(version), operation.tree.file_state(path).file
        files[path] = replace(file, owner=present.owner) if file and present else file
    return files


def _record_interruption(operation: Operation, intent: Intent, record: StoredEntry, obstacle: str) -> None:
    store = operation.store
    landed: list[Change] = []
    for change in _targets(intent, record):
        try:
            landed += [change] * _has_landed(operation, intent, change)
        except BetError:  # undoing a change that never landed is harmless, and missing one is not
            landed += [change] * (store.intent.stage() != "intent")
    if not landed:
        return
    # Half a move is a creation or a removal.
    paths = {change.path for change in landed}
    changes = tuple(c if c.moved_from in paths else replace(c, moved_from=None) for c in landed)
    store.advance(store.write_commit(store.tip, replace(record, kind="interrupted", changes=changes), ()))
    name = entry_id(record.number)
    operation.notices.append(
        f"{name} was cut short after changing {listing(sorted(paths))}, and could not be finished because "
        f"{obstacle}. Nothing was overwritten. `bet rollback {name}` undoes that part."
    )
