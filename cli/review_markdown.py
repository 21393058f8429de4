"""A review as Markdown, for a pull request or a CI job.

Whatever a file, an agent or a command wrote is either plain words or a code span. So it can make no markup, link,
mention or reference to an issue.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ..journal.history.session_work import name_of
from ..journal.model import brief, plural, shorten
from ..journal.present import file_name
from ..journal.results import FileChange, ShellCall
from ..journal.review.attention import CHECKS
from ..journal.review.diffs import plain_diff
from ..journal.review.model import Concern, ReviewedFile
from ..journal.review.session import ReviewData
from ..journal.text.printable import one_line, safe
from . import review_text

_LONGEST = 60_000
"""GitHub takes a comment of up to 65,536 characters."""
_LONGEST_SECTION = 10_000
_PER_KIND = 10
_MOST_DEFINITIONS = 6
_MOST_RUNS = 10
_PLAIN = re.compile(r"""[("']?[^\W_]+(?:(?:['’/-]|(?<=\d)[,.](?=\d))[^\W_]+)*[%)"']*[.,:;?!]?|[).,:;]*""")
_MARKS = {"passed": "✅", "doubtful": "⚠️", "failed": "❌", "untested": "⚠️", "unknown": "❔", "none": "➖"}


def code(text: str, longest: int = 200) -> str:
    text = shorten(one_line(text), longest)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text or ' '}{padding}{fence}"


def words(text: str) -> str:
    """Write a message, in which backticks set off code, so that nothing else in it is markup."""
    pieces = re.split(r"(?<![^\s(])`([^`]+)`(?![^\s).,:;])", brief(text, 500))

    def word(found: re.Match[str]) -> str:
        if _PLAIN.fullmatch(found[0]) or found[0] == "(":
            return found[0]
        name = found[0].rstrip(".,") or found[0]
        return code(name) + found[0][len(name) :]

    return "".join(code(piece) if at % 2 else re.sub(r"\S+", word, piece) for at, piece in enumerate(pieces))


def markdown(data: ReviewData, *, prompts: bool, patch: bool) -> str:
    review = data.review
    name = name_of(review.stretch).removesuffix(review.session) + code(review.session)
    author = " with ".join(code(part) for part in (review.agent, review.model) if part) or "an unknown agent"
    files = [*review.files, *review.private]
    facts = [plural(len(review.turns), "turn")] * bool(review.turns) + [plural(len(review.entries), "entry")]
    facts.append(f"{plural(len(files), 'file')} (+{review.added:,} -{review.removed:,})")
    lines = [
        f"## Review of {'what is new in ' * review.new}{name}",
        "",
        f"{_MARKS[review.verdict.state]} **{words(review.verdict.message)}**",
        "",
        f"By {author}: {', '.join(facts)}.",
        *_section("Needs attention", _attention(review.attention)),
        *_section("What this review cannot show", _unseen(data)),
        *_section("Prompts", [f"Turn {t.number}: {code(t.prompt, 500)}" for t in review.turns if t.prompt and prompts]),
        *_section("Files", map(_file, files)),
        *_section("Test runs", _runs(review.commands)),
    ]
    if patch:
        lines += _diff(data, _LONGEST - sum(len(line) + 1 for line in lines))
    return "\n".join(lines) + "\n"


def _section(title: str, items: Iterable[str]) -> Iterator[str]:
    listed, size = list(items), 0
    yield from ["", f"### {title}", ""] if listed else ()
    for at, item in enumerate(listed):
        if (size := size + len(item) + 3) > _LONGEST_SECTION:
            yield f"- And {len(listed) - at:,} more, which `bet review -o json` lists."
            return
        yield f"- {item}"


def _attention(concerns: Sequence[Concern]) -> Iterator[str]:
    for kind, check in CHECKS.items():
        found = [concern for concern in concerns if concern.kind == kind]
        for concern in found[:_PER_KIND]:
            place = review_text.place(concern)
            yield f"**{check.label}**{f' in {code(place)}' * bool(place)}: {words(concern.message)}"
        if rest := found[_PER_KIND:]:
            yield f"**{check.label}**: {len(rest):,} more like these."


def _unseen(data: ReviewData) -> Iterator[str]:
    review = data.review
    yield from map(words, (*(gap.message for gap in review.gaps), *review.warnings))
    for item in review.transactions:
        yield f"Transaction {item.id} is still open, and its {plural(item.edits, 'edit')} did not reach the files."


def _file(file: FileChange) -> str:
    line = f"{code(file_name(file))} {file.change}"
    if not isinstance(file, ReviewedFile):
        return f"{line}, private"
    line += f", +{file.added:,} -{file.removed:,}{', masked' * file.masked}"
    named = [f"{code(item.name, 60)} {item.change}" for item in file.definitions[:_MOST_DEFINITIONS]]
    named += [f"and {len(rest):,} more"] if (rest := file.definitions[_MOST_DEFINITIONS:]) else []
    return f"{line}: {', '.join(named)}" if named else line


def _runs(commands: Sequence[ShellCall]) -> Iterator[str]:
    runs = [call for call in commands if call.outcome]
    if earlier := runs[:-_MOST_RUNS]:
        yield f"{plural(len(earlier), 'earlier run')}, of which {sum(r.outcome == 'failed' for r in earlier):,} failed"
    for run in runs[-_MOST_RUNS:]:
        yield f"{_MARKS[run.outcome or 'unknown']} {code(run.command, 120)}: {review_text.result(run)}"


def _diff(data: ReviewData, room: int) -> Iterator[str]:
    """Yield the diffs of as many whole files as there is room for."""
    shown, left_out = list[str](), 0
    for diff in data.diffs.values():
        text = "\n".join(map(safe, plain_diff(diff)))
        fits = len(text) < room
        shown, left_out, room = shown + [text] * fits, left_out + (not fits), room - (len(text) + 1) * fits
    if body := "\n".join(shown):
        fence = "`" * max(max(map(len, re.findall("`+", body)), default=0) + 1, 3)
        yield from ["", "<details><summary>Diff</summary>", "", f"{fence}diff", body, fence, "", "</details>"]
    if left_out:
        yield from ["", f"The diff lacks {plural(left_out, 'file')}, for reasons of size. `bet review -p` has all."]
