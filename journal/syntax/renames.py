"""Find the names that someone has renamed, so that an undo can rename them in the text that it brings back."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from ..model import with_new_starts
from ..text.diff import shortest
from ..text.merge import Range
from ..text.similarity import WORD
from .layout import is_comment, is_docstring
from .units import Unit

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME = re.compile(r"identifier|^(?:name|constant|variable_name|word)$|_variable$")
_BINDING_FIELDS = ("name", "left", "pattern", "declarator", "alias")
_BINDING_LISTS = re.compile(r"parameter|pattern|expression_list|variable_declaration|variable_name")
_ONLY_USES = re.compile(r"invocation|call|argument|command|element|operator|binary|scoped|qualified|access")
_MOST_CANDIDATES = 200
_MANY_SORTS = 3
"""Someone who has replaced a word in so many sorts of use, and left it nowhere, means every use."""

Scope = tuple[bytes, ...]
"""The names that lead to an outermost function. Empty for the whole file."""
Sort = Literal["local", "global", "member", "label", "shorthand", "string", "comment"]
"""How a word is used. Someone who renames the variable `size` does not mean `os.size`, `f(size=1)` or `"size"`."""


class Renamed(NamedTuple):
    names: list[tuple[str, str]]
    texts: list[str]
    """The texts of `made` and `old`, with the new names."""
    doubts: list[Range]
    """The lines of `made` that hold a renamed word, if `old` uses it in a way that the rename may or may not cover."""


class _Words:
    """The words of one version, and what the parser takes each for."""

    def __init__(self, root: Unit) -> None:
        self.data, self._root, self._source = root.data, root.source.parsed.tree.root_node, root.source
        self._found: dict[bytes, dict[Scope, dict[Sort, list[int]]]] = {}
        language = root.source.reader.language
        self._functions = f"{language.functions} {language.lambdas}".split()
        self.words: list[bytes] = WORD.findall(root.data)

    @cached_property
    def starts(self) -> list[int]:
        return [found.start() for found in WORD.finditer(self.data)]

    @cached_property
    def _places(self) -> dict[bytes, list[int]]:
        places: dict[bytes, list[int]] = defaultdict(list)
        for word, start in zip(self.words, self.starts, strict=True):
            places[word].append(start)
        return places

    def _node(self, at: int) -> Node:
        return self._root.descendant_for_byte_range(at, at + 1) or self._root

    def scope(self, at: int) -> Scope:
        names: list[bytes] = []
        node, inner = self._node(at), 0
        if node.parent and node == node.parent.child_by_field_name("name"):
            node = node.parent  # a function's own name is outside it
        while node := node.parent:
            name = next(filter(None, map(node.child_by_field_name, ("name", "left", "key"))), None)
            inner = len(names) + 1 if node.type in self._functions else inner
            names.append(self.data[name.start_byte : name.end_byte] if name else b"")
        return tuple(filter(None, names[inner - 1 :])) if inner else ()

    def mentions(self, word: bytes) -> list[int]:
        return self._places.get(word, [])

    def uses(self, word: bytes) -> dict[Scope, dict[Sort, list[int]]]:
        """Sort the places of a word, for the whole file and for each function."""
        if word not in self._found:
            found = self._found[word] = defaultdict(lambda: defaultdict(list))
            places: list[tuple[int, Scope, Sort]] = [(at, self.scope(at), self._sort(at)) for at in self.mentions(word)]
            bound = {scope for at, scope, sort in places if scope and sort == "global" and self.binds(at)}
            for at, scope, sort in places:
                for within in {(), scope}:
                    found[within]["local" if sort == "global" and scope in bound else sort].append(at)
        return self._found[word]

    def _sort(self, at: int) -> Sort:
        self._source.reader.deadline.check()
        node = self._node(at)
        parent, before = node.parent or node, self.data[max(node.start_byte - 2, 0) : node.start_byte]
        if not self.is_name(at):
            return "comment" if is_comment(node.type) or is_docstring(parent) else "string"
        if "shorthand" in node.type + parent.type:
            return "shorthand"
        if node.type.endswith(("property_identifier", "field_identifier")) or re.fullmatch(rb"[^.]\.|->|::", before):
            return "member"
        is_label = parent.type.endswith("argument") and node == parent.child_by_field_name("name")
        return "label" if is_label else "global"

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.data.split(b"\n")

    def lines(self, places: list[int]) -> set[bytes]:
        return {self._lines[self._source.line_at(at)] for at in places}

    def is_keyword(self, at: int) -> bool:
        node = self._node(at)
        return not node.is_named or node.type in ("true", "false", "none", "null", "nil", "undefined", "this", "self")

    def is_name(self, at: int) -> bool:
        return bool(_NAME.search(self._node(at).type))

    def binds(self, at: int) -> bool:
        """Say whether the name at a place is being defined or assigned to."""
        node = self._node(at)
        if node.parent and node.parent.type in ("attribute", "member_expression") and not node.next_sibling:
            node = node.parent
        if not node.parent or _ONLY_USES.search(node.parent.type):
            return False
        return bool(_BINDING_LISTS.search(node.parent.type)) or node in map(
            node.parent.child_by_field_name, _BINDING_FIELDS
        )


def apply_renames(made: Unit, old: Unit, now: Unit) -> Renamed:
    """Find the renames from `made` to `now`, and make them in `made` and `old` too."""
    first, second, third = _Words(made), _Words(old), _Words(now)
    edits: tuple[dict[int, tuple[bytes, bytes]], ...] = {}, {}
    renames: dict[tuple[str, str], None] = {}
    doubts: set[int] = set()
    for word, new, scope in _renames(first, second, third):
        renames[word.decode(), new.decode()] = None
        before, earlier = first.uses(word)[scope], second.uses(word)[scope]
        sorts = [sort for sort, places in third.uses(new)[scope].items() if places and sort != "comment"]
        is_textual = len(sorts) >= _MANY_SORTS and not third.mentions(word)
        for sort in get_args(Sort):
            if third.uses(word)[scope][sort]:
                continue
            if is_textual or sort == "comment" or (before[sort] and third.uses(new)[scope][sort]):
                for places, own in zip((before, earlier), edits, strict=True):
                    own.update(dict.fromkeys(places[sort], (word, new)))
            elif second.lines(earlier[sort]) - first.lines(before[sort]):
                doubts.update(made.source.line_at(at) for places in before.values() for at in places)
    texts: list[str] = []
    for words, own in zip((first, second), edits, strict=True):
        pieces, done = list[bytes](), 0
        for at, (word, new) in sorted(own.items()):
            pieces += words.data[done:at], new
            done = at + len(word)
        texts.append(b"".join([*pieces, words.data[done:]]).decode())
    return Renamed(list(renames), texts, [(line, line + 1) for line in sorted(doubts)])


def _renames(made: _Words, old: _Words, now: _Words) -> Iterator[tuple[bytes, bytes, Scope]]:
    """Yield each name whose every use, in the file or in one function, became one name that was not there before."""
    replaced: dict[tuple[bytes, bytes], list[int]] = defaultdict(list)
    for hunk, start in with_new_starts(shortest(made.words, now.words)):
        for n in range(hunk.removed if hunk.removed == hunk.added else 0):
            word, new = made.words[hunk.start + n], now.words[start + n]
            if not (word[:1].isdigit() or new[:1].isdigit()):
                replaced[word, new].append(made.starts[hunk.start + n])
    for (word, new), places in sorted(replaced.items(), key=lambda item: -len(item[1]))[:_MOST_CANDIDATES]:
        if _is_replaced_throughout(made, old, now, word, new):
            yield word, new, ()
            continue
        seen = set(filter(made.is_name, places))
        for scope, uses in sorted(made.uses(word).items()) if seen else ():
            if any(_is_rename(made, old, now, word, new, scope, sort, seen) for sort in list(uses)):
                yield word, new, scope
                if not scope:
                    break


def _is_replaced_throughout(made: _Words, old: _Words, now: _Words, word: bytes, new: bytes) -> bool:
    """Say whether a word was replaced wherever it stood, also on a line that has nothing to do with the undo."""
    if now.mentions(word) or made.mentions(new) or old.mentions(new):
        return False
    before = made.mentions(word)
    is_total = len(before) == len(now.mentions(new)) > 1
    is_elsewhere = is_total and not made.lines(before).isdisjoint(old.lines(old.mentions(word)))
    return is_elsewhere and not any(map(made.is_keyword, before))


def _is_rename(
    made: _Words, old: _Words, now: _Words, word: bytes, new: bytes, scope: Scope, sort: Sort, seen: Set[int]
) -> bool:
    count = sum(at in seen for at in made.uses(word)[scope][sort])
    if (
        not count
        or now.uses(word)[scope][sort]
        or any(
            words.is_name(at) for words in (made, old) for places in words.uses(new)[scope].values() for at in places
        )
    ):
        return False
    before, earlier, after = (words.uses(name)[scope][sort] for words, name in ((made, word), (old, word), (now, new)))
    if not after or 3 * count < (1 if len(before) == len(after) else 2) * max(len(before), len(after)):
        return False
    # Someone who changes a call of `min` to one of `max` has renamed nothing. So one sign alone is not enough.
    if any(map(made.binds, before)):
        return (len(before) > 1 or bool(earlier)) and (not scope or sort == "local")
    lines = made.lines(before)
    is_widespread = len(lines) > 1 < len(earlier) or not lines.isdisjoint(old.lines(earlier))
    return not scope and len(before) > 1 and is_widespread
