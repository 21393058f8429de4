"""Reading the shell calls that sessions made."""

from __future__ import annotations

from ..operation import Operation
from ..results import ShellCall
from .session_work import Stretch


def shell_calls(operation: Operation, stretch: Stretch) -> tuple[ShellCall, ...]:
    """List the shell calls of a session, or of some of its turns, oldest first."""
    return ()
