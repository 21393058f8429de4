"""Read a text file as numbered lines, without losing a byte of it."""

from __future__ import annotations

import io
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate, pairwise

from ..errors import WriteError
from ..model import File
from . import encoding

_BLOCK = 4096


class Document:
    """A file's BOM and body. Lines count from 0, and ranges exclude their end."""

    def __init__(self, bom: bytes, body: bytes, preferred: str | None = None) -> None:
        self.bom = bom
        self.body = body
        self.preferred = preferred
        self.separator = b"\r" if b"\n" not in body and b"\r" in body else b"\n"
        self.final_newline = not body or body.endswith(self.separator)
        self.usual_ending = self.separator
        """What new lines get if the file has no line ending to go by."""
        self._known: dict[int, array[int]] = {}
        self.total = body.count(self.separator) + (not self.final_newline)

    @classmethod
    def of(cls, file: File | None, preferred: str | None = None) -> Document | None:
        """Read a file as a document. Return None for no file, a link or binary data."""
        parts = encoding.unpack(file.data) if file and not file.is_link else None
        return cls(*parts, preferred) if parts else None

    def with_body(self, body: bytes) -> Document:
        return Document(self.bom, body, self.preferred)

    def has(self, line: int) -> bool:
        """Say whether a line's text is known, as all are except in an `Excerpt`."""
        return line < self.total

    def edited(self, change: Callable[[str], str]) -> Document:
        """Pass the text through a function that keeps its line breaks. The result is only for showing."""
        text = self.text()
        return self if (changed := change(text)) == text else self.with_body(changed.encode(self.codec, "replace"))

    def to_bytes(self) -> bytes:
        return encoding.pack(self.bom, self.body)

    @cached_property
    def _blocks(self) -> tuple[list[int], list[int]]:
        """Index one line in every few thousand bytes, as offsets and numbers. Most edits need few lines."""
        offsets, lines = [0], [0]
        while 0 < (end := self.body.find(self.separator, offsets[-1] + _BLOCK) + 1) < len(self.body):
            lines.append(lines[-1] + self.body.count(self.separator, offsets[-1], end))
            offsets.append(end)
        return offsets, lines

    def _offsets(self, block: int) -> array[int]:
        """Return where each line of a block starts, and where its last one ends."""
        if block not in self._known:
            start, *end = self._blocks[0][block : block + 2]
            data = self.body[start : end[0] if end else None]
            data = data.replace(b"\r", b"\n") if self.separator == b"\r" else data
            self._known[block] = array("I", accumulate(map(len, io.BytesIO(data)), initial=start))
        return self._known[block]

    def offset(self, line: int) -> int:
        """Return where a line starts in the body."""
        firsts = self._blocks[1]
        block = bisect_right(firsts, line) - 1
        return self._offsets(block)[line - firsts[block]]

    def line_at(self, offset: int) -> int:
        """Find the line that holds an offset. The end of a last line without a newline is on that line."""
        starts, firsts = self._blocks
        block = bisect_right(starts, offset) - 1
        line = firsts[block] + bisect_right(self._offsets(block), offset) - 1
        return min(line, self.total - (not self.final_newline))

    def lines(self, start: int = 0, end: int | None = None) -> list[bytes]:
        """Return lines with their endings."""
        data = self.body[self.offset(self._clamp(start)) : self.offset(self._clamp(end))]
        return data.splitlines(keepends=True) if self.separator == b"\r" else io.BytesIO(data).readlines()

    def flat(self, start: int = 0, end: int | None = None) -> bytes:
        """Return lines joined, with every ending turned into LF."""
        whole = start == 0 and end is None
        body = self.body if whole else self.body[self.offset(self._clamp(start)) : self.offset(self._clamp(end))]
        if b"\r" not in body:  # far quicker to rule out than a pair of bytes
            return body
        return body.replace(b"\r" if self.separator == b"\r" else b"\r\n", b"\n")

    def keys(self, start: int = 0, end: int | None = None) -> list[bytes]:
        """Return lines without their endings, which is how lines are compared."""
        keys = self.flat(start, end).split(b"\n")
        return keys if keys[-1] else keys[:-1]

    def text(self) -> str:
        """Decode the whole body, with every ending turned into LF."""
        return self.decode(self.flat())

    def texts(self, start: int = 0, end: int | None = None) -> list[str]:
        texts = self.decode(self.flat(start, end)).split("\n")
        return texts if texts[-1] else texts[:-1]

    def split(self, text: str) -> list[str]:
        """Split an argument into lines. Its last ending is optional, and may have lost its LF to a shell."""
        flat = text.replace("\r\n", "\n")
        flat = flat.replace("\r", "\n") if self.separator == b"\r" else flat
        return flat[:-1].split("\n") if flat.endswith(("\n", "\r")) else flat.split("\n") if flat else []

    def _clamp(self, end: int | None) -> int:
        return self.total if end is None else min(end, self.total)

    def ending(self, line: int) -> bytes:
        """Return a line's ending, or past the last ending, that one."""
        line = min(line, self.total - 1 - (not self.final_newline))
        if line < 0 or self.separator == b"\r":
            return self.usual_ending
        end = self.offset(line + 1)
        return b"\r\n" if self.body.endswith(b"\r\n", self.offset(line), end) else b"\n"

    @cached_property
    def endings(self) -> frozenset[bytes]:
        """Every line ending that the file uses."""
        ended = self.total - (not self.final_newline)
        crlf = b"\r" in self.body and self.body.count(b"\r\n")
        return frozenset(([b"\r\n"] if crlf else []) + ([self.separator] if ended > crlf else []))

    @cached_property
    def _encoding(self) -> tuple[str, bool]:
        return ("utf-8", False) if self.bom else encoding.detect(self.body, self.preferred)

    @property
    def codec(self) -> str:
        return self._encoding[0]

    @property
    def codec_is_guessed(self) -> bool:
        return self._encoding[1]

    def decode(self, data: bytes) -> str:
        return data.decode("ascii") if data.isascii() else data.decode(self.codec, "replace")

    def encode(self, text: str) -> bytes:
        """Encode text for this file. Only a legacy encoding accepts surrogate escapes."""
        if text.isascii():
            return text.encode("ascii")
        try:
            return text.encode(self.codec, "strict" if self.codec == "utf-8" else "surrogateescape")
        except UnicodeEncodeError as error:
            point = ord(text[error.start])
            if 0xD800 <= point <= 0xDFFF:
                raise WriteError(
                    "encoding",
                    f"The text is not valid Unicode: it has a stray byte or half a character (U+{point:04X}).",
                    "Send the text again as UTF-8.",
                ) from None
            raise WriteError(
                "encoding",
                f"The file's encoding, {self.codec}, cannot hold {text[error.start]!r} (U+{point:04X}).",
                "Write that character as an escape, or convert the file to UTF-8 with a `raw` write.",
            ) from None


class Excerpt(Document):
    """Some lines of a document, under their own numbers. The other lines read as empty."""

    def __init__(self, kept: dict[int, str], total: int, final_newline: bool) -> None:
        """`kept` has the lines by their numbers, in order."""
        pieces = ("\n" * (line - last) + kept[line] for last, line in pairwise([0, *kept]))
        body = "".join(pieces) + "\n" * (total - next(reversed(kept), 0))
        is_open = not final_newline and kept.get(total - 1)
        super().__init__(b"", (body[:-1] if is_open else body).encode(errors="replace"))
        self._kept = kept

    @classmethod
    def from_spans(cls, document: Document, spans: Iterable[tuple[int, int]]) -> Excerpt:
        """Keep some ranges of lines, which are in order."""
        lines = (pair for start, end in spans for pair in enumerate(document.texts(start, end), start))
        return cls({line: text for line, text in lines if document.has(line)}, document.total, document.final_newline)

    def has(self, line: int) -> bool:
        return line in self._kept

    def texts(self, start: int = 0, end: int | None = None) -> list[str]:
        return [self._kept.get(line, "") for line in range(start, self._clamp(end))]

    def edited(self, change: Callable[[str], str]) -> Document:
        text = "\n".join(self._kept.values())
        if not text or (changed := change(text)) == text:
            return self
        return Excerpt(dict(zip(self._kept, changed.split("\n"), strict=True)), self.total, self.final_newline)


def text_of(file: File | None, preferred: str | None) -> str | None:
    document = Document.of(file, preferred)
    return document.text() if document else None
