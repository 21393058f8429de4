"""Tells how much of a runner's output is left after `tail`, `grep` and the like, and after the client has cut it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..shell.calls import Call
from ..text.screen import shown_lines
from .commands import Script, Step

MAX_OUTPUT = 1 << 19
_GREPS = ("grep", "egrep", "fgrep", "rg")
_GREP_VALUED = "-A -B -C -e -m --regexp --max-count"
_GREP_FLAGS = "-E -F -P -a -h -i -n -v --color --colour --extended-regexp --ignore-case --line-buffered --text"
# What `grep -n`, docker compose, turbo and `pnpm -r` put before each line.
_PREFIXES = r"(?m)^(?:\d++[:-](?!\d)|[\w.-]++ ++\| |[\w@/.-]++[: ]test[\w:-]*+(?<=:) )"
_TRUNCATED = (
    r"(?im)^[^\w\n]{0,8}+(?:\d[\d,]*+ (?:lines|char\w++|bytes|tokens) (?:truncated|omitted)|omitted \d"
    r"|output (?:was )?truncated|truncated\b|output too large)"
)


class View(NamedTuple):
    """What may be missing from the output of one test command."""

    lacks_start: bool = False
    lacks_end: bool = False
    greps: tuple[Call, ...] = ()
    is_altered: bool = False
    """Parts of lines may be missing, or the lines may not be the runner's at all."""

    def drops(self, lines: Sequence[str]) -> bool:
        """Say whether a filter might drop any of these lines."""
        return not all(_keeps(grep, line) for grep in self.greps for line in lines)


def clean(output: str) -> tuple[str, View]:
    """Return the end of an output as a terminal would show it, without colours, and what is missing from it."""
    is_long = len(output) > MAX_OUTPUT
    text = output[-MAX_OUTPUT:].partition("\n")[2] if is_long else output.removeprefix("\ufeff")
    text = re.sub(_PREFIXES, "", "\n".join(shown_lines(text)))
    marks = list(re.finditer(_TRUNCATED, text))
    lacks_end = bool(marks) and (text.count("\n", marks[-1].end()) < 3 or "large" in marks[-1][0])
    return text, View(lacks_start=is_long or bool(marks), lacks_end=lacks_end)


def views_of(script: Script, step: Step, lines: int, client: View) -> list[View]:
    """List the ways in which a step's output reaches the client. `lines` is the length of all that did."""
    direct = [step, *step.pipe]
    files = {word for one in step.pipe if one.call.name == "tee" for word in one.call.operands()}
    files |= {one.file for one in direct if one.file}
    later = script.steps[script.steps.index(direct[-1]) + 1 :]
    routes = [[one, *one.pipe] for one in later if files.intersection(one.call.words[1:])]
    views = [_view(route, lines, client, files) for route in routes if not any(one.file for one in route)]
    if any(one.file for one in direct):
        return views or [View(True, True, (), True)]
    return [_view(step.pipe, lines, client, files), *views]


def _view(filters: Sequence[Step], lines: int, view: View, files: set[str]) -> View:
    for step in filters:
        call = Call(tuple(word for word in step.call.words if word not in files))
        if call.name in ("head", "tail"):
            # If fewer lines came than it lets through, it cut nothing. A client may trim a blank line at each end.
            others = step.pipe or (view.lacks_start or view.lacks_end)
            if others or lines + 2 >= _line_limit(call):
                view = view._replace(**{"lacks_end" if call.name == "head" else "lacks_start": True})
            view = view._replace(is_altered=view.is_altered or (call.name == "head" and call.has("-c --bytes")))
        elif call.name in _GREPS:
            view = view._replace(
                greps=(*view.greps, call),
                lacks_end=view.lacks_end or call.has("-m --max-count", _GREP_VALUED),
                is_altered=view.is_altered or not call.only(f"{_GREP_FLAGS} -w", _GREP_VALUED),
            )
        elif call.name in ("sort", "uniq"):
            view = view._replace(is_altered=view.is_altered or (call.name == "sort" and bool(step.pipe)))
        elif call.name not in ("cat", "less", "more", "tee") and not _strips_colours(call):
            view = View(True, True, view.greps, not (call.name == "sed" and call.has("-n")) or view.is_altered)
    return view


def _strips_colours(call: Call) -> bool:
    return call.name == "sed" and len(scripts := call.operands()) == 1 and scripts[0].lower().startswith("s/\\x1b")


def _line_limit(call: Call) -> int:
    """Return how many lines `head` or `tail` lets through, or 0 if it does not count lines in that way."""
    found = re.fullmatch(r"(?:-n ?|--lines[= ]|-)(\d{1,9})|", " ".join(call.words[1:]))
    return int(found[1] or 10) if found else 0


def _keeps(grep: Call, line: str) -> bool:
    """Say whether a grep certainly keeps a line. Only alternatives of plain text are understood."""
    patterns = grep.values("-e --regexp", _GREP_VALUED) or grep.operands(_GREP_VALUED)[:1]
    is_extended = grep.name in ("egrep", "rg") or grep.has("-E -P --extended-regexp", _GREP_VALUED)
    if grep.has("-i --ignore-case", _GREP_VALUED):
        patterns, line = [pattern.lower() for pattern in patterns], line.lower()
    choices: list[str] = []
    for pattern in patterns:
        group = re.fullmatch(r"(\^?)\(([^()]*)\)", pattern) if is_extended else None
        start, pattern = group.groups() if group else ("", pattern)
        choices += [start + choice for choice in pattern.split("|" if is_extended else "\\|")]
    if grep.has("-w", _GREP_VALUED) or any("(" in choice for choice in choices if is_extended):
        return False
    matches = any(line.startswith(choice[1:]) if choice[:1] == "^" else choice in line for choice in choices)
    if grep.has("-v", _GREP_VALUED):
        is_plain = all(
            re.fullmatch(r"\^?(?:[\w :=/-]|\\?\?|\[no test files\])*|\^(?:\\s\*)?\$", one) for one in choices
        )
        return is_plain and not matches
    return matches
