"""Adding the changes of a patch, in any format, to a plan."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ..errors import BetError, WriteError, invalid
from ..model import LINK_MODE, File
from ..text.document import Document
from ..text.splice import line_splice
from ..worktree.platform import kept_mode
from . import explain, plan_builder, staleness
from .base import EditBase, Text
from .checks import move_target, writable
from .patches import ChunkNotFound, FilePatch, LineSplice, Placement, parse_patch, place
from .plan_builder import FileDraft, PlanBuilder
from .request import check_file_count


class Patcher:
    def __init__(self, builder: PlanBuilder, views: Mapping[str, str]) -> None:
        self.base, self.builder, self.views = builder.base, builder, views

    def add(self, patch: str, default_file: str | None) -> None:
        parts = parse_patch(patch, default_file, partial(names_file, self.base))
        check_file_count(len(parts))
        for part in parts:
            if part.action == "create":
                self._create(part)
            elif part.action == "remove":
                self.builder.draft(self._removable(part)).removed = True
            else:
                self._update(part)

    def _create(self, part: FilePatch) -> None:
        path = writable(self.base, part.file, follow=False)
        if part.replaces:
            self._removable(part.replaces)
        if part.mode and stat.S_ISLNK(part.mode):
            file = File(_link_target(part.content, path), LINK_MODE)
        else:
            data = plan_builder.to_utf8(part.content, raw=True)
            file = self.base.operation.tree.new_file(data, executable=bool((part.mode or 0) & stat.S_IXUSR))
        self.builder.warnings.extend(part.warnings)
        self.builder.make(path, file, overwrite=part.replaces is not None)

    def _removable(self, part: FilePatch) -> str:
        path = writable(self.base, part.file, follow=False)
        file = self.base.file(path)
        if not part.quotes_file:
            staleness.check_whole(self.base, path, self.views.get(path))
        elif file.is_link:
            place(part, [os.fsdecode(file.data)])
        else:
            self._place(part, self.base.text(path))
        return path

    def _update(self, part: FilePatch) -> None:
        as_link = any(mode and stat.S_ISLNK(mode) for mode in (part.mode, part.old_mode))
        follow = not (as_link or part.to)
        path = (
            self.base.resolve(part.file, follow=False) if part.copy else writable(self.base, part.file, follow=follow)
        )
        file = self.base.file(path)
        if as_link and not file.is_link:
            raise WriteError("mismatch", f"The patch takes {path} for a symlink, which it is not.", "Check the patch.")
        draft = FileDraft() if part.copy else self.builder.draft(path)
        if file.is_link and part.chunks:
            lines = [os.fsdecode(file.data)]
            for item in reversed(place(part, lines).splices):
                lines[item.start : item.end] = item.lines
            draft.link = _link_target("\n".join(lines), path)
        elif part.chunks:
            draft.text = draft.text or self.base.text(path)
            placement, document = self._place(part, draft.text), draft.text.document
            for item in placement.splices:
                draft.splices.append(line_splice(document, item.start, item.end, [*map(document.encode, item.lines)]))
            draft.final_newline = placement.final_newline
        if part.mode and not file.is_link and (part.mode ^ file.mode) & stat.S_IXUSR:
            readers = (file.mode & 0o444) >> 2
            mode = file.mode | readers | stat.S_IXUSR if part.mode & stat.S_IXUSR else file.mode & ~0o111
            draft.mode = kept_mode(mode)
        if part.to and part.copy and (copy := self.builder.edited(path, draft).after):
            self.builder.make(writable(self.base, part.to, follow=False), replace(copy, owner=None), overwrite=False)
        elif part.to:
            self.builder.move(path, move_target(self.base, path, part.to))

    def _place(self, part: FilePatch, text: Text) -> Placement:
        document = text.document
        chunks = [replace(chunk, old=tuple(_as_read(document, line) for line in chunk.old)) for chunk in part.chunks]
        part = replace(part, chunks=tuple(chunks))
        try:
            placement = self._by_view(part, text) or place(part, document.texts())
        except ChunkNotFound as error:
            old, new = "\n".join(error.old), "\n".join(error.new)
            refusal = explain.missing(self.base, text, old, new, error.message, error.hint)
            if isinstance(refusal, explain.AlreadyApplied):
                refusal.is_whole_call = False
                refusal.hint = "If the patch has other parts, they were not applied. Send those without this one."
            raise refusal from None
        from_parsing = set(part.warnings)
        for warning in placement.warnings:
            (self.builder.warnings if warning in from_parsing else self.builder.loose).append(warning)
        return placement

    def _by_view(self, part: FilePatch, text: Text) -> Placement | None:
        """Place a part in the version that it was written for, and follow those lines from there."""
        if part.action != "update" or text.path not in self.views:
            return None
        view = staleness.required_view(self.base, text.path, self.views[text.path])
        if not (then := staleness.outdated(view, text)):
            return None
        try:
            placement = place(part, then.texts())
        except ChunkNotFound:  # so its numbers are of no use either
            unnumbered = tuple(replace(chunk, start=None) for chunk in part.chunks)
            return place(replace(part, chunks=unnumbered), text.document.texts())
        ranges = staleness.follow(self.base, text, view, [(item.start, item.end) for item in placement.splices])
        splices = (LineSplice(*lines, item.lines) for item, lines in zip(placement.splices, ranges, strict=True))
        return replace(placement, splices=tuple(splices))


def names_file(base: EditBase, name: str) -> bool:
    """Say whether a word above a block is a file's name. A folder's is not, since `tests` may well be a heading."""
    try:
        return base.exists(name) and base.file_state(base.resolve(name)).file is not None
    except BetError:
        return False


def _as_read(document: Document, line: str) -> str:
    """Decode a patch's line as the file is decoded. Bytes of a legacy encoding arrive as surrogate escapes."""
    if line.isascii() or not any("\udc80" <= c <= "\udcff" for c in line):
        return line
    return document.decode(plan_builder.to_utf8(line, raw=True))


def _link_target(text: str, path: str) -> bytes:
    if not text or "\0" in text:
        raise invalid(f"The patch gives the symlink {path} no usable target.", "Check the patch.")
    return plan_builder.to_utf8(text, raw=True)
