"""What a model is told in typed mode, where the 21 kinds of edit take the place of the general tools."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..journal.edits.arguments import Schema
from ..journal.edits.typed.calls import GENERAL_EDITING, signature
from ..journal.edits.typed.kinds import KINDS, Kind
from ..journal.model import DECLARABLE
from .tools import PREFIX, TABLE, Tool, describe

INSTRUCTIONS = """\
bet records every change, so that any of them can be undone. Here each change is declared: make it with the edit_ tool \
for its kind, never with other tools or the shell. If no kind fits (a refactor, say), stop and ask the user.
1. Read with be-read, which gives numbered lines and a viewed_code_id.
2. Send `edits` for target_file: usually [{old, content}], `old` being text that occurs once. Or give start and end \
with the viewed_code_id; or set op to insert (after_line), delete, write (a whole file), move (to) or remove.
3. Declare honestly. provenance is what the change rests on: user_confirmed; accepted_artifact (a spec or issue: \
cite it in rationale); direct_observation (you ran or read it); inference; speculation. execution_state is \
repeating_failure after two failed fixes of one failure, recovery when working back from that, else normal. \
It never gets an edit refused.
4. target is prod or test. A prod change names its test_files, and owes each an edit of the same kind with target test \
and no test_files. Replies list what is owed. To land code and tests together, use be-trx begin and commit.
5. If an edit is refused, nothing changed and your text is kept as a chip. be-replay takes just the corrections, \
another `kind` included.
Send text as it should be in the file: no line numbers, no extra escaping. be-trx rollback undoes your edits."""

# The list must stay short with 21 copies of the schema in it. What is left out is accepted all the same.
_LISTED = ("target_file", "edits", "rationale", *DECLARABLE, "test_files", "viewed_code_id", "preview", "force")
_LISTED_OF_AN_EDIT = ("op", "file", "old", "content", "start", "end", "after_line", "to")
_OWN = {
    "insert-chip": Tool("List chips", "List the chips: the refused calls that be-replay can rerun.", read_only=True),
    "replay": replace(TABLE["replay"], own=TABLE["replay"].own | {"kind": "Rerun it as this kind, such as proposal"}),
}


def _kind(kind: Kind) -> dict[str, Any]:
    known = signature(kind.tool, typed=True)
    absent = ("target", "test_files") if kind.workflow else ()
    shapes: dict[str, Schema] = {name: known[name] for name in _LISTED if name not in absent}
    shapes |= {name: {"type": "string", "enum": list(DECLARABLE[name])} for name in DECLARABLE if name in shapes}
    item = known["edits"]["items"]["properties"]
    listed = {name: item[name] for name in _LISTED_OF_AN_EDIT if name != "file" or not kind.one_file}
    shapes["edits"] = {"type": "array", "items": {"type": "object", "properties": listed}}
    required = tuple(name for name in ("target_file", "edits", "rationale", *DECLARABLE) if name in shapes)
    return describe(
        kind.tool, Tool(kind.name.replace("_", " ").capitalize(), kind.description, required, terse=True), shapes
    )


def listing(*, prefix: str = PREFIX) -> list[dict[str, Any]]:
    general = [
        describe(prefix + name, tool, {} if name == "insert-chip" else signature(name, typed=True), prefix)
        for name, tool in (TABLE | _OWN).items()
        if name not in GENERAL_EDITING
    ]
    return [*general, *map(_kind, KINDS.values())]
