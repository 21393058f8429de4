"""The refs of published sessions on one of the user's remotes, reached through the git program.

Git runs in the user's repository, so that their remotes and credentials apply. It writes its objects to a scratch
folder, and is given no ref to move, so that repository stays as it was.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from ..errors import BetError, InvalidError, WriteError, invalid, io_error, not_found
from ..model import listing, shorten
from ..units import show_size
from ..worktree.filesystem import remove_tree
from ..worktree.git_folders import git_folders_around
from ..worktree.git_program import Failed, GitProgram
from ..worktree.git_reader import Unreadable
from .bundle import FILES, MOST_BYTES, BadBundle

REFS = "refs/bet/sessions/"
MOST_SESSIONS = 20_000
_SECONDS = 900.0
_SETTINGS = ("fetch.negotiationAlgorithm=noop", "fetch.unpackLimit=1", "fetch.writeCommitGraph=false")
_STAND_IN = "bet/stand-in"
_COPIED = ("url", "pushurl", "receivepack", "uploadpack", "proxy", "proxyauthmethod", "vcs", "serveroption")
"""Git is given a stand-in with only these settings of the remote. With its refspecs, a push would move a ref here."""
_FETCH = "--quiet --stdin --refmap= --no-write-fetch-head --no-tags --no-prune --no-filter --no-recurse-submodules"
_PUSH = "--porcelain --no-verify --no-follow-tags --recurse-submodules=no"
_DENIED = re.compile(
    "authentication|permission|denied|could not read (username|password)|error: 40[13]|unable to create temporary|"
    "not authori[sz]ed|forbidden|read.only|access not granted",
    re.IGNORECASE,
)
_ADVICE = re.compile("Please make sure you have the correct access|and the repository exists")
_LONGEST_CAUSE = 4000
_RACED = re.compile("stale info|fetch first|cannot lock ref|failed to update ref|already exists|incorrect old value")


class Raced(Exception):
    """Someone else moved the ref since it was listed."""


def ref_for(session: str, origin: str | None = None) -> str:
    """Name a session's ref. The one with an origin is for when another machine has taken the plain name."""

    def escaped(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode("utf-8", "surrogatepass"))

    name = re.sub(r"[^A-Za-z0-9_.-]|\A\.|\.(?=\.|\Z|lock\Z)", escaped, session)
    return f"{REFS}{name[:200].rstrip('.')}{f'@{origin[:7]}' if origin else ''}"


def name_in(ref: str) -> str:
    return unquote(ref.removeprefix(REFS))


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^\s/]*@", "", text)


class Remote:
    """Get one from `opened`."""

    def __init__(self, top: str, name: str | None, folder: str | None, scratch: str) -> None:
        self._local, self._objects = GitProgram(top), {"GIT_OBJECT_DIRECTORY": scratch}
        known = self._local.text("remote").splitlines()
        target = _chosen(name, known, folder or top)
        self.warnings: tuple[str, ...] = ()
        addresses, own = [target, target], [f"url={target}"]
        if target in known:
            addresses = [self._local.text("remote", "get-url", *flag, "--", target) for flag in ((), ("--push",))]
            listed = self._local.text("config", "-z", "--get-regexp", r"^remote\.", codes=(0, 1)).split("\0")
            pairs = (item.removeprefix(f"remote.{target}.").partition("\n") for item in listed)
            copied = [(key, value) for key, _, value in pairs if key in _COPIED]
            own = [f"{key}={value}" for key, value in dict(reversed(copied)).items()]  # the first of each
            others = self._local.text("remote", "get-url", "--push", "--all", "--", target).split("\n")[1:]
            said = f"{target} has more addresses, which bet leaves alone: {without_password(listing(others))}."
            self.warnings = (f"{said} Give one in place of the remote's name to use it.",) * bool(others)
        self.name, self.url = without_password(target), without_password(addresses[1])
        self._as_pushed = _STAND_IN if addresses[0] == addresses[1] else addresses[1]
        settings = (*_SETTINGS, *(f"remote.{_STAND_IN}.{setting}" for setting in (*own, "followRemoteHEAD=never")))
        self._online = GitProgram(top, [word for setting in settings for word in ("-c", setting)], online=True)

    def _reach(self, *words: str, stdin: bytes = b"") -> bytes:
        return self._online.run(*words, stdin=stdin, seconds=_SECONDS, variables=self._objects)

    def _here(self, *words: str, stdin: bytes) -> bytes:
        return self._local.run(*words, stdin=stdin, seconds=_SECONDS, variables=self._objects)

    def refs(self, *, for_push: bool = False) -> dict[str, str]:
        """Map each ref of a session to what it points to."""
        try:
            listed = self._reach("ls-remote", "--refs", "--", self._as_pushed if for_push else _STAND_IN, f"{REFS}*")
        except Failed as error:
            raise self._refusal("reach", error.lines) from None
        pairs = (line.split("\t", 1) for line in os.fsdecode(listed).split("\n") if "\t" in line)
        return {ref: commit for commit, ref in pairs if ref.startswith(REFS)}

    def download(
        self, refs: Mapping[str, str], *, for_push: bool = False
    ) -> Iterator[tuple[str, tuple[bytes, bytes] | BadBundle]]:
        """Yield each ref with its two files, or with the reason why they cannot be had."""
        failures = self._fetch(list(refs), for_push)
        names = [f"{commit}{part}" for commit in refs.values() for part in ("", *(f":{name}" for name in FILES))]
        lines = iter(
            self._here("cat-file", "--batch-check", stdin="".join(f"{n}\n" for n in names).encode()).splitlines()
        )
        group, room = dict[str, list[tuple[bytes, int]]](), MOST_BYTES
        for ref, (commit, *files) in zip(refs, zip(*[map(bytes.split, lines)] * 3, strict=True), strict=True):
            if len(commit) < 3:
                yield ref, BadBundle(failures.get(ref) or "it changed while it was being fetched")
            elif commit[1] != b"commit" or any(len(file) < 3 or file[1] != b"blob" for file in files):
                yield (
                    ref,
                    BadBundle("it is not a session that bet published, or not one in a format that this bet reads"),
                )
            elif max(int(file[2]) for file in files) > MOST_BYTES:
                yield ref, BadBundle(f"it is larger than {show_size(MOST_BYTES)}")
            else:
                group[ref] = [(file[0], int(file[2])) for file in files]
                if (room := room - sum(size for _, size in group[ref])) < 0:
                    yield from self._read(group)
                    group, room = {}, MOST_BYTES
        yield from self._read(group)

    def _fetch(self, refs: Sequence[str], for_push: bool) -> dict[str, str]:
        """Fetch some refs. One that git cannot fetch spoils the whole call, so it is found by halving."""
        try:
            wanted, source = (
                os.fsencode("".join(f"{ref}\n" for ref in refs)),
                self._as_pushed if for_push else _STAND_IN,
            )
            self._reach("fetch", *_FETCH.split(), "--", source, stdin=wanted)
        except Failed as error:
            self.refs(for_push=for_push)  # which raises if the fault is not that of any ref
            if len(refs) == 1:
                return {refs[0]: without_password(str(error))}
            return self._fetch(refs[: len(refs) // 2], for_push) | self._fetch(refs[len(refs) // 2 :], for_push)
        return {}

    def _read(self, group: Mapping[str, Sequence[tuple[bytes, int]]]) -> Iterator[tuple[str, tuple[bytes, bytes]]]:
        asked = b"".join(name + b"\n" for files in group.values() for name, _ in files)
        output, at = self._here("cat-file", "--batch", stdin=asked) if group else b"", 0
        for ref, files in group.items():
            found: list[bytes] = []
            for _, size in files:
                start = output.index(b"\n", at) + 1
                found.append(output[start : start + size])
                at = start + size + 1
            yield ref, (found[0], found[1])

    def commit(self, files: tuple[bytes, bytes], author: tuple[str, str], time: datetime) -> str:
        """Make a commit with no parent, so that what an earlier push held is no part of it."""

        def written(*words: str, stdin: bytes) -> str:
            return self._here(*words, stdin=stdin).decode().strip()

        blobs = (written("hash-object", "-w", "--stdin", stdin=data) for data in files)
        items = "".join(f"100644 blob {blob}\t{name}\n" for blob, name in zip(blobs, FILES, strict=True))
        who = f"{author[0]} <{author[1]}> {int(time.timestamp())} +0000"
        text = f"tree {written('mktree', stdin=items.encode())}\nauthor {who}\ncommitter {who}\n\nA session, for bet\n"
        return written("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode())

    def update(self, ref: str, was: str | None, commit: str | None) -> None:
        """Move a ref, or with None delete it. Raises `Raced` unless it still is as it `was`."""
        try:
            self._reach(
                "push",
                *_PUSH.split(),
                f"--force-with-lease={ref}:{was or ''}",
                "--",
                _STAND_IN,
                f"{commit or ''}:{ref}",
            )
        except Failed as error:
            rejected = [line.rpartition("\t")[2] for line in error.output if line.startswith("!\t")]
            lines = [*rejected, *(line for line in error.lines if "failed to push some refs" not in line)]
            if _RACED.search(" ".join(rejected)) and not _DENIED.search(" ".join(lines)):
                raise Raced from None
            raise self._refusal("push to", lines, is_rejected=bool(rejected)) from None

    def _refusal(self, doing: str, lines: Sequence[str], *, is_rejected: bool = False) -> BetError:
        said = [re.sub("^(remote: |fatal: |error: )+", "", line).strip().rstrip(".") for line in lines]
        worded = [line for line in dict.fromkeys(said) if re.search(r"[^\W_]", line) and not _ADVICE.match(line)]
        cause = shorten(without_password(". ".join(worded)), _LONGEST_CAUSE)
        message = f"Cannot {doing} {self.name}. Nothing was changed. git says: {cause}."
        if _DENIED.search(cause):
            access = "write to" if doing == "push to" else "read"
            return WriteError(
                "io", message, f"Sign in as someone who may {access} that repository, as for any git remote."
            )
        if is_rejected:
            return WriteError(
                "rejected",
                message,
                f"Mend what the remote objects to. If that is the ref's name, ask its owner to allow {REFS}.",
            )
        return WriteError("io", message, f"Check the address and the connection with `git ls-remote {self.name}`.")


def _chosen(name: str | None, known: Sequence[str], folder: str) -> str:
    """Return the remote that was named, or the usual one. As in git, an address or a path will do."""
    if name is None and not known:
        raise not_found("This repository has no remote.", "Add one with `git remote add origin URL`.")
    if name is None and len(known) > 1 and "origin" not in known:
        raise InvalidError("ambiguous", f"This repository has several remotes: {listing(known)}.", "Name one.")
    if name is None or name in known:
        return name or ("origin" if "origin" in known else known[0])
    if name and "\0" not in name and not name.startswith("-"):
        if re.search(r"[/\\]|\.git\Z", name) and os.path.exists(place := os.path.join(folder, name)):
            return os.path.realpath(place)
        if ":" in name:
            return name
    hint = f"The remotes are {listing(known)}." if known else "Add one with `git remote add NAME URL`."
    raise not_found(f"There is no remote {name[:80]!r}.", hint)


@contextlib.contextmanager
def opened(root: str, name: str | None, folder: str | None = None) -> Generator[Remote]:
    """Open a remote of the repository around `root`. A path that is given as its name starts at `folder`."""
    if not (folders := git_folders_around(root)):
        hint = "Sessions travel through git remotes. Run this in a clone, or give the work away with `bet export`."
        raise invalid(f"{root} is not in a git repository.", hint)
    scratch = None
    try:
        scratch = tempfile.mkdtemp(prefix="bet-objects-")
        for part in ("info", "pack"):
            Path(scratch, part).mkdir()
        Path(scratch, "info", "alternates").write_bytes(os.fsencode(os.path.join(folders.common, "objects")) + b"\n")
        yield Remote(folders.top, name, folder, scratch)
    except Unreadable as error:
        is_missing = "no git program" in str(error)
        hint = (
            "Install git 2.30 or later." if is_missing else "Check that `git fetch` works here, with git 2.30 or later."
        )
        message = f"Pushing and fetching need the git program, but {without_password(str(error))}."
        raise WriteError("io", message, hint) from None
    except OSError as error:
        raise io_error("use the folder for temp files", error) from error
    finally:
        with contextlib.suppress(OSError):
            if scratch:
                remove_tree(scratch)
