"""Deleting a definition by name, and moving a definition or some lines to another place."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .. import syntax
from ..errors import invalid
from ..plan import Write
from ..syntax import ScopeRange
from ..syntax.reindent import Reindenter, step_of
from ..text.document import Document, text_of
from ..text.merge import Range
from ..text.splice import Splice, line_splice, splice
from . import checks, targets
from .base import Text
from .destination import Destination
from .locate import Locator
from .plan_builder import PlanBuilder
from .request import Edit, Naming
from .spacing import Arrival, tidy_splices


class _Move(NamedTuple):
    source: Text
    lines: Range
    scope: ScopeRange | None
    edit: Edit
    naming: Naming


class Rearranger:
    """Gathers a call's moves and deletions, which can be spaced only once all its other edits are known."""

    def __init__(self, builder: PlanBuilder, views: Mapping[str, str]) -> None:
        self._builder, self._base, self._views = builder, builder.base, views
        self._removed: dict[str, list[Range]] = defaultdict(list)
        self._moves: dict[str, list[_Move]] = defaultdict(list)

    def take_out(self, text: Text, edit: Edit, lines: Range) -> tuple[Range, ScopeRange | None]:
        """Remove some lines. A definition takes its doc comment, its signatures and spare blank lines along."""
        if not (edit.target and edit.target.kind == "function"):
            self._builder.draft(text.path).splices.append(line_splice(text.document, *lines, []))
            return lines, None
        scope, lines = targets.with_documentation(text, edit.target)
        self._removed[text.path].append(lines)
        return lines, scope

    def move(self, text: Text, edit: Edit, lines: Range, naming: Naming) -> None:
        path = checks.writable(self._base, self._base.address(edit.to or "").name)
        self._builder.paths[path] = None
        self._moves[path].append(_Move(text, *self.take_out(text, edit, lines), edit, naming))

    def finish(self) -> None:
        builder = self._builder
        for path in dict.fromkeys([*self._removed, *self._moves]):
            if path in self._removed or (path not in builder.made and self._base.file_state(path).file):
                builder.draft(path).splices += self._splices(builder.text(path), builder.draft(path).splices, False)
                continue
            self._base.refuse_special(self._base.file_state(path))
            file = builder.made.get(path) or self._base.operation.tree.new_file(b"")
            document = Document.of(file, self._base.operation.settings.encoding) or Document(b"", b"")
            document.usual_ending = self._moves[path][0].source.document.ending(0)
            splices = sorted(self._splices(Text(path, file, document), [], True), key=lambda item: item[:2])
            builder.made[path] = replace(file, data=splice(document, splices).to_bytes())

    def _splices(self, text: Text, others: Sequence[Splice], is_new: bool) -> list[Splice]:
        moves, removed = self._moves.get(text.path, ()), self._removed.get(text.path, ())
        destination = Destination(text) if any(move.scope for move in moves) else None
        plain, arrivals = list[Splice](), list[Arrival]()
        for move in moves:
            with move.naming():
                line = self._line(text, move, is_new)
                if move.scope and destination:
                    arrivals.append(self._arrival(destination, move, move.scope, line))
                    line = arrivals[-1].line
                else:
                    line = text.document.total if line is None else line
                    plain.append(line_splice(text.document, line, line, _encoded(move, text)))
                own = [move.lines] if move.source.path == text.path else []
                if any(start < line < end for start, end in (*removed, *own)):
                    raise invalid(
                        f"Line {line} of {text.path} is among the lines that go.", "Give a line outside them."
                    )
        return [*plain, *tidy_splices(text.document, removed, arrivals, [*others, *plain])]

    def _line(self, text: Text, move: _Move, is_new: bool) -> int | None:
        """Return the line that `to` names, in the file as it is now."""
        where = self._base.address(move.edit.to or "")
        if where.start is None and not where.whole:
            return None
        own = move.edit.viewed_code_id if move.source.path == text.path else None
        view = None if is_new else own or self._views.get(text.path)
        lines = Locator(self._base, text, []).lines(Edit(op="insert", file=where.name), where, view)
        return lines and lines[0]

    def _arrival(self, destination: Destination, move: _Move, scope: ScopeRange, line: int | None) -> Arrival:
        source, target, (start, end) = move.source, destination.text, move.lines
        lines, code = _encoded(move, target), targets.source(source)
        while not lines[-1].strip():
            lines.pop()
        holders = [s for s in syntax.outline(source.path, code).items if s.depth < scope.depth and s.end >= scope.end]
        holder = next((s for s in reversed(holders) if s.start <= scope.start), None)
        indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
        spot = destination.spot(line, indent, is_member=bool(holder and holder.kind == "class"))
        steps = step_of(source.document.flat()), step_of(target.document.flat())
        shift = Reindenter(*steps) if (b"\t" in steps[0]) != (b"\t" in steps[1]) else Reindenter()
        verbatim = syntax.Surroundings(source.path, code).verbatim_lines(start + 1, end)
        for n, text in enumerate(lines):
            if (rest := text.lstrip(b" \t")) and start + 1 + n not in verbatim:
                lines[n] = shift.moved(text[: len(text) - len(rest)], indent, spot.indent) + rest
        return Arrival(spot.line, lines, spot.spacing)

    def warnings(self, writes: Sequence[Write]) -> list[str]:
        """Say what is left to do for the definitions that have changed files."""
        after = {write.path: write.after for write in writes}
        found: list[str] = []
        for path, moves in self._moves.items():
            for source, scope in ((move.source.path, move.scope) for move in moves if move.source.path != path):
                if scope is None or scope.kind not in ("function", "class"):
                    continue
                name = scope.name.rpartition(".")[2]
                left, there = (text_of(after.get(p), self._base.operation.encoding) or "" for p in (source, path))
                used = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", left)
                line = used and left.count("\n", 0, used.start()) + 1
                still = f" {source} still mentions {name}, at line {line}." if line else ""
                found.append(f"A move changes no imports or callers, so check those of {name}.{still}")
                names = [other.name for other in syntax.functions_named(path, there, name).items]
                if len(set(names)) < len(names):
                    found.append(f"{path} now defines {name} more than once.")
        return found


def _encoded(move: _Move, target: Text) -> list[bytes]:
    source, lines = move.source.document, move.source.document.keys(*move.lines)
    if source.codec == target.document.codec:
        return lines
    return [target.document.encode(source.decode(line)) for line in lines]
