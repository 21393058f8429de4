"""A session as an Agent Trace record: the lines that it wrote, in the files as they are now."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

from ...model import StepId, StoredEntry
from ...operation import Operation
from ...results import as_json
from ...text.document import Document
from ...worktree.repository import Repository
from ..blame import author
from ..writers import writers

_SPECIFICATION = "0.1.0"


def trace(
    operation: Operation, entries: Sequence[StoredEntry], repository: Repository | None
) -> tuple[dict[str, Any], list[str]]:
    """Return the Agent Trace record, and the workspace paths that it names."""
    own = {entry.number for entry in entries}
    head = repository and repository.commit_or_head(None)
    contributor = {"type": "unknown" if entries[-1].agent == "cli" else "ai"}
    files: dict[str, object] = {}
    named: set[StepId] = set()
    for path in sorted({change.path for entry in entries for change in entry.changes}):
        file = operation.tree.file_state(path).file
        document = Document.of(file)
        found = writers(operation, path, file, range(1, document.total + 1)) if file and document else {}
        if lines := {line: number for line, number in found.items() if number in own}:
            named.update(lines.values())
            conversation = {"contributor": contributor, "ranges": _ranges(sorted(lines))}
            files[path] = {"path": (repository.prefix if repository else "") + path, "conversations": [conversation]}
            # The line numbers hold for HEAD only if it has these very files.
            if repository and head:
                both = repository.committed(head, path), repository.cleaned(path, file)
                head = head if both[0] and both[1] and both[0].data == both[1].data else None
    authors = [as_json(author(entry)) for entry in entries if entry.number in named]
    body: dict[str, Any] = {
        "timestamp": as_json(entries[-1].time),
        **({"vcs": {"type": "git", "revision": head}} if head else {}),
        "tool": {"name": "bet", "version": version("bet-journal")},
        "files": list(files.values()),
        "metadata": {"bet": {"session": entries[-1].session, "entries": authors}},
    }
    name = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(body))
    return {"version": _SPECIFICATION, "id": str(name), **body}, list(files)


def _ranges(lines: Iterable[int]) -> list[dict[str, int]]:
    ranges: list[dict[str, int]] = []
    for line in lines:
        if ranges and ranges[-1]["end_line"] == line - 1:
            ranges[-1]["end_line"] = line
        else:
            ranges.append({"start_line": line, "end_line": line})
    return ranges
