"""Find the names that someone has renamed, so that an undo can rename them in the text that it brings back."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ..model import with_new_starts
from ..text.diff import shortest
from .units import Unit

if TYPE_CHECKING:
    from tree_sitter import Node

_WORD = re.compile(rb"[\w\x80-\xff]+")
_NAME = re.compile(r"identifier|^(?:name|constant|variable_name|word)$|_variable$")
_BINDING_FIELDS = ("name", "left", "pattern", "declarator", "alias")
_BINDING_LISTS = re.compile(r"parameter|pattern|expression_list|variable_declaration|variable_name")
_ONLY_USES = re.compile(r"invocation|call|argument|command|element|operator|binary|scoped|qualified|access")
_MOST_CANDIDATES = 200

Scope = tuple[bytes, ...]
"""The names that lead to an outermost function. Empty for the whole file."""


class _Words:
    """The words of one version, and what the parser takes each for."""

    def __init__(self, root: Unit) -> None:
        self.data, self._root, self._source = root.data, root.source.parsed.tree.root_node, root.source
        self._by_scope: dict[bytes, dict[Scope, list[int]]] = {}
        language = root.source.reader.language
        self._functions = f"{language.functions} {language.lambdas}".split()
        self.words: list[bytes] = _WORD.findall(root.data)

    @cached_property
    def starts(self) -> list[int]:
        return [found.start() for found in _WORD.finditer(self.data)]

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
        while node := node.parent:
            name = next(filter(None, map(node.child_by_field_name, ("name", "left", "key"))), None)
            inner = len(names) + 1 if node.type in self._functions else inner
            names.append(self.data[name.start_byte : name.end_byte] if name else b"")
        return tuple(filter(None, names[inner - 1 :])) if inner else ()

    def mentions(self, word: bytes, scope: Scope) -> list[int]:
        places = self._places.get(word, [])
        if scope and word not in self._by_scope:
            self._by_scope[word] = defaultdict(list)
            for at in places:
                self._source.reader.deadline.check()
                self._by_scope[word][self.scope(at)].append(at)
        return self._by_scope[word][scope] if scope else places

    def uses(self, word: bytes, scope: Scope) -> list[int]:
        """List where a word stands as a name, and not in a comment or a string."""
        return [at for at in self.mentions(word, scope) if self.is_name(at)]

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


def apply_renames(made: Unit, old: Unit, now: Unit) -> tuple[list[tuple[str, str]], list[str]]:
    """Find the renames from `made` to `now`. Return them, and the texts of `made` and `old` with them applied."""
    first, second, third = _Words(made), _Words(old), _Words(now)
    edits: tuple[dict[int, tuple[bytes, bytes]], ...] = {}, {}
    renames: dict[tuple[str, str], None] = {}
    for word, new, scope in _renames(first, second, third):
        renames[word.decode(), new.decode()] = None
        find = _Words.uses if third.mentions(word, scope) else _Words.mentions
        for words, own in zip((first, second), edits, strict=True):
            own.update(dict.fromkeys(find(words, word, scope), (word, new)))
    texts: list[str] = []
    for words, own in zip((first, second), edits, strict=True):
        pieces, done = list[bytes](), 0
        for at, (word, new) in sorted(own.items()):
            pieces += words.data[done:at], new
            done = at + len(word)
        texts.append(b"".join([*pieces, words.data[done:]]).decode())
    return list(renames), texts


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
        places = list(filter(made.is_name, places))
        if places and _is_rename(made, old, now, word, new, (), len(places)):
            yield word, new, ()
            continue
        for scope, count in Counter(map(made.scope, places)).items():
            if scope and _is_rename(made, old, now, word, new, scope, count):
                yield word, new, scope


def _is_replaced_throughout(made: _Words, old: _Words, now: _Words, word: bytes, new: bytes) -> bool:
    """Say whether a word was replaced wherever it stood, also on a line that has nothing to do with the undo."""
    if now.mentions(word, ()) or made.mentions(new, ()) or old.mentions(new, ()):
        return False
    before = made.mentions(word, ())
    is_total = len(before) == len(now.mentions(new, ())) > 1
    is_elsewhere = is_total and not made.lines(before).isdisjoint(old.lines(old.mentions(word, ())))
    return is_elsewhere and not any(map(made.is_keyword, before))


def _is_rename(made: _Words, old: _Words, now: _Words, word: bytes, new: bytes, scope: Scope, seen: int) -> bool:
    if now.uses(word, scope) or made.uses(new, scope) or old.uses(new, scope):
        return False
    before, after = made.uses(word, scope), now.uses(new, scope)
    if not after or 3 * seen < (1 if len(before) == len(after) else 2) * max(len(before), len(after)):
        return False
    # Someone who changes a call of `min` to one of `max` has renamed nothing. So one sign alone is not enough.
    if any(map(made.binds, before)):
        return len(before) > 1 or bool(old.uses(word, scope))
    return not scope and len(before) > 1 and not made.lines(before).isdisjoint(old.lines(old.uses(word, scope)))
