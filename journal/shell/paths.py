"""Says what the programs print that scripts use to work out a path, such as `dirname`."""

from __future__ import annotations

import os

from .calls import UNKNOWN, Call
from .effects import Site, is_pattern

PROGRAMS = ("basename", "cd", "dirname", "git", "mktemp", "pwd", "readlink", "realpath")


def printed(call: Call, site: Site, temp: str) -> str:
    """Return the path that a program prints, or UNKNOWN. `temp` is the folder for temp files."""
    words, operands = call.words, call.operands()
    if words == ("pwd",):
        return UNKNOWN if UNKNOWN in site.folder else os.path.normpath(site.folder)
    if call.name == "mktemp" and not operands and call.only("-d -q --directory"):
        return os.path.join(temp, "tmp.XXXXXXXXXX")  # only the folder matters
    if words == ("git", "rev-parse", "--show-toplevel"):
        from .git import checkout_top

        top = UNKNOWN if UNKNOWN in site.folder else checkout_top(site.inside(os.path.realpath(site.folder)))
        return top if os.path.lexists(os.path.join(top, ".git")) else UNKNOWN
    if len(operands) != 1 or UNKNOWN in operands[0] or is_pattern(operands[0]) or not operands[0].strip("/"):
        return UNKNOWN
    path = operands[0].rstrip("/")
    if call.name == "dirname" and not call.options():
        return os.path.dirname(path) or os.curdir
    if call.name == "basename" and not call.options():
        return os.path.basename(path)
    if words[:-1] in (("realpath",), ("readlink", "-f")) and site.is_settled(path):
        return os.path.realpath(site.absolute(path))
    return UNKNOWN
