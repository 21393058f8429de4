"""Writing names into a notice, so that none can pass for more of the notice or for a client's markup."""

from __future__ import annotations

import os

from ..text.printable import one_line

_LONGEST_NAME = 160


def quoted(text: str) -> str:
    escaped = one_line(text.replace("\\", "\\\\").replace('"', '\\"'))
    return '"' + escaped.replace("<", "\\x3c").replace(">", "\\x3e") + '"'


def file_name(root: str, path: str, folder: str | None) -> str:
    """Name a file for an agent that works in `folder`: by its whole path, unless that is the root."""
    name = path if folder and os.path.realpath(folder) == root else os.path.join(root, path)
    return quoted(name if len(name) <= _LONGEST_NAME else "..." + name[-_LONGEST_NAME:])
