"""Questions about a file's structure: its functions, its tags and its balance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import syntax
from ..errors import ReadError
from ..model import plural
from ..results import BalanceResult, Matched, RangeResult, Unbalanced
from . import address, targets
from .arguments import invalid, require
from .base import EditBase, Text


def _text(base: EditBase, arguments: Mapping[str, Any]) -> tuple[Text, address.Address]:
    where = address.split(require(arguments, "file", "Give the file's path."), base.exists)
    return base.text(base.resolve(where.name)), where


def scope_at(base: EditBase, arguments: Mapping[str, Any], *, tag: bool) -> RangeResult:
    text, where = _text(base, arguments)
    line = arguments.get("line", where.start)
    if line is None:
        raise invalid("`line` is missing.", "Give the number of any line inside it.")
    if not 1 <= line <= text.document.total:
        has = f"{text.path} has {plural(text.document.total, 'line')}"
        raise invalid(f"There is no line {line}: {has}.", "Give a line of the file, counting from 1.")
    found = (syntax.tag_at if tag else syntax.function_at)(text.path, targets.source(text), line)
    if not found.items:
        raise ReadError(
            "not_found",
            f"No {'tag' if tag else 'function or class'} holds line {line} of {text.path}. {found.note or ''}".rstrip(),
            f"Read around it: start={line} end=0.",
        )
    scope = found.items[0]
    return RangeResult(
        file=text.path,
        start=scope.start,
        end=scope.end,
        name=None if tag else scope.name,
        tag=scope.name if tag else None,
        viewed_code_id=base.view(text.path, text.file),
        warnings=(found.note,) if found.note else (),
    )


def balance(base: EditBase, arguments: Mapping[str, Any]) -> BalanceResult:
    text, verbose = _text(base, arguments)[0], arguments.get("verbose", False)
    found = syntax.balance(text.path, targets.source(text), verbose)
    if not found.checked:
        raise ReadError("too_large", f"{text.path}: {found.note}", "Check it with its own language's tools.")
    return BalanceResult(
        file=text.path,
        balanced=not found.unbalanced,
        unbalanced=tuple(Unbalanced(**vars(item)) for item in found.unbalanced),
        matched=tuple(Matched(**vars(item)) for item in found.matched) if verbose else None,
        warnings=(found.note,) if found.note else (),
    )
