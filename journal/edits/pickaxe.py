"""What the journal knows about text that an edit expected, and that the file does not have."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from ..model import UNRECORDED, StepId, Version
from ..text.document import Document, text_of
from ..text.matching import occurrences
from .base import EditBase, Text

_MOST_STEPS = 100
_MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Removal:
    entry: StepId
    """The change after which the text was gone."""
    applied: bool
    """Whether that change made just the replacement that is asked for now."""


def lines_with(document: Document, text: str, most: int = 6) -> list[int]:
    found = islice(occurrences(document, text, overlapping=False), most) if text else ()
    return list(dict.fromkeys(document.line_at(start) for start, _ in found))


def removal(base: EditBase, text: Text, old: str, new: str) -> Removal | None:
    """Looks through a bounded stretch of the file's history."""
    steps = base.recent(text.path, min(_MOST_STEPS, _MOST_BYTES // (len(text.file.data) + 1)) or 1)
    changes: list[tuple[StepId, Version | None]] = [(step.entry, step.change.before) for step in steps]
    if steps and steps[-1].change.after != text.file.version:
        changes.append((UNRECORDED, steps[-1].change.after))
    old, new = (part.replace("\r\n", "\n").removesuffix("\n") for part in (old, new))
    later = present = text.document.text()
    for entry, version in reversed(changes):
        earlier = text_of(base.operation.journal.file(version), text.document.preferred) or ""
        if old and old in earlier and old not in later:
            made = _replaced_lines(earlier, old, new)
            is_gone = not new and later == earlier.replace(old + "\n", "")
            return Removal(
                entry, is_gone or all(made.strip() and made in f"\n{version}\n" for version in (later, present))
            )
        later = earlier
    return None


def _replaced_lines(text: str, old: str, new: str) -> str:
    """The whole lines that replacing `old` would give, with the line endings around them."""
    above, _, below = text.partition(old)
    return "\n" + above[above.rfind("\n") + 1 :] + new + below[: (below + "\n").find("\n")] + "\n"
