"""What a published session shows of its commands, which may hold the text of files that stay on this machine."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from .. import secrets, shell
from ..model import StoredEntry

_WRITES_TEXT = re.compile(r"<<|\b(?:echo|printf|sed|tee|awk|perl)\b| -[ce] ")
_STASH = re.compile(r"\bgit\b[^;&|\n]*\bstash\b")


def is_stash(entry: StoredEntry) -> bool:
    """Say whether a command only put files aside or back. Those are usually the user's own unfinished work."""
    steps = [step for step in re.split(r"&&|[;\n]", entry.command or "") if step.strip()]
    return any(map(_STASH.search, steps)) and not any(
        _WRITES_TEXT.search(step) or re.search(r"(?<![0-9])>|\b(?:mv|cp|rm)\b", step) for step in steps
    )


class CommandFilter:
    """Cuts down the commands that may hold the text of a file that stays here, or a prompt that `bet run` passed on."""

    def __init__(
        self,
        own: Iterable[StoredEntry],
        paths: Collection[str],
        published: Iterable[str],
        patterns: Sequence[str],
        prompts: bool,
    ) -> None:
        """`paths` are the files that stay here, and `patterns` name secret files."""
        self._patterns, self._prompts = patterns, prompts
        self._published = {posixpath.basename(path) for path in published}
        self._names = {posixpath.basename(path) for path in paths}
        self._numbers, self._commands = set[int](), set[str | None]()
        for entry in own:
            is_elsewhere = any(gap.path and not gap.ref and gap.reason != "git" for gap in entry.gaps)
            if is_elsewhere or any(change.path in paths for change in entry.all_changes):
                self._numbers.add(entry.number)
                self._commands.update(author.command for author in (entry, *entry.suspects))

    def shown(
        self, command: str | None, agent: str | None, made: Iterable[int] = (), *, ran_tests: bool = False
    ) -> str | None:
        if not command:
            return None
        program = re.findall(r"'[^']*'|\S*", command)[0]
        is_run = command != program and os.path.basename(program.strip("'")) == agent
        if is_run and not (self._prompts or ran_tests):
            return f"{program} {secrets.MASK}"
        names_one = not self._names.isdisjoint(re.findall(r"[\w.~#@+-]+", command))
        concerns_one = names_one or command in self._commands or not self._numbers.isdisjoint(made)
        has_text = _WRITES_TEXT.search(command) or (not ran_tests and (names_one or re.search("[\"']", command)))
        if has_text and (concerns_one or self._writes_elsewhere(command)):
            return secrets.outline(command, self._patterns)
        return secrets.mask_written(command, self._patterns)

    def _writes_elsewhere(self, command: str) -> bool:
        """Say whether a command's output goes to a file that is not published, such as one that no scan covers."""
        pairs = pairwise(shell.parse(command).tokens) if ">" in command else ()
        targets = (
            word.strip("\"'")
            for (kind, _, sign, _), (_, _, word, _) in pairs
            if kind == "redirect" and sign.endswith(">")
        )
        return any(not word.startswith("/dev/") and posixpath.basename(word) not in self._published for word in targets)
