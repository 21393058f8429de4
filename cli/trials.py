"""What `bet bisect` and `bet verify` share: their flags, and the output of the command that they run."""

from __future__ import annotations

import codecs
import signal
from collections.abc import Callable, Iterator

import click

from ..journal.text.printable import safe
from .options import together
from .terminal import style

flags = together(
    click.option("--keep", metavar="PATTERN", multiple=True, help="Use these files as they are now. May be repeated."),
    click.option("--exclude", metavar="PATTERN", multiple=True, help="Do not copy these files. May be repeated."),
    click.option("-v", "--verbose", is_flag=True, help="Show the command's output, on stderr."),
)


def relay() -> Callable[[bytes], None]:
    """Return a function that passes a command's output on to stderr, as text."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return lambda data: click.echo(safe(decoder.decode(data)), err=True, nl=False)


def clean_up_on_signals() -> None:
    """Make the signals that end a process act as Ctrl-C does, so that the scratch copy is removed."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)


def quoted(output: str) -> Iterator[str]:
    return (style(f"  | {safe(line)}", dim=True) for line in output.split("\n") if output)
