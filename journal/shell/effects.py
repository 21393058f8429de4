"""Collects what a command may write, as absolute paths. Only this module follows links and patterns on the disk."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import takewhile

from ..path_forms import joined
from .calls import UNKNOWN, Call

_MAX_STEPS = 20_000
_MAX_LOOKS = 2000
_MAX_PATH = 4096
_STREAMS = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/zero", *["nul", "NUL"] * (os.name == "nt")}


class TooMuchError(Exception):
    """Reading the command takes more work than a hook can afford."""


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text or ("[" in text and "]" in text)


def matches(pattern: str, name: str) -> bool:
    """Return whether one name of a path is `pattern` itself, or matches it. `*` also matches a leading dot."""
    return pattern == name or (is_pattern(pattern) and fnmatchcase(name, pattern.replace("[^", "[!")))


def upwards(path: str) -> Iterator[str]:
    """Yield a path and then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


class Effects:
    """What one command line may do. The dictionaries are ordered sets."""

    def __init__(self, start: str, temp: str | None) -> None:
        self.start, self.temp = start, temp
        self.writes: dict[str, None] = {}
        self.removes: dict[str, None] = {}
        self.folders: dict[str, None] = {}
        self.mentions: dict[str, None] = {}
        self.unknowns = 0
        """How often something has run whose writes cannot be told."""
        self.ran: list[tuple[Call, str]] = []
        """Each program that has run, with its folder. One may have printed the names that another destroys."""
        self.blind_writes = 0
        """How often files were destroyed whose names cannot be told."""
        self.untold = 0
        """How often a file was written of which not even a folder that holds it can be told."""
        self.links: set[str] = set()
        """The places where the command may put a link, or a folder that holds one."""
        self.detaches = False
        self.jobs = 0
        """The number of background jobs that nothing has waited for."""
        self._steps = self._looks = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooMuchError

    def may_look(self, looks: int) -> bool:
        """Count the work of finding out which words are paths, and say whether a hook can still afford it."""
        self._looks += looks
        return self._looks <= _MAX_LOOKS

    def affordable(self, words: Iterable[str]) -> Iterator[str]:
        """Yield as many words as can still be looked up on the disk."""
        return takewhile(lambda _: self.may_look(1), filter(None, words))

    @property
    def is_blind(self) -> bool:
        """Whether a write's place cannot be told, or some words were not looked up."""
        return self.untold > 0 or self._looks > _MAX_LOOKS


class Site:
    """The folder in which one program runs. Paths are given as the program gets them."""

    def __init__(self, effects: Effects, folder: str) -> None:
        self._effects, self.folder = effects, folder

    def unknown(self) -> None:
        """Note that something runs here whose writes cannot be told."""
        self._effects.unknowns += 1
        self._effects.folders[self._effects.start if UNKNOWN in self.folder else os.path.normpath(self.folder)] = None

    def mention(self, *places: str) -> None:
        """Note absolute paths that such a program may well write."""
        self._effects.mentions.update(dict.fromkeys(places))

    def absolute(self, path: str) -> str:
        """Return a path from the top, which holds UNKNOWN if it cannot be told. Any `..` is left in it."""
        path = joined(self.folder, path)
        self._effects.spend(1 + path.count(os.sep) // 4)
        return UNKNOWN if len(path) > _MAX_PATH else path

    def inside(self, path: str) -> Site:
        return Site(self._effects, self.absolute(path))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.absolute(path))

    def is_plain_file(self, path: str) -> bool:
        return os.path.isfile(place := self.absolute(path)) and not os.path.islink(place)

    def stays_a_folder(self, path: str) -> bool:
        """Return whether a folder can be entered now, and the command has not yet removed it."""
        place, removes = os.path.normpath(self.absolute(path)), self._effects.removes
        return os.path.isdir(place) and os.access(place, os.X_OK) and not self._may_be_in(place, removes)

    def is_settled(self, path: str) -> bool:
        """Return whether a path exists, and the command has neither removed it nor put a link on the way to it."""
        place, effects = os.path.normpath(self.absolute(path)), self._effects
        return os.path.exists(place) and not self._may_be_in(place, (*effects.removes, *effects.links))

    def existing(self, words: Iterable[str]) -> list[str]:
        """Keep the words that name something on the disk, so that no other text is taken for a path."""
        places = ((word, self.absolute(word)) for word in words if word)
        return [word for word, place in places if UNKNOWN not in place and self._expand(place)]

    def write(self, *paths: str, destroys: bool = False, follows: bool = True, links: bool = False) -> None:
        """Note that paths are written.

        With `destroys` their present content may be lost whole. With `follows` a link at the end of a path is written
        through, and not replaced. With `links` the paths may be links afterwards.
        """
        effects = self._effects
        for path in filter(None, paths):
            place = self.absolute(path)
            if {path, place} & _STREAMS or re.fullmatch(r"/dev/fd/\d+", path):
                continue
            if UNKNOWN in place or "[:" in place or place.startswith(("/dev/tcp/", "/dev/udp/")):
                self.unknown()
                self._note_untold(path)
                continue
            found = [os.path.normpath(place), *self._real_paths(place, follows)]
            through = found if follows or place.endswith(os.sep) else map(os.path.dirname, found)
            # On Windows, the shell's spelling of a path need not be the system's.
            is_foreign = os.name == "nt" or place.startswith(("/proc/", "/dev/stdin"))
            if is_foreign or any(self._may_be_in(name, effects.links) for name in through):
                self.unknown()
            effects.writes.update(dict.fromkeys(found))
            effects.removes.update(dict.fromkeys(found if destroys else ()))
            effects.links.update(found if links else ())

    def _note_untold(self, path: str) -> None:
        """Note a path of which a part is unknown. If it starts with a known folder, that folder can be watched."""
        start, is_unknown, _ = path.partition(UNKNOWN)
        folder = self.absolute(os.path.dirname(start))
        if UNKNOWN in folder or (is_unknown and start in ("", "/")):
            self._effects.untold += 1
        elif is_unknown:
            self.mention(os.path.join(os.path.realpath(folder), f"{os.path.basename(start)}*"))

    def remove(self, *paths: str) -> None:
        self.write(*paths, destroys=True, follows=False)

    def make_folders(self, *paths: str) -> None:
        """Note the topmost missing folder of each path. A folder that exists already is not written."""
        for path in paths:
            place = self.absolute(path)
            if UNKNOWN in place or os.pardir in path.split("/") or is_pattern(path):
                self.write(path)
            else:
                missing = [name for name in upwards(os.path.normpath(place)) if not os.path.isdir(name)]
                self.write(*missing[-1:])

    def _may_be_in(self, place: str, others: Iterable[str]) -> bool:
        """Return whether a path may be at or below one of `others`. Either side may be a pattern."""
        names = place.split(os.sep)
        for other in others:
            self._effects.spend(1)
            parts = other.split(os.sep)
            pairs = zip(parts, names, strict=False)
            is_short = len(parts) <= len(names) or "**" in parts
            if is_short and all(one == name or is_pattern(one) or is_pattern(name) for one, name in pairs):
                return True
        return False

    def _real_paths(self, place: str, follows: bool) -> Iterator[str]:
        """Yield the other names that symlinks give to a path, or to the matches of a pattern."""
        folder, name = os.path.split(place)
        yield os.path.normpath(os.path.join(os.path.realpath(folder), name))
        if follows and "**" in place.split(os.sep):
            self.unknown()
        elif follows:
            for match in self._expand(place):
                if os.path.islink(match) or is_pattern(folder):
                    yield from self._if_elsewhere(match)
                if _has_hard_links(match):
                    self.unknown()
        elif is_pattern(folder):
            for match in self._expand(folder.partition(f"{os.sep}**")[0]):
                yield from (os.path.normpath(os.path.join(real, name)) for real in self._if_elsewhere(match))

    def _if_elsewhere(self, path: str) -> list[str]:
        self._effects.spend(2)
        real = os.path.realpath(path)
        return [real] if real != os.path.normpath(path) else []

    def _expand(self, place: str) -> list[str]:
        """List what exists of a path or a pattern."""
        if not is_pattern(place):
            return [place] if os.path.lexists(place) else []
        top, *names = place.split(os.sep)
        found = [top + os.sep]
        for name in names:
            self._effects.spend(len(found))
            found = [os.path.join(folder, child) for folder in found for child in self._children(folder, name)]
        return list(filter(os.path.lexists, found))

    def _children(self, folder: str, name: str) -> list[str]:
        if not is_pattern(name):
            return [name]
        try:
            children = os.listdir(folder)
        except OSError:
            return []
        self._effects.spend(len(children) // 4)
        return [child for child in children if matches(name, child)]


def _has_hard_links(path: str) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1
