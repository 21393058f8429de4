"""A series in git's forms: as mails that `git am` reads, and as commits for a new branch."""

from __future__ import annotations

import base64
import stat
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from email.header import Header
from email.utils import format_datetime, formataddr

from ...errors import invalid
from ...model import File, git_mode
from ...worktree.git_reader import NewCommit
from ...worktree.repository import Repository
from .messages import messages
from .series import SeriesCommit


def mail(text: str, patch: bytes, author: tuple[str, str], time: datetime, position: str) -> bytes:
    """Write one message of an mbox. `position` is like `2/5`."""
    subject, _, rest = text.partition("\n\n")
    plain = subject.isascii() and "=?" not in subject
    body = f"{rest}---\n".encode() + patch
    # git drops the CR of every CRLF in a mail before it decodes the body.
    encoded = b"\r" in body
    headers = [
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001",
        f"From: {formataddr((author[0], author[1])) if author[1].isascii() else f'{author[0]} <{author[1]}>'}",
        f"Date: {format_datetime(time.astimezone())}",
        f"Subject: [PATCH {position}] {subject if plain else Header(subject, 'utf-8').encode()}",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=UTF-8",
        f"Content-Transfer-Encoding: {'base64' if encoded else '8bit'}",
    ]
    return "\n".join([*headers, "", ""]).encode() + (base64.encodebytes(body) if encoded else body) + b"\n"


def committed(repository: Repository, base: str | None, path: str, found: File | None) -> File | None:
    """Return a file as the commit `base` has it. It differs from `found` only where git would see a change."""
    return from_git(repository, path, repository.committed(base, path), found)


def from_git(repository: Repository, path: str, file: File | None, found: File | None) -> File | None:
    """Give a file from git the line endings and permissions of the working file `found`, where git would not mind."""
    if conversion := repository.conversion(path):
        raise invalid(
            f"git converts {path} with {conversion} when it is added, and bet cannot do that. Nothing was changed.",
            "Leave it out with --exclude, or export a patch.",
        )
    clean = repository.cleaned(path, found)
    if not (file and found and clean) or file.is_link != found.is_link:
        return repository.checked_out(path, file)
    same_mode = git_mode(file.mode) == git_mode(found.mode) or not repository.trusts_modes
    working = found if file.data == clean.data else repository.checked_out(path, file) or file
    return File(working.data, found.mode if same_mode else file.mode)


def new_commits(repository: Repository, base: str | None, commits: Sequence[SeriesCommit]) -> list[NewCommit]:
    """Convert a series to git's form of each file, and drop the commits in which git sees no change."""
    kept: list[tuple[SeriesCommit, dict[str, File | None]]] = []
    tree: dict[str, File | None] = {}
    for commit in commits:
        touched = [name for delta in commit.deltas for name in (delta.source, delta.path) if name]
        tree |= {path: repository.committed(base, path) for path in touched if path not in tree}
        files: dict[str, File | None] = {delta.source: None for delta in commit.deltas if delta.source}
        for delta in commit.deltas:
            files[delta.path] = for_git(repository, delta.path, delta.after, tree[delta.source or delta.path])
        if changed := {path: file for path, file in files.items() if file != tree[path]}:
            kept.append((commit, changed))
            tree |= changed
    made: list[NewCommit] = []
    for (commit, changed), message in zip(kept, messages([commit for commit, _ in kept]), strict=True):
        time = commit.entries[-1].time.astimezone()
        zone = (time.utcoffset() or timedelta()) // timedelta(minutes=1)
        made.append(NewCommit(message, int(time.timestamp()), zone, changed))
    return made


def for_git(repository: Repository, path: str, file: File | None, old: File | None) -> File | None:
    """Return a working file as `git add` would store it in place of `old`."""
    clean = repository.cleaned(path, file)
    if clean is None or clean.is_link:
        return clean
    if repository.trusts_modes:
        return replace(clean, mode=git_mode(clean.mode))
    return replace(clean, mode=old.mode if old and not old.is_link else stat.S_IFREG | 0o644)
