"""The checks that every plan must pass: each file may be changed, gets only text meant for it, and still parses."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass, field

from .. import syntax
from ..errors import InvalidError, WriteError
from ..globs import matches
from ..location import has_journal
from ..model import Hunk, with_new_starts
from ..operation import Operation
from ..plan import Plan, Write
from ..results import Unbalanced
from ..settings import PROJECT_FILE
from ..text.document import Document, text_of
from ..worktree.paths import inside, parents
from ..worktree.spelling import folded
from ..worktree.tree import FileState
from .base import EditBase
from .explain import numbered_lines
from .notebook import is_notebook

# Text that `unmeant.py` could object to has one of these. Most edits have none, and never load that module.
_PLACEHOLDER_MARK = r"\. ?\.|[…⋮⋯。·#]|//|/\*|--|\n[ \t]*+(?:[-\[(<{;%*_!@:>]|(?i:rem) |['\"] )|(?i:comment)"
_MANY_LINES = 4
"""Where so many lines go, a placeholder needs no such mark."""
_LEFTOVER_START = (
    r"""\n(?:\+|[ \t]*+(?:L?\d++[\t→:|│ ]|([-+*<>=`~])\1\1|@@|<(?:source|code|pre)\w*+>|diff --git|\\ No|\(more f))"""
)


def check_writable(operation: Operation, state: FileState) -> None:
    path = state.path
    if path.casefold() == PROJECT_FILE:
        raise InvalidError("protected", f"{path} holds bet's own settings.", "Ask the user to change it by hand.")
    if pattern := _protecting(operation, path):
        message = f"The `protect` setting lists {path} (as {pattern!r})."
        raise InvalidError("protected", message, "Ask the user to make this change.")
    _check_place(operation, state)


def _protecting(operation: Operation, path: str) -> str | None:
    """Return the pattern that forbids writing a path, if any. Case counts only if it does on the disk."""
    for pattern in operation.settings.protect:
        if matches(pattern, path) or (matches(folded(pattern), folded(path)) and operation.tree.ignores_case()):
            return pattern
    return None


def check_restorable(operation: Operation, state: FileState) -> None:
    """Check as `check_writable` does, but pass over broken settings, since a restore may be what mends them."""
    try:
        _ = operation.settings
    except InvalidError:
        _check_place(operation, state)
    else:
        check_writable(operation, state)


def _check_place(operation: Operation, state: FileState) -> None:
    path, tree, stores = state.path, operation.tree, operation.stores
    in_stores = stores and inside(stores, tree.root) is None and inside(stores, tree.absolute(path))
    if in_stores or inside(operation.journal.path, tree.absolute(path)) is not None:
        raise InvalidError("protected", f"{path} is inside bet's store.", "Leave the store to bet.")
    if state.file and not state.file.mode & stat.S_IWUSR:
        raise InvalidError("protected", f"{path} is read-only.", "If it is meant to change, make it writable first.")
    for folder in parents(path):
        if stores and has_journal(tree.absolute(folder), stores):
            raise InvalidError(
                "outside_root",
                f"{path} belongs to the workspace {tree.absolute(folder)}, which has a journal of its own.",
                f"Edit it from there: run bet with --root {tree.absolute(folder)}.",
            )


def writable(base: EditBase, name: str, *, follow: bool = True) -> str:
    """Resolve a name to a path, and refuse if an edit may not change that path."""
    path = base.resolve(name, follow=follow)
    check_writable(base.operation, base.file_state(path))
    return path


@dataclass
class GateReport:
    warnings: list[str] = field(default_factory=list[str])
    unbalanced: dict[str, tuple[Unbalanced, ...]] = field(default_factory=dict[str, tuple[Unbalanced, ...]])
    forced: bool = False


def check_text(operation: Operation, plan: Plan, forced: Collection[str], hint: str) -> GateReport:
    """Refuse a plan that writes a placeholder in place of code, line numbers, or part of a patch.

    For the paths in `forced`, and where the evidence is not sure, only warn. `hint` says how to force.
    """
    report, encoding = GateReport(), operation.settings.encoding
    deleted = sum(write.change.removed for write in plan.writes if write.after is None)
    if suspects := {write.path for write in plan.writes if _is_suspect(write, encoding, deleted)}:
        from .unmeant import findings

        for found in findings(plan, suspects, encoding):
            if found.is_sure and found.path not in forced:
                raise WriteError("rejected", found.message, f"{found.remedy} {hint}")
            report.warnings.append(found.message if found.is_sure else f"{found.message} Check that this is meant.")
            report.forced |= found.is_sure
    return report


def _is_suspect(write: Write, encoding: str | None, deleted: int) -> bool:
    """Say whether a write adds anything that needs a closer look. This searches only the added lines.

    `deleted` counts the lines of the files that the plan deletes, which a new file may stand for.
    """
    change = write.change
    new = Document.of(write.after, encoding) if change.added else None
    if new is None:
        return False
    if change.removed >= _MANY_LINES or is_notebook(write.path):  # a notebook's lines are inside JSON strings
        return True
    hunks = change.hunks or [Hunk(0, change.removed, new.total)]
    added = "\n" + new.decode(b"".join(new.flat(at, at + hunk.added) for hunk, at in with_new_starts(hunks)))
    if (change.removed or (deleted and not write.before.file)) and re.search(_PLACEHOLDER_MARK, added):
        return True
    return "viewed_code_id=" in added or bool(re.search(_LEFTOVER_START, added))


def check_syntax(operation: Operation, plan: Plan, forced: Collection[str], hint: str, report: GateReport) -> None:
    """Refuse a plan after which a file would no longer parse. For the paths in `forced`, only warn in `report`."""
    settings = operation.settings
    sources = {write.path: write.before.file for write in plan.writes}
    for write in plan.writes if settings.syntax != "off" else ():
        path, before = write.path, sources.get(write.change.moved_from or write.path)
        if write.after is None or (before and before.data == write.after.data):
            continue
        if len(write.after.data) > syntax.MAX_BYTES:
            if syntax.has_language(path, ""):
                report.warnings.append(
                    f"The syntax of {path} was not checked: it is over {syntax.MAX_BYTES >> 20} MiB."
                )
            continue
        after = Document.of(write.after, settings.encoding)
        if after is None:
            continue
        verdict = syntax.check_change(path, text_of(before, settings.encoding), after.text())
        report.warnings += filter(None, [verdict.warning])
        report.unbalanced[path] = tuple(Unbalanced(**vars(item)) for item in verdict.unbalanced)
        if verdict.refuse and (problem := verdict.problem):
            where = f"line {problem.line}, column {problem.col}: {problem.message.rstrip('.')}"
            if settings.syntax == "refuse" and path not in forced:
                lines = numbered_lines(after, problem.line - 4, problem.line + 2)
                raise WriteError("syntax", f"{path} would not parse, at {where}. It would read:\n{lines}", hint)
            report.warnings.append(f"{path} no longer parses, at {where}.")
            report.forced |= path in forced


def move_target(base: EditBase, path: str, name: str) -> str:
    """Resolve the name that a file is to move to. It may be the file's own, in another case or Unicode form."""
    to, old, new = writable(base, name, follow=False), path.rpartition("/")[2], os.path.basename(name)
    return path.removesuffix(old) + new if to == path and folded(new) == folded(old) else to
