"""Find the file that the lines above a block name. A fence or prose is never taken for a name.

`src/app.py` is plainly a path. `Makefile`, `Next` and `Edit app.py` might be either, so each is a name if
such a file exists, if it is quoted or labelled, or if it is one word that no sentence would begin with.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

from .prose import FENCE
from .source import LONGEST_PATH, Source

Exists = Callable[[str], bool]

_LEAD = re.compile(r"(?:#++(?!!)\s*|(?:[-*+>]|//|--|\d+[.)])\s+|<!--\s*|/\*\s+)*")
_TRAIL = re.compile(r"(?i)(?::|-->|\*/|\s\((?:new|updated|modified)(?: file)?\))$")
_LABEL = re.compile(r"(?i)\**(?:(?:new )?file(?: ?name| ?path)?|path)\**(?::\**(\s+)|[:=](?!/)\**)")
_QUOTED = re.compile(
    r"""`([^`]+)`|["\u201c]([^"]+)["\u201d]|['\u2018]([^']+)['\u2019]|<code>([^<]+)</code>|\[(.+)\]\([^()]*\)"""
)
_BRACKETED = re.compile(r"\[([^\[\]]+)\]|\(([^()]+)\)")
_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_IN_FENCE = re.compile(r"""(?:[\w+#-]+[: ]\s*)?(?:(?:title|file|filename|path|name)=)?""")
_NEVER = re.compile(r"[<>|\"`*?\u3002\uff0c\uff1a]|://|\(\)|[.,;!:]$")
_PATH = re.compile(r"(?=.*[^\W\d_])\S*[./\\]\S*")
_WORD = re.compile(r"[a-z][a-z0-9_-]*|[A-Z][A-Z0-9_-]*")
_CONNECTIVES = re.compile(r"(?i)also|and|done|finally|first|next|note|now|ok|or|plus|second|then")
_MENTION = re.compile(r"(?<![\w./-])[\w/-]++(?:\.[\w-]+)*\.[a-z]\w{0,4}(?<!e\.g)(?<!i\.e)(?![\w(/-])")
_EXTENSION = re.compile(
    r"(?i).*\.(?:py[ix]?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|html?|s?css|less|jsonc?|ya?ml|toml|ini|cfg|conf|env|xml|svg"
    r"|mdx?|rst|txt|tex|[ct]sv|sql|(?:ba|z)?sh|ps1|bat|[ch](?:pp|xx)?|cc|hh|cs|mm?|go|rs|java|kts?|scala|swift|dart|e?rb"
    r"|php|p[lm]|lua|r|jl|exs?|erl|hs|ml|clj|el|zig|nix|tf|proto|gradle|cmake|mk|lock|gitignore)"
)
# A shebang, a label, a version, a fraction, Markdown's emphasis or its escaped underscores.
_NOT_PLAIN = re.compile(r"^#?!|(?<!^\w):|=[^/]*$|^[^./]*\d(?:\.\d+)+$|\d/\d+$|[_~}]$|^[^_]*(?:\\_[^_]*)+$")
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
            if _EXTENSION.fullmatch(name):  # Otherwise it may be a language, such as `vb.net` or `text/plain`.
                guess = guess or source.checked_path(at, name)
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
    if not name or _NEVER.search(name) or not name.isprintable():
        return None
    if is_marked and (" " not in name or _PATH.fullmatch(name.rpartition(" ")[2])):
        return name
    return name if _is_plain_path(name, is_decorated=name != line.strip()) else None


def _is_plain_path(name: str, *, is_decorated: bool) -> bool:
    """Say whether a name that no file has, and that no quotes mark, can be nothing but a path."""
    last = name.rpartition("/")[2]
    if _NOT_PLAIN.search(name) or any(not c.isascii() and unicodedata.category(c)[0] not in "LMN" for c in name):
        return False
    if " " not in name and re.fullmatch(r"[A-Z][a-z]+file", last):
        return True
    is_heading = is_decorated and "." not in name and not name.islower()  # such as `### Input/Output`
    return not is_heading and _PATH.fullmatch(name) is not None


def _undecorated(line: str) -> tuple[str, bool]:
    """Strip Markdown, a comment's marks and a label from a name. Also say whether quotes or a label marked it."""
    name, is_marked = _LEAD.sub("", line.strip().strip(_INVISIBLE), count=1), False
    for _ in range(4):
        name = _TRAIL.sub("", name).strip().strip(_INVISIBLE)
        if label := _LABEL.match(name):
            name, is_marked = name[label.end() :], is_marked or bool(label[1])
        name = name.strip("*")
        if quoted := _QUOTED.fullmatch(name) or _BRACKETED.fullmatch(name):
            name, is_marked = quoted[quoted.lastindex or 0], is_marked or quoted.re is _QUOTED
    # Without a slash, the backslash may be Windows's separator.
    return name.replace("\\_", "_") if "/" in name or name.startswith("\\_") else name, is_marked


def _may_name_file(word: str, file: str, exists: Exists) -> bool:
    """Tell a file's name in a sentence from an attribute, such as `os.path` or `self.x`."""
    has_extension = _EXTENSION.fullmatch(word) or word.rpartition(".")[2] == file.rpartition(".")[2]
    return "/" in word or bool(has_extension and not word.startswith(("self.", "this."))) or exists(word)


def check_no_other(source: Source, above: range, file: str, exists: Exists, hint: str) -> None:
    """Refuse a part that has no path of its own if the prose above it names a file other than `file`."""
    prose = [at for at in above if source[at].strip() and not FENCE.match(source[at])]
    for count, at in enumerate(reversed(prose)):
        names = _MENTION.findall(source[at][:500]) if count < _PROSE_LINES else []
        names = [word for word in names if _may_name_file(word, file, exists)]
        for name in filter(None, [*names, name_in(source[at], exists, may_be_word=count < _PROSE_LINES)]):
            if not f"/{file}".endswith(f"/{name.removeprefix('./')}"):
                raise source.fault(at, "A change has no path, and another file is named above it", hint)
