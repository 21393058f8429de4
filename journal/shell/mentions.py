"""Finds the paths that a command mentions to a program whose writes cannot be told, as in `sqlite3 ../app.db`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..path_forms import joined
from . import editors, programs
from .calls import UNKNOWN, Call
from .effects import Effects, is_pattern

_LONGEST = 1024
_LISTERS = ("egrep", "fd", "fgrep", "grep", "ls", "rg")
_DESTROYERS = ("chmod", "chown", "mv", "rm", "rmdir", "shred", "truncate", "unlink")


def named(call: Call, folder: str, effects: Effects) -> Iterator[str]:
    """Yield the paths that a program's arguments name, and those in quotes in a script that it is given."""
    words = call.words[1:]
    script = " ".join((*words, call.input.text))
    if not effects.may_look(len(script) // 1024):
        return
    quoted = re.findall(r"""(?<=['"])[^'"\s/]*/[^'"\s]*(?=['"])""", script)
    values = (word.partition("=")[2] for word in words)
    for word in effects.affordable(dict.fromkeys((*words, *values, *map(_with_home, quoted)))):
        if (place := _place(folder, word)) and (os.path.lexists(place) or _is_path_pattern(word)):
            yield place


def listed(call: Call, folder: str, effects: Effects) -> Iterator[str]:
    """Yield patterns for the files whose names a program may print."""
    if call.name == "find":
        words = programs.selected(call)
    elif call.name in _LISTERS:
        paths = [word for word in effects.affordable(call.operands()) if _is_there(folder, word)] or [os.curdir]
        words = [os.path.join(path, "**", "*") if os.path.isdir(_place(folder, path)) else path for path in paths]
    else:
        return
    yield from filter(None, (_place(folder, word) for word in words))


def lists_source(call: Call) -> bool:
    """Return whether a program prints the names of files that git knows, which scans cover."""
    is_lister = call.name == "git" and call.words[1:2] in (("diff",), ("grep",), ("ls-files",))
    return is_lister and not call.has("-o --others")


def destroys_unknown(call: Call) -> bool:
    """Return whether a program removes or rewrites files whose names only running the command would tell."""
    if not any(UNKNOWN in word for word in call.words[1:]):
        return False
    if call.name in ("sed", "gsed"):
        return any(re.match(r"-[Enrsuz]*[iI]|--in", word) for word in call.words)
    return call.name in _DESTROYERS or bool(editors.rewritten(call))


def _with_home(word: str) -> str:
    return os.path.expanduser("~") + word[1:] if word.startswith("~/") else word


def _is_path_pattern(word: str) -> bool:
    return is_pattern(word) and "/" in word and word.split() == [word]


def _is_there(folder: str, word: str) -> bool:
    return _is_path_pattern(word) or os.path.lexists(_place(folder, word))


def _place(folder: str, word: str) -> str:
    """Return the absolute path for a word, with its links followed, or "" if it can be none."""
    place = joined(folder, word)
    if not word or UNKNOWN in place or len(place) > _LONGEST or "\n" in place:
        return ""
    return os.path.realpath(place) if is_pattern(word) or os.path.lexists(place) else ""
