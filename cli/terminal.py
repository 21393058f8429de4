"""Writing to a terminal or a pipe. Text from files and agents never gets to control either."""

from __future__ import annotations

import io
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO, cast

import click

from ..journal.errors import BetError
from ..journal.text.printable import one_line, safe

MOST_GAPS = 20
OTHER_ROOT = "bet.other_root"
"""The key under which a command's context notes the workspace's root, if that is not the current folder."""


def use_utf_8_for_pipes() -> None:
    """On Windows, Python writes to a pipe or a file in the ANSI code page, and turns each LF into CRLF."""
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")


def _has_colour(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")


def style(text: str, **how: Any) -> str:
    """Add colour if stdout takes it. `text` must already have been made safe."""
    return click.style(text, **how) if text and _has_colour(sys.stdout) else text


def _encodable(text: str, stream: TextIO | None) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def echo(*lines: str) -> None:
    if lines:
        click.echo(_encodable("\n".join(lines), sys.stdout))


def page(lines: Iterable[str]) -> None:
    """Print lines, through the user's pager if stdout is a terminal and they do not fit on it."""
    shown = list(lines)
    if sys.stdout.isatty() and len(shown) >= shutil.get_terminal_size().lines:
        click.echo_via_pager(_encodable("\n".join(shown), sys.stdout), color=_has_colour(sys.stdout))
    else:
        echo(*shown)


def note(label: str, text: str, colour: str | None = None) -> None:
    """Print a labelled line on stderr."""
    colour = colour or ("yellow" if label == "warning" else "cyan")
    mark = click.style(f"{label}:", fg=colour, bold=True) if _has_colour(sys.stderr) else f"{label}:"
    click.echo(_encodable(f"{mark} {safe(text)}", sys.stderr), err=True)


def aside(label: str, text: str) -> None:
    """Print a note that is only for a person, so not under `-o json`."""
    if not wants_json():
        note(label, text)


def read_answer(question: str) -> str | None:
    """Ask a question, and return the line that is typed, in lower case. Return None once the input has ended."""
    click.echo(style(f"{question} ", fg="blue", bold=True), nl=False)
    typed = sys.stdin.buffer.readline() if sys.stdin else b""
    if not typed or not sys.stdin.isatty():
        echo("")
    return typed.decode(errors="replace").strip().lower() if typed else None


def wants_json() -> bool:
    """Say whether the running command was given `-o json`."""
    return click.get_current_context().params.get("output") == "json"


def where_to_run(hints: Iterable[str]) -> Iterator[str]:
    """Yield where to run the hints' commands, if one names a path and the current folder is not the root.

    A hint's paths start at the root, and a typed command's at the current folder.
    """
    context = click.get_current_context(silent=True)
    root = context and context.meta.get(OTHER_ROOT)
    if root and any(re.search(r"`bet (?:restore |forget |[^`]*--file[ =])", hint) for hint in hints):
        yield one_line(f"Run these commands in {root}, where their paths start.")


def show_error(error: BetError, *, json_form: bool = False) -> None:
    from ..journal.results import as_json

    if json_form:
        click.echo(json.dumps(as_json(error)))
    else:
        note(f"error ({error.code})", error.message, "red")
        for gap in error.gaps[:MOST_GAPS]:
            note(f"gap ({gap.reason.replace('_', ' ')})", one_line(f"{gap.message} {gap.hint}"), "yellow")
        if rest := error.gaps[MOST_GAPS:]:
            note("gap", f"and {len(rest):,} more, which -o json lists", "yellow")
        note("hint", error.hint)


def report(result: Any, lines: Iterable[str] = ()) -> None:
    """Show a result as JSON, or as these lines followed by its warnings. A `status` in the result replaces `ok`."""
    from ..journal.results import as_json

    if wants_json():
        click.echo(json.dumps({"status": "ok", **as_json(result)}))
        return
    page(lines)
    show_warnings(result)


def show_warnings(result: object) -> None:
    fields = cast("dict[str, Any]", result) if isinstance(result, dict) else {}
    for warning in fields.get("warnings") or getattr(cast("object", result), "warnings", ()):
        note("warning", warning)


def coloured_diff(lines: Iterable[str]) -> Iterator[str]:
    """Colour a unified diff. Lines are counted, since inside a hunk `---` starts a removed line, not a header."""
    left = 0
    for line in lines:
        if header := re.match(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@", line):
            left = int(header[1] or 1) + int(header[2] or 1)
            yield style(safe(line), fg="cyan")
        elif left > 0 and line[:1] in ("+", "-", " "):
            left -= 2 if line[0] == " " else 1
            yield safe(line) if line[0] == " " else style(safe(line), fg="green" if line[0] == "+" else "red")
        else:
            yield (style(safe(line), bold=True) if line.startswith(("---", "+++")) else style(safe(line), dim=True))
