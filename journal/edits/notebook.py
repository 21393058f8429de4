"""A Jupyter notebook's cells, and the splices that change them while every other byte of the JSON stays."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

from ..errors import ReadError, invalid, not_found
from ..model import File, listing, plural
from ..results import Scope
from ..text.document import Document
from ..text.merge import Range
from ..text.splice import Splice
from .base import Text

_FILLER = re.compile(r"[\s,:]*", re.ASCII)
_DECODER = json.JSONDecoder(parse_int=float)


class Cell(NamedTuple):
    number: int
    id: str | None
    type: str
    source: str
    span: tuple[int, int]
    source_span: tuple[int, int]
    """Where the cell, and the value of its `source`, are in the notebook's body."""

    @property
    def label(self) -> str:
        return f"{self.number} ({self.type}{f', id {self.id}' if self.id else ''})"


class NewCell(NamedTuple):
    type: str
    source: str


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


class Notebook:
    def __init__(self, text: Text) -> None:
        self.text, self._body = text, text.document.body
        self._raw = self._body.decode("latin-1")  # so that an offset counts bytes
        try:
            _DECODER.decode(self._raw)
            top = dict(self._members(_skip(self._raw, 0), "{"))
            self._span = top["cells"]
            self.cells = [self._cell(n, span) for n, (_, span) in enumerate(self._members(self._span[0], "["), 1)]
            self._minor = self._value(top["nbformat_minor"]) if "nbformat_minor" in top else 0
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            cause = "its JSON is broken" if isinstance(error, json.JSONDecodeError) else "it has no list of cells"
            raise ReadError(
                "malformed", f"{text.path} is not a notebook of format 4: {cause}.", "Read and edit it by its lines."
            ) from None

    def _members(self, at: int, opener: str) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yield the key and the span of each value in the valid object or list that starts at an offset."""
        raw, key = self._raw, ""
        if raw[at] != opener:
            raise TypeError
        at += 1
        while raw[at := _skip(raw, at)] not in "]}":
            if opener == "{":
                key, at = _DECODER.raw_decode(raw, at)
            at = _DECODER.raw_decode(raw, start := _skip(raw, at))[1]
            yield key, (start, at)

    def _value(self, span: tuple[int, int]) -> Any:
        return json.loads(self.text.document.decode(self._body[span[0] : span[1]]))

    def _cell(self, number: int, span: tuple[int, int]) -> Cell:
        parts = dict(self._members(span[0], "{"))
        name = str(self._value(parts["id"])) if "id" in parts else None
        source = "".join(self._value(parts["source"]))
        return Cell(number, name, str(self._value(parts["cell_type"])), source, span, parts["source"])

    def find(self, value: str) -> Cell:
        """Return the cell with an id, or else with a number."""
        found = [cell for cell in self.cells if cell.id == value.strip()]
        found = found or [cell for cell in self.cells if str(cell.number) == value.strip()]
        if len(found) > 1:
            numbers = listing([str(cell.number) for cell in found])
            raise invalid(f"The cells {numbers} of {self.text.path} all have that id.", "Give the cell's number.")
        if not found:
            count = plural(len(self.cells), "cell")
            message = f"{self.text.path} has no cell {value[:80]!r}. It has {count}, counted from 1."
            raise not_found(message, "Read the file with `outline` to list them.")
        return found[0]

    def text_of(self, cell: Cell) -> Text:
        """Return a cell's source as if it were a file."""
        data = cell.source.encode("utf-8", "surrogatepass")
        file, document = File(data, self.text.file.mode), Document(b"", data, "utf-8")
        return Text(f"cell {cell.number} of {self.text.path}", file, document)

    def lines_of(self, span: tuple[int, int]) -> Range:
        return self.text.document.line_at(span[0]), self.text.document.line_at(span[1] - 1) + 1

    def outline(self) -> Iterator[Scope]:
        """Describe each cell, with the lines that it has in the JSON."""
        for cell in self.cells:
            (start, end), first = self.lines_of(cell.span), cell.source.strip().partition("\n")[0][:80]
            yield Scope(kind="cell", name=f"{cell.label}: {first}".rstrip(), start=start + 1, end=end, depth=0)

    def splices(self, sources: Mapping[int, str | None], added: Mapping[int, Sequence[NewCell]]) -> Iterator[Splice]:
        """Give cells new sources, remove those whose source is None, and add cells after some. 0 is the top."""
        kept = [cell for cell in self.cells if sources.get(cell.number, "") is not None]
        for cell in kept:
            if (source := sources.get(cell.number, cell.source)) != cell.source:
                yield Splice(*cell.source_span, self._spelt_source(cell, source or ""))
        (start, end), ids = self._span, {cell.id for cell in self.cells}
        outer = self._break_before(start)
        lead = self._body[start + 1 : self.cells[0].span[0]] if self.cells else outer + self._step
        tail = self._body[self.cells[-1].span[1] : end - 1] if self.cells else outer
        for above, below in zip([None, *kept], [*kept, None], strict=True):
            numbers = range(above.number if above else 0, below.number if below else len(self.cells) + 1)
            new = [self._spelt_cell(cell, ids, lead) for n in numbers for cell in added.get(n, ())]
            if new or len(numbers) > 1:
                data = (b"," + lead).join([*[b""] * bool(above), *new, *[b""] * bool(below)])
                data = (b"" if above else lead) + data + (b"" if below else tail) if kept or new else b""
                yield Splice(above.span[1] if above else start + 1, below.span[0] if below else end - 1, data)

    def _break_before(self, at: int) -> bytes:
        """Return the line break and indentation of the line that holds an offset, or nothing on the first line."""
        line = self._body[(start := self._body.rfind(b"\n", 0, at) + 1) : at]
        ending = self.text.document.ending(0) if start else b""
        return ending and ending + line[: len(line) - len(line.lstrip())]

    @property
    def _step(self) -> bytes:
        return self._break_before(self._span[0]).lstrip(b"\r\n")

    @cached_property
    def _is_escaped(self) -> bool:
        """Whether the file writes every character outside ASCII as an escape."""
        return self._body.isascii() and bool(re.search(rb"(?<!\\)\\u(?!00[0-7])", self._body))

    def _spelt(self, value: object, indent: bytes | None = None) -> bytes:
        layout: dict[str, Any] = {"separators": (",", ":")} if indent is None else {"indent": indent.decode()}
        text = json.dumps(value, ensure_ascii=self._is_escaped, **layout)
        return self.text.document.encode(text)

    def _spelt_source(self, cell: Cell, source: str) -> bytes:
        """Write a source in the form that the cell has it in. A line that stays keeps its escapes."""
        start, end = cell.source_span
        if self._raw[start] != "[":
            return self._spelt(source)
        spans = [span for _, span in self._members(start, "[")]
        known = {self._value(span): self._body[span[0] : span[1]] for span in spans}
        outer = self._break_before(start)
        lead = self._body[start + 1 : spans[0][0]] if spans else outer + self._step
        tail = self._body[spans[-1][1] : end - 1] if spans else outer
        comma = self._body[spans[0][1] : spans[1][0]] if spans[1:] else b"," + lead
        lines = [known.get(line) or self._spelt(line) for line in _lines(source)]
        return b"[" + lead + comma.join(lines) + tail + b"]" if lines else b"[]"

    def _spelt_cell(self, cell: NewCell, ids: set[str | None], lead: bytes) -> bytes:
        fields: dict[str, object] = {"cell_type": cell.type, "metadata": {}, "source": _lines(cell.source)}
        if cell.type == "code":
            fields |= {"execution_count": None, "outputs": []}
        if (isinstance(self._minor, int) and self._minor >= 5) or any(other.id for other in self.cells):
            import hashlib

            digests = (hashlib.sha256(f"{n} {cell!a}".encode()).hexdigest()[:8] for n in range(len(ids) + 1))
            ids.add(name := next(digest for digest in digests if digest not in ids))
            fields["id"] = name
        return self._spelt(dict(sorted(fields.items())), self._step if lead else None).replace(b"\n", lead)


def _skip(raw: str, at: int) -> int:
    return cast("re.Match[str]", _FILLER.match(raw, at)).end()


def _lines(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)
