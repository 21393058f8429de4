"""The syntax gate: refusing a plan after which a file that parsed does not."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from .. import syntax
from ..errors import WriteError
from ..operation import Operation
from ..plan import Plan
from ..results import Unbalanced
from ..text.document import Document, text_of
from .explain import numbered

WAYS_THROUGH = (
    "Correct the text. If this is one step of a larger change, send all its steps in {}, "
    "or stage them in a transaction. If the text is right as it is, set `force`."
)


@dataclass
class GateReport:
    warnings: list[str] = field(default_factory=list[str])
    unbalanced: dict[str, tuple[Unbalanced, ...]] = field(default_factory=dict[str, tuple[Unbalanced, ...]])
    forced: bool = False


def check(operation: Operation, plan: Plan, forced: Collection[str], hint: str) -> GateReport:
    """`forced` are the paths that may break."""
    findings, settings = GateReport(), operation.settings
    sources = {write.path: write.before.file for write in plan.writes}
    for write in plan.writes if settings.syntax != "off" else ():
        path, before = write.path, sources.get(write.change.moved_from or write.path)
        if write.after is None or (before and before.data == write.after.data):
            continue
        if len(write.after.data) > syntax.MAX_BYTES:
            if syntax.has_language(path, ""):
                findings.warnings.append(
                    f"The syntax of {path} was not checked: it is over {syntax.MAX_BYTES >> 20} MiB."
                )
            continue
        after = Document.of(write.after, settings.encoding)
        if after is None:
            continue
        verdict = syntax.check_change(path, text_of(before, settings.encoding), after.text())
        findings.warnings += filter(None, [verdict.warning])
        findings.unbalanced[path] = tuple(Unbalanced(**vars(item)) for item in verdict.unbalanced)
        if verdict.refuse and (problem := verdict.problem):
            where = f"line {problem.line}, column {problem.col}: {problem.message.rstrip('.')}"
            if settings.syntax == "refuse" and path not in forced:
                lines = numbered(after, problem.line - 4, problem.line + 2)
                raise WriteError("syntax", f"{path} would not parse, at {where}. It would read:\n{lines}", hint)
            findings.warnings.append(f"{path} no longer parses, at {where}.")
            findings.forced |= path in forced
    return findings
