"""A transaction, as the library's callers hold it."""

from __future__ import annotations

import contextlib
from typing import Self

from ..errors import BetError
from ..results import TrxResult
from ..service import Service
from .editor import Editor, StrPath


class Transaction(Editor):
    """Reads and edits of the staged files. Leaving its `with` block commits it, and an exception there aborts it."""

    def __init__(self, service: Service, id: str) -> None:
        self._service, self._closed = service, False
        self.id = id
        self.result: TrxResult | None = None
        """What the commit returned, once it is made."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._closed:
            return
        if kind is None:
            self.commit()
        else:
            with contextlib.suppress(BetError):  # the block's own exception says more
                self.abort()

    def commit(self, *, message: str | None = None, preview: bool = False, force: bool = False) -> TrxResult:
        """Land the staged edits as one entry. A refusal leaves the transaction open."""
        result: TrxResult = self._call("trx", {**locals(), "action": "commit"})
        if not preview:
            self.result, self._closed = result, True
        return result

    def abort(self) -> TrxResult:
        result: TrxResult = self._call("trx", {"action": "abort"})
        self._closed = True
        return result

    def rollback(self, step: int | None = None, *, file: StrPath | None = None) -> TrxResult:
        """Drop the newest staged edits, by default one, or all that is staged in a file."""
        return self._call("trx", {"action": "rollback", "step": step, "file": file})
