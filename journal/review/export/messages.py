"""The messages of exported commits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...model import StoredEntry, entry_id, listing
from ...secrets import mask
from ...text.printable import safe
from .series import SeriesCommit

_SUBJECT = 72
_FILES = 32
"""How much of a subject the names that tell it from another may take."""
# What git takes for a patch, the next mail, a header, scissors, or one of bet's trailers.
_SYNTAX = re.compile(r"^(?=-- *(?:-|>8|8<)|diff -|Index: |>?From[ :]|Subject:|Date:|\[PATCH|Bet-)", re.I | re.M)


def messages(commits: Sequence[SeriesCommit]) -> list[str]:
    """Write each commit's message: a subject, the reasons, the commands, the prompt if it is new, and trailers."""
    written: list[str] = []
    previous = ""
    for commit, subject in zip(commits, _subjects(commits), strict=True):
        prompt = _prompt(commit)
        is_new = prompt != previous or commit.turn is not None
        paragraphs = [subject, *_body(commit, subject, prompt if is_new else ""), _trailers(commit)]
        written.append("\n\n".join(filter(None, paragraphs)) + "\n")
        previous = prompt
    return written


def _printable(text: str | None) -> str:
    return safe(mask(text or "").replace("\r\n", "\n")).strip()


def _line(text: str) -> str:
    return " ".join(_printable(text).split())


def _first_line(text: str) -> str:
    return " ".join(text.partition("\n")[0].split())


def _reasons(commit: SeriesCommit) -> list[str]:
    def reason(entry: StoredEntry) -> str:
        given = [entry.message, *(declaration.rationale for declaration in entry.declarations), entry.description]
        return next((_printable(text) for text in given if text and text.strip()), "")

    return list(dict.fromkeys(filter(None, map(reason, commit.entries))))


def _prompt(commit: SeriesCommit) -> str:
    return next(filter(None, (_printable(entry.prompt) for entry in commit.entries)), "")


def _title(commit: SeriesCommit) -> str:
    """Return the line that says best what a commit is for, at any length."""
    reasons, prompt = _reasons(commit), _prompt(commit)
    reason = reasons[0] if len(reasons) == 1 else ""
    return _first_line((reason or prompt if commit.turn is None else prompt or reason) or _summary(commit))


def _summary(commit: SeriesCommit) -> str:
    verbs = {
        "Move" if d.source else "Edit" if d.before and d.after else "Add" if d.after else "Remove"
        for d in commit.deltas
    }
    names = [f"{delta.source} to {delta.path}" if delta.source else delta.path for delta in commit.deltas]
    return _line(f"{verbs.pop() if len(verbs) == 1 else 'Change'} {listing(names, 3)}")


def _subjects(commits: Sequence[SeriesCommit]) -> list[str]:
    """Cut each title to size. Those that would be alike within a turn get their files, and then their entry too."""
    titles, tags = [_title(commit) for commit in commits], [list[str]() for _ in commits]

    def subjects() -> list[str]:
        ends = (f" ({', '.join(tag)})" if tag else "" for tag in tags)
        return [_cut(title, _SUBJECT - len(end)) + end for title, end in zip(titles, ends, strict=True)]

    named = [at for at, commit in enumerate(commits) if titles[at] != _summary(commit)]
    for tell in (_files, _entry):
        keys = [(commit.entries[0].turn, subject) for commit, subject in zip(commits, subjects(), strict=True)]
        counts = Counter(keys)
        for at in named:
            tags[at] += [tell(commits[at])] if counts[keys[at]] > 1 else []
    return subjects()


def _files(commit: SeriesCommit) -> str:
    paths = [delta.path for delta in commit.deltas]
    names = [path.rpartition("/")[2] for path in paths]
    forms = [_line(form) for form in (listing(paths, 2), listing(paths, 1), listing(names, 1))]
    return next((form for form in forms if len(form) <= _FILES), _cut(forms[-1], _FILES))


def _entry(commit: SeriesCommit) -> str:
    return entry_id(commit.entries[0].number)


def _cut(line: str, width: int) -> str:
    """Shorten a line at a space, unless that would lose most of what fits, as in a script that has no spaces."""
    if len(line) <= width:
        return line
    words = line[: width - 2].rpartition(" ")[0]
    return f"{words.rstrip(',;:. ') if len(words) >= width // 3 else line[: width - 3]}..."


def _body(commit: SeriesCommit, subject: str, prompt: str) -> Iterator[str]:
    """Yield the paragraphs, without repeating a line that the subject has whole."""

    def is_in_subject(text: str) -> bool:
        return _first_line(text) == _title(commit) and subject.startswith(_first_line(text))

    for reason in _reasons(commit):
        if is_in_subject(reason):
            yield _SYNTAX.sub("  ", reason.partition("\n")[2]).strip("\n")
        elif commit.turn is None:
            yield _SYNTAX.sub("  ", reason)
        else:
            yield "* " + reason.replace("\n", "\n  ")
    commands = (("Command", _printable(entry.command)) for entry in commit.entries)
    is_told = "\n" not in prompt and is_in_subject(prompt)
    for label, text in (*commands, ("Prompt", "" if is_told else prompt)):
        yield text and "\n    ".join([f"{label}:", *text.split("\n")])


def _trailers(commit: SeriesCommit) -> str:
    trailers = [
        *([] if commit.turn is None else [("Turn", str(commit.turn))]),
        *(("Entry", entry_id(entry.number)) for entry in commit.entries),
        *(("Session", entry.session) for entry in commit.entries),
        *(("Agent", entry.agent) for entry in commit.entries),
    ]
    return "\n".join(f"Bet-{name}: {_line(value)}" for name, value in dict.fromkeys(trailers) if value)
