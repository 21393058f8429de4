"""Tell text from binary data, and find a text's encoding."""

from __future__ import annotations

import codecs
import re

from ..settings import ascii_compatible

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SNIFF = 8000  # as far as git looks for a NUL
_SAMPLE = 1 << 16
_NON_LATIN = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"]
_CONTROLS = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1b"))
_DECLARATION = re.compile(
    rb"""\A(?:[^\n]*\n)?[ \t]*(?:\#|//|/\*|--|;|%)[^\n]*?coding[:=][ \t]*([-\w.]+)
       | \A<\?xml[^>]*encoding=["']([-\w.]+)
       | \A@charset[ ]"([-\w.]+)
       | <meta[^>]*charset=["']?([-\w.]+)""",
    re.VERBOSE | re.IGNORECASE,
)


def unpack(data: bytes) -> tuple[bytes, bytes] | None:
    """Split a text into its BOM and a body in which ASCII is ASCII. None for binary data.

    The body is the file's own bytes, except that UTF-16 and UTF-32 become UTF-8. So a wrong guess
    at a legacy encoding can never change a line that was not edited.
    """
    bom = next((mark for mark in (*_WIDE, codecs.BOM_UTF8) if data.startswith(mark)), b"")
    body = data[len(bom) :]
    if bom in _WIDE:
        try:
            body = body.decode(_WIDE[bom], "surrogatepass").encode("utf-8", "surrogatepass")
        except UnicodeError:
            return None
    head = body[:_SNIFF]
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if b"\0" in head or (controls * 10 > len(head) and not _decodes(head, "utf-8")):
        return None
    return bom, body


def pack(bom: bytes, body: bytes) -> bytes:
    if bom in _WIDE:
        return bom + body.decode("utf-8", "surrogatepass").encode(_WIDE[bom], "surrogatepass")
    return bom + body


def detect(body: bytes, preferred: str | None) -> tuple[str, bool]:
    """Return the encoding of a body without a BOM, and whether that is a guess."""
    plain = body.isascii()
    if not plain and _decodes(body, "utf-8"):
        return "utf-8", False
    found = _DECLARATION.search(body[:1024])
    declared = found and ascii_compatible(found[found.lastindex or 0].decode())
    if declared and (declared == "utf-8" or _decodes(body, declared)):
        return declared, False
    if plain:
        return "utf-8", False
    if preferred and _decodes(body, preferred):
        return preferred, False
    return _guess(body), True


def _guess(body: bytes) -> str:
    # charset-normalizer alone misreads a third of source files that get here, and new text is written in its answer.
    # It rejects UTF-8 that has a stray byte, reads "café" as Cyrillic, and is misled by ASCII lines and rare
    # codecs. So it gets only the non-ASCII lines, and only if their high bytes come in runs, unlike Western accents.
    sample = b"\n".join(line for line in body.splitlines() if not line.isascii())[:_SAMPLE]
    high = len(re.findall(rb"[\x80-\xff]", sample))
    if sample.decode("utf-8", "replace").count("\ufffd") * 4 <= high:
        return "utf-8"
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}|(?:[\x81-\x9f][\x40-\xfc]){2,}", sample))) * 2 > high:
        from charset_normalizer import from_bytes

        found = from_bytes(sample.rpartition(b"\n")[0] if len(sample) == _SAMPLE else sample, cp_isolation=_NON_LATIN)
        if (best := found.best()) and _decodes(body, best.encoding):
            return codecs.lookup(best.encoding).name
    return "cp1252" if _decodes(body, "cp1252") else "iso8859-1"


def _decodes(data: bytes, codec: str) -> bool:
    decoder = codecs.getincrementaldecoder(codec)()
    try:
        for at in range(0, len(data), 1 << 20):
            decoder.decode(data[at : at + (1 << 20)])
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True
