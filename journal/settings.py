"""Reads the user's `config.toml`, overridden by the workspace's `.bet.toml`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Literal, NamedTuple, cast

from . import units
from .errors import InvalidError, invalid

PROJECT_FILE = ".bet.toml"
_ASCII = bytes(range(32, 127)) + b"\t\r\n"


class Settings(NamedTuple):
    protect: tuple[str, ...] = ()
    encoding: str | None = None
    syntax: Literal["refuse", "warn", "off"] = "refuse"
    typed: bool = False
    prompts: bool = True
    notify: bool = True
    """Whether hooks tell the agent of undos and of syntax errors."""
    resident: bool = True
    """Whether a process stays between hooks, to do their work."""
    ignore: tuple[str, ...] = ()
    """More lines for the root's `.gitignore`, that only scans obey."""
    secrets: tuple[str, ...] = ()
    """More patterns for files that hold secrets."""
    max_scanned: int = 8 << 20
    """The size in bytes past which a file is private instead of journaled."""
    private: bool = True
    max_private: int = 256 << 20
    private_size: int = 2 << 30
    private_keep: timedelta = timedelta(days=14)
    keep: timedelta = timedelta(days=90)
    max_size: int = 1 << 30
    unknown: tuple[tuple[str, str], ...] = ()
    """Each key that was ignored, after the file that has it."""

    def warnings(self) -> list[str]:
        """Name each key that was ignored, with the nearest known one, and each pattern that looks like several."""
        from difflib import get_close_matches

        found: list[str] = []
        for file, key in self.unknown:
            nearest = "".join(f" Did you mean {close}?" for close in get_close_matches(key[:80], _READERS, 1))
            found.append(f"{file} has the unknown setting {key[:80]!r}, which is ignored.{nearest}")
        for key, patterns in (("protect", self.protect), ("ignore", self.ignore), ("secrets", self.secrets)):
            found += (
                f"The setting {key} has {pattern[:80]!r} as one pattern. For several, write a list: " + '["a", "b"].'
                for pattern in patterns
                if ", " in pattern
            )
        return found


def ascii_compatible(name: str) -> str | None:
    """Return an encoding's standard name, if it uses ASCII bytes for ASCII alone."""
    try:
        codec = codecs.lookup(name).name
        same = _ASCII.decode("ascii").encode(codec) == _ASCII
    except (LookupError, ValueError):
        return None
    return codec if same and not codec.startswith(("iso2022", "raw-", "idna")) else None


def user_file() -> str:
    from platformdirs import user_config_dir

    return os.path.join(user_config_dir("bet", appauthor=False), "config.toml")


def _patterns(value: object) -> tuple[object, ...] | None:
    items = cast("list[object]", value if isinstance(value, list) else [value])
    return tuple(items) if all(isinstance(item, str) for item in items) else None


def _syntax(value: object) -> str | None:
    word = str(value).strip().lower()
    return word if word in ("refuse", "warn", "off") else None


_PATTERNS = _patterns, 'a list of patterns, such as ["*.lock", "vendor/"]'
_SIZE = units.size, 'a size, such as "500MB"'
_DURATION = units.duration, 'a duration, such as "30d"'
_Reader = tuple[Callable[[object], object], str]
_SWITCH: _Reader = (lambda value: value if isinstance(value, bool) else None), "true or false"
_READERS: dict[str, _Reader] = {
    "protect": _PATTERNS,
    "encoding": (lambda value: ascii_compatible(str(value)), 'a legacy encoding, such as "cp1251"'),
    "syntax": (_syntax, '"refuse", "warn" or "off"'),
    "typed": _SWITCH,
    "prompts": _SWITCH,
    "notify": _SWITCH,
    "resident": _SWITCH,
    "ignore": _PATTERNS,
    "secrets": _PATTERNS,
    "max_scanned": _SIZE,
    "private": _SWITCH,
    "max_private": _SIZE,
    "private_size": _SIZE,
    "private_keep": _DURATION,
    "keep": _DURATION,
    "max_size": _SIZE,
}
"""For each key, what converts its value or gives None, and what the value must be."""


def parse(files: Iterable[tuple[str, bytes]]) -> Settings:
    """Merge settings files. Later ones win, but lists add up. Unknown keys are ignored."""
    values: dict[str, Any] = {}
    for name, data in files:
        for key, value in _table(name, data).items():
            if key in _READERS:
                read, wanted = _READERS[key]
                found: Any = read(value)
                if found is None:
                    raise _wrong(name, f"{key} must be {wanted}, not {value!r:.80}")
                values[key] = values.get(key, ()) + found if read is _patterns else found
            else:
                values["unknown"] = (*values.get("unknown", ()), (name, key))
    return Settings(**values)


def _table(name: str, data: bytes) -> dict[str, object]:
    import tomllib

    try:
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise _wrong(name, str(error)) from None


def _wrong(name: str, reason: str) -> InvalidError:
    return invalid(f"The settings in {name} are not valid: {reason}.", f"Correct {name} by hand.")
