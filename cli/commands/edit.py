"""The commands that call a reading or editing tool, and how their flags become its arguments."""

from __future__ import annotations

import dataclasses
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from ...journal import present
from ...journal.errors import BetError, InvalidError, ReadError, io_error, not_found
from ...journal.model import MAX_REQUEST_BYTES
from ...journal.results import EditResult, ReadResult, SearchResult
from ...journal.text.encoding import unpack
from ...journal.text.printable import one_line, safe
from .. import options, render
from ..options import PATH, Decorator, command, together
from ..terminal import aside, report, show_error, style, wants_json

_file = click.option("-f", "--file", type=PATH, metavar="FILE", help="The file, if it is not given as the argument.")
file_options = together(click.argument("name", metavar="[FILE]", required=False, type=PATH), _file)


def text_options(name: str, what: str, *short: str) -> Decorator:
    return together(
        click.option(*short, f"--{name}", metavar="TEXT", help=what),
        click.option(f"--{name}-file", type=PATH, metavar="PATH", help="The same, from a file. `-` is stdin."),
    )


def after_line(text: str) -> Decorator:
    return click.option("--after-line", "--after", "after_line", type=int, metavar="N", help=text)


_target = click.option(
    "--target",
    metavar="KIND:VALUE",
    help="Say where by name, as in function:Cart.total, tag:nav, marker:TODO or cell:3.",
)
editing = together(
    click.option("--viewed-code-id", metavar="ID", help="The read or edit that the line numbers come from."),
    options.message,
    options.preview,
    click.option("--brief", is_flag=True, help="Leave out the diff."),
    click.option("--force", is_flag=True, help="Skip the checks for broken syntax and left-out code."),
    click.option("--format", hidden=True, expose_value=False),
    options.trx,
    options.author(),
)
where = together(
    click.option("-s", "--start", type=int, metavar="N", help="The first line, from 1."),
    click.option("-e", "--end", type=int, metavar="N", help="The last line. Default: the first."),
    _target,
    text_options("old", "Alone: exact text that occurs once. With a range: what those lines must be."),
    click.option("--all", is_flag=True, help="Every occurrence of --old."),
)


def _call(tool: str, lines: Callable[[Any], Iterator[str]], trx: str | None, **flags: Any) -> None:
    result = options.call(tool, _arguments(flags), trx)
    report(result, lines(result))


def _arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's flags into the arguments of its tool."""
    if "name" in flags:
        given = {flags.pop("name"), flags.pop("file")} - {None}
        if len(given) > 1 or not (given or "chip" in flags):
            raise click.UsageError("Name one file, as the argument or with --file.")
        flags["file"] = next(iter(given), None)
    if flags.get("content_file") == flags.get("old_file") == "-":
        raise click.UsageError("Only one of --content-file and --old-file can read stdin.")
    for name in ("content", "old"):
        if (path := flags.pop(f"{name}_file", None)) is not None:
            if flags[name] is not None:
                raise click.UsageError(f"Give --{name} or --{name}-file, not both.")
            flags[name] = read_text(path, exactly=bool(flags.get("raw")), keep_bom="raw" in flags)
    if "content" in flags and flags["content"] is None and "chip" not in flags:
        raise click.UsageError(
            "Give the new text with --content or --content-file. To mean no text, give --content ''."
        )
    if flags.get("target"):
        kind, _, value = flags["target"].partition(":")
        flags["target"] = flags["target"] if kind.startswith("{") else {"kind": kind, "value": value}
    return {name: value for name, value in flags.items() if value is not None and value is not False}


def read_text(path: str, *, exactly: bool = False, keep_bom: bool = False) -> str:
    """Read a file, or stdin for `-`. Bytes that are not UTF-8 come through as surrogate escapes."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as source:
            data = source.read(MAX_REQUEST_BYTES + 1)
    except FileNotFoundError:
        raise not_found(f"{path} does not exist.", "Check the path, or give `-` for stdin.") from None
    except OSError as error:
        raise io_error(f"read {path}", error, ReadError) from error
    if len(data) > MAX_REQUEST_BYTES:
        raise InvalidError(
            "too_large", f"{path} is over {MAX_REQUEST_BYTES >> 20} MiB.", "Split it into smaller calls."
        )
    if not exactly and (parts := unpack(data)) and not (keep_bom and len(parts[0]) == 3):
        data = parts[1]
    return data.decode("utf-8", "surrogateescape")


@command("""
    bet search 'load(' src
    bet search --regex 'def (load|save)' --glob '*.py' -C 2
    bet search --glob '*.{ts,tsx}'
    """)
@click.argument("pattern", required=False)
@options.path_argument("Only this folder or file.")
@click.option("-E", "--regex", is_flag=True, help="Take the pattern as a regular expression, as ripgrep does.")
@click.option("-i", "--ignore-case", is_flag=True, help="Match capital and small letters alike.")
@click.option("-g", "--glob", metavar="GLOB", help="Only these files, as a .gitignore names them. ! inverts it.")
@click.option("-C", "--context", type=int, metavar="N", help="Show this many lines around each match.")
@click.option("-n", "--limit", type=int, metavar="N", help="Show at most this many. Default: 500.")
@click.option("--cursor", metavar="CURSOR", help="Go on from where the last page stopped.")
@options.trx
def search(path: str | None, **flags: Any) -> None:
    """Find text or files, with view ids to edit by.

    Without PATTERN, list the files. Ignored, secret and dependency files are left out. The exit status is 0 whether or
    not anything is found.
    """
    _call("search", _found, file=path, **flags)


def _found(result: SearchResult) -> Iterator[str]:
    lines = list(present.lines(dataclasses.replace(result, next=None)))
    is_list = any(not found.matches for found in result.results)
    yield from map(one_line, lines[1:]) if is_list else map(_styled, lines)
    if result.next:
        aside("note", f"More may follow. Repeat the search with --cursor {shlex.quote(result.next)}.")


@command("""
    bet read app.py
    bet read app.py:10-20 lib.py
    bet read app.py --start 42 --end auto
    bet read app.py --outline
    bet read analysis.ipynb --target cell:3
    """)
@click.argument("names", metavar="[FILE]...", nargs=-1, type=PATH)
@_file
@click.option("-s", "--start", type=int, metavar="N", help="The first line, from 1.")
@click.option("-e", "--end", metavar="N|auto", help="The last line. `auto` or 0: the function around the first.")
@_target
@click.option("--outline", is_flag=True, help="Only the classes and functions, or a notebook's cells.")
@click.option("--brief", is_flag=True, help="Only the line count and the view id.")
@options.trx
def read(names: Sequence[str], **flags: Any) -> None:
    """Show numbered lines, and a view id to edit them by."""
    if len(names) < 2:
        return _call("read", _numbered, name=next(iter(names), None), **flags)
    result = options.call("read", _arguments({**flags, "files": names, "trx": None}), flags["trx"])
    report(result, (line for n, one in enumerate(result.results) for line in [*[""] * bool(n), *_numbered(one)]))
    for failed in () if wants_json() else result.failed:
        show_error(BetError(failed.code, failed.message, failed.hint))
    if result.failed:
        sys.exit(1)


def _numbered(result: ReadResult) -> Iterator[str]:
    headline, *blocks = present.lines(result)
    yield style(one_line(headline), bold=True)
    yield from (_styled(line) for block in blocks for line in block.split("\n"))


def _styled(line: str) -> str:
    number, tab, text = line.partition("\t")
    return f"{style(safe(number), dim=True)}{tab}{safe(text)}" if tab else style(safe(line), bold=True)


def _plain(result: object) -> Iterator[str]:
    return map(safe, present.lines(result))


_line = click.option("-l", "--line", type=int, metavar="N", help="Any line inside it. FILE:N does the same.")


@command("bet balance app.js -v")
@file_options
@click.option("-v", "--verbose", is_flag=True, help="List the pairs too.")
@options.trx
def balance(**flags: Any) -> None:
    """Find brackets, tags and quotes without a partner.

    The exit status is 0 whether or not the file is balanced.
    """
    _call("balance", _plain, **flags)


@command("bet func-range app.py:42")
@file_options
@_line
@options.trx
def func_range(**flags: Any) -> None:
    """Give the lines of the function around a line."""
    _call("func-range", _plain, **flags)


@command("bet tag-range index.html --line 42")
@file_options
@_line
@options.trx
def tag_range(**flags: Any) -> None:
    """Give the lines of the element around a line."""
    _call("tag-range", _plain, **flags)


def run(tool: str, **flags: Any) -> None:
    """Call an editing tool with a command's flags, and show its result."""
    _call(tool, shown, **flags)


def shown(result: EditResult) -> Iterator[str]:
    yield from render.edit(result)
    yield from (style(one_line(line), dim=True) for line in present.remarks(result))


@command("""
    bet replace app.py:12 -c '    return 2' --viewed-code-id v3-5d1f0c9a77b2
    bet replace app.py --old 'load(' -c 'read(' --all -m 'Rename the loader'
    """)
@file_options
@text_options("content", "The new text.", "-c")
@where
@editing
def replace(**flags: Any) -> None:
    """Replace lines, or exact text.

    FILE may end in a range: app.py:10, app.py:10-20 or app.py:ALL.
    """
    run("replace", **flags)


@command("""
    bet insert app.py:0 -c 'import os'
    bet insert NOTES.md:-1 -c 'A last line.'
    git log -1 --format=%s | bet insert NOTES.md --after-line 2 --content-file -
    """)
@file_options
@text_options("content", "The new lines.", "-c")
@after_line("The line to go after. 0 is the top, and -1 the end.")
@_target
@click.option("--cell-type", metavar="TYPE", help="For a new cell: code (the default), markdown or raw.")
@editing
def insert(**flags: Any) -> None:
    """Insert lines after a line.

    app.py:10 means after line 10. After a notebook's cell, it adds a cell.
    """
    run("insert", **flags)


@command("""
    bet delete app.py:10-12
    bet delete app.py --target marker:'print(debug'
    bet delete app.py --target function:load
    """)
@file_options
@where
@editing
def delete(**flags: Any) -> None:
    """Delete lines, exact text or a function.

    A function takes its doc comment, its overload signatures and spare blank lines along.
    """
    run("delete", **flags)


@command("""
    bet move app.py lib.py --target function:load
    bet move app.py:10-20 lib.py:5
    bet move old.py new.py
    """)
@click.argument("file", type=PATH)
@click.argument("to", type=PATH)
@_target
@editing
def move(file: str, to: str, target: str | None, **flags: Any) -> None:
    """Move a function, some lines or a whole file.

    For a function or lines, TO may end in the line to go after. Without one, they go at the end.
    """
    run("apply", edits=[_arguments({"op": "move", "file": file, "to": to, "target": target})], **flags)


@command("""
    bet write docs/notes.md -c '# Notes'
    python generate.py | bet write schema.json --content-file -
    """)
@file_options
@text_options("content", "The whole text.", "-c")
@click.option("--raw", is_flag=True, help="Write exactly these bytes.")
@editing
def write(**flags: Any) -> None:
    """Create or overwrite a file.

    An existing file keeps its encoding and line endings, unless --raw is given.
    """
    run("write", **flags)
