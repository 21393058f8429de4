"""The intent: a durable note of which entry is about to reach the working tree."""

from __future__ import annotations

import json
import os
import zlib
from dataclasses import dataclass, fields
from typing import Literal, get_args

from ..worktree.filesystem import FileSystem
from .codec import dumps

Stage = Literal["intent", "intent.armed", "intent.back"]
"""The file's name. Armed: every temp file was written. Back: the entry failed and is being taken back."""


@dataclass(frozen=True)
class Intent:
    commit: str
    parent: str | None
    token: str
    """Part of the name of each of this entry's temp files."""
    fingerprints: dict[str, list[int] | None]
    """Each target's inode, mtime and size beforehand, or None if it was absent."""
    temps: dict[str, str]
    prune: list[str]


class IntentFile:
    """Its stage is its name, because renaming works even on a full disk."""

    def __init__(self, fs: FileSystem, store: str) -> None:
        self._fs = fs
        self._store = store

    def _path(self, stage: Stage | None) -> str:
        return os.path.join(self._store, stage or "intent")

    def stage(self) -> Stage | None:
        return next((stage for stage in get_args(Stage) if self._fs.stat(self._path(stage))), None)

    def write(self, intent: Intent) -> None:
        body = dumps(vars(intent)).encode()
        self._fs.create(self._path("intent"), b"%08x %b" % (zlib.crc32(body), body), 0o100600)
        self._fs.sync(self._path("intent"))
        self._fs.sync(self._store)

    def move_to(self, stage: Stage) -> None:
        if stage != (current := self.stage()):
            self._fs.rename(self._path(current), self._path(stage))
        if stage != "intent.armed":  # which only sharpens what recovery can tell, and is not worth a sync
            self._fs.sync(self._store)

    def read(self) -> Intent | None:
        """None if it is torn, in which case nothing was done on the strength of it."""
        checksum, _, body = self._fs.read(self._path(self.stage())).partition(b" ")
        if not body or checksum != b"%08x" % zlib.crc32(body):
            return None
        found = json.loads(body)
        return Intent(**{field.name: found[field.name] for field in fields(Intent)})

    def clear(self) -> None:
        while stage := self.stage():
            self._fs.remove(self._path(stage))
