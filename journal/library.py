"""The parts of the public library that `Workspace` offers: the editing calls, transactions, views and chips."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partialmethod
from typing import Any, Self, overload

from .edits import chips, paste, views
from .errors import BetError, not_found
from .log.tables import ChipRow
from .operation import Operation
from .results import (
    BalanceResult,
    BatchResult,
    Chip,
    EditResult,
    MultiReadResult,
    RangeResult,
    ReadResult,
    SearchResult,
    TrxResult,
    View,
)
from .service import Service
from .text.document import Document

StrPath = str | os.PathLike[str]
TargetSpec = Mapping[str, str | int]


class Editor:
    """The calls that read and change files."""

    _service: Service

    def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        given = {name.rstrip("_"): value for name, value in arguments.items() if name not in ("self", "tool")}
        return self._service.call(tool, given)

    def search(
        self,
        pattern: str | None = None,
        *,
        regex: bool = False,
        ignore_case: bool = False,
        glob: str | None = None,
        file: StrPath | None = None,
        context: int | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> SearchResult:
        """Find the lines that hold a text, with a view of each file. Without `pattern`, list files."""
        return self._call("search", locals())

    @overload
    def read(
        self,
        file: StrPath,
        *,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        col: int | None = None,
        outline: bool = False,
        brief: bool = False,
    ) -> ReadResult: ...
    @overload
    def read(
        self, *, files: Sequence[StrPath | Mapping[str, object]], outline: bool = False, brief: bool = False
    ) -> MultiReadResult: ...
    def read(
        self,
        file: StrPath | None = None,
        *,
        files: Sequence[StrPath | Mapping[str, object]] | None = None,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        col: int | None = None,
        outline: bool = False,
        brief: bool = False,
    ) -> ReadResult | MultiReadResult:
        """Read numbered lines, and get a view id that makes those numbers safe to edit by. `files` reads several."""
        return self._call("read", locals())

    def replace(
        self,
        file: StrPath,
        *,
        content: str,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        old: str | None = None,
        all: bool = False,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> EditResult:
        """Replace some lines, or the one occurrence of `old`."""
        return self._call("replace", locals())

    def insert(
        self,
        file: StrPath,
        *,
        content: str,
        after_line: int | None = None,
        target: TargetSpec | None = None,
        cell_type: str | None = None,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> EditResult:
        """Insert whole lines after a line or a target. 0 is the top, and -1 the end."""
        return self._call("insert", locals())

    def delete(
        self,
        file: StrPath,
        *,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        old: str | None = None,
        all: bool = False,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> EditResult:
        """Delete some lines, or the one occurrence of `old`."""
        return self._call("delete", locals())

    def write(
        self,
        file: StrPath | None = None,
        *,
        content: str | None = None,
        files: Sequence[Mapping[str, object]] | None = None,
        raw: bool = False,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> BatchResult:
        """Create or overwrite one file, or all of `files` as one entry."""
        return self._call("write", locals())

    def apply(
        self,
        edits: Sequence[Mapping[str, object]] | None = None,
        *,
        patch: str | None = None,
        file: StrPath | None = None,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> BatchResult:
        """Carry out a list of edits or a patch, all or nothing. `file` serves the parts that name none."""
        return self._call("apply", locals())

    def move(
        self,
        file: StrPath,
        to: StrPath,
        *,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
    ) -> BatchResult:
        """Move a file, or else some of its lines or a function, as one edit of `apply` does."""
        edit = {"op": "move", "file": file, "to": to, "start": start, "end": end, "target": target}
        return self.apply(
            [edit], viewed_code_id=viewed_code_id, message=message, preview=preview, brief=brief, force=force
        )

    def insert_chip(
        self,
        from_: str | int,
        to: str,
        *,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
        format: str | None = None,
    ) -> EditResult:
        """Insert the text of a chip, or of `file://PATH:RANGE`, after the line that `to` ends in."""
        return self._call("insert-chip", locals())

    def replay(
        self,
        chip: int | None,
        *,
        edit: int | None = None,
        skip: Sequence[int] | None = None,
        file: StrPath | None = None,
        start: int | None = None,
        end: int | None = None,
        target: TargetSpec | None = None,
        after_line: int | None = None,
        old: str | None = None,
        all: bool | None = None,
        content: str | None = None,
        to: StrPath | None = None,
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool | None = None,
        force: bool | None = None,
        format: str | None = None,
    ) -> EditResult:
        """Run a refused call again, with these arguments corrected."""
        return self._call("replay", locals())

    def func_range(self, file: StrPath, line: int | None = None) -> RangeResult:
        """Find the innermost function that holds a line, with its decorators."""
        return self._call("func-range", locals())

    def tag_range(self, file: StrPath, line: int | None = None) -> RangeResult:
        """Find the innermost element that holds a line."""
        return self._call("tag-range", locals())

    def balance(self, file: StrPath, *, verbose: bool = False) -> BalanceResult:
        """Check that every bracket, quote and tag has its partner."""
        return self._call("balance", locals())

    def resolve_target(self, file: StrPath, target: TargetSpec) -> RangeResult:
        """Find the lines that a target means."""
        found = self.read(file, target=target, brief=True)
        return RangeResult(
            file=found.file,
            start=found.start,
            end=found.end,
            viewed_code_id=found.viewed_code_id,
            warnings=found.warnings,
        )

    def _edit(
        self,
        tool: str,
        target_file: StrPath,
        *,
        edits: Sequence[Mapping[str, object]],
        rationale: str,
        risk_level: str,
        provenance: str,
        execution_state: str,
        target: str | None = None,
        test_files: Sequence[StrPath] = (),
        viewed_code_id: str | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
    ) -> BatchResult:
        """Make a declared edit."""
        return self._call(tool, locals())

    edit_cosmetic = partialmethod(_edit, "edit_cosmetic")
    edit_boundary_condition = partialmethod(_edit, "edit_boundary_condition")
    edit_boolean_condition = partialmethod(_edit, "edit_boolean_condition")
    edit_state_transition = partialmethod(_edit, "edit_state_transition")
    edit_db_schema = partialmethod(_edit, "edit_db_schema")
    edit_data_migration = partialmethod(_edit, "edit_data_migration")
    edit_api_contract = partialmethod(_edit, "edit_api_contract")
    edit_serialization = partialmethod(_edit, "edit_serialization")
    edit_error_handling = partialmethod(_edit, "edit_error_handling")
    edit_retry_timeout = partialmethod(_edit, "edit_retry_timeout")
    edit_concurrency = partialmethod(_edit, "edit_concurrency")
    edit_external_side_effect = partialmethod(_edit, "edit_external_side_effect")
    edit_cache_invalidation = partialmethod(_edit, "edit_cache_invalidation")
    edit_permission_logic = partialmethod(_edit, "edit_permission_logic")
    edit_dependency_config = partialmethod(_edit, "edit_dependency_config")
    edit_policy_change = partialmethod(_edit, "edit_policy_change")
    edit_progress = partialmethod(_edit, "edit_progress")
    edit_observation = partialmethod(_edit, "edit_observation")
    edit_proposal = partialmethod(_edit, "edit_proposal")
    edit_decision = partialmethod(_edit, "edit_decision")
    edit_explanation = partialmethod(_edit, "edit_explanation")


class Transaction(Editor):
    """Reads and edits of the staged files. Leaving its `with` block commits it, and an exception there aborts it."""

    def __init__(self, tools: Service, id: str) -> None:
        self._service, self._closed = tools, False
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


class Views:
    """`Workspace.views`: the versions that `viewed_code_id` names."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def create(self, file: StrPath) -> View:
        """Make a view of the file as it is now."""
        found: ReadResult = self._service.call("read", {"file": file, "brief": True})
        return View(id=found.viewed_code_id, file=found.file, total=found.total)

    def get(self, id: str) -> View:
        def work(operation: Operation) -> View:
            found = _view(operation, id)
            document = Document.of(found.file)
            return View(id=id, file=found.path, total=document.total if document else 0)

        return self._service.run(work)

    def check(self, id: str) -> bool:
        """Say whether the file still has the bytes that the view names."""

        def work(operation: Operation) -> bool:
            found = _view(operation, id)
            file = operation.tree.file_state(found.path).file
            return file is not None and file.data == found.file.data

        return self._service.run(work)

    def drop(self, id: str) -> bool:
        """Forget a view. Returns False if there was none."""
        return self._service.run(lambda operation: views.drop(operation, id), "undo")


def _view(operation: Operation, name: str) -> views.ViewedFile:
    if found := views.find(operation, name):
        return found
    raise not_found(f"The view {name[:40]!r} is unknown or has expired.", "Create a new one.")


class Chips:
    """`Workspace.chips`: text that was refused, deleted or saved."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def save(self, text: str, *, summary: str | None = None) -> Chip:
        """Keep some text, for `insert_chip`."""
        row = ChipRow("saved", summary or chips.synopsis(text))
        return self.get(self._service.run(lambda operation: chips.save(operation, row, text), "write"))

    def get(self, id: int) -> Chip:
        """Return a chip with its `text`."""
        kept = self._service.run(lambda operation: chips.get(operation, id))
        return replace(chips.describe(id, kept.row), text=paste.text_of(kept))

    def list(self) -> tuple[Chip, ...]:
        """List the chips, oldest first."""
        return tuple(self._service.run(chips.every))
