"""Keeping staged edits that are dropped, as a chip that can be replayed."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence

from ...errors import BetError
from ...log.staging import Chain
from ...log.tables import ChipRow
from ...model import Step, listing, with_new_starts
from ...operation import Operation
from ...text.compare import compare
from ...text.document import Document
from .. import chips, views
from ..chips import ABSENT
from .merge import net_hunks

Item = dict[str, object]


def keep(operation: Operation, chain: Chain, steps: Mapping[str, Sequence[Step]]) -> int | None:
    with contextlib.suppress(BetError):
        edits = [edit for path in steps for edit in _edits(operation, chain, path, steps[path])]
        if texts := [str(edit["content"]) for edit in edits if edit.get("content")]:
            summary = f"dropped from {chain.id} in {listing(list(steps), 2)}: {chips.gist(texts[0])}"
            row = ChipRow("refused", summary, list(steps), "be-apply", pins=[ABSENT] * len(edits), done=True)
            return chips.save(operation, row, json.dumps({"edits": edits}))
    return None


def _edits(operation: Operation, chain: Chain, path: str, steps: Sequence[Step]) -> Iterator[Item]:
    """The net change of some steps, less the moves, removals and binary files."""
    before, after = (operation.journal.file(version) for version in (steps[0].change.before, steps[-1].change.after))
    new = Document.of(after, operation.encoding)
    if new is None or all(step.change.moved_from and not step.change.added for step in steps):
        return
    hunks = net_hunks(steps, before, after) or compare(path, before, after).hunks
    if before is None or hunks is None:
        yield {"op": "write", "file": f"{path}:ALL", "content": new.text()}
        return
    view = views.create(operation, path, before, fork=chain.forked_at(path))
    for hunk, start in with_new_starts(hunks):
        where = (
            {"start": hunk.start + 1, "end": hunk.end} if hunk.removed else {"op": "insert", "after_line": hunk.start}
        )
        lines = new.texts(start, start + hunk.added)
        yield {"file": f"{path}:", **where, "content": "".join(f"{line}\n" for line in lines), "viewed_code_id": view}
