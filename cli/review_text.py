"""A review as lines for a person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..journal.history.session_work import name_of
from ..journal.model import listing, plural
from ..journal.review.attention import CHECKS
from ..journal.review.model import Concern, ReviewResult
from ..journal.text.printable import one_line
from . import diff_text, render
from .terminal import style

_PER_TOPIC = 5
_TURNS = 12
_MOST_PRIVATE = 20


def summary(review: ReviewResult) -> Iterator[str]:
    yield from heading(review)
    yield from render.gaps(review.gaps, "Gaps")
    if review.attention:
        yield _title("Needs attention")
        yield from _attention(review.attention)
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
    elif review.gaps or review.warnings:
        yield "\nNo net change in the files that bet can show."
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
    ]
    name = name_of(review.stretch)
    yield f"{style(one_line(name[0].upper() + name[1:]), bold=True)} by {one_line(review.agent or 'an unknown agent')}"
    yield "  ".join(filter(None, facts))


def _title(text: str) -> str:
    return "\n" + style(text, bold=True)


def _duration(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min" if minutes else f"{seconds} s"


def _attention(concerns: Sequence[Concern]) -> Iterator[str]:
    width = max(len(CHECKS[concern.kind].label) for concern in concerns)
    for kind, check in CHECKS.items():
        found = [concern for concern in concerns if concern.kind == kind]
        shown = found if check.urgent else found[:_PER_TOPIC]
        label = style(check.label.ljust(width), fg="red" if check.urgent else "yellow")
        for concern in shown:
            place = one_line(listing(list(concern.paths), 2)) + (f":{concern.line}" if concern.line else "")
            ids = style(listing(list(concern.entries), 4), dim=True)
            yield "    " + "  ".join(filter(None, (label, style(place, bold=True), one_line(concern.message), ids)))
        if len(found) > len(shown):
            yield style(f"    {'':{width}}  and {len(found) - len(shown):,} more, which -o json lists", dim=True)
