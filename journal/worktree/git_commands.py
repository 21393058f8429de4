"""Reading a repository through the git program, for the formats and owners that libgit2 refuses."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from ..model import File, git_mode
from .git_folders import GitFolders
from .git_program import GitProgram, ObjectReader
from .git_reader import Git, Head, IndexState, Item, NewCommit, RefUpdate, Unreadable

_WRITE_SECONDS = 120.0
_ID = re.compile("[0-9a-f]{40,64}")


class ProgramGit(Git):
    needs_program = True

    def __init__(self, folders: GitFolders, *, is_bets_own: bool = False) -> None:
        """Open a repository, or raise `Unreadable`. Only a git folder that bet made is opened without git's checks."""
        self.program = GitProgram(folders.top or folders.own, ["--git-dir=."] * is_bets_own)
        algorithm, _, own = self.program.text("rev-parse", "--show-object-format", "--absolute-git-dir").partition("\n")
        if not (os.path.isdir(own) and os.path.samefile(own, folders.own)):  # git went on to a repository further up
            raise Unreadable(f"git does not take {folders.own} for a repository")
        super().__init__(folders, algorithm if algorithm == "sha256" else "sha1")
        self._objects = ObjectReader(self.program, contents=True)
        self._types = ObjectReader(self.program, contents=False)

    def head(self) -> Head:
        if not (commit := self.resolve("HEAD")):
            return Head()
        branch = self.program.text("symbolic-ref", "--quiet", "HEAD", codes=(0, 1))
        return Head(branch.removeprefix("refs/heads/") or None, commit)

    @cached_property
    def _settings(self) -> dict[str, str]:
        lines = (line.partition("\n") for line in self.program.text("config", "--list", "-z").split("\0"))
        return {name: value if has_value else "true" for name, has_value, value in lines}

    def setting(self, name: str) -> str | None:
        return self._settings.get(name)

    def read(self, name: str) -> tuple[str, bytes] | None:
        return self._objects.read(name) if _ID.fullmatch(name) else None

    def has(self, name: str) -> bool:
        return bool(_ID.fullmatch(name) and self._types.read(name))

    def finds_any(self, objects: str, names: Collection[str]) -> bool:
        if not os.path.isdir(objects):
            return False
        asked, variables = "".join(f"{name}\n" for name in names).encode(), {"GIT_OBJECT_DIRECTORY": objects}
        answers = self.program.run("cat-file", "--batch-check", stdin=asked, variables=variables)
        return answers.count(b" missing\n") < len(names)

    def resolve(self, revision: str) -> str | None:
        if revision.startswith(("-", "^")) or "\0" in revision:
            return None
        codes = (0, 1, 128) if "@{" in revision else (0, 1)  # git dies if a reflog is too short
        return self.program.text("rev-parse", "--quiet", "--verify", revision, codes=codes) or None

    def walk(self, tip: str, hidden: Collection[str], limit: int | None = None) -> list[str]:
        asked = "".join(f"^{name}\n" for name in hidden if _ID.fullmatch(name)).encode()
        words = ("rev-list", f"--max-count={limit or -1}", tip, "--ignore-missing", "--stdin", "--")
        return self.program.text(*words, stdin=asked).split()

    def merge_base(self, one: str, other: str) -> str | None:
        return self.program.text("merge-base", one, other, codes=(0, 1)) or None

    def index(self) -> ProgramIndex:
        return ProgramIndex(self)

    def add_commits(self, update: RefUpdate, user: tuple[str, str], commits: Sequence[NewCommit]) -> str:
        stream = b"".join(_import_stream(update.ref, update.base, user, commits))
        words = ("-c", "core.ignoreCase=false", "fast-import", "--quiet", "--done")
        tip = self.write(*words, stdin=stream).decode().strip()
        how = ("-m", update.reason, *(() if update.expected else ("--no-deref",)))
        self.write("update-ref", *how, update.ref, tip, update.expected or "")
        return tip

    def write(self, *words: str, stdin: bytes = b"") -> bytes:
        """Run a command that changes the repository, with no hook and no filter program."""
        # Not every git that has hooks in its settings can turn them off by event.
        hooks = (name.removesuffix("event") for name in self._settings if re.fullmatch(r"hook\..*\.event", name))
        # When git writes the index, it reads each working file that is as new as the index.
        filters = {name.rpartition(".")[0] for name in self._settings if re.fullmatch(r"filter\..*\..*", name)}
        settings = [f"{hook}enabled=false" for hook in hooks]
        settings += [f"{name}.{setting}" for name in filters for setting in ("clean=", "process=", "required=false")]
        off = (word for setting in settings for word in ("-c", setting))
        return self.program.run(*off, *words, stdin=stdin, seconds=_WRITE_SECONDS)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _import_stream(ref: str, base: str | None, user: tuple[str, str], commits: Sequence[NewCommit]) -> Iterator[bytes]:
    """Yield the input for which `git fast-import` writes the commits, prints the last one's id, and sets no ref."""
    person, now = f"{user[0]} <{user[1]}>", f"{int(time.time())} {time.strftime('%z')}"
    for at, commit in enumerate(commits):
        zone = f"{'-' if commit.zone < 0 else '+'}{abs(commit.zone) // 60:02}{abs(commit.zone) % 60:02}"
        yield os.fsencode(f"commit {ref}\nmark :1\nauthor {person} {commit.time} {zone}\ncommitter {person} {now}\n")
        yield _data(os.fsencode(commit.message))
        yield f"from {base}\n".encode() if base and not at else b""
        for path, file in sorted(commit.files.items(), key=lambda item: item[1] is not None):
            name = b'"%b"' % re.sub(rb'[\n"\\]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
            if file:
                yield b"M %o inline %b\n%b" % (git_mode(file.mode), name, _data(file.data))
            else:
                yield b"D %b\n" % name
        yield b"\n"
    yield os.fsencode(f"get-mark :1\nreset {ref}\n\ndone\n")


class ProgramIndex:
    """An `Index`. Only `write` gives git cause to read a working file, and it turns the filters off."""

    def __init__(self, git: ProgramGit) -> None:
        self._git, self._program = git, git.program
        self._attributes: dict[str, dict[str, str]] = {}

    @cached_property
    def _entries(self) -> dict[str, tuple[str, Item]]:
        """Each path's tag and entry. "S" is sparse, "M" is in conflict, and a small letter is assumed unchanged."""
        listed = re.findall(r"(.) (\d+) (\w+) \d\t([^\0]*)\0", self._program.text("ls-files", "--stage", "-v", "-z"))
        return {path: (tag, Item(int(mode, 8), name)) for tag, mode, name, path in listed}

    def item(self, path: str) -> Item | None:
        tag, item = self._entries.get(path, ("M", None))
        return None if tag in "Mm" else item

    def tracks(self, path: str) -> bool:
        return path in self._entries

    def state(self, path: str) -> IndexState:
        if path not in self._entries:
            return "absent"
        tag, item = self._entries[path]
        if tag != "H":
            return "conflicted" if tag in "Mm" else "held"
        return "intended" if item.id == self._git.id_of(b"") and path not in self._added else "staged"

    @cached_property
    def _added(self) -> set[str]:
        """The paths of all entries but those that are only intended."""
        nothing = self._program.text("hash-object", "-t", "tree", "--stdin")
        words = ("diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", nothing, "--")
        return set(self._program.text(*words).split("\0"))

    def write(self, files: Mapping[str, File | None]) -> None:
        git, nothing = self._git, "0" * len(self._git.id_of(b""))
        blobs = b"".join(b"blob\n" + _data(file.data) for file in files.values() if file)
        git.write("fast-import", "--quiet", "--done", stdin=blobs + b"done\n")
        lines = [f"0 {nothing}\t{path}\0" for path, file in files.items() if not file]
        lines += [f"{git_mode(file.mode):o} {git.id_of(file.data)}\t{path}\0" for path, file in files.items() if file]
        git.write("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)))

    def is_sparse(self, path: str) -> bool:
        return path in self._entries and self._entries[path][0] in "Ss"

    def items(self) -> dict[str, Item]:
        return {path: item for path, (_, item) in self._entries.items()}

    def differences(self, commit: str) -> dict[str, Item | None]:
        words = ("diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty", commit, "--")
        found = re.findall(r":\d+ (\d+) \w+ (\w+) (\w)\0([^\0]*)\0", self._program.text(*words))
        return {path: None if how == "D" else Item(int(mode, 8), name) for mode, name, how, path in found if how != "U"}

    def ignores(self, path: str) -> bool:
        names = path.split("/")
        # git refuses a path that leads through a link, as an old one may by now. The link's own answer is the nearest.
        links = (n for n in range(1, len(names)) if os.path.islink(os.path.join(self._program.folder, *names[:n])))
        asked = os.fsencode(f"./{'/'.join(names[: next(links, None)])}\0")
        return bool(self._program.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, codes=(0, 1)))

    def attribute(self, path: str, name: str) -> str | bool | None:
        if path not in self._attributes:
            fields = self._program.text("check-attr", "--all", "-z", "--", f"./{path}").split("\0")
            self._attributes[path] = dict(zip(fields[1::3], fields[2::3], strict=True))
        value = self._attributes[path].get(name)
        return value == "set" if value in ("set", "unset") else value

    def convert(self, path: str, data: bytes, *, to_git: bool) -> bytes:
        # git's own commands for this would also run the file's filter.
        if self.attribute(path, "ident") is True:
            name = b"$Id$" if to_git else b"$Id: %b $" % self._git.id_of(data).encode()
            data = re.sub(rb"\$Id(?::[^$\n]*)?\$", name, data)
        text, eol = self.attribute(path, "text"), self.attribute(path, "eol")
        text = self.attribute(path, "crlf") if text is None else text
        only_input = (self._git.setting("core.autocrlf") or "").lower() == "input"
        automatic = self._git.is_on("core.autocrlf")
        if text is False or not (text or eol or automatic):
            return data
        is_guessed = text == "auto" or not (text or eol)
        if is_guessed and (_seems_binary(data) or self._has_crlf_in_git(path, data, to_git)):
            return data
        if to_git:
            return data.replace(b"\r\n", b"\n")
        preferred = (self._git.setting("core.eol") or "native").lower()
        usual = not only_input if automatic else preferred == "crlf" or (preferred == "native" and os.name == "nt")
        wants_crlf = eol == "crlf" if eol else usual and text != "input"
        return re.sub(rb"(?<!\r)\n", b"\r\n", data) if wants_crlf else data

    def _has_crlf_in_git(self, path: str, data: bytes, to_git: bool) -> bool:
        if to_git and b"\r\n" in data:
            item = self.item(path)
            _, data = (item and self._git.read(item.id)) or ("", b"")
        return b"\r\n" in data and not _seems_binary(data)


def _seems_binary(data: bytes) -> bool:
    """Guess as git does for `text=auto`: by a NUL, a lone CR, or one control character in 128."""
    controls = len(re.findall(rb"[\x01-\x07\x0b\x0e-\x1a\x1c-\x1f\x7f]", data.removesuffix(b"\x1a")))
    printable = len(data) - controls - data.count(b"\n") - data.count(b"\r")
    return bool(re.search(rb"\0|\r(?!\n)", data)) or printable >> 7 < controls
