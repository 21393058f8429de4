"""Find a JSON list of edits in a text that may as well be a patch, with fences and prose around it."""

from __future__ import annotations

import json
import re

from ...errors import InvalidError
from .prose import CLOSING
from .source import BOM, Source, quote

_START = re.compile(r"""(?m)\A\s*+(?=\{|\[\s*+\]\s*+\Z)|^[ \t]*+(?:(?:`{3,}+|<\w++>)\w*+ ?)?(?=\[\s*+\{|\{\s*+["'])""")
_FENCED_END = re.compile(rf"(?m)[\]}}](?=\s*+{CLOSING}[ \t\r]*+$)")
_LINE_END = re.compile(rf"(?m)[ \t\r]*+{CLOSING}?[ \t\r]*+$")
_EDIT_KEY = r"""["'](?:op|edits|patch|old|old_string|old_text|content|preview)["']\s*+:"""
_KEYS = (
    "op",
    "file|path|file_path",
    "old|old_string|old_text",
    "content|new_string|new_text",
    "start|target|after_line",
)
_MORE_JSON = re.compile(
    rf"""(?m){_EDIT_KEY}|"(?:file|path|file_path)"\s*+:|^[ \t]*+,|\A\s*+[\]}}]|[\]}}"]\s*+[\]}}]\s*+\Z"""
)


def find_edit_list(text: str) -> str | None:
    """Return the JSON in a text, which may be broken, or None if the text is something else, such as a patch.

    Raises `malformed` if what surrounds the JSON is not just prose, since a part of the request would be lost.
    """
    text = text.removeprefix(BOM)
    opening = _START.search(text)
    if opening is None or _patch_line(text[: opening.start()]) is not None:
        return None
    start = opening.end()
    if Source(text).is_commit or _is_example(text[start:]):
        return None
    end = _end(text, start)
    for outside in (text[:start], text[end:]):
        more = _MORE_JSON.search(outside)
        stray = outside[outside.rfind("\n", 0, more.end()) + 1 :].partition("\n")[0] if more else _patch_line(outside)
        if stray is not None:
            raise InvalidError(
                "malformed",
                f"The text has more JSON, or a patch, outside its list of edits: {quote(stray.strip())}",
                "Send one JSON value that holds all the edits, or else one patch.",
            )
    return text[start:end]


def mentions_edits(text: str) -> bool:
    """Say whether a text has the keys of a request. One key alone, such as `content`, is common in other JSON."""
    found = [keys for keys in (*_KEYS, "edits|patch") if re.search(rf"""["'](?:{keys})["']\s*+:""", text)]
    return len(found) > 1 or "edits|patch" in found


def _is_example(text: str) -> bool:
    """Say whether the JSON that starts a text is part of the prose before a patch."""
    line = _patch_line(text)
    if line is None:
        return False
    before = text[: text.index(line)]
    has_ended = re.search(r"(?m)[\]}][ \t\r]*+$", before) is not None and before.count("{") == before.count("}")
    return not re.search(_EDIT_KEY, before) or (has_ended and not mentions_edits(before))


def _patch_line(text: str) -> str | None:
    source = Source(text)
    return next((source[at] for at in range(len(source)) if source.format_at(at)), None)


def _end(text: str, start: int) -> int:
    """Find where the JSON ends. Only a fence can end broken JSON, whose strings may hold any text."""
    try:
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        is_fenced = re.search(r"[`~>]\w*+\s*+\Z", text[max(start - 200, 0) : start])
        floor = max((more.end() - 1 for more in _MORE_JSON.finditer(text, start)), default=start)
        fence = _FENCED_END.search(text, floor) if is_fenced else None
        return fence.end() if fence else len(text)
    return end if _LINE_END.match(text, end) else len(text)
