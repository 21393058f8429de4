"""A review as lines for a person."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ..journal.history.session_work import name_of
from ..journal.model import listing, number_of, plural
from ..journal.present import open_line
from ..journal.results import RunCounts, ShellCall
from ..journal.review.attention import CHECKS
from ..journal.review.model import Concern, ReviewResult
from ..journal.text.printable import one_line
from . import diff_text, render
from .terminal import style

_PER_TOPIC = 5
_TURNS = 12
_MOST_RUNS = 6
_COLOURS = {"passed": "green", "doubtful": "yellow", "failed": "red", "untested": "yellow", "unknown": "yellow"}
_MOST_PRIVATE = 20


def summary(review: ReviewResult) -> Iterator[str]:
    yield from heading(review)
    yield from render.gaps(review.gaps, "Gaps")
    if review.transactions:
        yield _title("Open transactions, whose edits are in no file yet")
        yield from (f"    {one_line(open_line(item))}" for item in review.transactions)
    if review.attention:
        yield _title("Needs attention")
        yield from attention(review.attention)
    if runs := [call for call in review.commands if call.outcome]:
        yield _title("Test runs")
        yield from _runs(runs, review)
    if prompted := [turn for turn in review.turns if turn.prompt]:
        yield _title("Prompts")
        for turn in prompted[:_TURNS]:
            span = "-".join(dict.fromkeys((turn.entries[0], turn.entries[-1])))
            yield f"    {turn.number}. {diff_text.brief(turn.prompt or '')}  {style(span, dim=True)}"
        if len(prompted) > _TURNS:
            yield style(f"    and {len(prompted) - _TURNS:,} more", dim=True)
    if review.files or review.private:
        yield _title("Net change")
        yield from diff_text.files(review.files)
        yield from render.files(review.private, _MOST_PRIVATE)
    elif review.new and not review.entries:
        yield "\nNothing is new: all of the work is accepted."
    elif review.gaps or review.warnings:
        yield "\nNo net change in the files that bet can show."
    elif review.new:
        yield "\nNo net change, apart from the work that is accepted."
    else:
        yield f"\nNo net change: all that the session did{' then' * bool(review.turn)} has been undone, or cancels out."
    whose = "other turns' and people's" if review.turn else "other people's"
    left_out = {
        f"{whose} edits to the same files": [e.id for e in review.others if e.kind not in ("rollback", "redo")],
        "what git changed when it moved HEAD": [entry.id for entry in review.entries if "git" in entry.flags],
    }
    if kept := [f"{what} ({listing(ids, 5)})" for what, ids in left_out.items() if ids]:
        yield style(f"\nKept out: {'; '.join(kept)}.", dim=True)


def heading(review: ReviewResult) -> Iterator[str]:
    undone, files = sum(entry.undone for entry in review.entries), len(review.files) + len(review.private)
    facts = [
        f"{render.when(review.started)}, for {_duration(review.seconds)}",
        plural(len(review.turns), "turn") if review.turns else "",
        plural(len(review.entries), "entry") + (f" ({undone:,} undone)" if undone else ""),
        f"{plural(files, 'file')} {render.counts(review.added, review.removed)}".rstrip(),
        "fetched" * review.fetched,
        f"accepted up to {review.accepted}" if review.accepted else "",
    ]
    name = name_of(review.stretch)
    title = f"New in {name}" if review.new else name[0].upper() + name[1:]
    author = (review.agent or "an unknown agent") + (f" ({review.model})" if review.model else "")
    yield f"{style(one_line(title), bold=True)} by {one_line(author)}"
    yield "  ".join(filter(None, facts))
    colour = _COLOURS.get(review.verdict.state)
    yield style(one_line(review.verdict.message), fg=colour, bold=bool(colour))


def counts(tests: RunCounts) -> str:
    counted = {"failed": tests.failed, "passed": tests.passed, "skipped": tests.skipped}
    return ", ".join(f"{count:,} {name}" for name, count in counted.items() if count) or "no tests ran"


def result(run: ShellCall) -> str:
    """Say how a test run ended."""
    if run.tests and (run.outcome == "passed" or run.tests.failed):
        return counts(run.tests)
    outcome = "result unknown" if run.outcome == "unknown" else str(run.outcome)
    return f"{outcome} ({counts(run.tests)})" if run.tests else outcome


def _runs(runs: Sequence[ShellCall], review: ReviewResult) -> Iterator[str]:
    """Yield the last few test runs, each with the session's entry that it followed."""
    shown, numbers = runs[-_MOST_RUNS:], [number_of(entry.id) for entry in review.entries]
    if len(runs) > len(shown):
        yield style(f"    {plural(len(runs) - len(shown), 'earlier run')}, which `bet log --commands` lists", dim=True)
    width = max(len(result(run)) for run in shown)
    for run in shown:
        made = bisect_right(numbers, number_of(run.after))
        when = (
            f"after {review.entries[made - 1].id}"
            if made
            else f"before the {'new work' if review.new else 'first change'}"
        )
        outcome = style(result(run).ljust(width), fg=_COLOURS.get(str(run.outcome)))
        yield f"    {outcome}  {diff_text.brief(run.command, 60)}  {style(when, dim=True)}"


def place(concern: Concern) -> str:
    return listing(list(concern.paths), 2) + (f":{concern.line}" if concern.line else "")


def _title(text: str) -> str:
    return "\n" + style(text, bold=True)


def _duration(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min" if minutes else f"{seconds} s"


def attention(concerns: Sequence[Concern]) -> Iterator[str]:
    width = max(len(CHECKS[concern.kind].label) for concern in concerns)
    for kind, check in CHECKS.items():
        found = [concern for concern in concerns if concern.kind == kind]
        shown = found if check.urgent else found[:_PER_TOPIC]
        label = style(check.label.ljust(width), fg="red" if check.urgent else "yellow")
        for concern in shown:
            ids = style(listing(list(concern.entries), 4), dim=True)
            where = style(one_line(place(concern)), bold=True)
            yield "    " + "  ".join(filter(None, (label, where, one_line(concern.message), ids)))
        if len(found) > len(shown):
            yield style(f"    {'':{width}}  and {len(found) - len(shown):,} more, which -o json lists", dim=True)
