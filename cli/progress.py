"""Showing on a terminal how far a long scan has come."""

from __future__ import annotations

import contextlib
import gc
import shutil
import sys
import time
from collections.abc import Callable, Generator

import click

_QUIET_SECONDS = 0.3


@contextlib.contextmanager
def scanning() -> Generator[Callable[[int, int], None] | None]:
    """Give a scan a way to show its progress on the terminal, in a line that is gone when the block ends."""
    gc.disable()  # a scan makes many objects and no cycles
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def draw(text: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        with contextlib.suppress(OSError):
            click.echo(f"\r{text[:width].ljust(min(width, 60))}\r", nl=False, err=True)

    def show(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + 0.1, True
            draw(f"Reading files [{'#' * (20 * done // total):20}] {done:,} of {total:,}")

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            draw("")
