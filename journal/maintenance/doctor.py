"""`bet doctor`: checking a workspace's settings and store, and mending what can be mended."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Literal

from ..errors import BetError, DamagedStore
from ..location import disk_usage
from ..log.reader import Query
from ..log.records import table_of
from ..log.tables import FORGOTTEN, STATE_FILES, TABLES
from ..model import listing, now, plural
from ..operation import Operation, Runner, undoing
from ..project import Project
from ..record import repositories
from ..store import marker, pack
from ..store.refs import JOURNAL
from ..units import show_size
from ..worktree.git_open import HOW_TO_READ, open_git
from ..worktree.git_reader import unreadable
from . import logs, private, repack, stores, trigger
from .repack import Repacker, Walk
from .rewrite import REMNANTS, WAIT_SECONDS, intact_row

EXPENDABLE = (*(f"refs/{table.name}/" for table in TABLES), REMNANTS)
"""The refs that are no part of the history."""
_LOW_DISK_BYTES = 100 << 20
_START_OVER = "Restore the store from a backup, or start a new history with `bet stores remove`."


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "note", "problem"]
    message: str
    hint: str | None = None


@dataclass(frozen=True)
class Damage:
    ref: str
    name: str | None
    """The object that cannot be read. None if the ref itself is damaged, or names something that is not a row."""
    path: str | None = None
    """Set if the object is a version of a file."""


def _read_targets(operation: Operation) -> dict[str, str | None]:
    """Read every ref, the journal's first. A damaged ref has the target None."""
    refs = operation.journal.store.refs
    found: dict[str, str | None] = dict.fromkeys(sorted(refs.all(), key=lambda name: "/heads/" not in name))
    for name in found:
        with contextlib.suppress(DamagedStore):
            found[name] = refs.get(name)
    return found


def _find_damage(repacker: Repacker, refs: Mapping[str, str | None]) -> Iterator[Damage]:
    """Read every object that the refs need, and yield what cannot be read."""
    intact: set[str] = set()
    for ref, target in refs.items():
        if target is None:
            yield Damage(ref, None)
            continue
        walk = Walk(repacker.read, lenient=True)
        walk.follow(target)
        for name, path in sorted(walk.lines.items(), key=lambda item: item[1]):
            if name in intact or repacker.reader.find(name):
                intact.add(name)
            else:
                is_version = path and not path.endswith("/") and not ref.startswith(EXPENDABLE)
                yield Damage(ref, name, path if is_version else None)
        if (table := table_of(ref)) and intact.issuperset(walk.lines) and not intact_row(repacker, table, target):
            yield Damage(ref, None)


def _mend(operation: Operation, found: list[Damage]) -> None:
    """Store again each version that the working tree still has, and drop what is expendable."""
    store = operation.journal.store
    with store.odb.batch() as batch:
        for damage in found:
            with contextlib.suppress(BetError):
                file = operation.tree.file_state(damage.path).file if damage.path else None
                batch.add_file(file if file and file.version.blob == damage.name else None)
        batch.finish()
    store.wal.commit({})
    for ref in {d.ref for d in found if d.ref.startswith(EXPENDABLE) and not (d.name and store.odb.has(d.name))}:
        if (table := table_of(ref)) and table.replacement:
            operation.journal.rows(table).put(ref.rpartition("/")[2], table.replacement())
        else:
            store.refs.delete(ref)


def examine(service: Runner, *, mend: bool = False) -> Iterator[Check]:
    """Run every check. Whatever state the store is in, a failure is yielded as a problem and never raised."""
    project = service.project
    try:
        settings = project.read_settings()
        days = settings.keep / timedelta(days=1)
        yield Check("settings", "ok", f"History is kept for {days:g} days, up to {show_size(settings.max_size)}.")
        yield from (Check("settings", "note", warning) for warning in settings.warnings())
    except BetError as error:
        yield Check("settings", "problem", error.message, error.hint)
    try:
        with project.journal.store.explained():
            yield from _check_disk(project.journal.path)
            yield from service.run(_check_repositories)
            if not service.run(lambda operation: operation.journal.exists):
                yield _no_store(project)
                return
            yield from _check_files(project, mend)
            access = undoing(preview=not mend)
            yield from _report_logs(service.run(partial(logs.check, mend=mend), access), mend)
            yield from (objects := list(_check_objects(service, mend)))
            if not any(check.result == "problem" for check in objects):
                yield from service.run(lambda operation: list(_check_journal(operation)))
                yield from _report_private(service.run(partial(private.check, mend=mend), access), mend)
    except BetError as error:
        yield Check("store", "problem", error.message, _START_OVER if "bet doctor" in error.hint else error.hint)


def _check_disk(store: str) -> Iterator[Check]:
    nearest = next(folder for folder in (Path(store), *Path(store).parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        hint = "Check the permissions there, or set BET_HOME to another folder."
        yield Check("store", "problem", f"{nearest} cannot be written, so every edit is refused.", hint)
    elif (free := shutil.disk_usage(nearest).free) < _LOW_DISK_BYTES:
        hint = "Free some space. `bet stores` shows what the stores take."
        yield Check("store", "note", f"The store's disk has only {show_size(free)} free.", hint)


def _check_repositories(operation: Operation) -> list[Check]:
    found = [Check("repository", "problem", problem, HOW_TO_READ) for problem in repositories.problems(operation)]
    with unreadable():
        if not found and open_git(operation.tree.root).needs_program:
            return [Check("repository", "ok", "libgit2 cannot open the repository, so bet asks the git program.")]
    return found


def _no_store(project: Project) -> Check:
    gone = stores.abandoned(os.path.dirname(project.journal.path))
    same = [root for root in gone if os.path.basename(root) == os.path.basename(project.tree.root)]
    if not gone:
        return Check("store", "ok", f"{project.tree.root} has no store yet. The first edit makes one.")
    return Check(
        "store",
        "note",
        f"{project.tree.root} has no store yet. These roots have one, and are gone: {listing(same or gone, 3)}.",
        f"If this project was moved, run `bet stores adopt {shlex.quote((same or gone)[0])}`.",
    )


def _check_files(project: Project, mend: bool) -> Iterator[Check]:
    store = project.journal.store
    if os.name == "posix" and stat.S_IMODE(os.stat(store.path).st_mode) & 0o077:
        if mend:
            os.chmod(store.path, 0o700)
        else:
            yield Check("store", "problem", "Other users may read the store.", "Run `bet doctor --mend`.")
    if (root := marker.read(store.fs, store.path)["root"]) != project.tree.root:
        message = f"The store was being given to {root}, and that was cut short."
        yield Check("store", "note", message, f"There, run `bet stores adopt {shlex.quote(project.tree.root)}` again.")
    unfinished: Iterable[str] = ()
    for file in STATE_FILES:
        try:
            found = None if file.is_cache else project.journal.load(file)
            unfinished = found.unfinished if found and file is FORGOTTEN else unfinished
        except DamagedStore as error:
            yield Check("store", "problem", error.message, error.hint)
    for path in sorted(unfinished):
        message = f"Forgetting {path} has not finished, so copies of it may remain."
        yield Check("store", "problem", message, f"In the root, run `bet forget {shlex.quote(path)}` again.")
    if store.fs.stat(failure := store.place(trigger.FAILURE)):
        message = f"Automatic upkeep failed: {store.fs.read(failure).decode(errors='replace')}"
        yield Check("store", "problem", message, "Mend that, then run `bet gc`.")


def _check_objects(service: Runner, mend: bool) -> Iterator[Check]:
    with repack.opened(service.project.journal, WAIT_SECONDS) as repacker:
        found = list(_find_damage(repacker, service.run(_read_targets)))
        if found and mend:
            service.run(lambda operation: _mend(operation, found), "undo")
            before = {item.name or item.ref for item in found}
            found = list(_find_damage(repacker, service.run(_read_targets)))
            if mended := len(before - {item.name or item.ref for item in found}):
                yield Check("objects", "ok", f"{plural(mended, 'damaged object')} replaced or dropped.")
        unsound = [os.path.basename(stem) for stem in repacker.packs() if pack.contents(stem) is None]
    if found:
        yield from _report(found, mend, service.project.journal.store.path)
    else:
        yield Check("objects", "ok", "Every stored version can be read.")
    if unsound:
        hint = "Once the rest is mended, `bet gc` replaces it." if found else "Nothing is lost. `bet gc` replaces it."
        yield Check("objects", "problem", f"A pack fails its checksum: {listing(unsound, 3)}.", hint)


def _report(found: list[Damage], mended: bool, store: str) -> Iterator[Check]:
    problem = partial(Check, "objects", "problem")
    if broken := [item.name or item.ref for item in found if item.ref == JOURNAL and not item.path]:
        yield problem(f"The journal's own commits or trees are damaged: {listing(broken, 3)}.", _START_OVER)
    if versions := {item.name: item.path for item in found if item.path}:
        paths = sorted(set(versions.values()))
        first = "" if mended else "`bet doctor --mend` stores again any that the working tree still has. Otherwise "
        forget = (
            f"`bet forget {shlex.quote(paths[0])}` drops that file's history, and `--resume` then starts it afresh."
        )
        yield problem(f"{plural(len(versions), 'version')} of {listing(paths)} cannot be read.", first + forget)
    if expendable := sorted({item.ref.removeprefix("refs/") for item in found if item.ref.startswith(EXPENDABLE)}):
        yield problem(f"Damaged, but no part of the history: {listing(expendable, 3)}.", "Run `bet doctor --mend`.")
    for ref in {item.ref for item in found if not (item.path or item.ref.startswith((JOURNAL, *EXPENDABLE)))}:
        yield problem(f"{ref} is damaged.", f"To give it up, delete the file {os.path.join(store, ref)}.")


def _report_logs(damaged: int, mended: bool) -> Iterator[Check]:
    lines = plural(damaged, "damaged line")
    if damaged and mended:
        yield Check("commands", "ok", f"A note of the loss has replaced {lines} in the record of shell calls.")
    elif damaged:
        message = f"The record of shell calls has {lines}, so a test run may be missing from a review."
        yield Check("commands", "problem", message, "No file's history is lost. Run `bet doctor --mend`.")


def _report_private(health: private.Health, mended: bool) -> Iterator[Check]:
    if health.damaged and mended:
        yield Check("private", "ok", f"Damaged copies of {listing(health.damaged)} were taken again or dropped.")
    elif health.damaged:
        hint = "`bet doctor --mend` takes them again where the file is still the same, and drops the others."
        yield Check("private", "problem", f"Private copies of {listing(health.damaged)} are damaged.", hint)
    yield from (Check("private", "note", text) for text in health.mirrors)
    if health.size and (mended or not health.damaged):
        yield Check("private", "ok", f"Every private copy can be read: {health.copies:,}, in {show_size(health.size)}.")


def _check_journal(operation: Operation) -> Iterator[Check]:
    journal = operation.journal
    if not journal.is_index_sound():
        journal.discard_index()
        yield Check("index", "ok", "The index was damaged, and has been made anew.")
    entries = journal.count(Query()) - journal.count(Query(kinds=("baseline",)))
    yield Check(
        "store",
        "ok",
        f"{journal.path} holds {plural(entries, 'entry')} in {show_size(disk_usage(journal.path, private=False))}.",
    )
    for found in journal.staging.every():
        if (age := now() - found.start.time).days:
            message = f"{found.id} has been open for {plural(age.days, 'day')}, and no later entry can be pruned."
            yield Check("transactions", "note", message, "See `bet trx status`, then commit or abort it.")
