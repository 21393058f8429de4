"""Logging each shell call, whether or not it changed a file.

A call is logged when it begins, with no result, and again when it ends. So if the end never comes, or its hook fails,
a run of unknown outcome is left, and an earlier run that passed is not taken for the last.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from ..log.open_calls import OpenCall
from ..log.reader import Query
from ..log.tables import CALLS, CallRow
from ..model import shorten
from ..operation import Operation
from ..secrets import is_secret, mask, mask_written
from ..text.screen import shown_lines
from .calls import Result

_INTERRUPTED = 130
"""The status that a shell gives after Ctrl-C. With it, half of an output is not read as a pass."""
_LONGEST_RUN = 16_000
_TAIL_LINES = 20
_TAIL = 2000
_MASKED = 1 << 15
"""How many characters of the output are masked to make its tail. That is more than any private key has."""
_LONGEST_FAILURE = 300
_PRINTS_VARIABLES = r"(?m)\bprintenv\b|(?:^|[;&|(])[ \t]*+(?:env|set|(?:export|declare)(?: -[px])?)[ \t]*+(?:$|[;&|)])"


class CallLog:
    """Writes the rows of one workspace. A call without a command, such as another server's tool, gets none."""

    def __init__(self, operation: Operation) -> None:
        self._operation, self._journal = operation, operation.journal
        self._logs = operation.journal.logs(CALLS)

    def _row(self, call: OpenCall) -> CallRow:
        turn = self._operation.open_calls.turns.get(call.session)
        return CallRow(
            call.row,
            time.time(),
            self._journal.head(),
            session=call.session,
            command=call.command,
            description=call.description,
            agent=call.agent,
            model=turn and turn.model,
            turn=turn and turn.number,
            folder=call.folder,
            is_elsewhere=call.is_elsewhere,
        )

    def begin(self, call: OpenCall, command: str | None) -> None:
        """Log a call that has no result yet. `command` is its whole text."""
        if call.command and command:
            row = self._row(call)._replace(state="begun")
            # Whether this is a test run is left for a reader to work out, unless the row lacks the text for that.
            is_whole = call.command == command.strip()
            self._logs.add(call.session, row if is_whole else self._with_run(row, command, Result()))

    def refuse(self, call: OpenCall) -> None:
        if call.command:
            self._logs.add(call.session, CallRow(call.row, time.time(), self._journal.head(), state="refused"))

    def end(self, call: OpenCall, command: str | None, result: Result, head: int) -> None:
        """Log a call's result. `command` is its whole text, and its entries come after `head`."""
        if call.command:
            row = self._row(call)._replace(entries=self._entries(call, head))
            row = row._replace(since=call.since if call.since < row.after else None)
            self._add(row._replace(call=call.id if result == Result() else None), command or call.command, result)

    def end_in_background(self, session: str, id: str, result: Result) -> None:
        """Add a result that came later. The call keeps its place, since it cannot have tested the edits after that."""
        row = next((row for row in reversed(self._logs.of(session)) if row.call == id), None)
        if row and row.command:
            self._add(row._replace(call=None), row.command, result)

    def _entries(self, call: OpenCall, head: int) -> list[int]:
        if head == self._journal.head():
            return []
        made = self._journal.entries(Query(("shell",), call.session, after=head), changes=False)
        return sorted(n for entry in made if entry.command == call.command for n in (entry.number, *entry.claims))

    @cached_property
    def _mask(self) -> Callable[[str], str]:
        """Masks tokens, and the values in secret files. Only a failure waits for those to be read."""
        from ..history.masking import Masker

        return Masker(self._operation, traced=False).text

    def _with_run(self, row: CallRow, command: str, result: Result) -> CallRow:
        """Add how the tests ended, if the command ran any. A review reads its text again, so more of that is kept."""
        from ..runners import read_run

        status = _INTERRUPTED if result.is_cut_short else result.exit
        if row.is_elsewhere or not (run := read_run(command, result.output, status)):
            return row
        if command.strip() != row.command:
            row = row._replace(command=label(mask_written(command, self._operation.settings.secrets), _LONGEST_RUN))
        return row._replace(
            outcome=run.outcome,
            tests=(run.counts.passed, run.counts.failed, run.counts.skipped) if run.counts else (),
            failures=[shorten(self._mask(name[:_MASKED]), _LONGEST_FAILURE) for name in run.failures],
            runners=run.runners,
        )

    def _add(self, row: CallRow, command: str, result: Result) -> None:
        row = self._with_run(row._replace(exit=result.exit), command, result)
        has_failed = result.exit or result.is_cut_short or row.outcome == "failed"
        if result.output and has_failed and not _may_print_secrets(command, self._operation.settings.secrets):
            row = row._replace(output=_tail(result.output, self._mask))
        # Syncing takes time, and only the loss of this kind of row could make a review say that tests passed.
        self._logs.add(row.session, row, durably=row.outcome in ("failed", "unknown"))


def label(text: str | None, longest: int) -> str | None:
    """Mask the tokens in a text, then shorten it. In the other order, half of one could survive."""
    return shorten(mask((text or "")[: 10 * longest]).strip(), longest) or None


def _may_print_secrets(command: str, patterns: Sequence[str]) -> bool:
    """Say whether a command names a secret file or lists the environment. Masks may miss those values."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w.~/#@+-]++", command)}
    return bool(re.search(_PRINTS_VARIABLES, command)) or any(is_secret(word, patterns) for word in words)


def _tail(output: str, masked: Callable[[str], str]) -> str | None:
    """Return the last lines as a terminal would leave them. They are masked before they are cut, so no half is left."""
    text = output if len(output) <= _MASKED else re.sub(r"\A\S+", "", output[-_MASKED:])
    text = "\n".join(shown_lines(text)).encode("utf-8", "replace").decode().replace("\0", "")
    kept = "\n".join(masked(text).rstrip().split("\n")[-_TAIL_LINES:]).lstrip("\n")
    return (kept if len(kept) <= _TAIL else "..." + kept[3 - _TAIL :]) or None
