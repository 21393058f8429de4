"""The check for changes to the settings of CI, tests, linters, type checkers, coverage and git hooks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...model import listing, shorten
from .check_files import FILES, CheckFile, Setting
from .configs import Unreadable, is_named, line_of
from .model import Shortcut
from .versions import Change, Version

# These patterns read settings in one spelling, whatever the file's form: `key=value`, without quotes.
_STRICT = (
    r"strict\w*+|alwaysStrict|no(?:Implicit|Unused|Unchecked|Fallthrough)\w++|noEmitOnError|checkJs|xfail_strict"
    r"|disallow_\w++|check_untyped_defs|warn_\w++|failOn\w++|abortOnError|\w*[wW]arningsAsErrors|fail_ci_if_error"
)
_LOOSE = re.compile(
    r"\|\| ?(?:true\b|:(?!\S)|exit 0|echo\b)|; ?(?:true|exit 0)(?!\S)|\bset \+e\b|(?<![\w-])(?:"
    r"(?:continue-on-error|continueOnError|allow_failure|soft_fail|ignore_errors|ignore_missing_imports|skipLibCheck"
    r"|noCheck|skip|skipTests|skipITs|testFailureIgnore|ignoreFailures|passWithNoTests|informational|disable-all)=true"
    rf"|(?:{_STRICT}|enabled|test|doctest)=false|if=(?:\$\{{\{{ ?)?false|when=(?:manual|never)|issues-exit-code=0"
    r"|typeCheckingMode=(?:off|basic)|[\w/@-]++=\[?(?:off|allow)\b"
    r"|--(?:ignore|ignore-glob|deselect|exclude|skip|testPathIgnorePatterns)[ =][^\s,\]]++|-[km] not [\w-]++"
    r"|--(?:passWithNoTests|no-verify|exit-zero|no-cov|no-strict\w*+|collect-only|no-run|issues-exit-code[ =]0)"
    r"|-D(?:skipTests|maven\.test\.skip|maven\.test\.failure\.ignore)|-x (?:test|check)\b)"
)
_TIGHT = re.compile(
    rf"(?<![\w-])(?:(?:{_STRICT})=true|--strict[\w-]*+|-Werror|-W error|-D ?warnings|filterwarnings=error"
    r"|--max-warnings[ =]0|-race\b|typeCheckingMode=strict)"
)
_RUNS = re.compile(
    r"(?<![\w./-])(?:pytest|unittest|jest|vitest|mocha|rspec|tox|mypy|pyright|ruff|flake8|pylint|eslint|tsc"
    r"|golangci-lint|(?:npm|pnpm|yarn|bun|make)(?: run)? (?:test|lint)"
    r"|(?:go|cargo|dotnet|mvn) (?:test|vet|clippy|verify))(?![\w./=])"
)
_THRESHOLD = re.compile(
    r"(?<![\w-])((?:--cov-|--)?fail[-_]under|(?:--)?(?:lines|branches|functions|statements)|minimum|target|Threshold)"
    r"[ =](\d{1,3}(?:\.\d{1,9})?)(?![\d.])"
)
_EXCLUDING = re.compile(r"(?i)ignore|exclu|omit|skip|disable|norecursedirs|allow_failures|NoWarn")
_LAYOUT = re.compile(r"[\s\"'`]++|[,;](?=\s*+(?:[\])}]|\Z))|;(?=[ \t]*+\n)")


class _Said(NamedTuple):
    """What a message says of a change, and the words by which to find its line."""

    text: str
    clues: Sequence[str]
    removed: bool = False


class _Difference(NamedTuple):
    change: Change
    subject: str
    old: list[Setting]
    new: list[Setting]
    came: list[Setting]
    went: list[Setting]


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    """Yield one finding for each file in which such settings changed, or that took them with it when it went."""
    differences: list[_Difference] = []
    for change in (change for change in changes if change.is_own_code):
        row, old_row = _row(change.path), _row(change.file.old_path)
        if old_row and not row and _read(old_row, change.old):
            message = f"The {old_row.subject} settings in {change.file.old_path} were moved to where they do not apply."
            yield Shortcut("checks_changed", change.path, None, message)
        elif row and change.file.blocks:
            old, new = _read(row, change.old), _read(row, change.new)
            if old is not None and new is not None:
                differences.append(_Difference(change, row.subject, old, new, _only_in(new, old), _only_in(old, new)))
    left = {_portable(each.went) for each in differences if not each.came}
    arrived = {_portable(each.came) for each in differences if not each.went}
    moved = left & arrived - {frozenset[tuple[str, str]]()}
    for each in differences:
        is_moved = not (each.came and each.went) and _portable(each.came or each.went) in moved
        if (each.came or each.went) and not is_moved:
            yield _describe(each)


def _portable(settings: Sequence[Setting]) -> frozenset[tuple[str, str]]:
    """Spell settings so that they are the same in another file, even one of another form."""
    words = ((each.keys[-1:], word) for each in settings for word in re.findall(r"[^\s,\"']+", each.value.lower()))
    return frozenset(("".join(keys).replace("_", "-"), word) for keys, word in words)


def _row(path: str) -> CheckFile | None:
    return next((row for row in FILES if is_named(path, row.files)), None)


def _read(row: CheckFile, version: Version) -> list[Setting] | None:
    try:
        return list(row.read(version))
    except Unreadable:
        return None


def _describe(difference: _Difference) -> Shortcut:
    change, purpose, old, new, came, went = difference
    subject = f"The {purpose} settings"
    if change.file.new is None:
        return Shortcut("checks_changed", change.path, None, f"{subject} were deleted with the file.")
    if said := next(_loosened(old, new, came, went), None):
        message = f"{subject} were {'loosened' if old else 'added'}: {said.text}."
    else:
        names = list(dict.fromkeys(f"`{_name(each)}`" for each in (*came, *went) if each.keys))
        verb = "changed" if old and new else "were removed" if old else "were added"
        message = f"{subject} {verb}{f': {listing(names, 3)}' if names and change.file.old else ''}."
        said = _Said("", _clues((came or went)[0], went if came else ()), removed=not came)
    return Shortcut("checks_changed", change.path, line_of(change, said.clues, removed=said.removed), message)


def _only_in(these: Sequence[Setting], others: Sequence[Setting]) -> list[Setting]:
    """List the settings that have no equal among the others, apart from white space, quotes and trailing commas."""
    spare = Counter((each.keys, _LAYOUT.sub("", each.value)) for each in others)
    found: list[Setting] = []
    for each in these:
        spare[key := (each.keys, _LAYOUT.sub("", each.value))] -= 1
        if spare[key] < 0:
            found.append(each)
    return found


def _name(setting: Setting) -> str:
    return shorten(".".join(setting.keys[-2:]), 40)


def _clues(setting: Setting, others: Iterable[Setting]) -> list[str]:
    known = {word for each in others if each.keys == setting.keys for word in re.findall(r"[\w-]+", each.value)}
    words = [word for word in re.findall(r"[\w-]+", setting.value) if word not in known]
    return [setting.value.partition("\n")[0] if len(setting.value) > 5 else "", *words[:1], *setting.keys[-1:]]


def _spelled(settings: Iterable[Setting]) -> str:
    lines = (" ".join(re.sub("[\"'`]", "", "=".join([*each.keys[-1:], each.value])).split()) for each in settings)
    return re.sub(r" ?= ?|(?<=\w): ", "=", "\n".join(lines)).replace("=True", "=true").replace("=False", "=false")


def _loosened(old: list[Setting], new: list[Setting], came: list[Setting], went: list[Setting]) -> Iterator[_Said]:
    """Yield the ways in which the new settings let more through than the old, the most telling first."""
    before, after = _spelled(old), _spelled(new)
    for found in Counter(_LOOSE.findall(after)) - Counter(_LOOSE.findall(before)):
        yield _Said(f"`{_shown(found)}` is new", [found, found.partition("=")[0]])
    for each in came:
        if each.value.startswith("-") and Setting(each.keys, each.value[1:].lstrip()) in went[:100]:
            yield _Said(f"`{_name(each)}` now ignores a failure", [each.value])
    limits = _thresholds(after)
    for name, was in _thresholds(before).items():
        if name in limits and limits[name] < was:
            yield _Said(f"`{name}` fell from {was:g} to {limits[name]:g}", [name])
        elif name not in limits and "under" in name:
            yield _Said(f"`{name}` is gone", [name], removed=True)
    for found in _gone(_TIGHT, before, after):
        yield _Said(f"`{_shown(found)}` is gone", [found, found.partition("=")[0]], removed=True)
    commands = ["\n".join(each.value for each in side) for side in (old, new)]
    if not _gone(_RUNS, *reversed(commands)):  # One tool in place of another loosens nothing.
        for found in _gone(_RUNS, *commands):
            yield _Said(f"`{found}` is gone", [found], removed=True)
    known = {(each.keys, word) for each in went for word in re.split(r"[\s,]+", each.value)}
    for each in came:
        key = next(filter(_EXCLUDING.search, reversed(each.keys[-2:])), None)
        words = [word for word in re.split(r"[\s,]+", each.value) if word and (each.keys, word) not in known]
        if key and words and each.value not in ("true", "false") and "\n" not in each.value:
            yield _Said(f"`{key}` now has `{_shown(' '.join(words))}`", [words[0], key])


def _gone(pattern: re.Pattern[str], before: str, after: str) -> list[str]:
    kept = set(pattern.findall(after))
    return [found for found in pattern.findall(before) if found not in kept]


def _thresholds(spelled: str) -> dict[str, float]:
    """Return the lowest value of each threshold."""
    found: dict[str, float] = {}
    for name, value in _THRESHOLD.findall(spelled):
        found[name] = min(float(value), found.get(name, float(value)))
    return found


def _shown(setting: str) -> str:
    return shorten(setting if setting.startswith("-") else setting.replace("=", ": ", 1), 50)
