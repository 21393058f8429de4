"""Tells which source files have changed since each test run, and whether a project has tests at all."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import shlex
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .. import syntax
from ..edits.typed.validate import is_test_path
from ..errors import BetError, DamagedStore
from ..history.session_work import query_for
from ..model import Version, entry_id, number_of
from ..path_forms import joined
from ..results import ShellCall
from ..runners.commands import Script, Step
from ..shell.reach import Reach, covers, reach
from ..text.document import text_of
from .evidence import Evidence

LANGUAGES = {
    ".py": "Python",
    **dict.fromkeys((".cjs", ".cts", ".js", ".jsx", ".mjs", ".mts", ".svelte", ".ts", ".tsx", ".vue"), "JavaScript"),
    ".go": "Go",
    ".rs": "Rust",
    **dict.fromkeys((".groovy", ".java", ".kt", ".scala"), "Java"),
    **dict.fromkeys((".cs", ".fs", ".vb"), ".NET"),
    ".rb": "Ruby",
    **dict.fromkeys((".bats", ".c", ".cc", ".cpp", ".dart", ".exs", ".lua", ".php", ".sh", ".swift"), ""),
}
"""What tests are written in. Languages that share runners have one name, which is empty if bet reads none of them."""
_NOT_SOURCE = (".gif", ".ico", ".jpeg", ".jpg", ".lcov", ".log", ".pdf", ".png", ".pyc", ".svg", ".webp")
_NOT_SOURCE_NAMES = ("codeowners", "coverage.out", "coverage.xml", "junit.xml", "mkdocs.yml")
_NOT_SOURCE_FOLDERS = ("coverage", "doc", "docs", "htmlcov")
_FOREIGN_FOLDERS = frozenset(("__pycache__", "build", "dist", "env", "node_modules", "target", "vendor", "venv"))
_MOST_NAMES = 5000
_MOST_MISSES = 8
"""Comparing code means parsing it twice. After this many have found a change, any difference counts as one."""
_DIRECTIVE = re.compile(r"^//(?:go:| \+build ).*", re.MULTILINE)
"""A comment that Go's compiler obeys."""
_GIT_WRITERS = ("apply", "checkout", "mv", "reset", "restore", "rm")


def language_of(path: str) -> str | None:
    return LANGUAGES.get(posixpath.splitext(path)[1])


def is_source(path: str) -> bool:
    """Say whether a change to a file calls for a test run. Prose, pictures, reports and tools' dot files do not."""
    *folders, name = path.lower().split("/")
    if language_of(path) and name[0] != "." and name != "conf.py":  # the last holds Sphinx's settings
        return True
    if name.endswith(_NOT_SOURCE) or name in _NOT_SOURCE_NAMES or any(part[0] == "." for part in (*folders, name)):
        return False
    if folders and folders[0] in _NOT_SOURCE_FOLDERS:
        return False
    return not syntax.is_prose(path) or "templates" in folders or (name.endswith(".txt") and is_test_path(path))


def is_same_code(path: str, old: str | None, new: str | None) -> bool:
    """Say whether two texts differ only in layout, comments and docstrings. None is a file that is not text."""
    if old is None or new is None:
        return False
    if _DIRECTIVE.findall(old) != _DIRECTIVE.findall(new):
        return False
    has_doctests = any(mark in old or mark in new for mark in (">>> ", "/// ```", "//! ```"))
    if has_doctests and path.endswith(".rs"):
        return old.split() == new.split()
    return old == new or bool(syntax.same_code(path, old, new, ignore_docstrings=not has_doctests))


def tested_languages(evidence: Evidence) -> set[str]:
    """Return the languages in which the project has tests, from the names nearest to its root."""
    tree, folders, count = evidence.operation.tree, deque([""]), 0
    paths = [path for path in evidence.diffs if is_test_path(path) and tree.exists(path)]
    while folders and count < _MOST_NAMES:
        folder = folders.popleft()
        with contextlib.suppress(OSError):
            for name in tree.fs.names(tree.absolute(folder))[:_MOST_NAMES]:
                path, count = posixpath.join(folder, name), count + 1
                if "." in name:
                    paths += [path] if language_of(name) is not None and is_test_path(path) else []
                elif name not in _FOREIGN_FOLDERS and tree.is_folder(path):
                    (folders.appendleft if is_test_path(f"{path}/x") else folders.append)(path)
    found = {language for path in paths if (language := language_of(path)) is not None}
    rust = (diff for path, diff in evidence.diffs.items() if path.endswith(".rs"))
    return found | {"Rust"} if any("#[cfg(test)]" in diff.new.text() for diff in rust) else found


class Edit(NamedTuple):
    """One change to a source file."""

    entry: int
    path: str
    before: Version | None
    after: Version | None


class Moment(NamedTuple):
    """A test run's place among the entries."""

    call: ShellCall
    script: Script

    @property
    def after(self) -> int:
        return number_of(self.call.after)

    @property
    def start(self) -> int:
        """The newest entry when the command began."""
        return number_of(self.call.since or self.call.after)


class History:
    """The changes to source files that a session made or may have made, also through git, and their undoing."""

    def __init__(self, evidence: Evidence, moments: Sequence[Moment]) -> None:
        self._operation, self._journal = evidence.operation, evidence.operation.journal
        self._same: dict[tuple[str, Version | None], bool] = {}
        self._misses = 0
        journal = self._journal
        query = query_for(journal, evidence.stretch)._replace(uncertain=True)
        own = set(journal.find(query)) - set(journal.find(query._replace(kinds=("baseline",))))
        first = min((moment.start for moment in moments), default=journal.head() + 1)
        self.edits = sorted(
            (
                Edit(number, path, change.before, change.after)
                for path in filter(is_source, journal.paths("", first))
                for number, change in journal.steps(path, first)
                if isinstance(number, int) and (number in own or any(one.entry in own for one in change.switches))
            ),
            key=lambda edit: edit.entry,
        )
        self._now = {edit.path: edit.after for edit in self.edits}
        self._scratch = _scratch_files(evidence, [edit for edit in self.edits if edit.after is None])

    def now(self, path: str) -> Version | None:
        return self._now[path]

    def is_gone(self, path: str) -> bool:
        return path in self._now and self._now[path] is None

    def differs_on_disk(self, path: str, moment: Moment) -> bool:
        """Say whether a file's code is no longer what it was when a run ended."""
        with contextlib.suppress(BetError):
            then, now = self._journal.version(path, moment.after), self._operation.tree.file_state(path).file
            if then == (now and now.version):
                return False
            old, new = (text_of(file, self._operation.encoding) for file in (self._journal.file(then), now))
            return not (then and now and is_same_code(path, old, new))
        return True

    def are_current(self, moments: Sequence[Moment]) -> list[bool]:
        """Say of each run, oldest first, whether it ran the code as it is now."""
        found: list[bool] = []
        doubtful: dict[str, Version | None] = {}
        for moment, edits in self._backwards(moments):
            for edit in edits:
                doubtful.pop(edit.path, None)
                if edit.before != self._now[edit.path]:
                    doubtful[edit.path] = edit.before
            while doubtful and self._is_same(*next(reversed(doubtful.items()))):
                doubtful.popitem()
            found.append(not doubtful and not any(self._differing(self._later_in(moment))))
        return found[::-1]

    def changed_since(self, moment: Moment) -> list[Edit]:
        """List the changes after a run, in the files whose code is no longer what it ran."""
        edits = [*self._later_in(moment), *(edit for edit in self.edits if edit.entry > moment.after)]
        self._misses = 0
        paths = set(self._differing(edits))
        return [edit for edit in edits if edit.path in paths]

    def _differing(self, edits: Sequence[Edit]) -> Iterator[str]:
        then = {edit.path: edit.before for edit in reversed(edits)}
        return (path for path, version in then.items() if not self._is_same(path, version))

    def _backwards(self, moments: Sequence[Moment]) -> Iterator[tuple[Moment, list[Edit]]]:
        """Yield each run, newest first, with the changes between it and the next one, newest first."""
        edits = list(self.edits)
        for moment in reversed(moments):
            between: list[Edit] = []
            while edits and edits[-1].entry > moment.after:
                between.append(edits.pop())
            yield moment, between

    def _is_same(self, path: str, then: Version | None) -> bool:
        """Say whether a file had the code that it has now."""
        key, now = (path, then), self._now[path]
        if now is None and path in self._scratch:
            return True
        if then != now and key not in self._same and self._misses < _MOST_MISSES:
            self._same[key] = then == self._journal.version(path)  # someone has taken the change back by hand
            with contextlib.suppress(DamagedStore):
                if then and now and then.mode == now.mode and not self._same[key]:
                    old, new = (text_of(self._journal.file(one), self._operation.encoding) for one in (then, now))
                    self._same[key] = is_same_code(path, old, new)
            self._misses += not self._same[key]
        return then == now or self._same.get(key, False)

    def _later_in(self, moment: Moment) -> list[Edit]:
        """List the changes that came while a command ran, but for those that it made itself before or in its tests."""
        start, end = (bisect_right(self.edits, at, key=lambda edit: edit.entry) for at in (moment.start, moment.after))
        own = set(map(number_of, moment.call.entries))
        is_later = _writes_after_tests(moment, self._operation.recorded_root) if own and start < end else None
        return [edit for edit in self.edits[start:end] if edit.entry not in own or (is_later and is_later(edit.path))]


def changed_code(evidence: Evidence) -> list[str]:
    """List the source files in which the work changes more than layout and comments. Only a few are compared."""
    sources = [diff for path, diff in evidence.diffs.items() if is_source(path) and not diff.masked]
    compared = [diff for diff in sources if diff.file.change == "modified" and diff.blocks][:_MOST_MISSES]
    same = {diff.file.path for diff in compared if is_same_code(diff.file.path, diff.old.text(), diff.new.text())}
    return [diff.file.path for diff in sources if diff.file.path not in same]


def _scratch_files(evidence: Evidence, removals: Sequence[Edit]) -> set[str]:
    """Return the files that the session made and removed again, and that none of its remaining work names."""
    own = {entry.id for entry in evidence.entries if entry.kind in ("edit", "native", "shell")} if removals else ()
    kept = {path for diff in evidence.diffs.values() for path in (diff.file.path, diff.file.moved_from)}
    paths = {edit.path for edit in removals if entry_id(edit.entry) in own and edit.path not in kept}
    named = {
        word for diff in (evidence.diffs.values() if paths else ()) for word in re.findall(r"[\w-]+", diff.new.text())
    }
    return {
        path for path in paths if posixpath.basename(path).partition(".")[0] not in named and "conftest" not in path
    }


def _writes_after_tests(moment: Moment, root: str) -> Callable[[str], bool] | None:
    """Return a test of whether a command changed a file after its last tests, as `pytest && sed -i ...` does."""
    steps, tests = moment.script.steps, moment.script.tests
    if not tests:
        return None
    at, start = steps.index(tests[-1][0]), os.path.join(root, moment.call.folder or "")
    earlier = [_reach(step, start) for step in steps[:at] if not step.selection]
    later = [_reach(step, start) for step in steps[at + 1 :]]

    def is_later(path: str) -> bool:
        place = joined(root, path)
        if any(covers(pattern, place) for one in later for pattern in one.writes):
            return True
        if any(covers(pattern, place) for one in earlier for pattern in one.writes):
            return False
        # Of two programs that may write anything, the one before the tests is the likelier author.
        return any(one.folders for one in later) and not any(one.folders for one in earlier)

    return is_later


def _reach(step: Step, start: str) -> Reach:
    """Return what one step may write. Git's hooks and stashes are left out."""
    words = step.call.words
    if step.call.name == "git" and words[1:] and words[1] not in _GIT_WRITERS:
        return Reach()
    return reach(
        shlex.join(words) + (f" > {shlex.quote(step.file)}" if step.file else ""), os.path.join(start, step.folder)
    )
