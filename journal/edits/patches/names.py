"""Find the file that the lines above a block name. A fence or prose is never taken for a name.

`src/app.py` is plainly a path. `Makefile`, `Next` and `Edit app.py` might be either, so each is a name if
such a file exists, if it is quoted or labelled, or if it is one word that no sentence would begin with.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from .prose import FENCE
from .source import LONGEST_PATH, Source

Exists = Callable[[str], bool]

_LEAD = re.compile(r"(?:#+\s*|(?:[-*+>]|//|--|\d+[.)])\s+|<!--\s*|/\*\s+)*")
_TRAIL = re.compile(r"(?i)(?::|-->|\*/|\s\((?:new|updated|modified)(?: file)?\))$")
_LABEL = re.compile(r"(?i)\**(?:(?:new )?file(?: ?name| ?path)?|path)\**:\**\s+")
_QUOTED = re.compile(r"""`([^`]+)`|"([^"]+)"|'([^']+)'|<code>([^<]+)</code>|\[(.+)\]\([^()]*\)""")
_IN_FENCE = re.compile(r"""(?:[\w+#-]+[: ]\s*)?(?:(?:title|file|filename|path|name)=)?""")
_NEVER = re.compile(r"[<>|\"`*?\u3002\uff0c\uff1a]|://|\(\)|[.,;!:]$")
_PATH = re.compile(r"(?=.*[^\W\d_])\S*[./\\]\S*")
_WORD = re.compile(r"[a-z][a-z0-9_-]*|[A-Z][A-Z0-9_-]*")
_CONNECTIVES = re.compile(r"(?i)also|and|done|finally|first|next|note|now|ok|or|plus|second|then")
_MENTION = re.compile(r"(?<![\w./-])[\w/-]++(?:\.[\w-]+)*\.[a-z]\w{0,4}(?<!e\.g)(?<!i\.e)(?![\w(/-])")
_PROSE_LINES = 4

NAME_HINT = "Put its path alone on the line above it. If a new file's name has a space or no dot, put it in backticks."


def name_above(source: Source, above: range, exists: Exists) -> str | None:
    """Return the name on the last lines of `above`: before a fence, inside it, or on the fence's own line."""
    guess = None
    for at in reversed(above):
        fence = FENCE.match(source[at])
        text = (fence["info"] if fence else source[at]).strip()
        lead = _IN_FENCE.match(text) if fence else None
        if name := name_in(text[lead.end() :] if lead else text, exists, may_be_word=not fence):
            if not lead or lead[0] or exists(name):
                return source.checked_path(at, name)
            guess = guess or source.checked_path(at, name)  # It may be a language, such as `vb.net`.
        elif text and not fence:
            if guess or above.stop - at > 2 or not _WORD.fullmatch(text) or _CONNECTIVES.fullmatch(text):
                break
            guess = source.checked_path(at, text)
    return guess


def name_in(line: str, exists: Exists, *, may_be_word: bool = True) -> str | None:
    """Return the path on a line without its decoration, or None unless the line is surely a path."""
    if not line.strip() or len(line) > 2 * LONGEST_PATH:
        return None
    name, is_marked = _undecorated(line)
    if may_be_word and name != line.strip() and exists(line.strip()):
        return line.strip()
    if name and may_be_word and exists(name):
        return name
    if not name or _NEVER.search(name):
        return None
    if is_marked and (" " not in name or _PATH.fullmatch(name.rpartition(" ")[2])):
        return name
    return name if _PATH.fullmatch(name) or re.fullmatch(r"[A-Z][a-z]+file", name) else None


def _undecorated(line: str) -> tuple[str, bool]:
    """Strip Markdown, a comment's marks and a label from a name. Also say whether quotes or a label marked it."""
    name, is_marked = _LEAD.sub("", line.strip(), count=1), False
    for _ in range(4):
        name = _TRAIL.sub("", name).strip()
        if label := _LABEL.match(name):
            name, is_marked = name[label.end() :], True
        name = name.strip("*")
        if quoted := _QUOTED.fullmatch(name):
            name, is_marked = quoted[quoted.lastindex or 0], True
    return name, is_marked


def check_no_other(source: Source, above: range, file: str, exists: Exists, hint: str) -> None:
    """Refuse a part that has no path of its own if the prose above it names a file other than `file`."""
    prose = [at for at in above if source[at].strip() and not FENCE.match(source[at])]
    for count, at in enumerate(reversed(prose)):
        names = _MENTION.findall(source[at][:500]) if count < _PROSE_LINES else []
        for name in filter(None, [*names, name_in(source[at], exists, may_be_word=count < _PROSE_LINES)]):
            if not f"/{file}".endswith(f"/{name.removeprefix('./')}"):
                raise source.fault(at, "A change has no path, and another file is named above it", hint)
