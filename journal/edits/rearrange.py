"""Deleting a definition by name, and moving a definition or some lines to another place."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from .. import syntax
from ..errors import WriteError, invalid
from ..model import listing
from ..plan import Write
from ..syntax import ScopeRange
from ..syntax.reindent import Reindenter, step_of
from ..text.document import Document, text_of
from ..text.merge import Range
from ..text.splice import Splice, line_offset, line_splice, splice
from . import checks, explain, targets
from .base import Text
from .destination import Destination, Spot
from .locate import Locator
from .plan_builder import PlanBuilder, in_order
from .request import Edit, Naming
from .spacing import Arrival, depth, tidy_splices

_STEPS = (b"\t", b"  ", b"    ")


@dataclass
class _Move:
    source: Text
    lines: Range
    """The lines that leave the source."""
    scope: ScopeRange | None
    edit: Edit
    naming: Naming
    edited: Text
    edited_lines: Range
    """The source and those lines, once the call's other edits inside them are made."""


class Rearranger:
    """Gathers a call's moves and deletions, which can be spaced only once all its other edits are known."""

    def __init__(self, builder: PlanBuilder, views: Mapping[str, str]) -> None:
        self._builder, self._base, self._views = builder, builder.base, views
        self._removed: dict[str, list[Range]] = defaultdict(list)
        """The definitions that leave each path."""
        self._moves: dict[str, list[_Move]] = defaultdict(list)
        """The moves into each path."""
        self._deletions: list[_Move] = []
        self._step, self._outline = cache(_step), cache(_outline)

    def delete(self, text: Text, edit: Edit, lines: Range, naming: Naming) -> None:
        self._removed[text.path].append(lines)
        self._deletions.append(_Move(text, lines, _definition(text, edit), edit, naming, text, lines))

    def move(self, text: Text, edit: Edit, lines: Range, naming: Naming) -> None:
        path = checks.writable(self._base, self._base.address(edit.to or "").name)
        self._builder.paths[path] = None
        self._moves[path].append(_Move(text, lines, _definition(text, edit), edit, naming, text, lines))

    def finish(self) -> None:
        builder, moves = self._builder, [move for moves in self._moves.values() for move in moves]
        for move in (*self._deletions, *moves):
            with move.naming():
                _check_nothing_attaches(move, builder.draft(move.source.path).splices)
        for move in moves:
            self._take_edits_along(move)
        for path, source in {move.source.path: move.source for move in moves}.items():
            draft, own = builder.draft(path), [move for move in moves if move.source.path == path]
            in_order(source, [line_splice(source.document, *move.lines, []) for move in own])
            if (draft.removed or path in builder.made) and not (draft.to or draft.splices or path in self._removed):
                builder.forget_lines(path)  # the call removes or rewrites what is left of the file
                continue
            self._removed[path] += (move.lines for move in own if move.scope)
            draft.splices += (line_splice(source.document, *move.lines, []) for move in own if not move.scope)
        for path in dict.fromkeys([*self._removed, *self._moves]):
            if path in self._removed or (path not in builder.made and self._base.file_state(path).file):
                builder.draft(path).splices += self._splices(builder.text(path), builder.draft(path).splices, False)
            else:
                self._fill_new(path)

    def _take_edits_along(self, move: _Move) -> None:
        """Make the call's edits inside some moving lines part of the move."""
        source, draft = move.source, self._builder.draft(move.source.path)
        start, end = (line_offset(source.document, line) for line in move.lines)
        if inside := in_order(source, [s for s in draft.splices if start <= s.start < end and start < s.end <= end]):
            draft.splices = [item for item in draft.splices if item not in inside]
            last, body = inside[-1], source.document.body
            if last.end == end and not (body[start : last.start] + last.data or b"\n").endswith((b"\n", b"\r")):
                inside[-1] = last._replace(data=last.data + source.document.ending(0))  # or it would join the next line
            document = splice(source.document, inside)
            move.edited = replace(source, document=document)
            move.edited_lines = move.lines[0], move.lines[1] + document.total - source.document.total

    def _fill_new(self, path: str) -> None:
        builder, first = self._builder, self._moves[path][0]
        self._base.refuse_special(self._base.file_state(path))
        ending = first.source.document.ending(0)
        header = _header(first.source, path) if first.scope else []
        file = builder.made.get(path) or self._base.operation.tree.new_file(b"".join(line + ending for line in header))
        document = Document.of(file, self._base.operation.settings.encoding) or Document(b"", b"")
        document.usual_ending = ending
        splices = sorted(self._splices(Text(path, file, document), [], True), key=lambda item: item[:2])
        builder.made[path] = replace(file, data=splice(document, splices).to_bytes())

    def _splices(self, text: Text, others: Sequence[Splice], is_new: bool) -> list[Splice]:
        moves, removed = self._moves.get(text.path, ()), self._removed.get(text.path, ())
        leaving = [move.lines for moves in self._moves.values() for move in moves if move.source.path == text.path]
        leaving = [] if is_new else leaving
        destination = Destination(text) if any(move.scope for move in moves) else None
        placed: list[tuple[_Move, Spot]] = []
        for move in moves:
            with move.naming():
                line = self._line(text, move, is_new)
                if move.scope and destination:
                    spot = self._spot(destination, move, move.scope, line)
                else:
                    spot = Spot(text.document.total if line is None else line, b"", 0)
                _check_stays(text, spot, [*removed, *leaving])
                placed.append((move, spot))
        # Plain lines are not spaced, unless they go to the same place as a definition and have to keep their order.
        spacings = {spot.line: spot.spacing for move, spot in placed if move.scope}
        arrivals = [
            Arrival(spot.line, self._arriving(move, text, spot), spot.spacing if move.scope else spacings[spot.line])
            for move, spot in placed
            if spot.line in spacings
        ]
        plain = [
            line_splice(text.document, spot.line, spot.line, self._arriving(move, text, spot))
            for move, spot in placed
            if spot.line not in spacings
        ]
        arrivals = [arrival for arrival in arrivals if arrival.lines]
        return [*plain, *tidy_splices(text, removed, arrivals, [*others, *plain])]

    def _line(self, text: Text, move: _Move, is_new: bool) -> int | None:
        """Return the line that `to` names, in the file as it is now."""
        where = self._base.address(move.edit.to or "")
        if where.start is None and not where.whole:
            return None
        own = move.edit.viewed_code_id if self._base.path_of(move.edit.viewed_code_id) == text.path else None
        view = None if is_new else own or self._views.get(text.path)
        lines = Locator(self._base, text, []).lines(Edit(op="insert", file=where.name), where, view)
        return lines and lines[0]

    def _spot(self, destination: Destination, move: _Move, scope: ScopeRange, line: int | None) -> Spot:
        outer = self._outline(move.source) if scope.depth else ()
        holder = next((s for s in reversed(outer) if s.depth < scope.depth and s.start <= scope.start <= s.end), None)
        is_member = bool(holder and holder.kind == "class")
        if line is not None:
            return destination.after_line(line, is_member=is_member)
        is_indented = move.source.document.keys(scope.start - 1, scope.start)[0][:1].isspace()
        in_class = destination.in_only_class() if is_member else None
        return in_class or destination.at_the_end(in_namespace=is_indented and not holder)

    def _arriving(self, move: _Move, target: Text, spot: Spot) -> list[bytes]:
        """Return the lines of a move in the target's encoding, and those of a definition with its indentation too."""
        source, first = move.edited.document, move.edited_lines[0] + 1
        lines = source.keys(*move.edited_lines)
        try:
            if source.codec != target.document.codec or target.document.bom not in (b"", source.bom):
                lines = [target.document.encode(line.decode(source.codec)) for line in lines]
        except UnicodeDecodeError:
            message = (
                f"Those lines of {move.source.path} are not valid {source.codec}, so {target.path} cannot hold them."
            )
            raise WriteError("encoding", message, "Correct the stray bytes first.") from None
        while move.scope and lines and not lines[-1].strip():
            lines.pop()
        if not (move.scope and lines):
            return lines
        indent = lines[0][: depth(lines[0])]
        steps = self._step(move.source.document), self._step(target.document)
        shift = Reindenter(*steps) if move.scope.kind != "section" and set(steps) <= {*_STEPS} else Reindenter()
        verbatim = syntax.surroundings(move.source.path, targets.source(move.edited)).verbatim_lines
        for n, text in enumerate(lines):
            if (rest := text.lstrip(b" \t")) and first + n not in verbatim:
                lines[n] = shift.moved(text[: len(text) - len(rest)], indent, spot.indent) + rest
        return lines

    def warnings(self, writes: Sequence[Write]) -> Iterator[str]:
        """Say what is left to do for the definitions that have changed files."""
        after = {write.path: write.after for write in writes}
        names: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path, moves in self._moves.items():
            for move in moves:
                if move.scope and move.scope.kind in ("function", "class") and move.source.path != path:
                    names[move.source.path, path].append(move.scope.name.rpartition(".")[2])
        for (source, path), moved in names.items():
            left, there = (text_of(after.get(name), self._base.operation.encoding) or "" for name in (source, path))
            words = set(re.findall(r"[\w$]+", left))
            still = f" {source} still mentions {listing(used)}." if (used := [n for n in moved if n in words]) else ""
            yield f"A move changes no imports or callers. Check that {path} has what the moved code uses.{still}"
            defined = [scope.name for scope in syntax.outline(path, there).items]
            twice = {name for name in defined if name.rpartition(".")[2] in moved and defined.count(name) > 1}
            yield from [f"{path} now defines {listing(sorted(twice))} more than once."] * bool(twice)


def _definition(text: Text, edit: Edit) -> ScopeRange | None:
    return targets.definition(text, edit.target) if edit.target and edit.target.kind == "function" else None


def _check_nothing_attaches(move: _Move, splices: Sequence[Splice]) -> None:
    """Refuse an insert that decorates or continues a definition which goes. It would end up part of a neighbour."""
    document = move.source.document
    start, end = (line_offset(document, line) for line in move.lines)
    own = depth(document.keys(move.lines[0], move.lines[0] + 1)[0])
    for at, lines in (
        (a, data.splitlines()) for a, b, data in splices if a == b and a in (start, end) and data.strip()
    ):
        is_above = at == start and lines[-1].lstrip().startswith((b"@", b"#", b"/", b"*", b"["))
        if move.scope and (is_above or (at == end and depth(next(filter(bytes.strip, lines))) > own)):
            raise invalid(
                f"Another edit inserts lines that would be part of {move.scope.name}, which this edit takes out.",
                "Make that edit in a call of its own, or as a replacement of the definition's first or last line.",
            )


def _step(document: Document) -> bytes:
    return step_of(document.flat())


def _outline(text: Text) -> Sequence[ScopeRange]:
    return syntax.outline(text.path, targets.source(text)).items


def _check_stays(text: Text, spot: Spot, leaving: Sequence[Range]) -> None:
    """Refuse a place inside lines that go. Without a closing line, a class is also still open after its last one."""
    for start, end in (lines for lines in leaving if lines[0] < spot.line <= lines[1]):
        if spot.line < end or len(spot.indent) > depth(text.document.keys(start, start + 1)[0]):
            message = f"The place in {text.path} is inside {explain.span((start, end))}, which this call takes out."
            raise invalid(message, "Give a line outside them.")


def _header(source: Text, path: str) -> list[bytes]:
    """Return the first line without which a new file would not be code: PHP's opening tag, or the package's name."""
    folder = posixpath.dirname(path)
    if path.endswith(".php"):
        return [b"<?php"]
    if path.endswith((".go", ".java", ".kt")) and folder == posixpath.dirname(source.path):
        return re.findall(rb"^package .*", source.document.flat(), re.MULTILINE)[:1]
    name = re.sub(r"\W", "", posixpath.basename(folder), flags=re.ASCII) or "main"
    return [f"package {name}".encode()] if path.endswith(".go") else []
