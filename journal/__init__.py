"""A git-backed transactional edit journal. What `__all__` lists is public, and nothing else is."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import BetError, InvalidError, ReadError, WriteError
    from .library import Transaction
    from .maintenance.gc import GcResult
    from .model import Declaration
    from .record.snapshot import SnapshotResult
    from .results import (
        BalanceResult,
        BatchResult,
        Chip,
        EditResult,
        Entry,
        FileChange,
        FileResult,
        Gap,
        LogResult,
        Matched,
        MultiReadResult,
        Obligation,
        OpenTransaction,
        RangeResult,
        ReadResult,
        Scope,
        SearchResult,
        Session,
        Status,
        TrxResult,
        Turn,
        Unbalanced,
        UndoResult,
        View,
    )
    from .review.blame import BlameResult
    from .review.export import ExportResult
    from .review.gate import CheckResult
    from .review.looks import AcceptResult
    from .review.model import ReviewResult
    from .review.summary import SummaryResult
    from .review.verify import VerifyResult
    from .share.blame import RangeBlameResult
    from .share.fetch import FetchResult
    from .share.notes import NotesResult
    from .share.push import PushResult
    from .workspace import Workspace
    from .worktree.filesystem import FileStat, FileSystem, RealFileSystem
    from .worktree.memory import MemoryFileSystem

__all__ = [
    "AcceptResult",
    "BalanceResult",
    "BatchResult",
    "BetError",
    "BlameResult",
    "CheckResult",
    "Chip",
    "Declaration",
    "EditResult",
    "Entry",
    "ExportResult",
    "FetchResult",
    "FileChange",
    "FileResult",
    "FileStat",
    "FileSystem",
    "Gap",
    "GcResult",
    "InvalidError",
    "LogResult",
    "Matched",
    "MemoryFileSystem",
    "MultiReadResult",
    "NotesResult",
    "Obligation",
    "OpenTransaction",
    "PushResult",
    "RangeBlameResult",
    "RangeResult",
    "ReadError",
    "ReadResult",
    "RealFileSystem",
    "ReviewResult",
    "Scope",
    "SearchResult",
    "Session",
    "SnapshotResult",
    "Status",
    "SummaryResult",
    "Transaction",
    "TrxResult",
    "Turn",
    "Unbalanced",
    "UndoResult",
    "VerifyResult",
    "View",
    "Workspace",
    "WriteError",
]
_HOMES = """
    errors results worktree.filesystem worktree.memory workspace
    record.snapshot review.blame review.model review.summary review.export review.looks review.gate
    review.verify maintenance.gc share.blame share.fetch share.notes share.push
"""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that a command pays only for the modules that it needs."""
        for home in _HOMES.split() if name in __all__ else ():
            if hasattr(module := import_module(f".{home}", __name__), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
