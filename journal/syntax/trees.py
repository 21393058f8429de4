"""Parse with tree-sitter, incrementally and in bounded time. Grammars load on first use."""

from __future__ import annotations

import importlib
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import TYPE_CHECKING

from .incremental import Recent, changed_span
from .languages import Language, check_hazard
from .limits import TOO_SLOW, Deadline, GaveUp
from .model import Flaw

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node, Tree

_CHUNK = 4096


@dataclass(frozen=True)
class Parsed:
    """A parse of `data`. `tree` was built from `patched`, which is `data` after any workarounds."""

    data: bytes
    patched: bytes
    tree: Tree

    @property
    def clean(self) -> bool:
        return not self.tree.root_node.has_error

    def source(self, node: Node | None) -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def offset(self, byte: int) -> int:
        """Convert a byte offset to a character offset."""
        return byte - bisect_left(self._continuations, byte)

    def span(self, node: Node) -> tuple[int, int]:
        return self.offset(node.start_byte), self.offset(node.end_byte)

    @cached_property
    def _continuations(self) -> list[int]:
        return [] if self.data.isascii() else [m.start() for m in re.finditer(rb"[\x80-\xbf]", self.data)]

    def nodes(self) -> Iterator[Node]:
        """Yield every node in text order, without recursion."""
        deadline = Deadline()
        stack = [self.tree.root_node]
        while stack:
            node = stack.pop()
            yield node
            if node.child_count:
                deadline.check()
                stack += reversed(children(node))


def children(node: Node) -> list[Node]:
    """List children. `Node.children` would leave references for a deep tree's destructor to follow."""
    cursor = node.walk()
    found: list[Node] = []
    more = cursor.goto_first_child()
    while more and (child := cursor.node):
        found.append(child)
        more = cursor.goto_next_sibling()
    return found


_recent = Recent[Parsed]()


def parse(language: Language, path: str, text: str) -> Parsed:
    key = language.grammar, path
    known = _recent.nearest(key, text)
    if known and known[0] == text:
        return known[1]
    check_hazard(language, text)
    # The Kotlin scanner never returns from some texts that lack a final newline.
    data = text.encode() if text.endswith("\n") else text.encode() + b"\n"
    reusable = known and known[1].clean and known[1].patched == known[1].data
    tree = _run(language, data, _edited(known[1], data)) if known and reusable else None
    # Error recovery depends on the tree that was reused, and an answer must not depend on the cache.
    if tree is None or tree.root_node.has_error:
        tree = _run(language, data, None)
    parsed = Parsed(data, data, tree)
    if not parsed.clean and (patched := reduce(lambda done, w: w.patch(done), language.workarounds, data)) != data:
        parsed = Parsed(data, patched, _run(language, patched, None))
    _recent.put(key, text, parsed)
    return parsed


def first_flaw(parsed: Parsed) -> Flaw | None:
    """Return the first of the innermost errors."""
    errors: list[Node] = []
    stack = [] if parsed.clean else [parsed.tree.root_node]
    while stack:
        node = stack.pop()
        inner = [child for child in children(node) if child.has_error]
        if inner:
            stack += reversed(inner)
        else:
            errors.append(node)
    if not errors:
        return None
    node = errors[0]
    if node == parsed.tree.root_node and node.is_error and node.child_count:
        # The parser did not recover. If it stopped short of the end, that is where the error is.
        rest = parsed.data[children(node)[-1].end_byte :].lstrip()
        if rest:
            at = parsed.offset(len(parsed.data) - len(rest))
            return Flaw(at, at, "invalid syntax")
    if node.is_missing:
        message = f"missing {node.type.replace('_', ' ')}" if node.is_named else f"missing {node.type!r}"
    else:
        source = parsed.source(node).strip()
        short = node.is_error and 0 < len(source) <= 40 and "\n" not in source
        message = f"unexpected {source!r}" if short else "invalid syntax"
    return Flaw(*parsed.span(node), message, len(errors))


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, _, function = name.partition(":")
    try:
        import tree_sitter

        load: Callable[[], object] = getattr(importlib.import_module(module), function or "language")
        return tree_sitter.Language(load())
    except (ImportError, ValueError) as error:
        raise GaveUp(f"its grammar cannot be loaded ({error})") from None


def _run(language: Language, data: bytes, old: Tree | None) -> Tree:
    grammar = _grammar(language.grammar)
    from tree_sitter import Parser

    deadline = Deadline()

    # Only a parse that reads through a callback can be cancelled.
    def read(at: int, _: object) -> bytes:
        return data[at : at + _CHUNK]

    def expired(_at: int, _has_error: bool) -> bool:
        return deadline.passed()

    parser = Parser(grammar)
    try:
        if old is None:
            tree = parser.parse(read, progress_callback=expired)
        else:
            tree = parser.parse(read, old, progress_callback=expired)
    except ValueError:
        raise GaveUp(TOO_SLOW) from None
    return tree


def _edited(old: Parsed, data: bytes) -> Tree:
    start, old_end, new_end = changed_span(old.patched, data)
    tree = old.tree.copy()
    tree.edit(start, old_end, new_end, _point(data, start), _point(old.patched, old_end), _point(data, new_end))
    return tree


def _point(data: bytes, at: int) -> tuple[int, int]:
    return data.count(b"\n", 0, at), at - data.rfind(b"\n", 0, at) - 1
