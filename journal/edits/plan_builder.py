"""Gathering what a call does to each path, in any order, and turning that into writes."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from .. import syntax
from ..errors import InvalidError, WriteError, invalid
from ..log.steps import observed
from ..model import MAX_FILE_BYTES, Change, File
from ..plan import Write
from ..text.compare import compare, compare_documents
from ..text.document import Document
from ..text.splice import Splice, exact_hunks, splice, with_endings_of, with_final_newline
from ..worktree.paths import parents
from .base import EditBase, Text

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


@dataclass
class FileDraft:
    """The changes gathered so far for a file that existed before the call."""

    text: Text | None = None
    splices: list[Splice] = field(default_factory=list[Splice])
    final_newline: bool | None = None
    mode: int | None = None
    link: bytes | None = None
    """A link's new target."""
    to: str | None = None
    removed: bool = False


class PlanBuilder:
    def __init__(self, base: EditBase) -> None:
        self.base = base
        self._drafts: dict[str, FileDraft] = {}
        self.made: dict[str, File] = {}
        """The whole new content of each path that is written."""
        self._must_be_free: list[str] = []
        self.paths: dict[str, None] = {}
        """Every path named, in order."""
        self.warnings: list[str] = []
        self.loose: list[str] = []
        """The warnings about matches that were not exact."""
        self.rewritten: list[str] = []
        """The paths that `write` was given."""
        self.deleted: dict[str, list[str]] = {}
        """The text that `delete` and `remove` take out of each path."""

    def draft(self, path: str) -> FileDraft:
        self.paths[path] = None
        return self._drafts.setdefault(path, FileDraft())

    def text(self, path: str) -> Text:
        """Return the text of a file whose lines are to be edited."""
        draft = self.draft(path)
        draft.text = draft.text or self.base.text(path)
        return draft.text

    def forget_lines(self, path: str) -> None:
        """Say that a file's lines were only read, so that the call may still remove or write it."""
        self._drafts[path].text = None
        if self._drafts[path] == FileDraft():
            del self._drafts[path]

    def make(self, path: str, file: File, *, overwrite: bool = True) -> None:
        """Set the whole content of a path. Without `overwrite`, the path must be free or be freed by this call."""
        if path in self.made:
            raise _changed_twice(path)
        self.paths[path], self.made[path] = None, file
        if not overwrite:
            self._must_be_free.append(path)

    def move(self, path: str, to: str) -> None:
        if self.draft(path).to or path == to:
            raise invalid(f"{path} is moved twice, or onto itself.", "Give it one new path.")
        self.draft(path).to, self.paths[to] = to, None
        self._must_be_free.append(to)

    def writes(self) -> tuple[Write, ...]:
        """Return a write for every path named, even one that stays as it is."""
        self._check_free()
        writes = {path: self._whole_write(path, file) for path, file in self.made.items()}
        leaving: dict[str, Write] = {}
        for path, draft in self._drafts.items():
            if draft.removed and (draft.to or draft.text):
                raise _changed_twice(path)
            if (place := draft.to or path) in writes:
                raise _changed_twice(place)
            if draft.to is None:
                writes[path] = self._whole_write(path, None) if draft.removed else self.edited(path, draft)
            else:
                leaving[path] = self.edited(path, draft)
                writes[place] = self._whole_write(place, leaving[path].after)
        for path, edited in leaving.items():
            if path not in writes:
                writes[path], place = self._whole_write(path, None), self._drafts[path].to or path
                if writes[place].before.file is None:
                    writes[place] = writes[place]._replace(change=moved(writes[place].change, edited.change))
        emptied = {folder for path, write in writes.items() if not write.after for folder in parents(path)}
        for path in writes.keys() - emptied:  # a file may take a folder's place only if the call takes its files away
            self.base.refuse_special(writes[path].before)
        return tuple(writes[path] for path in self.paths)

    def _check_free(self) -> None:
        for path in self._must_be_free:
            draft = self._drafts.get(path, FileDraft())
            if self.base.file_state(path).file and not (draft.to or draft.removed):
                raise WriteError(
                    "exists", f"{path} already exists.", "Choose another path, or remove it in the same call."
                )
            if draft.removed and not draft.text:
                del self._drafts[path]  # what arrives takes its place

    def _whole_write(self, path: str, file: File | None) -> Write:
        before = self.base.file_state(path)
        _check_size(path, len(file.data) if file else 0)
        if before.file is None or file is None:
            return Write(before, file, compare(path, before.file, file))
        return Write(before, file, observed(self.base.operation.journal, path, before.file, file))

    def edited(self, path: str, draft: FileDraft) -> Write:
        before, file = self.base.file_state(path), self.base.file(path)
        after = replace(file, mode=draft.mode or file.mode, data=file.data if draft.link is None else draft.link)
        if draft.text is None:
            return Write(before, after, compare(path, file, after))
        old = draft.text.document
        splices = in_order(draft.text, draft.splices)
        _check_size(path, len(old.body) + sum(len(s.data) - (s.end - s.start) for s in splices))
        new = splice(old, splices)
        if draft.final_newline is not None:
            new = with_final_newline(new, draft.final_newline)
        after = replace(after, data=new.to_bytes())
        _check_size(path, len(after.data))
        reread = Document.of(after)
        if reread is None:
            raise WriteError("binary", f"That would make {path} a binary file.", "Write control characters as escapes.")
        if not all(item.data.isascii() for item in splices) and old.codec_is_guessed:
            self.warnings.append(
                f"{path} is not valid UTF-8. The new text was written as {old.codec}, which is a guess."
            )
        hunks = exact_hunks(old, new, splices) if reread.bom == new.bom else None
        return Write(before, after, compare_documents(path, file, after, old, new if hunks else reread, hunks))


def moved(arrival: Change, on_the_way: Change) -> Change:
    """Turn a creation into the second half of a move, which counts only the lines that changed on the way."""
    return replace(arrival, moved_from=on_the_way.path, added=on_the_way.added, removed=on_the_way.removed)


def in_order(text: Text, splices: list[Splice]) -> list[Splice]:
    """Sort splices, and refuse any that overlap. Insertions at one place keep the order in which they were given."""
    ordered = sorted(splices, key=lambda item: (item.start, item.end))
    for first, second in pairwise(ordered):
        if second.start < first.end:
            line = text.document.line_at(min(second.start, len(text.document.body))) + 1
            raise invalid(f"Two edits overlap at line {line} of {text.path}.", "Merge them into one edit.")
    return ordered


def _changed_twice(path: str) -> InvalidError:
    return invalid(f"This call changes {path} as a whole, and in another way too.", "Merge those into one edit.")


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise WriteError(
            "too_large",
            f"{path} would be {size:,} bytes, and bet handles files up to {MAX_FILE_BYTES >> 20} MiB.",
            "Split it into smaller files.",
        )


def decode_escapes(text: str) -> str:
    return re.sub(r'\\([ntr"\\])', lambda match: _ESCAPES[match[1]], text)


def has_doubled_escapes(path: str, text: str) -> bool:
    """Say whether a text was plainly escaped once too often."""
    if "\n" in text or "\\n" not in text:
        return False
    decoded = decode_escapes(text).replace("\r\n", "\n")
    if "\n" not in decoded or (syntax.parses(path, _parsable(text)) and not syntax.is_only_comment(path, text)):
        return False
    return decoded.endswith("\n") or "\n\n" in decoded or bool(syntax.parses(path, _parsable(decoded)))


def _parsable(text: str) -> str:
    return text.removeprefix("\ufeff").encode("utf-8", "replace").decode()


def new_version(base: EditBase, path: str, content: str, *, raw: bool, warnings: list[str]) -> File:
    before = base.file_state(path).file
    if not raw and has_doubled_escapes(path, content):
        content = decode_escapes(content)
        warnings.append(
            f"The text for {path} had no real newline, so its \\n escapes were decoded. `raw` prevents that."
        )
    existing = None if raw else Document.of(before, base.operation.settings.encoding)
    data = to_utf8(content, raw) if existing is None else _encoded_like(content, existing)
    return replace(before, data=data) if before else base.operation.tree.new_file(data)


def to_utf8(content: str, raw: bool) -> bytes:
    try:
        return content.encode("utf-8", "surrogateescape" if raw else "strict")
    except UnicodeEncodeError:
        raise WriteError(
            "encoding",
            "The text is not valid Unicode: it has a stray byte or half a character.",
            "Send it again as UTF-8. To copy bytes as they are, use `bet write --raw --content-file`.",
        ) from None


def _encoded_like(content: str, existing: Document) -> bytes:
    bom = existing.bom or (codecs.BOM_UTF8 if content.startswith("\ufeff") and existing.codec == "utf-8" else b"")
    document = Document(bom, existing.encode(content.removeprefix("\ufeff")))
    if not existing.bom and not existing.body.isascii():
        document = _with_original_bytes(document, existing)
    return with_endings_of(document, existing).to_bytes()


def _with_original_bytes(document: Document, existing: Document) -> Document:
    """Give each unchanged line its original bytes, even bytes that the encoding cannot decode."""
    if existing.codec == "utf-8" and "\ufffd".encode() not in document.body:
        return document
    originals = {existing.decode(key): key for key in set(existing.keys()) if not key.isascii()}
    kept: list[bytes] = []
    for line in document.lines():
        key = line.rstrip(b"\r\n")
        kept.append(originals.get(existing.decode(key), key) + line[len(key) :])
    return document.with_body(b"".join(kept))
