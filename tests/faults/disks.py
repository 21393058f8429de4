"""File systems that fail on cue, and one that remembers what a kill or a power cut would leave.

Neither knows the commit path. Any call but a read is a step, and what a step did is found by looking
at the disk, which also shows what was written past the file system, as a pack is.
"""

import contextlib
import errno
import itertools
import os
import re
import shutil
import stat
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from betools.journal import RealFileSystem

READS = ("stat", "read", "names")
TOP = 0


class Step(NamedTuple):
    """A call, named so that it is the same in another run, where hashes and temp names differ."""

    call: str
    path: str
    nth: int


class Disk:
    """The real file system, with `before` and `after` around each call. Syncs cost nothing."""

    def __init__(self, top):
        self.top, self.steps, self.started = str(top), [], False
        self._real, self._seen = RealFileSystem(), Counter()
        self._real.sync = os.lstat

    def __getattr__(self, call):
        real = getattr(self._real, call)
        if not callable(real):
            return real

        def method(path, *rest, **options):
            if not self.started:
                return real(path, *rest, **options)
            name = re.sub(r"(?<![^/-])([0-9a-f]{2}|[0-9a-f]{8,})(?![^/-])", "*", path.removeprefix(self.top))
            self._seen[call, name] += 1
            step = Step(call, name, self._seen[call, name])
            self.steps.append(step)
            self.before(step, path, rest)
            result = real(path, *rest, **options)
            self.after(step, path)
            return result

        return method

    def before(self, step, path, rest):
        pass

    def after(self, step, path):
        pass

    def start(self):
        """Count steps from here."""
        self.steps, self._seen, self.started = [], Counter(), True


@dataclass
class Fault:
    """An error at one step, and if it `lasts`, at each later one that the same cause would stop."""

    at: Step
    number: int
    lasts: str | None = None
    """"everywhere", or in that step's "folder"."""
    folder: str | None = None

    def __call__(self, step, path, rest):
        folder = path if step.call in ("sync", "names") and os.path.isdir(path) else os.path.dirname(path)
        if step == self.at:
            self.folder = folder
        elif not (self.folder and self._goes_on(step, folder)):
            return
        if step.call == "create" and self.number == errno.ENOSPC and stat.S_ISREG(rest[1]):
            with open(path, "xb") as file:
                file.write(rest[0][: len(rest[0]) // 2])
        raise OSError(self.number, os.strerror(self.number), path)

    def _goes_on(self, step, folder):
        if not self.lasts or (step.call in READS and self.at.call not in READS):
            return False
        if self.number == errno.ENOSPC:
            return step.call not in ("rename", "remove", "remove_folder")
        return self.lasts == "everywhere" or folder == self.folder


class Failing(Disk):
    @contextlib.contextmanager
    def by(self, fault):
        self.start()
        self.before = fault
        yield
        self.started = False


class Node(NamedTuple):
    mode: int
    data: bytes = b""
    mtime_ns: int = 0


@dataclass(frozen=True)
class Event:
    """An atomic change of names: `(folder, name)` now means this node, or for None, nothing."""

    names: tuple
    needs: int | None
    """The folder whose sync would make it durable. None once it is."""
    path: str = ""


@dataclass(frozen=True)
class Moment:
    """The disk just before a step, or for None, after the last."""

    step: Step | None
    events: tuple
    nodes: dict
    synced: dict

    @property
    def unsynced(self):
        return [event for event in self.events if event.needs is not None]

    def image(self, keep=lambda event: True, tear=None):
        """Each path's node, if only these unsynced names survive, and `tear` has had the unsynced bytes."""
        folders = {}
        for event in self.events:
            if event.needs is None or keep(event):
                for (folder, name), number in event.names:
                    folders.setdefault(folder, {})[name] = number

        def below(folder, prefix):
            for name, number in sorted(folders.get(folder, {}).items()):
                if number is not None:
                    node, old = self.nodes[number], self.synced.get(number, b"")
                    if tear and stat.S_ISREG(node.mode) and node.data != old and not _is_sqlite(name):
                        node = node._replace(data=tear(old, node.data))
                    yield prefix + name, number, node
                    yield from below(number, f"{prefix}{name}/")

        return tuple(below(TOP, ""))


def _is_sqlite(name):
    """SQLite syncs by itself, unseen. Its files survive whole or not at all."""
    return ".sqlite" in name


class Recorder(Disk):
    """Keeps a `Moment` for each step.

    A file's bytes are durable once it is synced, and a name once its folder is. Until then each change
    of names may be lost whatever becomes of the others, except that a rename never loses the file.
    """

    def __init__(self, top, vault):
        super().__init__(top)
        self.moments, self.fault = [], None
        self.started = True
        self._vault, self._serial = vault, itertools.count(1)
        self._numbers, self._names, self._nodes, self._synced, self._events = {}, {}, {}, {}, []

    def start(self):
        super().start()
        self.moments = []

    def before(self, step, path, rest):
        if step.call not in READS:
            self.moments.append(self.now(step))
        if self.fault:
            self.fault(step, path, rest)

    def after(self, step, path):
        if step.call == "sync":
            number = self._numbers.get(os.lstat(path).st_ino)  # None for a folder above the disk
            self._synced[number] = self._nodes[number].data if number else b""
            self._events = [replace(e, needs=None) if e.needs == number else e for e in self._events]
        elif step.call not in READS:
            self._scan(renamed=step.call == "rename")

    def now(self, step=None):
        self._scan()
        return Moment(step, tuple(self._events), dict(self._nodes), dict(self._synced))

    def settle(self, under=""):
        """Make everything durable, as time would."""
        self._scan()
        self._events = [replace(e, needs=None) if e.path.startswith(under) else e for e in self._events]
        self._synced |= {n: self._nodes[n].data for n, path in self._names.values() if path.startswith(under)}

    def _scan(self, renamed=False):
        names, numbers = {}, {os.lstat(self.top).st_ino: TOP}
        pending = [(self.top, TOP)]
        while pending:
            place, folder = pending.pop()
            for item in list(os.scandir(place)):
                if item.name.endswith("-shm"):
                    continue
                found = item.stat(follow_symlinks=False)
                number = numbers[found.st_ino] = self._numbers.get(found.st_ino) or next(self._serial)
                names[folder, item.name] = number, item.path[len(self.top) + 1 :]
                if stat.S_ISDIR(found.st_mode):
                    self._nodes[number] = Node(found.st_mode)
                    pending.append((item.path, number))
                    continue
                if number not in self._nodes:  # a second name keeps the inode, to be put back and not to be reused
                    os.link(item.path, f"{self._vault}/{number}", follow_symlinks=False)
                elif not found.st_mode & stat.S_IWUSR:
                    continue
                self._nodes[number] = Node(found.st_mode, self._real.read(item.path), found.st_mtime_ns)
        gone = [((key, None), path) for key, (_, path) in self._names.items() if key not in names]
        come = [((key, n), path) for key, (n, path) in names.items() if self._names.get(key, (None,))[0] != n]
        if renamed and gone and come:
            (source, _), (target, path) = gone.pop(), come[0]
            if source[0][0] == target[0][0]:
                come.pop()
            self._events.append(Event((source, target), source[0][0], path))
        self._events += [Event((change,), change[0][0], path) for change, path in [*gone, *come]]
        self._numbers, self._names = numbers, names

    def lay_out(self, image):
        """Make the disk hold an image. The project's files get back their inodes."""
        for name in os.listdir(self.top):
            shutil.rmtree(f"{self.top}/{name}")
        for name, number, node in image:
            path = f"{self.top}/{name}"
            if stat.S_ISDIR(node.mode):
                os.mkdir(path, stat.S_IMODE(node.mode))
                continue
            if name.startswith("project/") or stat.S_ISLNK(node.mode):
                os.link(f"{self._vault}/{number}", path, follow_symlinks=False)
                if stat.S_ISLNK(node.mode):
                    continue
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            os.write(descriptor, node.data)
            os.fchmod(descriptor, stat.S_IMODE(node.mode))
            os.utime(descriptor, ns=(node.mtime_ns, node.mtime_ns))
            os.close(descriptor)

    def resume(self, moment):
        """Go on from a kill, after which whatever was unsynced still is."""
        image = moment.image()
        self.lay_out(image)
        folders = {"": TOP} | {name: number for name, number, _ in image}
        self._numbers = {os.lstat(f"{self.top}/{name}").st_ino: number for name, number in folders.items()}
        self._names = {(folders[os.path.dirname(p)], os.path.basename(p)): (number, p) for p, number, _ in image}
        self._events, self._nodes, self._synced = list(moment.events), dict(moment.nodes), dict(moment.synced)
        self.fault = None
        self.start()


TEARS = {
    "dropped": lambda old, new: old,
    "cut": lambda old, new: new[: (len(old) + len(new)) // 2],
    "zeroed": lambda old, new: old + bytes(max(0, len(new) - len(old))),
}


def power_cuts(moment, rng, rounds):
    """Some of the images that a power cut could leave, each with how it came about."""

    def in_project(event):
        return event.path.startswith("project/")

    yield "nothing unsynced survives", moment.image(lambda event: False, TEARS["dropped"])
    yield "names survive, bytes are cut", moment.image(tear=TEARS["cut"])
    yield "the project's names survive", moment.image(in_project, TEARS["dropped"])
    yield "the store's names survive", moment.image(lambda event: not in_project(event), TEARS["zeroed"])
    for lost in (event for event in moment.unsynced if in_project(event) or "/refs/" in event.path):
        kept = [event for event in moment.unsynced if lost.names[-1] not in event.names]  # both halves of a rename
        yield f"one change to {lost.path} is lost", moment.image(kept.__contains__, TEARS["dropped"])
    for _ in range(rounds):
        cache = rng.random() < 0.5
        kept = [event for event in moment.unsynced if (cache if _is_sqlite(event.path) else rng.random() < 0.5)]
        how = rng.choice(list(TEARS))
        yield f"{[e.path for e in kept]} survive, bytes are {how}", moment.image(kept.__contains__, TEARS[how])
