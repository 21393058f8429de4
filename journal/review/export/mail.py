"""An entry as a commit message, and as a mail that `git am` reads back."""

from __future__ import annotations

import base64
import re
from datetime import datetime
from email.header import Header
from email.utils import format_datetime, formataddr

from ...model import StoredEntry, entry_id, listing
from ...secrets import mask
from ...text.printable import safe
from .series import SeriesCommit

_SUBJECT = 100
# What git takes for a patch, the next mail, a header, scissors, or one of bet's trailers.
_SYNTAX = re.compile(r"^(?=-- *(?:-|>8|8<)|diff -|Index: |>?From[ :]|Subject:|Date:|\[PATCH|Bet-)", re.I | re.M)


def _printable(text: str) -> str:
    return safe(mask(text).replace("\r\n", "\n"))


def _line(text: str) -> str:
    return " ".join(_printable(text).split())


def message(commit: SeriesCommit, previous: StoredEntry | None) -> str:
    """The reason, the command, the prompt if it is a new one, and trailers."""
    entry = commit.entry
    reasons = [entry.message, *(declaration.rationale for declaration in entry.declarations)]
    reason = _printable(next((text for text in reasons if text and text.strip()), _summary(commit))).strip()
    first, _, rest = reason.partition("\n")
    subject = " ".join(first.split())
    if len(subject) > _SUBJECT:
        subject, rest = f"{subject[: _SUBJECT - 3]}...", reason
    paragraphs = [_SYNTAX.sub("  ", rest).strip("\n")]
    is_new = previous is None or previous.prompt != entry.prompt
    for label, text in (("Command", entry.command), ("Prompt", entry.prompt if is_new else None)):
        if text and text.strip():
            paragraphs.append("\n    ".join([f"{label}:", *_printable(text).strip().split("\n")]))
    trailers = {"Entry": entry_id(entry.number), "Session": entry.session, "Agent": entry.agent}
    paragraphs.append("\n".join(f"Bet-{name}: {_line(value)}" for name, value in trailers.items() if value))
    return "\n\n".join(filter(None, [subject, *paragraphs])) + "\n"


def _summary(commit: SeriesCommit) -> str:
    verbs = {
        "Move" if d.source else "Edit" if d.before and d.after else "Add" if d.after else "Remove"
        for d in commit.deltas
    }
    names = [f"{delta.source} to {delta.path}" if delta.source else delta.path for delta in commit.deltas]
    return f"{verbs.pop() if len(verbs) == 1 else 'Change'} {listing(names, 3)}"


def mail(text: str, patch: bytes, author: tuple[str, str], time: datetime, position: str) -> bytes:
    """One message of an mbox. `position` is like `2/5`."""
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
