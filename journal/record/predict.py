"""What a client's own edit tool is about to make of a file, where its arguments say so plainly."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Callable, Collection, Mapping
from typing import Literal, cast

from ..errors import BetError
from ..model import File

_WHOLE = ("content", "contents")
_OLD, _NEW = ("old_string", "oldString"), ("new_string", "newString")

Prediction = File | Literal["unknown"] | None
"""None stands for no file. A file's mode means nothing."""
Earlier = Callable[[str], File | None]
"""Gives a file as it was before the call."""


def predict(path: str, before: File | None, arguments: Mapping[str, object]) -> str | None:
    """The hash of the result. A file that has it was changed by this call, whatever hooks went missing."""
    result = _replaced(path, before, arguments)
    return result.version.blob if isinstance(result, File) else None


def outcome(
    path: str, named: Collection[str], earlier: Earlier, tool: str | None, arguments: Mapping[str, object]
) -> Prediction:
    """What is to become of one of the files that a call named. Unlike `predict`, this reads patches."""
    if tool == "Delete":
        return None
    patches = [text for text in arguments.values() if isinstance(text, str) and "*** Begin Patch" in text]
    result = _replaced(path, earlier(path), arguments)
    if result == "unknown" and patches:
        with contextlib.suppress(BetError):
            return _patched(path, named, earlier, patches[0])
    return result


def _replaced(path: str, before: File | None, arguments: Mapping[str, object]) -> Prediction:
    data = _text(arguments, _WHOLE)
    if data is None:
        data = before.data if before else b""
        crlf = b"\r\n" in data
        edits = arguments.get("edits") or arguments.get("replacements")
        for edit in cast("list[object]", edits) if isinstance(edits, list) else [dict(arguments)]:
            given = cast("Mapping[str, object]", edit if isinstance(edit, dict) else {})
            if edits and not _means(str(given.get("filePath", path)), path):
                continue
            old, new = _text(given, _OLD), _text(given, _NEW)
            if old is None or new is None or (data and not old):
                return "unknown"
            if crlf:
                old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
            every = given.get("replace_all") or given.get("replaceAll") or given.get("allow_multiple")
            data = data.replace(old, new, -1 if every else 1)
        if before and data == before.data:
            return "unknown"
    return File(data, 0)


def _patched(path: str, named: Collection[str], earlier: Earlier, patch: str) -> Prediction:
    from ..edits.patches import parse_patch, place
    from ..text.document import Document
    from ..text.splice import line_splice, splice, with_final_newline

    def meant(name: str | None) -> str | None:
        """The path that a name spells out, or else the nearest to that."""
        found = [other for other in named if name and _means(name, other)]
        return min(found, key=lambda other: abs(len(other) - len(name or "")), default=None)

    part = next((part for part in parse_patch(patch) if path in (meant(part.file), meant(part.to))), None)
    if part is None:
        return "unknown"
    if part.action == "create":
        return File(part.content.encode("utf-8", "replace"), 0)
    if part.action == "remove" or (part.to and meant(part.to) != path):
        return None
    document = Document.of(earlier(meant(part.file) or ""))
    if document is None:
        return "unknown"
    changes = place(part, document.texts()).splices
    splices = [line_splice(document, c.start, c.end, list(map(document.encode, c.lines))) for c in changes]
    return File(with_final_newline(splice(document, splices), True).to_bytes(), 0)  # as Codex ends every file


def _means(name: str, path: str) -> bool:
    """Whether a name that is absolute, or starts at some folder of the workspace, may be that of a path."""
    name = "/" + posixpath.normpath(name.replace("\\", "/")).rpartition("../")[2]
    return name.endswith(f"/{path}") or f"/{path}".endswith(name)


def _text(arguments: Mapping[str, object], keys: tuple[str, ...]) -> bytes | None:
    found = (value for key in keys if isinstance(value := arguments.get(key), str))
    return next((text.encode("utf-8", "replace") for text in found), None)
