"""Tells which files a shell command may write, before it runs.

    reach("cd src && sed -i s/a/b/ *.py > ../log", "/p")  writes /p/src/*.py and /p/log, and removes /p/log
    reach("grep -r a . | sort", "/p")                     is empty: the command certainly writes nothing
    reach("rm -r build; make", "/p")                      removes /p/build, and may write anything from /p

The answer errs towards "may write anything". It takes a well-known name such as `ls` for the system's program, so it
does not see the aliases, functions and settings that the shell or git had before the command.
"""

import os
import sys
from typing import NamedTuple

from .cautious import CautiousShell
from .effects import Effects, TooMuchError, matches

__all__ = ["Reach", "covers", "reach"]


class Reach(NamedTuple):
    """What a command may do to files. With every field empty, it certainly writes nothing."""

    writes: tuple[str, ...] = ()
    """The absolute paths and patterns that it writes, creates, moves or removes. Each covers everything below it."""
    removes: tuple[str, ...] = ()
    """Those of `writes` whose present content it may destroy whole."""
    folders: tuple[str, ...] = ()
    """The folders in which it runs something whose writes cannot be told. If there is one, it may write anything."""
    detaches: bool = False
    """It leaves something running."""
    mentions: tuple[str, ...] = ()
    """The paths and patterns that it gives to something whose writes cannot be told. They may only be read."""
    is_blind: bool = False
    """It writes or removes files whose place cannot be told, or has more arguments than could be looked up."""


def reach(command: str, folder: str, temp: str | None = None, *, is_powershell: bool = False) -> Reach:
    """Read a command that is about to run in `folder`. Links and folders are looked up on the disk as it is now.

    `temp` is the value of `$TMPDIR`, if that is set. On Windows, clients seldom say which shell they use, so a command
    that may write is read as PowerShell too.
    """
    effects = Effects(os.path.abspath(folder), temp)
    try:
        if not is_powershell:
            CautiousShell(effects).run(command)
        if is_powershell or (os.name == "nt" and effects.folders):
            from . import powershell

            powershell.note(command, effects)
    except (TooMuchError, RecursionError, OSError, ValueError):
        effects.folders[effects.start] = None
        effects.untold += 1  # the rest of the command is unread
    detaches = effects.detaches or effects.jobs > 0
    mentions = tuple(place for place in effects.mentions if place not in effects.writes)
    writes, removes, folders = tuple(effects.writes), tuple(effects.removes), tuple(effects.folders)
    return Reach(writes, removes, folders, detaches, mentions, effects.is_blind)


def covers(pattern: str, place: str) -> bool:
    """Return whether an item of `writes` names an absolute path, or a folder above it.

    Each name in the item matches itself, even if it holds `*`, `?` or brackets. `**` stands for any number of folders.
    """
    if sys.platform in ("darwin", "win32"):  # their file systems usually ignore case
        pattern, place = pattern.lower(), place.lower()
    names = place.rstrip(os.sep).split(os.sep)
    matched = [0]  # each number of leading names that the pattern so far can stand for
    for part in pattern.rstrip(os.sep).split(os.sep):
        if part == "**":
            matched = list(range(matched[0], len(names) + 1))
        else:
            matched = [count + 1 for count in matched if count < len(names) and matches(part, names[count])]
        if not matched:
            return False
    return True
