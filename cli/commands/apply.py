"""The `apply` command, which tells a JSON list of edits from a patch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import click

from ...journal.edits.arguments import ALIASES, EDITING, SHAPES, with_aliases
from ...journal.errors import InvalidError, invalid
from ..options import PATH, command, open_service
from ..terminal import report
from .edit import editing, read_text, shown


@command("""
    git diff main | bet apply -
    bet apply fix.patch --preview
    echo '[{"op": "move", "file": "a.py", "to": "b.py"}]' | bet apply -
    """)
@click.argument("source", metavar="FILE", type=PATH)
@click.option("-f", "--file", type=PATH, metavar="PATH", help="The file for the parts that name none.")
@editing
def apply(source: str, trx: str | None, **flags: Any) -> None:
    """Apply a patch or a JSON list of edits, all or nothing.

    FILE (`-` is stdin) holds a unified diff, a Codex envelope, SEARCH/REPLACE blocks, or edits as be-apply takes them.
    """
    from ...journal.edits.refused import keep_malformed

    text = read_text(source)
    if not text.strip():
        raise invalid(f"{'The input' if source == '-' else source} is empty.", "Give a patch or edits.")
    service = open_service(trx=trx)
    try:
        arguments, degraded = _read(text)
    except InvalidError as error:
        keep_malformed(service, text, error)
        raise
    result = service.call("apply", _with_flags(arguments, flags), degraded=degraded)
    report(result, shown(result))


def _read(text: str) -> tuple[dict[str, Any], bool]:
    """Return the tool's arguments, and whether they were rescued from broken JSON.

    The JSON may be a list of edits, one edit, or the tool's arguments.
    """
    from ...journal.edits.json_repair import parse
    from ...journal.edits.patches import find_edit_list

    found = find_edit_list(text)
    if found is None:
        return {"patch": text}, False
    if found.startswith("["):
        edits, degraded = parse(found, with_aliases(SHAPES["edits"]))
        return {"edits": edits}, degraded
    of_edit = SHAPES["edits"]["items"]["properties"]
    of_call = {name: SHAPES[name] for name in ("edits", "file", *EDITING)} | {"patch": SHAPES["content"]}
    members, degraded = parse(found, with_aliases({"type": "object", "properties": of_edit | of_call}))
    names = {ALIASES.get(key, key) for key in members}
    if names & {"edits", "patch"} or not names & (of_edit.keys() - of_call.keys()):
        return members, degraded
    shared = {key: value for key, value in members.items() if key in EDITING}
    return {"edits": [{key: value for key, value in members.items() if key not in shared}], **shared}, degraded


def _with_flags(arguments: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Add the flags that were given. They win over the JSON, but may not contradict it on which text is edited."""
    given = {name: value for name, value in flags.items() if value not in (None, False, "")}
    for key, value in arguments.items():
        name = ALIASES.get(key, key)
        is_compared = name in given.keys() & {"file", "viewed_code_id"}
        if is_compared and isinstance(value, str) and value and os.path.abspath(value) != os.path.abspath(given[name]):
            flag = "--" + name.replace("_", "-")
            raise invalid(f"{flag} is {given[name]!r}, but the JSON's `{key}` is {value[:200]!r}.", "Give only one.")
    return {key: value for key, value in arguments.items() if ALIASES.get(key, key) not in given} | given
