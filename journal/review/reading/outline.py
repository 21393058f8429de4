"""A summary by function: what became of each definition that has a changed line.

A line belongs to the innermost definition around it. Definitions are paired by name within a file, and those that
are left over by their likeness, which finds the ones that were renamed or went to another file.
"""

from __future__ import annotations

import re
import stat
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...model import File
from ...syntax.model import ScopeRange
from ...syntax.nearby import scopes_near
from ...text.diff import shortest
from ...text.document import Document
from ...text.merge import Block
from ...text.similarity import WORD, find_moves
from ..model import ChangedDefinition, MoveEnd, NetDiff

TOP_LEVEL = "(top level)"
_COMMENT = re.compile(rb"\s*(?:#(?![a-z])|//|/\*|\*[ /]|\*$)")


class Scopes(NamedTuple):
    """The definitions near a diff's changes, in each version."""

    old: Sequence[ScopeRange]
    new: Sequence[ScopeRange]


@dataclass(eq=False)
class _Definition:
    """A definition in one version of a file."""

    path: str
    name: str
    line: int
    lines: Sequence[bytes]
    parent: _Definition | None = None
    own: int = 0
    """How many changed lines it has that are in no inner definition."""
    changed: int = 0
    """How many of all its lines changed."""
    edited: int = 0
    """How many of its own lines changed in more than layout."""
    first_edit: int = 0
    has_moved: bool = False
    twin: _Definition | None = None
    """The same definition in the other version."""

    @property
    def last_name(self) -> str:
        return self.name.removeprefix(f"{self.parent.name}.") if self.parent else self.name

    @property
    def text(self) -> bytes:
        return b"\n".join(self.lines)

    @property
    def file(self) -> File:
        return File(self.text, stat.S_IFREG)


def read_scopes(diff: NetDiff) -> Scopes | None:
    """Parse both versions. Return None unless both can be read."""
    old = _near(diff.file.moved_from or diff.file.path, diff.old, [(b.old, b.removed) for b in diff.blocks])
    new = None if old is None else _near(diff.file.path, diff.new, [(b.new, b.added) for b in diff.blocks])
    return None if old is None or new is None else Scopes(old, new)


def _near(path: str, document: Document, runs: Sequence[tuple[int, int]]) -> Sequence[ScopeRange] | None:
    # A line more on each side, so that a function which gained a last line is found in the old version too.
    spans = [(max(start - 1, 0), start + count + 1) for start, count in runs]
    return scopes_near(path, document.text(), spans) if document.total else ()


def changed_definitions(files: Iterable[tuple[NetDiff, Scopes]]) -> dict[str, tuple[ChangedDefinition, ...]]:
    sides = {diff.file.path: _both_sides(diff, scopes) for diff, scopes in files}
    _pair_by_likeness(*([d for pair in sides.values() for d in pair[side][1:] if not d.twin] for side in (0, 1)))
    return {path: _summary(olds, news) for path, (olds, news) in sides.items()}


def _both_sides(diff: NetDiff, scopes: Scopes) -> tuple[list[_Definition], list[_Definition]]:
    """List each version's definitions, with the top level first, and pair those that have the same name."""
    path, reformatted = diff.file.path, diff.reformatted

    def lines(blocks: Iterable[Block], side: int) -> dict[int, bool]:
        runs = ((block[side], block[side + 1], block not in reformatted) for block in blocks)
        return {line: is_real for start, count, is_real in runs for line in range(start, start + count)}

    olds = _definitions(path, diff.old, scopes.old, lines(diff.blocks, 0), [move.old for move in diff.moved_out])
    news = _definitions(path, diff.new, scopes.new, lines(diff.blocks, 2), [move.new for move in diff.moved_in])
    # Of several with one name, such as overloads, those with the same text go first, and then the same first line.
    keys: list[Callable[[_Definition], object]] = [
        lambda d: (d.name, d.text),
        lambda d: (d.name, *d.lines[:1]),
        lambda d: d.name,
    ]
    for key in keys:
        waiting: dict[object, list[_Definition]] = defaultdict(list)
        for old in reversed(olds):
            waiting[key(old)] += [old] * (not old.twin)
        for new in news:
            if not new.twin and (same := waiting.get(key(new))):
                _pair(same.pop(), new)
    return olds, news


def _definitions(
    path: str, document: Document, scopes: Sequence[ScopeRange], changed: Mapping[int, bool], moves: Sequence[MoveEnd]
) -> list[_Definition]:
    """`changed` says of each changed line whether more than its layout changed."""
    lines = document.keys()
    top = _Definition(path, TOP_LEVEL, 1, lines)
    moved = {line for end in moves for line in range(end.line, end.last_line + 1)}
    found, owners = [top], dict[int, _Definition]()
    for scope in scopes:
        parent, start = owners.get(scope.end - 1), scope.start - 1
        parent = parent if parent and scope.name.startswith(f"{parent.name}.") else None
        found.append(definition := _Definition(path, scope.name, scope.start, lines[start : scope.end], parent))
        definition.has_moved = scope.start in moved or {scope.start + 1, scope.end} <= moved
        while start and _COMMENT.match(lines[start - 1]) and owners.get(start - 1) is parent:
            start -= 1
        owners.update(dict.fromkeys(range(start, scope.end), definition))
        definition.changed = sum(line in changed for line in range(scope.start - 1, scope.end))
    # Blank lines come and go between the members of a class or a file, and say nothing about it.
    outer = {top, *(definition.parent for definition in found)}
    for line, is_real in changed.items():
        if (owner := owners.get(line, top)) not in outer or lines[line].strip():
            owner.own += 1
            owner.first_edit = owner.first_edit if owner.edited else line
            owner.edited += is_real
    return found


def _pair(old: _Definition, new: _Definition) -> None:
    old.twin, new.twin = new, old


def _pair_by_likeness(gone: Sequence[_Definition], come: Sequence[_Definition]) -> None:
    """Pair definitions that are alike, if they have the same file or the same last name."""

    def related(these: Sequence[_Definition], those: Sequence[_Definition], side: str) -> dict[str, _Definition]:
        paths, names = {d.path for d in those}, {d.last_name for d in those}
        chosen = (d for d in these if d.changed and (d.path in paths or d.last_name in names))
        return {f"{side}{n}/{d.last_name}": d for n, d in enumerate(chosen)}

    olds, news = related(gone, come, "old"), related(come, gone, "new")
    found = find_moves(olds, lambda key: olds[key].file, news, lambda key: news[key].file)
    for old, new in ((olds[source], news[target]) for target, source in found.items()):
        if old.path == new.path or old.last_name == new.last_name:
            _pair(old, new)
    # The members of a class that was renamed or moved go with it, however short they are.
    members = {(old.parent, old.last_name): old for old in gone if old.parent and not old.twin}
    for new in come:
        twin = new.parent and new.parent.twin
        if not new.twin and twin and (old := members.pop((twin, new.last_name), None)):
            _pair(old, new)


def _summary(olds: Sequence[_Definition], news: Sequence[_Definition]) -> tuple[ChangedDefinition, ...]:
    found = [*filter(None, map(_describe, news[1:])), *_departures(olds[1:])]
    old, new = olds[0], news[0]
    if found and old.lines and new.lines and (old.edited or new.edited):
        line, old_line = (side.first_edit + 1 if side.edited else None for side in (new, old))
        found.append(replace(_in_place(old, new), line=line, old_line=old_line))
    return tuple(found)


def _departures(olds: Sequence[_Definition]) -> Iterator[ChangedDefinition]:
    """Yield what was removed or went to another file, unless it only shared the fate of what was around it."""
    for old in olds:
        around = old.parent and old.parent.twin
        if not old.twin and old.changed and (around or not old.parent):
            yield ChangedDefinition(
                name=old.name, change="removed", line=None, old_line=old.line, added=0, removed=old.changed
            )
        elif old.twin and old.twin.path != old.path and not _went_along(old, old.twin):
            yield replace(_relocated(old, old.twin), name=old.name, line=None, old_name=None, new_path=old.twin.path)


def _describe(new: _Definition) -> ChangedDefinition | None:
    if not (old := new.twin):
        is_news = new.changed and (not new.parent or new.parent.twin)
        added = ChangedDefinition(name=new.name, change="added", line=new.line, added=new.changed, removed=0)
        return added if is_news else None
    if _has_relocated(old, new):
        found = _relocated(old, new)
        return found if old.path == new.path else replace(found, old_line=None, old_path=old.path)
    if _is_carried(new):
        found = _relocated(old, new)
        found = replace(found, change="modified", old_name=None, old_line=old.line if old.path == new.path else None)
        return found if found.added or found.removed else None
    # A diff may take a decorator or a closing brace for that of the next function, which is no change to this one.
    is_shifted = old.text == new.text and new.changed + old.changed >= new.own + old.own
    return _in_place(old, new) if (old.own or new.own) and not is_shifted else None


def _went_along(old: _Definition, new: _Definition) -> bool:
    return bool(old.parent and new.parent and old.parent.twin is new.parent and old.last_name == new.last_name)


def _is_carried(new: _Definition) -> bool:
    """Say whether a definition is inside one that moved."""
    while new.parent:
        new = new.parent
        if new.twin and (new.twin.path != new.path or _has_moved(new.twin, new)):
            return True
    return False


def _has_moved(old: _Definition, new: _Definition) -> bool:
    # One that is too short to count as moved code has still moved if its text is the same, and yet is in the diff.
    is_short_move = old.text == new.text and 2 * min(old.changed, new.changed) > len(new.lines)
    return is_short_move or (old.has_moved and new.has_moved)


def _has_relocated(old: _Definition, new: _Definition) -> bool:
    """Say whether a definition was itself moved or renamed, rather than with what is around it."""
    if _went_along(old, new):
        return _has_moved(old, new) and not _is_carried(new)
    return (old.path, old.name) != (new.path, new.name) or _has_moved(old, new)


def _in_place(old: _Definition, new: _Definition) -> ChangedDefinition:
    is_edited = old.edited or new.edited
    return ChangedDefinition(
        name=new.name,
        change="modified" if is_edited else "formatted",
        line=new.line,
        old_line=old.line,
        added=new.edited if is_edited else new.own,
        removed=old.edited if is_edited else old.own,
    )


def _relocated(old: _Definition, new: _Definition) -> ChangedDefinition:
    """Describe a definition that was moved or renamed. Neither its indentation nor its new name is an edit."""
    names = {d: d.last_name.rpartition(".")[2].encode(errors="replace") for d in (old, new)}
    renamed = WORD.sub(lambda word: names[new] if word[0] == names[old] else word[0], old.text)
    before, after = (textwrap.dedent(t.decode("latin-1")).encode("latin-1").split(b"\n") for t in (renamed, new.text))
    hunks = shortest(before, after) if before != after else []
    return ChangedDefinition(
        name=new.name,
        change="moved" if old.last_name == new.last_name else "renamed",
        line=new.line,
        old_line=old.line,
        old_name=old.name if old.name != new.name else None,
        added=sum(hunk.added for hunk in hunks),
        removed=sum(hunk.removed for hunk in hunks),
    )
