"""Give text from one version of a file the indentation of its place in another."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from .layout import is_comment, is_docstring, is_literal
from .units import Unit

_INDENT = re.compile(rb"^[ \t]*(?=[^\s*])", re.MULTILINE)


def step_of(data: bytes) -> bytes:
    """Return the white space that a text most often adds to go one level deeper."""
    steps = Counter(b[len(a) :] for a, b in pairwise(_INDENT.findall(data)) if b != a and b.startswith(a))
    return steps.most_common(1)[0][0] if steps else b""


class Reindenter(NamedTuple):
    old_step: bytes = b""
    new_step: bytes = b""

    def text(self, old: Unit, now: Unit, start: int, end: int) -> bytes:
        """Return bytes from within `old`, indented for `now`. The lines inside a string stay as they are."""
        data, anchors = old.data, (old.indent, now.indent)
        if anchors[0] == anchors[1] and self.old_step == self.new_step:
            return data[start:end]

        def shifted(found: re.Match[bytes]) -> bytes:
            at = start + found.start()
            node = old.source.parsed.tree.root_node.descendant_for_byte_range(at, at + 1)
            owner = node.parent if node and node.type in ("string_content", "string_end") else node
            if not (node and owner) or data.startswith(b"\n", start + found.end()):
                return found[0]
            if is_comment(owner.type) or owner.type == "block_scalar" or is_docstring(owner):
                line = data[data.rfind(b"\n", 0, owner.start_byte) + 1 : owner.start_byte]
                first = line[: len(line) - len(line.lstrip(b" \t"))]
                return b"\n" + Reindenter().moved(found[1], first, self.moved(first, *anchors))
            return (
                found[0]
                if is_literal(node.type) or node.type == "escape_sequence"
                else b"\n" + self.moved(found[1], *anchors)
            )

        return re.sub(rb"\n([ \t]*)", shifted, data[start:end])

    def moved(self, indent: bytes, old: bytes, new: bytes) -> bytes:
        """Return the indentation of a line whose block goes from the indentation `old` to `new`."""
        if not indent.startswith(old):
            return new[: max(len(new) - (len(old) - len(indent)), 0)]
        rest, levels = indent[len(old) :], 0
        while self.old_step and self.new_step and rest.startswith(self.old_step):
            rest, levels = rest[len(self.old_step) :], levels + 1
        return new + self.new_step * levels + rest
