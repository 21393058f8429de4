"""bet replace, insert, delete, write and apply."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import click

from ...journal.errors import InvalidError
from ...journal.present import afterword
from ...journal.results import EditResult
from ...journal.text.printable import one_line
from .. import inputs, options, render
from ..options import command, together
from ..terminal import report, style

editing = together(
    click.option("--viewed-code-id", metavar="ID", help="The read or edit that the line numbers come from."),
    options.message,
    options.preview,
    click.option("--brief", is_flag=True, help="Leave out the diff."),
    click.option("--force", is_flag=True, help="Skip the syntax check."),
    click.option("--format", hidden=True, expose_value=False),
    options.trx,
    options.author(),
)
where = together(
    click.option("-s", "--start", type=int, metavar="N", help="The first line, from 1."),
    click.option("-e", "--end", type=int, metavar="N", help="The last line. Default: the first."),
    inputs.target,
    inputs.text("old", "Alone: exact text that occurs once. With a range: what those lines must be."),
    click.option("--all", is_flag=True, help="Every occurrence of --old."),
)


def run(tool: str, trx: str | None, **flags: Any) -> None:
    result = options.call(tool, inputs.arguments(flags), trx)
    report(result, _shown(result))


def _shown(result: EditResult) -> Iterator[str]:
    yield from render.edit(result)
    yield from (style(one_line(line), dim=True) for line in afterword(result))


@command("""
    bet replace app.py:12 -c '    return 2' --viewed-code-id v3-5d1f0c9a77b2
    bet replace app.py --old 'load(' -c 'read(' --all -m 'Rename the loader'
    """)
@inputs.file
@inputs.text("content", "The new text.", "-c")
@where
@editing
def replace(**flags: Any) -> None:
    """Replace lines, or exact text.

    FILE may end in a range: app.py:10, app.py:10-20 or app.py:ALL.
    """
    run("replace", **flags)


@command("""
    bet insert app.py:0 -c 'import os'
    git log -1 --format=%s | bet insert NOTES.md --after-line 2 --content-file -
    """)
@inputs.file
@inputs.text("content", "The new lines.", "-c")
@click.option(
    "--after-line", "--after", "after_line", type=int, metavar="N", help="The line to go after. 0 is the top."
)
@editing
def insert(**flags: Any) -> None:
    """Insert lines after a line.

    app.py:10 means after line 10.
    """
    run("insert", **flags)


@command("""
    bet delete app.py:10-12
    bet delete app.py --target marker:'print(debug'
    """)
@inputs.file
@where
@editing
def delete(**flags: Any) -> None:
    """Delete lines, or exact text."""
    run("delete", **flags)


@command("""
    bet write docs/notes.md -c '# Notes'
    python generate.py | bet write schema.json --content-file -
    """)
@inputs.file
@inputs.text("content", "The whole text.", "-c")
@click.option("--raw", is_flag=True, help="Write exactly these bytes.")
@editing
def write(**flags: Any) -> None:
    """Create or overwrite a file.

    An existing file keeps its encoding and line endings, unless --raw is given.
    """
    run("write", **flags)


@command("""
    git diff main | bet apply -
    bet apply fix.patch --preview
    echo '[{"op": "move", "file": "a.py", "to": "b.py"}]' | bet apply -
    """)
@click.argument("source", metavar="FILE", type=options.PATH)
@click.option("-f", "--file", type=options.PATH, metavar="PATH", help="The file for the parts that name none.")
@editing
def apply(source: str, **flags: Any) -> None:
    """Apply a patch or a JSON list of edits, all or nothing.

    FILE (`-` is stdin) holds a unified diff, a Codex envelope, SEARCH/REPLACE blocks, or edits as be-apply takes them.
    """
    text = inputs.read_text(source)
    if not text.strip():
        raise InvalidError("invalid", f"{'The input' if source == '-' else source} is empty.", "Give a patch or edits.")
    edits = _edit_list(text)
    run("apply", **flags, **({"edits": edits} if edits else {"patch": text}))


def _edit_list(text: str) -> str | None:
    """A JSON list, from itself, one edit or `{"edits": ...}`, perhaps in a code fence. None for anything else."""
    text = text.strip()
    if text.startswith("```") and text.endswith("\n```"):
        text = text.partition("\n")[2].removesuffix("```").strip()
    if wrapper := re.match(r'\{\s*"edits"\s*:', text):
        return text[wrapper.end() :].removesuffix("}")
    return f"[{text}]" if re.match(r'\{\s*"', text) else text if re.match(r"\[\s*[{\]]", text) else None
