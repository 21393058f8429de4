"""Keeps the files of the local scope out of `git status`, with rules in the repository's own `info/exclude`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from ...journal.path_forms import relative
from ...journal.worktree.git_folders import checkouts, git_folders_around
from ...journal.worktree.git_open import git_state
from . import files

_MARK = "# Written by `bet install`:"


def planned(root: str, hidden: Collection[str], shown: Collection[str]) -> files.SettingsFile | None:
    """Return the exclude file with bet's rule for each `hidden` path, and without that for each `shown` one.

    A repository's worktrees share the file, so a rule stays while another has an untracked file that needs it.
    """
    if not (folders := git_folders_around(root)):
        return None
    file = files.read(os.path.join(folders.common, "info", "exclude"), folders.common)
    text = file.before or ""
    for path in (*hidden, *shown):
        name = relative(path, folders.top)
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", name).replace("\n", "?")
        rule = f"{_MARK}\n/{pattern}\n"
        others = [top for top in checkouts(folders).values() if top != folders.top and os.path.lexists(f"{top}/{name}")]
        if path in hidden and rule not in text:
            text += "\n" * (text[-1:] not in "\n") + rule
        elif path in shown and not any(git_state(top, os.path.join(top, name)) == "ignored" for top in others):
            text = text.replace(rule, "")
    if text != (file.before or ""):
        file.after = text
    return file
