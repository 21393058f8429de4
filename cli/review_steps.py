"""`bet review -i`: keep or undo each hunk. The store is never locked while a question is open."""

from __future__ import annotations

import sys
from collections.abc import Mapping

import click

from ..journal.errors import BetError
from ..journal.model import listing, plural
from ..journal.present import file_name
from ..journal.review import undo
from ..journal.review.diffs import plain_diff
from ..journal.review.model import NetDiff, Section
from ..journal.review.session import ReviewData
from ..journal.service import Service
from ..journal.text.printable import one_line, safe
from . import review_text
from .terminal import coloured_diff, echo, show_error, show_warnings, style

_KEEP = {
    "y": "keep this hunk",
    "n": "undo this hunk",
    "a": "keep this hunk and the rest of the file",
    "d": "undo this hunk and the rest of the file",
    "q": "stop, and keep all that is left",
}
_OVERWRITE = {"y": "undo it, and overwrite the other work; `bet redo` reverses that", "n": "keep the hunk"}


class Stepper:
    def __init__(self, service: Service, gathered: ReviewData) -> None:
        self._service, self._gathered = service, gathered
        self._made: list[str] = []
        self._blocked: list[tuple[NetDiff, Section]] = []
        """Hunks to try again at the end. A later hunk may be what blocks one, as when a folder replaced a file."""

    def run(self) -> None:
        review = self._gathered.review
        entries = review_text.by_id(review)
        steps = [(diff, section) for diff in self._gathered.diffs.values() for section in diff.sections]
        standing: dict[str, str] = {}
        echo(*review_text.summary(review))
        show_warnings(review)
        try:
            for number, (diff, section) in enumerate(steps, 1):
                file = diff.file
                if standing.get(file.path) == "a":
                    continue
                name = one_line(file_name(file))
                echo(f"\n{style(name, bold=True)}{'' if file.change == 'modified' else f' ({file.change})'}")
                echo(*review_text.hunk(diff, section, entries))
                answer = standing.get(file.path) or _ask(f"({number}/{len(steps)}) Keep this hunk", _KEEP)
                if answer in (None, "q"):
                    break
                if answer in ("a", "d"):
                    standing[file.path] = answer
                if answer in ("n", "d"):
                    self._undo(diff, section, may_wait=number < len(steps))
            for diff, section in reversed(self._blocked):
                echo(f"\n{style(one_line(diff.file.path), bold=True)}, again")
                self._undo(diff, section, may_wait=False)
        finally:
            if steps:
                echo(f"\n{self._outcome(len(steps))}")

    def _undo(self, diff: NetDiff, section: Section, *, may_wait: bool) -> None:
        target = undo.UndoTarget(self._gathered.review.session, "hunk", diff.file.path, section.hunk.id)
        try:
            proposal = self._service.run(lambda operation: undo.propose(operation, target))
            if force := proposal.conflict is not None:
                echo(style(safe(proposal.conflict), fg="red"), "Undoing it anyway would do this:")
                echo(*coloured_diff(line for each in proposal.diffs for line in plain_diff(each)))
                if _ask("Undo it anyway", _OVERWRITE) != "y":
                    return
            result = self._service.run(lambda c: undo.apply(c, target, proposal.seal, force=force), "undo")
        except BetError as error:
            if may_wait and error.code == "conflict":
                echo(f"{safe(error.message)} This is tried again after the last question.")
                self._blocked.append((diff, section))
            else:
                show_error(error)
            return
        self._made.append(result.event_id or "")
        echo(style(f"Undone, as {result.event_id}.", fg="green"))
        show_warnings(result)

    def _outcome(self, total: int) -> str:
        if not self._made:
            return "Nothing was undone."
        again = "reverses that" if len(self._made) == 1 else "reverses them one by one, newest first"
        return f"Undid {len(self._made):,} of {plural(total, 'hunk')} ({listing(self._made)}). `bet redo` {again}."


def _ask(question: str, answers: Mapping[str, str]) -> str | None:
    """Ask until one of the answers is given, and return it. Return None once the input has ended."""
    while True:
        click.echo(style(f"{question} [{','.join(answers)},?]? ", fg="blue", bold=True), nl=False)
        typed = sys.stdin.buffer.readline() if sys.stdin else b""
        if not typed or not sys.stdin.isatty():
            echo("")
        answer = typed.decode(errors="replace").strip().lower()
        answer = {"yes": "y", "no": "n", "quit": "q"}.get(answer, answer)
        if not typed or answer in answers:
            return answer or None
        echo(*(f"  {key}  {meaning}" for key, meaning in answers.items()))
