"""The JSON that the page draws. The live page fetches it, and a report has it built in."""

from __future__ import annotations

from collections.abc import Iterable

from ...journal import undo_turns
from ...journal.history import revisions
from ...journal.history.masking import Masker
from ...journal.history.session_work import targets_to_undo
from ...journal.operation import Operation
from ...journal.results import as_json
from ...journal.review.attention import CHECKS
from ...journal.review.diffs import Differ
from ...journal.review.feedback import WORDING
from ...journal.review.model import Diff
from ...journal.review.session import ReviewData
from ...journal.review.undo import Proposal
from ...journal.service import Service
from .lines import Json, short_diff


def review(service: Service, gathered: ReviewData) -> Json:
    found: Json = as_json(gathered.review)
    for file, diff in zip(found["files"], gathered.diffs.values(), strict=True):
        file |= {"fingerprint": diff.fingerprint, "blocks": len(diff.blocks)}
    labels = {kind: check.label for kind, check in CHECKS.items()}
    urgent = [kind for kind, check in CHECKS.items() if check.urgent]
    found |= {"topics": labels, "urgent": urgent, "wording": WORDING}
    return found | {"head": gathered.head, "all_turns": _turns(service, gathered)}


def _turns(service: Service, gathered: ReviewData) -> list[Json]:
    """Say how much is left of each of the session's turns, in all its workspaces. The oldest is first."""
    return [
        {
            "number": turn.number,
            "files": len(turn.files),
            "undone": turn.undone,
            "partly_undone": turn.partly_undone,
        }
        for turn in reversed(undo_turns.listed(service, gathered.review.session))
    ]


def prompts(operation: Operation, session: str) -> Json:
    """Map the number of each of a session's turns to its prompt, masked."""
    journal, masker = operation.journal, Masker(operation)
    found: Json = {}
    for number, own in journal.turns(session).items():
        entries = (journal.entry(entry, changes=False) for entry in own)
        authors = (author for entry in entries for author in entry.suspects or [entry] if author.session == session)
        found[str(number)] = next((masker.text(author.prompt) for author in authors if author.prompt), None)
    return found


def proposal(found: Proposal) -> Json:
    """Return the preview of one way. Each diff has the numbers of the lines of later work that it overwrites."""
    diffs = [short_diff(diff) | {"overwritten": found.overwritten.get(diff.file.path, ())} for diff in found.diffs]
    refusal = found.refusal and {
        "code": found.refusal.code,
        "message": found.refusal.message,
        "hint": found.refusal.hint,
    }
    plain = ("way", "conflict", "seal", "entries", "warnings", "private", "gaps", "adapted")
    return {name: as_json(getattr(found, name)) for name in plain} | {"diffs": diffs, "refusal": refusal}


def redoable(operation: Operation, gathered: ReviewData) -> list[str]:
    """List the rollbacks in a review that still have an effect, oldest first."""
    rollbacks = [entry.id for entry in (*gathered.review.entries, *gathered.review.others) if entry.kind == "rollback"]
    numbers = sorted((revisions.entry_number(operation, name), name) for name in rollbacks)
    return [name for number, name in numbers if targets_to_undo(operation.journal, [operation.journal.entry(number)])]


def entry_diffs(operation: Operation, names: Iterable[str]) -> dict[str, list[Diff]]:
    differ, entry = Differ(operation, Masker(operation)), operation.journal.entry
    return {name: list(differ.of_entry(entry(revisions.entry_number(operation, name)))) for name in names}
