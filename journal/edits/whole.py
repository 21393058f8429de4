"""Making the bytes for a whole-file write, in the encoding and line endings that the file already has."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace

from .. import syntax
from ..errors import WriteError
from ..model import File
from ..text.document import Document
from ..text.form import with_endings_of
from .base import EditBase

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


def decode_escapes(text: str) -> str:
    return re.sub(r'\\([ntr"\\])', lambda match: _ESCAPES[match[1]], text)


def has_doubled_escapes(path: str, text: str) -> bool:
    """Say whether a text was plainly escaped once too often."""
    if "\n" in text or "\\n" not in text:
        return False
    decoded = decode_escapes(text).replace("\r\n", "\n")
    if "\n" not in decoded or (syntax.parses(path, _parsable(text)) and not syntax.is_only_comment(path, text)):
        return False
    return decoded.endswith("\n") or "\n\n" in decoded or bool(syntax.parses(path, _parsable(decoded)))


def _parsable(text: str) -> str:
    return text.removeprefix("\ufeff").encode("utf-8", "replace").decode()


def new_version(base: EditBase, path: str, content: str, *, raw: bool, warnings: list[str]) -> File:
    before = base.file_state(path).file
    if not raw and has_doubled_escapes(path, content):
        content = decode_escapes(content)
        warnings.append(
            f"The text for {path} had no real newline, so its \\n escapes were decoded. `raw` prevents that."
        )
    existing = None if raw else Document.of(before, base.operation.settings.encoding)
    data = to_utf8(content, raw) if existing is None else _encoded_like(content, existing)
    return replace(before, data=data) if before else base.operation.tree.new_file(data)


def to_utf8(content: str, raw: bool) -> bytes:
    try:
        return content.encode("utf-8", "surrogateescape" if raw else "strict")
    except UnicodeEncodeError:
        raise WriteError(
            "encoding",
            "The text is not valid Unicode: it has a stray byte or half a character.",
            "Send it again as UTF-8. To copy bytes as they are, use `bet write --raw --content-file`.",
        ) from None


def _encoded_like(content: str, existing: Document) -> bytes:
    bom = existing.bom or (codecs.BOM_UTF8 if content.startswith("\ufeff") and existing.codec == "utf-8" else b"")
    document = Document(bom, existing.encode(content.removeprefix("\ufeff")))
    if not existing.bom and not existing.body.isascii():
        document = _with_original_bytes(document, existing)
    return with_endings_of(document, existing).to_bytes()


def _with_original_bytes(document: Document, existing: Document) -> Document:
    """Give each unchanged line its original bytes, even bytes that the encoding cannot decode."""
    if existing.codec == "utf-8" and "\ufffd".encode() not in document.body:
        return document
    originals = {existing.decode(key): key for key in set(existing.keys()) if not key.isascii()}
    kept: list[bytes] = []
    for line in document.lines():
        key = line.rstrip(b"\r\n")
        kept.append(originals.get(existing.decode(key), key) + line[len(key) :])
    return document.with_body(b"".join(kept))
