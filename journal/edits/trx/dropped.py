"""Keeping staged edits that are dropped, as a chip that can be replayed."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence

from ...context import Operation
from ...model import Step, listing
from ...text.compare import compare
from ...text.document import Document
from .. import chips, views
from ..refused import ABSENT
from .chain import Chain
from .merge import net_hunks

Item = dict[str, object]


def keep(operation: Operation, chain: Chain, steps: Mapping[str, Sequence[Step]]) -> int | None:
    with contextlib.suppress(*chips.FAILURES):
        edits = [edit for path in steps for edit in _edits(operation, chain, path, steps[path])]
        if texts := [str(edit["content"]) for edit in edits if edit.get("content")]:
            return chips.save(
                operation,
                "refused",
                json.dumps({"edits": edits}),
                f"dropped from {chain.id} in {listing(list(steps), 2)}: {chips.gist(texts[0])}",
                list(steps),
                tool="be-apply",
                pins=[ABSENT] * len(edits),
                base="",
                degraded=False,
                done=True,
            )
    return None


def _edits(operation: Operation, chain: Chain, path: str, steps: Sequence[Step]) -> Iterator[Item]:
    """The net change of some steps, less the moves, removals and binary files."""
    before, after = (operation.store.file(version) for version in (steps[0].change.before, steps[-1].change.after))
    new = Document.of(after, operation.encoding)
    if new is None or all(step.change.moved_from and not step.change.added for step in steps):
        return
    hunks = net_hunks(steps, before, after) or compare(path, before, after).hunks
    if before is None or hunks is None:
        yield {"op": "write", "file": f"{path}:ALL", "content": new.text()}
        return
    view, shift = views.create(operation, path, before, fork=chain.forked_at(path)), 0
    for hunk in hunks:
        where = (
            {"start": hunk.start + 1, "end": hunk.end} if hunk.removed else {"op": "insert", "after_line": hunk.start}
        )
        lines = new.texts(hunk.start + shift, hunk.start + shift + hunk.added)
        yield {"file": f"{path}:", **where, "content": "".join(f"{line}\n" for line in lines), "viewed_code_id": view}
        shift += hunk.added - hunk.removed
