"""`bet review -i`: a question for each hunk. The store is never locked while a question is open."""

from __future__ import annotations

from collections.abc import Mapping

from ..journal.errors import BetError
from ..journal.model import entry_id, listing, plural
from ..journal.present import file_name
from ..journal.review import looks, undo
from ..journal.review.model import NetDiff, Section
from ..journal.review.session import ReviewData
from ..journal.service import Service
from ..journal.text.printable import one_line, safe
from . import diff_text, render, review_text
from .terminal import echo, read_answer, show_error, show_warnings, style

_KEEP = {
    "y": "keep this hunk, and accept it",
    "n": "undo this hunk",
    "a": "keep and accept this hunk and the rest of the file",
    "d": "undo this hunk and the rest of the file",
    "q": "stop, and leave the rest for later",
}
_WAY_KEYS = {"skip": "s", "merge": "m", "force": "y"}
_ADAPTED = {"y": "undo it as shown", "n": "keep the hunk"}


class Stepper:
    def __init__(self, service: Service, gathered: ReviewData) -> None:
        self._service, self._gathered = service, gathered
        self._made: list[str] = []
        self._kept: list[Section] = []
        self._unfinished = 0
        """How many of those undos left a gap."""
        self._blocked: list[tuple[NetDiff, Section]] = []
        """Hunks to try again at the end. A later hunk may be what blocks one, as when a folder replaced a file."""

    def run(self) -> None:
        review = self._gathered.review
        entries = diff_text.by_id(review)
        steps = [(diff, section) for diff in self._gathered.diffs.values() for section in diff.sections]
        standing: dict[str, str] = {}
        echo(*review_text.summary(review))
        show_warnings(review)
        try:
            for number, (diff, section) in enumerate(steps, 1):
                file = diff.file
                if standing.get(file.path) == "a":
                    self._kept.append(section)
                    continue
                name = one_line(file_name(file))
                echo(f"\n{style(name, bold=True)}{'' if file.change == 'modified' else f' ({file.change})'}")
                echo(*diff_text.hunk(diff, section, entries))
                answer = standing.get(file.path) or _ask(f"({number}/{len(steps)}) Keep this hunk", _KEEP)
                if answer in (None, "q"):
                    break
                if answer in ("a", "d"):
                    standing[file.path] = answer
                if answer in ("n", "d"):
                    self._undo(diff, section, may_wait=number < len(steps))
                else:
                    self._kept.append(section)
            for diff, section in reversed(self._blocked):
                echo(f"\n{style(one_line(diff.file.path), bold=True)}, again")
                self._undo(diff, section, may_wait=False)
        finally:
            if steps:
                echo(f"\n{self._outcome(len(steps))}")
            if self._kept:
                self._accept(is_all=len(self._kept) == len(steps))

    def _accept(self, *, is_all: bool) -> None:
        """Accept the hunks that were kept. Private files and gaps have no hunk, so only `bet accept` covers them."""
        review, head = self._gathered.review, entry_id(self._gathered.head)
        if is_all and not (review.turn or review.private or review.gaps):
            self._service.run(lambda operation: looks.accept(operation, review.session, head), "undo")
        else:
            parts = [section.target_states for section in self._kept]
            self._service.run(lambda operation: looks.accept_parts(operation, review.stretch, parts), "undo")
        echo(f"Accepted {plural(len(self._kept), 'hunk')}, which -i and --new will leave out.")

    def _undo(self, diff: NetDiff, section: Section, *, may_wait: bool) -> None:
        target = undo.UndoTarget(self._gathered.review.stretch, "hunk", diff.file.path, section.hunk.id, new=True)
        try:
            if not (chosen := _choose(self._service.run(lambda operation: undo.propose(operation, target)))):
                return
            result = self._service.run(lambda operation: undo.apply(operation, target, chosen.seal, chosen.way), "undo")
        except BetError as error:
            if may_wait and error.code == "conflict":
                echo(f"{safe(error.message)} This is tried again after the last question.")
                self._blocked.append((diff, section))
            else:
                show_error(error)
            return
        self._made.append(result.event_id or "")
        self._unfinished += bool(result.gaps)
        if result.gaps:
            echo(style(f"Partly undone, as {result.event_id}.", fg="yellow"), *render.gaps(result.gaps, "Not undone"))
        else:
            echo(style(f"Undone, as {result.event_id}.", fg="green"))
        show_warnings(result)

    def _outcome(self, total: int) -> str:
        if not self._made:
            return "Nothing was undone."
        again = "reverses that" if len(self._made) == 1 else "reverses them one by one, newest first"
        partly = f", {self._unfinished:,} only in part" * bool(self._unfinished)
        return (
            f"Undid {len(self._made):,} of {plural(total, 'hunk')}{partly} ({listing(self._made)}). `bet redo` {again}."
        )


def _choose(proposal: undo.Proposal) -> undo.Proposal | None:
    """Return the way to undo a hunk, or None to keep it. Ask first if that is more than the reverse of the hunk."""
    if proposal.conflict:
        echo(style(safe(proposal.conflict), fg="red"))
        for way in proposal.ways:
            echo("", style(f"{_WAY_KEYS[way.way]}: {diff_text.WAYS[way.way]}", bold=True), *diff_text.preview(way))
        offered = {_WAY_KEYS[way.way]: way for way in proposal.ways if not way.refusal}
        answers = {key: diff_text.WAYS[way.way] for key, way in offered.items()} | {"n": "keep the hunk"}
        return offered.get(_ask("Undo it anyway", answers) or "n")
    if proposal.adapted:
        echo("The file has changed since, so undoing the hunk would do this:", *diff_text.preview(proposal))
        return proposal if _ask("Undo it that way", _ADAPTED) == "y" else None
    return proposal


def _ask(question: str, answers: Mapping[str, str]) -> str | None:
    """Ask until one of the answers is given, and return it. Return None once the input has ended."""
    while True:
        if (answer := read_answer(f"{question} [{','.join(answers)},?]?")) is None:
            return None
        answer = {"yes": "y", "no": "n", "quit": "q"}.get(answer, answer)
        if answer in answers:
            return answer
        echo(*(f"  {key}  {meaning}" for key, meaning in answers.items()))
