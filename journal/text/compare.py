"""Describing the difference between two files as a `Change`, and showing a change as a diff."""

from __future__ import annotations

import stat
from collections.abc import Iterable, Iterator, Sequence

from ..model import Change, File, Hunk, version_of
from .align import infer
from .diff import narrow, unified
from .document import Document
from .splice import form_changed

EMPTY = Document(b"", b"")


def compare(path: str, before: File | None, after: File | None, hunks: Sequence[Hunk] | None = None) -> Change:
    """Describe a change. Its hunks are inferred unless they are known."""
    return compare_documents(path, before, after, Document.of(before), Document.of(after), hunks)


def compare_documents(
    path: str,
    before: File | None,
    after: File | None,
    old: Document | None,
    new: Document | None,
    hunks: Sequence[Hunk] | None,
) -> Change:
    """Do as `compare` does, for a caller that has already split the files into lines."""
    versions = version_of(before), version_of(after)
    if before and after and before.is_link == after.is_link and before.data == after.data:
        return Change(path, *versions, hunks=())
    if old is None or new is None:
        return Change(path, *versions, added=(new or EMPTY).total, removed=(old or EMPTY).total)
    if hunks is None:
        hunks = infer(old.keys(), new.keys())
    shown = narrow(old, new, hunks)
    form = not hunks or form_changed(old, new, hunks)
    added, removed = sum(h.added for h in shown), sum(h.removed for h in shown)
    return Change(path, *versions, tuple(hunks), form, added, removed)


def describe(
    change: Change, before: File | None, after: File | None, context: int = 3, preferred: str | None = None
) -> Iterator[str]:
    """Yield the lines of a readable unified diff: decoded, and with a note for what lines cannot show."""
    yield f"--- a/{change.moved_from or change.path}" if before else "--- /dev/null"
    yield f"+++ b/{change.path}" if after else "+++ /dev/null"
    old, new = readable(before, preferred), readable(after, preferred)
    yield from (f"# {note}" for note in notes(before, after, old, new, form=change.form))
    if old is None or new is None:
        return
    hunks = change.hunks
    if hunks is None or before is None:
        hunks = [Hunk(0, old.total, new.total)] if old.total or new.total else []
    yield from unified(old, new, narrow(old, new, hunks), context)


def notes(
    before: File | None, after: File | None, old: Document | None, new: Document | None, *, form: bool
) -> Iterator[str]:
    """Say what lines cannot show. `old` and `new` are the files made `readable`, and `form` is as in a `Change`."""
    if before and after and before.mode != after.mode:
        yield f"mode {stat.filemode(before.mode)} -> {stat.filemode(after.mode)}"
    if old is None or new is None:
        if not (before and after and before.data == after.data):
            yield f"binary: {len(before.data) if before else 0:,} -> {len(after.data) if after else 0:,} bytes"
    elif form and before:
        yield from _form_notes(old, new)


def readable(file: File | None, preferred: str | None) -> Document | None:
    if file and file.is_link:
        return Document(b"", b"-> %b\n" % file.data)
    return Document.of(file, preferred) if file else EMPTY


def _form_notes(old: Document, new: Document) -> Iterator[str]:
    names = {b"\n": "LF", b"\r\n": "CRLF", b"\r": "CR"}
    endings = [" and ".join(sorted(names[ending] for ending in d.endings)) for d in (old, new)]
    if all(endings) and (endings[0] != endings[1] or len(old.endings) > 1):
        yield f"line endings {endings[0]} -> {endings[1]}"
    if old.bom != new.bom:
        yield "byte order mark " + ("changed" if old.bom and new.bom else "added" if new.bom else "removed")
    if old.final_newline != new.final_newline:
        yield "final newline " + ("added" if new.final_newline else "removed")


def join_within(lines: Iterable[str], limit: int | None, rest: str) -> str:
    """Join lines, stopping with the note `rest` after about `limit` characters."""
    kept: list[str] = []
    size = 0
    for line in lines:
        size += len(line) + 1
        if limit is not None and size > limit:
            kept.append(f"# ... cut here. {rest}")
            break
        kept.append(line)
    return "".join(f"{line}\n" for line in kept)
