"""Wording what a published session lacks. A bundle has only a reason and a path, so it cannot write bet's hints."""

from __future__ import annotations

from collections.abc import Iterable

from ..history import gaps
from ..model import GapReason, StoredGap
from ..results import Gap
from .bundle import Omission, Why

_WORDING: dict[Why, tuple[GapReason, str]] = {
    "secret": ("not_stored", "The change to {} is not published, because that holds secrets."),
    "private": ("not_stored", "The change to {} is not published, because that is ignored or large."),
    "ignored": ("not_stored", "The change to {} is not published, because git ignores that."),
    "binary": ("not_stored", "The change to {} is not published, because that is binary and was not added to git."),
    "filtered": ("not_stored", "The change to {} is not published, because git passes that through a filter."),
    "nested": ("not_stored", "The change to {} is not published, because that is in another repository."),
    "copy": ("not_stored", "{} is not published, because it began as a copy of a file that is not."),
    "stashed": ("not_stored", "What `git stash` did to {} is not published."),
    "name": ("not_stored", "A change is not published, because its file has a name that is not safe on every system."),
    "excluded": ("not_stored", "The change to {} was left out of the push."),
    "damaged": ("not_stored", "The change to {} is not published, because its history is incomplete."),
    "forgotten": ("not_stored", "The session changed a file that was forgotten here, so that is left out."),
    "outside": ("elsewhere", "The session changed files of this repository that are outside this workspace."),
    "not_stored": ("not_stored", "The journal that recorded the session cannot undo all that it did to {}."),
    "uncertain": ("uncertain", "Other files changed while the session ran, perhaps by it. They are not published."),
    "unrecorded": ("unrecorded", "For some time, the session's calls were not recorded."),
    "elsewhere": ("elsewhere", "The session also worked outside its workspace, and that is not published."),
    "git": ("git", "The session moved HEAD, or changed refs or other parts of its repository. That is not published."),
}
_FOR_READER = "`bet review` shows more on the machine that recorded it."
_FOR_PUSHER: dict[Why, str] = {
    "binary": "`git add` it, and push again.",
    "excluded": "Later pushes leave it out too, until one has --no-exclude.",
}


def as_gap(one: Omission) -> StoredGap:
    reason, message = _WORDING[one.why]
    hint = {
        "forgotten": "`bet forget --resume` and a fetch bring it.",
        "outside": "Fetch at the top of the repository.",
    }
    return StoredGap(reason, one.path, message.format(one.path or "some files"), hint.get(one.why, _FOR_READER))


def for_pusher(found: Iterable[Omission]) -> tuple[Gap, ...]:
    worded = (as_gap(one)._replace(hint=_FOR_PUSHER.get(one.why, "")) for one in found)
    return gaps.tidy(filter(None, map(gaps.shown, worded)))
