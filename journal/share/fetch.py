"""`bet fetch`: bringing a remote's sessions into the store, beside the journal and never into it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ..errors import InvalidError
from ..log.tables import FETCHED, FORGOTTEN, PUSHED, FetchedRow
from ..model import PartState
from ..operation import Operation
from ..service import Service
from ..units import show_size
from ..worktree.paths import is_under
from ..worktree.repository import Repository
from . import bundle as bundles
from . import remote, validation
from .bundle import BadBundle, Bundle, NewerBundle, Why
from .catalog import Catalog
from .push import key_of
from .remote import Remote

_AT_ONCE = 25
"""How many sessions are stored under one hold of the lock, for which hooks may be waiting."""


@dataclass(frozen=True, kw_only=True)
class Refusal:
    session: str
    ref: str
    message: str
    hint: str


@dataclass(frozen=True, kw_only=True)
class FetchResult:
    remote: str
    new: tuple[str, ...]
    updated: tuple[str, ...]
    withdrawn: tuple[str, ...]
    unchanged: int
    refused: tuple[Refusal, ...]
    warnings: tuple[str, ...] = ()


class _Here(NamedTuple):
    """What a fetch needs to know of this workspace."""

    rows: Mapping[str, FetchedRow]
    """The remote's, by ref."""
    pushed: set[str]
    origin: str
    forgotten: frozenset[str]
    room: int


def fetch(service: Service, name: str | None = None) -> FetchResult:
    service.check_writable()
    root = service.project.tree.root
    with remote.opened(root, name, service.caller.folder) as there:
        if len(refs := there.refs()) > remote.MOST_SESSIONS:
            message = f"{there.name} has {len(refs):,} sessions, and bet fetches from at most {remote.MOST_SESSIONS:,}."
            raise InvalidError("too_large", message, "Withdraw old ones with `bet push --withdraw --session ID`.")
        here = service.run(partial(_look, there, refs))
        whole = (row for row in here.rows.values() if not row.refused and here.forgotten.issuperset(row.without))
        known = {row.ref for row in whole if row.commit == refs.get(row.ref)}
        wanted = {ref: commit for ref, commit in refs.items() if ref not in known and ref not in here.pushed}
        repository = Repository.around(root) if wanted else None
        stored, refused, due = list[str](), list[Refusal](), list[tuple[FetchedRow, bytes | None]]()
        for row, content, fault in _received(there, wanted, here, repository.prefix if repository else ""):
            due.append((row, content))
            stored += [row.ref] * (fault is None)
            refused += [_refusal(row, fault)] if fault else []
            if len(due) == _AT_ONCE:
                service.run(partial(_store, there, due), "write")
                due = []
    gone = [row for ref, row in here.rows.items() if ref not in refs]

    def finish(operation: Operation) -> FetchResult:
        _store(there, due, operation)
        operation.journal.rows(FETCHED).drop(*(key_of(there, row.ref) for row in gone))
        catalog = Catalog(operation)
        names = {ref: catalog.name_of(row) for ref in stored if (row := catalog.rows.get(key_of(there, ref)))}
        had = {ref for ref, row in here.rows.items() if row.content}
        return FetchResult(
            remote=there.name,
            new=tuple(name for ref, name in names.items() if ref not in had),
            updated=tuple(name for ref, name in names.items() if ref in had),
            withdrawn=tuple(row.session for row in gone if row.content),
            unchanged=len(refs) - len(stored) - len(refused),
            refused=tuple(refused),
        )

    return service.run(finish, "write" if due else "undo")


def _look(there: Remote, refs: Mapping[str, str], operation: Operation) -> _Here:
    journal, every = operation.journal, Catalog(operation).rows.values()
    pushed = journal.rows(PUSHED)
    keys = set(pushed.names())
    own = {ref: pushed.get(key) for ref in refs if keys and (key := key_of(there, ref)) in keys}
    return _Here(
        {row.ref: row for row in every if row.remote == there.name},
        {ref for ref, row in own.items() if row and row.commit == refs[ref]},
        journal.origin,
        journal.load(FORGOTTEN).paths,
        operation.settings.max_size // 2
        - sum(row.size for row in every if row.remote != there.name or row.ref in refs),
    )


def _received(
    there: Remote, wanted: Mapping[str, str], here: _Here, folder: str
) -> Iterator[tuple[FetchedRow, bytes | None, BadBundle | None]]:
    """Yield a row for each session. One that is refused keeps the copy that an earlier fetch brought."""
    room = here.room
    for ref, files in there.download(wanted) if wanted else ():
        old = here.rows.get(ref) or FetchedRow(there.name, ref, time.time())
        try:
            if isinstance(files, BadBundle):
                raise files
            validation.check(bundle := bundles.decode(*files))
            if remote.ref_for(bundle.session, bundle.origin if "@" in ref else None) != ref:
                raise BadBundle("it holds another session than the one that its ref names")
            if bundle.origin == here.origin:
                continue
            paths = [(bundle.folder + path).removeprefix(folder) for path in bundle.histories]
            without = sorted(other for other in here.forgotten if any(is_under(path, other) for path in paths))
            content = b"".join(bundles.encode(bundle := _placed(bundle, folder, here.forgotten)))
            if len(content) > room + old.size:
                raise _NoRoom(
                    f"it takes {show_size(len(content))}, and fetched sessions may fill only half of `max_size`"
                )
        except BadBundle as fault:
            yield old._replace(refused=str(fault)), None, fault
        else:
            room -= len(content) - old.size
            row = FetchedRow(there.name, ref, time.time(), wanted[ref], size=len(content), without=without)
            yield _row(row, bundle), content, None


class _NoRoom(BadBundle):
    pass


def _refusal(row: FetchedRow, fault: BadBundle) -> Refusal:
    name = remote.name_in(row.ref)
    hints: dict[object, str] = {
        NewerBundle: "Upgrade bet, and fetch again.",
        _NoRoom: "Raise that setting, or withdraw old sessions.",
    }
    hint = hints.get(
        type(fault), "Ask its author to push it again, or remove it with `bet push --withdraw --session ID`."
    )
    kept = " The copy from an earlier fetch stays." * bool(row.content)
    return Refusal(session=name, ref=row.ref, message=f"Session {name} was refused, because {fault}.{kept}", hint=hint)


def _placed(bundle: Bundle, folder: str, forgotten: frozenset[str]) -> Bundle:
    """Make a bundle's paths start at this workspace, and take out the files that it is not to hold."""

    def inside(path: str) -> str | None:
        whole = bundle.folder + path
        return whole.removeprefix(folder) or None if whole.startswith(folder) else None

    def is_forgotten(path: str | None) -> bool:
        return path is not None and any(is_under(path, other) for other in forgotten)

    if bundle.folder == folder and not forgotten:
        return bundle
    reasons: dict[str, Why] = {path: "outside" for path in bundle.histories if not inside(path)}
    reasons |= {path: "forgotten" for path in bundle.histories if is_forgotten(inside(path))}
    placed = bundle.without(reasons).with_paths(lambda path: None if is_forgotten(inside(path)) else inside(path))
    if bundle.folder == folder:
        return placed
    calls = (
        call._replace(folder=(inside(f"{call.folder}/" if call.folder else "") or "").rstrip("/"))
        for call in bundle.calls
    )
    return replace(placed, folder=folder, root=None, calls=tuple(calls))


def _row(row: FetchedRow, bundle: Bundle) -> FetchedRow:
    own = bundle.own
    states: dict[tuple[str, object, int], PartState] = {}
    for change in (change for entry in bundle.entries for change in entry.changes):
        states |= {(change.path, switch.entry, switch.part): switch.now for switch in change.switches}
    parts = ([(c.path, entry.number, part) for c in entry.changes for part in c.parts] for entry in own)
    return row._replace(
        session=bundle.session,
        origin=bundle.origin,
        agent=next((author.agent for entry in own for author in (entry, *entry.suspects) if author.agent), None),
        model=", ".join(dict.fromkeys(entry.model for entry in own if entry.model))[: validation.LONGEST_NAME] or None,
        started=own[0].time.timestamp(),
        ended=own[-1].time.timestamp(),
        numbers=[entry.number for entry in own],
        in_force=[sum(states.get(part, "on") == "on" for part in some) if some else None for some in parts],
        paths=sorted(bundle.histories),
    )


def _store(there: Remote, due: list[tuple[FetchedRow, bytes | None]], operation: Operation) -> None:
    rows = operation.journal.rows(FETCHED)
    for row, content in due:
        key = key_of(there, row.ref)
        if content is None:  # `gc` or `forget` may have removed the earlier copy meanwhile
            kept = rows.get(key) or FetchedRow(row.remote, row.ref, row.time)
            row = kept._replace(refused=row.refused)
        rows.put(key, row, content)
