"""The `apply` command, which tells a JSON list of edits from a patch."""

from __future__ import annotations

import re
from typing import Any

import click

from ...journal.errors import invalid
from ..options import PATH, command
from .edit import editing, read_text, run


@command("""
    git diff main | bet apply -
    bet apply fix.patch --preview
    echo '[{"op": "move", "file": "a.py", "to": "b.py"}]' | bet apply -
    """)
@click.argument("source", metavar="FILE", type=PATH)
@click.option("-f", "--file", type=PATH, metavar="PATH", help="The file for the parts that name none.")
@editing
def apply(source: str, **flags: Any) -> None:
    """Apply a patch or a JSON list of edits, all or nothing.

    FILE (`-` is stdin) holds a unified diff, a Codex envelope, SEARCH/REPLACE blocks, or edits as be-apply takes them.
    """
    text = read_text(source)
    if not text.strip():
        raise invalid(f"{'The input' if source == '-' else source} is empty.", "Give a patch or edits.")
    edits = _edit_list(text)
    run("apply", **flags, **({"edits": edits} if edits else {"patch": text}))


def _edit_list(text: str) -> str | None:
    """Return the JSON list of edits in a text, or None if the text is something else, such as a patch.

    The text may be a list, one edit or `{"edits": ...}`, and may be in a code fence.
    """
    text = text.strip()
    if text.startswith("```") and text.endswith("\n```"):
        text = text.partition("\n")[2].removesuffix("```").strip()
    if wrapper := re.match(r'\{\s*"edits"\s*:', text):
        return text[wrapper.end() :].removesuffix("}")
    return f"[{text}]" if re.match(r'\{\s*"', text) else text if re.match(r"\[\s*[{\]]", text) else None
