"""Bringing the journal up to date before an undo or a review relies on it."""

from __future__ import annotations

from ..errors import BetError
from ..operation import Operation
from ..results import Gap
from . import missed


def settle(operation: Operation, always: bool) -> None:
    """Scan if a call is open, a hook has failed or a scan took a shortcut. Failing that, give those sessions a gap."""
    journal = operation.journal
    if not operation.tree.fs.persistent:
        return
    sessions = [call.session for call in operation.open_calls.live()] + [m.session for m in missed.find(journal.path)]
    sessions += [suspect.session for _, _, suspect in operation.open_calls.unverified()]
    if not (sessions or always):
        return
    cause, hint = "bet cannot write to its store now.", "`bet doctor` says what is wrong."
    if journal.writable:
        from .recorder import Recorder

        try:
            return Recorder(operation).catch_up(copy_all=always)
        except BetError as error:
            cause, hint = error.message, error.hint
    message = f"The session's latest calls are not recorded. {cause}"
    gap = Gap(path=None, reason="unrecorded", message=message, hint=hint)
    operation.missed = [(session, gap) for session in dict.fromkeys(sessions)]
