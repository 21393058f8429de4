"""Parse the lines that open one file's part of a unified diff: names, modes and renames."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from .model import Action, FilePatch
from .source import CUT_HINT, LONGEST_PATH, Source

GIT = "diff --git "

_LINK = 0o120000
_SUBMODULE = 0o160000
_FIELD = re.compile(
    r"((?:old|new|deleted file|new file) mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index) "
)
_EMPTY_BLOB = re.compile(r"(?:0+\.\.)?(?:e69d|473a)")
_UNSUPPORTED = (
    (r"GIT binary patch$|Binary files .* differ$", "A binary patch", "Copy that file into place instead."),
    (r"diff --(?:cc|combined) |@@@ -", "A merge's combined diff", "Diff against one parent instead."),
    (r"Submodule \S+ [0-9a-f]+\.\.", "A submodule change", "Update the submodule with git instead."),
)

_NO_FILE = "/dev/null"

_QUOTED = re.compile(r'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*+)"')
_ESCAPES = dict(zip('abtnvfr"\\', '\a\b\t\n\v\f\r"\\', strict=True))
_STAMP = re.compile(r" \d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?: [-+]\d{4})?$")
_EPOCH = re.compile(r"\s(?:1970-01-01|1969-12-31) \d\d:\d\d:00(?:\.0+)?(?: [-+]\d{4})?$")
_GIT_PREFIXES = ("a/", "b/", "c/", "i/", "o/", "w/", "1/", "2/")


@dataclass(frozen=True, slots=True)
class Header:
    patch: FilePatch
    """What the header says, without chunks."""
    end: int
    from_git: bool = False
    generated: bool = False
    """It has an `index` line or a timestamp, so a program probably counted the lines."""
    needs_hunks: bool = True


def refuse_unsupported(source: Source, at: int) -> None:
    for pattern, what, hint in _UNSUPPORTED:
        if re.match(pattern, source[at]):
            raise source.fault(at, f"{what}, which cannot be applied, begins", hint)


def read_header(source: Source, first: int, default_file: str | None) -> Header:
    """Read a `diff --git` line with its fields, a `---` and `+++` pair, or both."""
    from_git = source[first].startswith(GIT)
    at = first + from_git
    fields: dict[str, int] = {}
    while from_git and (field := _FIELD.match(source[at])):
        fields[field[1]] = at
        at += 1
    refuse_unsupported(source, at)
    pair = at if source.names_files(at) else None
    old_mode, mode = _modes(source, fields)
    action = _action(source, fields, pair)
    file, to = _moved(source, first, fields) or (_file(source, first, pair, default_file), None)
    end = at if pair is None else at + 2
    patch = FilePatch(
        file,
        action,
        to=to,
        copy="copy from" in fields,
        mode=mode,
        old_mode=old_mode,
        quotes_file=action == "remove",
        line=first + 1,
    )
    index = _value(source, fields, "index")
    if action == "create":
        needs_hunks = not _EMPTY_BLOB.match(index) if index else pair is not None or end >= len(source)
    elif action == "update":
        edited = bool(index) or _value(source, fields, "similarity index") not in ("", "100%")
        needs_hunks = edited or not (to or "new mode" in fields)
    else:
        needs_hunks = False
    generated = bool(index) or (pair is not None and _is_dated(source[pair]))
    return Header(patch, end, from_git, generated, needs_hunks)


def _value(source: Source, fields: dict[str, int], field: str) -> str:
    return source[fields[field]][len(field) + 1 :] if field in fields else ""


def _modes(source: Source, fields: dict[str, int]) -> tuple[int | None, int | None]:
    modes: dict[str, int] = {}
    for field, at in fields.items():
        value = _value(source, fields, field).strip()
        if field == "index" and " " in value:
            value = value.rpartition(" ")[2]
        elif not field.endswith("mode"):
            continue
        if not re.fullmatch(r"100[0-7]{3}|1[26]0000", value):
            raise source.fault(at, "A mode is not valid", "Use 100644, 100755, or 120000 for a symlink.")
        modes[field] = int(value, 8)
        if modes[field] == _SUBMODULE:
            hint = "Update the submodule with git instead."
            raise source.fault(at, "A submodule change, which cannot be applied, begins", hint)
    old = modes.get("old mode") or modes.get("deleted file mode") or modes.get("index")
    link = _LINK if modes.get("index") == _LINK else None
    return old, modes.get("new mode") or modes.get("new file mode") or link


def _action(source: Source, fields: dict[str, int], pair: int | None) -> Action:
    created, removed = "new file mode" in fields, "deleted file mode" in fields
    if pair is not None:
        created |= _is_absent(source, pair, source[pair + 2].startswith("@@ -0,0 "))
        removed |= _is_absent(source, pair + 1, " +0,0 @@" in source[pair + 2])
    if created + removed + ("rename from" in fields) + ("copy from" in fields) > 1:
        at = min(fields.values(), default=pair or 0)
        raise source.fault(at, "A header contradicts itself", "Create, delete, rename or copy the file: pick one.")
    return "create" if created else "remove" if removed else "update"


def _is_absent(source: Source, at: int, has_no_lines: bool) -> bool:
    name = _header_name(source, at, source[at][4:])
    return name == _NO_FILE or (has_no_lines and _is_dated_at_epoch(source[at]))


def _moved(source: Source, first: int, fields: dict[str, int]) -> tuple[str, str] | None:
    for verb in ("rename", "copy"):
        ends = (f"{verb} from", f"{verb} to")
        found = [_exact_name(source, fields[end], _value(source, fields, end)) for end in ends if end in fields]
        if len(found) == 2 and not (source.ends_mid_line and _is_cut(source, first, fields[ends[1]], found[1])):
            return found[0], found[1]
        if found:
            raise source.fault(first, f"The {verb} lacks a whole `from` or `to` line in the header", CUT_HINT)
    return None


def _is_cut(source: Source, first: int, at: int, name: str) -> bool:
    return at == len(source) - 1 and not source[first].endswith((name, '"'))


def _file(source: Source, first: int, pair: int | None, default_file: str | None) -> str:
    named = _git_line_name(source[first][len(GIT) :]) if source[first].startswith(GIT) else None
    if pair is None:
        return source.checked_path(first, named or "")
    given = [_header_name(source, at, source[at][4:]) for at in (pair, pair + 1)]
    if named and all(name in (_NO_FILE, named) or name.endswith("/" + named) for name in given):
        return named
    old, new = _without_prefixes(*given)
    if _NO_FILE in (old, new):
        return source.checked_path(pair, new if old == _NO_FILE else old)
    if file := _original_of(old, new) or default_file:
        return file
    hint = "Name the file to change on both lines, or add `diff --git`, `rename from` and `rename to` lines."
    raise source.fault(pair + 1, "The `---` and `+++` lines name different files", hint)


def _header_name(source: Source, at: int, text: str) -> str:
    """Read the name that `text` starts with, unquoted and without its timestamp."""
    if quoted := _QUOTED.match(text):
        return source.checked_path(at, _unescape(quoted[1]))
    if text.startswith('"'):
        raise source.fault(at, "A quoted path is broken", "Close its quotes and check its escapes.")
    name, tab, _ = text.partition("\t")
    return source.checked_path(at, name if tab else _STAMP.sub("", name).strip())


def _exact_name(source: Source, at: int, text: str) -> str:
    """Read the name on a `rename` or `copy` line, where a trailing space is part of it."""
    return _header_name(source, at, text + "\t")


def _is_dated(line: str) -> bool:
    return _STAMP.search(line.replace("\t", " ")) is not None


def _is_dated_at_epoch(line: str) -> bool:
    """Whether a line has the date that `diff -N` gives a missing file."""
    return _EPOCH.search(line) is not None


def _git_line_name(text: str) -> str | None:
    """Read NAME, which may hold spaces, from `a/NAME b/NAME`."""
    spaces = (space.start() for space in islice(re.finditer(" ", text), 64))
    for cut in (len(text) // 2, *spaces) if len(text) <= 8 * LONGEST_PATH else ():
        if text[cut : cut + 1] == " ":
            old, new = _without_prefixes(_unquote(text[:cut]), _unquote(text[cut + 1 :]))
            if old == new:
                return old
    return None


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    """Drop the first folder of both names where it only tells the two sides apart."""
    if _NO_FILE in (old, new):
        return old.removeprefix("a/"), new.removeprefix("b/")
    (old_top, _, old_rest), (new_top, _, new_rest) = old.partition("/"), new.partition("/")
    from_git = old.startswith(_GIT_PREFIXES) and new.startswith(_GIT_PREFIXES)
    if old_top != new_top and old_rest and new_rest and (from_git or old_rest == new_rest):
        return old_rest, new_rest
    return old, new


def _original_of(old: str, new: str) -> str | None:
    """Pick the original of a file and its copy, such as `x` and `x.orig`, or `x` and `backup/x`."""
    short, long = sorted((old, new), key=len)
    is_copy = long.startswith((short + ".", short + "~")) or long.endswith("/" + short)
    return short if short == long or is_copy else None


def _unquote(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return _unescape(quoted[1]) if quoted else text


def _unescape(text: str) -> str:
    def decode(escape: re.Match[str]) -> str:
        if escape[2]:
            return _ESCAPES[escape[2]]
        data = bytes(int(octal, 8) for octal in escape[1].split("\\")[1:])
        return data.decode("utf-8", "surrogateescape")

    return re.sub(r"((?:\\[0-7]{3})+)|\\(.)", decode, text)
