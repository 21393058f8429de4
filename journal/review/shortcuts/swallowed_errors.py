"""The check for errors that a change makes the code swallow."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from . import handlers
from .handlers import Handler
from .model import Shortcut
from .sites import Side, paired
from .versions import Change

_MAY_SWALLOW = {
    "python": re.compile(r"\bexcept\b|suppress\("),
    "script": re.compile(r"\bcatch\b"),
    "java": re.compile(r"\bcatch\b"),
    "go": re.compile(r"!= nil|_ :?="),
    "rust": re.compile(r"\b_ =|\.ok\(\)|\.unwrap_or(?:_default)?\(|Err\([\w. ]++\) =[> ]"),
}
_RAISE = re.compile(r"\b(?:raise|throw)\b")
_CLEANUP = re.compile(
    r"(?i)_*a?(?:close|clean_?up|dispose|destroy|tear_?down|shutdown|disconnect|release|unlink|rmtree|rmdir|kill"
    r"|terminate|cancel|abort|rollback|unsubscribe|remove_?(?:all|file|dir)|rm(?:Sync)?$|(?:del|a?exit|drop|stop)_*$)"
)
"""The name of a function whose failure nobody can act on."""
_IMPORTS = re.compile(r"[{\s]*+(?:import |from \S++ import )")
_PROBES = (
    "require import import_module __import__ forName URL RegExp BigInt decodeURIComponent access accessSync remove"
)
"""Calls whose failure is an ordinary answer, such as that a module or a file is not there."""
_RETURNS_BOOLEAN = re.compile(
    r"\breturn (?:[tT]rue\b|[fF]alse\b|!|not |bool\(|Boolean\(|.{1,200}?(?:[=!]=|instanceof))"
)
_EXPECTS_FAILURE = re.compile(r"(?i)\b(?:fail|throw|raise|assert|expect)")
_PRINT = re.compile(r"print\(|console\.log\(|\w+\.printStackTrace\(|pass$")
_SILENT = "drops", "defaults"


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    """Yield a finding for each handler that is new and swallows errors, or that swallows more than it did."""
    for new, old in paired(changes, _may_have, handlers.read, _is_suspect):
        message = _judge_change(new, old) if old else _judge_new(new)
        if message and not _is_deliberate(new, old):
            yield Shortcut("swallowed_error", new.side.change.path, new.line, message)


def _may_have(side: Side) -> bool:
    """Look for a handler just above the changed lines, or anywhere if they held a raise."""
    pattern = _MAY_SWALLOW[side.change.family or ""]
    lost_raise = _RAISE.search(side.change.old.changed_text)
    return bool(pattern.search(side.version.text)) if lost_raise else side.near(pattern, above=8)


def _is_suspect(handler: Handler) -> bool:
    return handler.outcome not in ("raises", "handles")


def _judge_new(new: Handler) -> str | None:
    if new.is_idiom or not new.side.version.has_changes(new.line, new.line):
        return None
    if new.outcome not in _SILENT:
        only_prints = new.outcome == "logs" and all(map(_PRINT.match, new.statements))
        is_new_cover = only_prints and new.is_broad and _wraps_old_code(new)
        return f"A new `{new.label}` only prints an error that used to be passed on." if is_new_cover else None
    if new.is_broad:
        effect = "drops the error" if new.outcome == "drops" else "hides the error behind a default"
        return f"A new `{new.label}` {effect}."
    is_empty_catch = new.side.change.family == "java" and not new.statements
    return f"A new `{new.label}` is empty." if is_empty_catch else None


def _judge_change(new: Handler, old: Handler) -> str | None:
    if new.outcome == "discards":
        # `unwrap_or` in place of `unwrap` is the usual cure for a panic on `None`.
        is_cure = new.label.startswith(".unwrap_or") and old.label != "?"
        was_checked = old.outcome in ("raises", "handles", "logs") and new.calls[:1] == old.calls[:1]
        if was_checked and new.calls and not is_cure:
            return f"The error from `{new.calls[0]}` was checked, and `{new.label}` now discards it."
        return None
    if old.is_broad and not new.is_broad:
        return None
    if new.is_broad and not old.is_broad:
        return f"`{old.label}` was widened to `{new.label}`, which does not pass the error on."
    only_lost = set(new.statements) <= set(old.statements)
    is_same_handler = new.label == old.label or new.is_broad
    if old.outcome == "raises" and is_same_handler and (new.outcome != "works" or only_lost):
        return f"`{new.label}` no longer passes the error on."
    if new.is_broad and new.outcome in _SILENT and old.outcome in ("handles", "logs"):
        return f"`{new.label}` now drops the error that it used to {old.outcome.removesuffix('s')}."
    return None


def _is_deliberate(new: Handler, old: Handler | None) -> bool:
    """Recognise cleanup, optional imports, searches, questions whose answer is whether a call fails, and tests."""
    guarded = new.side.source(new.guarded)
    if new.place.in_finally or _CLEANUP.match(new.place.scope) or _IMPORTS.match(guarded):
        return True
    if new.calls and all(_CLEANUP.match(name) or name in _PROBES.split() for name in new.calls):
        return True
    if _tries_in_turn(new, guarded):
        return True
    answer = "".join(new.statements).lower().removeprefix("return").rstrip(";")
    is_question = _RETURNS_BOOLEAN.search(guarded) or "=> true" in guarded or _asks(new.place.scope)
    if not old and ((answer == "false" and is_question) or (answer == "true" and "return false" in guarded.lower())):
        return True
    return new.side.is_test(new.line) and not (old is None and _wraps_old_code(new))


def _tries_in_turn(handler: Handler, guarded: str) -> bool:
    """Say whether a loop tries candidates until one works."""
    attempt = handler.place.parent
    loop = attempt and attempt.parent and attempt.parent.parent
    is_in_loop = loop is not None and loop.node.type.startswith(("for_", "enhanced_for_"))
    return is_in_loop and bool(re.search(r"\b(?:return|break)\b", guarded))


def _asks(name: str) -> bool:
    return bool(re.match(r"_*(?:is|has|can|supports|try)[A-Z_]|.*[eE]xists", name))


def _wraps_old_code(new: Handler) -> bool:
    """Say whether a handler was put around code that ran unguarded, and that does not expect to fail."""
    guarded = new.side.source(new.guarded)
    first = next((line.strip() for line in guarded.strip("{}").split("\n") if line.strip()), "")
    existed = bool(first) and f"{first}\n" in new.side.change.old.changed_text
    return existed and not _EXPECTS_FAILURE.search(guarded)
