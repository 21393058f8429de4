"""Changes one value in a JSON text that may have comments and trailing commas, and no other character.

The standard parser reads a copy with those blanked out, so the positions that it reports hold for the real text.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple, NoReturn

from .values import Keys, is_mapping, mapping

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"[ \t]*")
_BREAK = re.compile(r"\r\n?|\n")
_LINE_END = re.compile(r"[ \t]*[\r\n]")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class _Item(NamedTuple):
    """A member of an object or an element of an array, as positions in the text."""

    key: str | int
    start: int
    value: int
    end: int
    comma: int | None = None


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0], text)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


class JsonText:
    """A text that holds one object, or nothing yet. Anything else is a `ValueError` that says where."""

    def __init__(self, text: str) -> None:
        self._newline = found[0] if (found := _BREAK.search(text)) else "\n"
        self._read(text)

    def _read(self, text: str) -> None:
        self.text = text
        self._bare = _blanked(_COMMENTS, text)
        self._strict = _blanked(_TRAILING_COMMAS, self._bare)
        value: object = _DECODER.decode(self._strict) if self._strict.strip(" \t\r\n") else {}
        if not is_mapping(value):
            raise ValueError("it does not hold an object")
        self.data = mapping(value)

    @property
    def is_plain(self) -> bool:
        return self.text == self._strict

    def is_empty(self, keys: Keys = ()) -> bool:
        """Return whether a container, or the whole text, holds nothing, not even a comment."""
        if not keys:
            return "".join(self.text.split()) in ("", "{}")
        item = self._item(keys)
        return not self.text[item.value + 1 : item.end - 1].strip()

    def set(self, keys: Keys, value: object) -> None:
        """Replace or add a value, and the containers that lead to it. An index past the end appends."""
        if not self._strict.strip():
            gap = self._newline if self.text.strip() and not self.text.endswith(("\r", "\n")) else ""
            self._read(f"{self.text}{gap}{{}}{self._newline}")
        holder = self._item(())
        for depth, key in enumerate(keys):
            if not (found := self._child(holder, key)):
                for inner in reversed(keys[depth + 1 :]):
                    value = {inner: value} if isinstance(inner, str) else [value]
                self._add(holder, key, value)
                return
            holder = found
        on_one_line = not _BREAK.search(self.text, holder.value, holder.end)
        shown = self._show(value, None if on_one_line else self._indent(holder.start))
        self._splice((holder.value, holder.end, shown))

    def remove(self, keys: Keys) -> None:
        """Take a value out, with its comma and its line. Comments beside it stay."""
        item, holder = self._item(keys), self._item(keys[:-1])
        siblings = self._items(holder)
        around = self.text[holder.value + 1 : item.start] + self.text[item.end : holder.end - 1]
        if around.strip() in ("", ","):
            self._splice((holder.value + 1, holder.end - 1, ""))
            return
        comma = siblings[-2].comma if item.comma is None and len(siblings) > 1 else item.comma
        start, end = item.start, item.end
        if comma is not None and comma >= end and not self.text[end:comma].strip(" \t"):
            end, comma = comma + 1, None
        before = len(self.text[:start].rstrip())
        follows_comment = self._bare[before - 1] == " "
        if _LINE_END.match(self.text, end) or (item == siblings[-1] and not follows_comment):
            start = before
        else:
            end = _past(_INDENT, self.text, end)
        self._splice((start, end, ""), *([] if comma is None else [(comma, comma + 1, "")]))

    def _add(self, holder: _Item, key: str | int, value: object) -> None:
        items, close = self._items(holder), holder.end - 1
        label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        at = len(self.text[:close].rstrip())  # after any comment, which stays with what it describes
        if not items and at > holder.value + 1 and not _BREAK.search(self.text, at, close):
            self._splice((close, close, f"{label}{self._show(value, None)} "))  # a comment's line gets no new break
            return
        top = self._item(())
        around = holder if items else top
        if (items or self.data) and not _BREAK.search(self.text, around.value, around.end):
            added = (" " if items else "") + label + self._show(value, None)
        else:
            outer = self._indent(holder.start)
            starts_line = items and _BREAK.search(self.text, holder.value, items[-1].start)
            indent = self._indent(items[-1].start) if starts_line else outer + self._unit()
            added = self._newline + indent + label + self._show(value, indent)
            if not items and not _BREAK.search(self.text, at, close):
                added += self._newline + outer
        if not items:
            self._splice((at, at, added))
        elif items[-1].comma is None:
            self._splice((items[-1].end, items[-1].end, ","), (at, at, added))
        else:
            self._splice((at, at, added + ","))

    def _splice(self, *changes: tuple[int, int, str]) -> None:
        text = self.text
        # Changes at one position keep the order in which they are given.
        for start, end, new in sorted(changes, key=lambda change: change[0])[::-1]:
            text = text[:start] + new + text[end:]
        self._read(text)

    def _show(self, value: object, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._unit()).replace("\n", self._newline + indent)

    def _unit(self) -> str:
        found = re.search(r'[\r\n]([ \t]+)"', self._bare)
        return found[1] if found else "  "

    def _indent(self, at: int) -> str:
        start = max(self.text.rfind("\n", 0, at), self.text.rfind("\r", 0, at)) + 1
        return self.text[start : _past(_INDENT, self.text, start)]

    def _item(self, keys: Keys) -> _Item:
        start = _past(_SPACE, self._strict, 0)
        item = _Item("", start, start, len(self._strict.rstrip()))
        for key in keys:
            if not (item := self._child(item, key)):
                raise KeyError(key)
        return item

    def _child(self, holder: _Item, key: str | int) -> _Item | None:
        found = [item for item in self._items(holder) if item.key == key]
        if len(found) > 1:
            raise json.JSONDecodeError(f'"{key}" is given twice', self.text, found[1].start)
        return found[0] if found else None

    def _items(self, holder: _Item) -> list[_Item]:
        items: list[_Item] = []
        text = self._strict
        at = _past(_SPACE, text, holder.value + 1)
        while at < holder.end - 1:
            key, value = len(items), at
            if text[holder.value] == "{":
                key, colon = _DECODER.raw_decode(text, at)
                value = _past(_SPACE, text, text.index(":", colon) + 1)
            end = _DECODER.raw_decode(text, value)[1]
            after = _past(_SPACE, self._bare, end)
            items.append(_Item(key, at, value, end, after if self._bare[after] == "," else None))
            at = _past(_SPACE, text, after + 1)
        return items
