"""Results as lines of plain text. The server sends these to a model, and the command line builds on them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import singledispatch

from .errors import BetError
from .model import Declaration, listing, plural
from .results import (
    BalanceResult,
    BatchResult,
    ChipList,
    EditResult,
    Entry,
    FileChange,
    FileResult,
    Gap,
    LineMatch,
    LogResult,
    MultiReadResult,
    Obligation,
    OpenTransaction,
    RangeResult,
    ReadResult,
    SearchResult,
    TrxResult,
    Turn,
    Unbalanced,
    UndoResult,
    as_json,
)

_ECHOED_LINES = 40
_LONGEST_MESSAGE = 7000
_MOST_GAPS = 20


@singledispatch
def lines(result: object) -> Iterator[str]:
    raise TypeError(f"no reply for {type(result).__name__}")


@lines.register
def _error(error: BetError) -> Iterator[str]:
    yield f"error {error.code}: {error.message[:_LONGEST_MESSAGE]}"
    yield from _gaps(error.gaps)
    yield f"next: {error.hint}"


def _gaps(found: Sequence[Gap]) -> Iterator[str]:
    yield from (f"gap {gap.reason}: {gap.message} {gap.hint}".replace("\n", "\\n") for gap in found[:_MOST_GAPS])
    if rest := found[_MOST_GAPS:]:
        yield f"and {plural(len(rest), 'more gap')}: {listing([gap.path or gap.reason for gap in rest])}"


def gaps_title(result: UndoResult) -> str:
    verb = "undone" if result.kind == "rollback" else "redone"
    return f"Would not be {verb}" if result.preview else f"Not {verb}"


@lines.register
def _read(result: ReadResult) -> Iterator[str]:
    yield headline(result)
    if result.content:
        yield result.content
    for scope in result.outline or ():
        yield f"{scope.start}-{scope.end}\t{'  ' * scope.depth}{scope.kind} {scope.name}"
    if result.outline == ():
        yield "(no classes or functions)"
    if result.next:
        yield f"(more follows: read on with start={result.next})"


@lines.register
def _multi_read(result: MultiReadResult) -> Iterator[str]:
    missing = len(result.failed) + len(result.unread)
    yield f"Read {len(result.results)}" + (f" of {len(result.results) + missing}" if missing else "")
    yield from (f"error {item.code}: {item.message} {item.hint}" for item in result.failed)
    if result.unread:
        yield f"No room for {listing(list(result.unread), 20)}. Read them in another call."
    yield from (line for one in result.results for line in ("", *lines(one)))


@lines.register
def _search(result: SearchResult) -> Iterator[str]:
    yield search_headline(result)
    for found in result.results:
        name = found.file.replace("\n", "\\n")
        yield f"{name}, viewed_code_id={found.viewed_code_id}" if found.viewed_code_id else name
        yield from (line for match in found.matches for line in _match_lines(match))
    if result.next:
        yield f"(more may follow: repeat the search with cursor={json.dumps(result.next, ensure_ascii=False)})"


def search_headline(result: SearchResult) -> str:
    if not result.results:
        left_out = "Ignored, secret and dependency files are left out."
        return (
            f"Nothing found in {plural(result.searched, 'file')}. {left_out}"
            if result.searched
            else f"There is no file to search there. {left_out}"
        )
    count, files = sum(len(found.matches) for found in result.results), plural(len(result.results), "file")
    return f"{plural(count, 'matching line')} in {files}" if count else files


def _match_lines(match: LineMatch) -> Iterator[str]:
    """Yield a match and its context. A dash after the number marks a line that is only context."""
    yield from (f"{n}-\t{text}" for n, text in enumerate(match.before, match.line - len(match.before)))
    yield (
        f"{match.line}\t{match.text}"
        if match.col is None
        else f"{match.line} (part, from column {match.col})\t{match.text}"
    )
    yield from (f"{n}-\t{text}" for n, text in enumerate(match.after, match.line + 1))


@lines.register
def _edit(result: EditResult) -> Iterator[str]:
    yield headline(result)
    if isinstance(result, BatchResult) and result.files > 1:
        yield from map(_result_line, result.results)
    yield from remarks(result)
    if result.preview:
        yield from diff_lines(result.diff)
    elif not isinstance(result, BatchResult) or (result.file and result.owed is not None):
        yield from _echo(diff_lines(result.diff)[2:], result.event_id)


@lines.register
def _undo(result: UndoResult) -> Iterator[str]:
    yield headline(result)
    if result.gaps:
        yield f"{gaps_title(result)}:"
        yield from _gaps(result.gaps)
    yield from map(file_line, result.files)
    yield from diff_lines(result.diff) if result.preview else _echo(diff_lines(result.diff), result.event_id)


@lines.register
def _trx(result: TrxResult) -> Iterator[str]:
    yield ("Preview, nothing done. " if result.preview else "") + _trx_headline(result)
    yield from map(_result_line, result.results)
    yield from diff_lines(result.diff or "") if result.preview else ()
    yield from (f"open: {open_line(item)}" for item in result.transactions)


def _trx_headline(result: TrxResult) -> str:
    name, staged = result.trx, plural(result.pending, "staged edit")
    if result.action == "mark":
        return f"Marked this point as {result.event_id}. To undo your later edits, use rollback with `to` and its name."
    if name is None:
        ids = f": {listing(list(result.entries), 20)}" if result.entries else ""
        if result.committed is not None:
            return f"Accepted {plural(result.committed, 'edit')}{ids}. Rollback by step now stops here."
        return f"{plural(result.pending, 'edit')} of this session can be rolled back by step{ids}."
    if result.committed is not None:
        outcome = f" as {result.event_id}" if result.event_id else "" if result.results else ", which changed nothing"
        return f"Committed {name}{outcome}: {plural(result.committed, 'edit')}, {plural(len(result.results), 'file')}."
    if result.rolled_back is not None:
        dropped = f"Dropped {plural(result.rolled_back, 'staged edit')}"
        outcome = f"{dropped} and closed {name}." if result.action == "abort" else f"{dropped}. {name} has {staged}."
        return outcome + (f" Their text is kept as chip {result.chip}, to replay or insert." if result.chip else "")
    return f"{name} is open, with {staged}. Edits in it reach the disk when it is committed."


@lines.register
def _range(result: RangeResult) -> Iterator[str]:
    what = f"<{result.tag}>" if result.tag else result.name
    yield f"{what}: {result.file} lines {result.start}-{result.end}, viewed_code_id={result.viewed_code_id}"


@lines.register
def _balance(result: BalanceResult) -> Iterator[str]:
    yield f"{result.file} is {'balanced' if result.balanced else 'not balanced'}"
    yield from map(_unbalanced_line, result.unbalanced)
    for pair in result.matched or ():
        yield f"{pair.open_line}-{pair.close_line}\t{'  ' * min(pair.depth, 30)}{pair.symbol}"


@lines.register
def _chips(result: ChipList) -> Iterator[str]:
    yield plural(len(result.chips), "chip") + (", oldest first" if len(result.chips) > 1 else "")
    for chip in result.chips:
        used = f" (used in {chip.used})" if chip.used else ""
        yield f"chip://{chip.id} {as_json(chip.time)} {chip.tool or '-'} {chip.summary}{used}"


@lines.register
def _log(result: LogResult) -> Iterator[str]:
    if result.diff is not None:
        yield "The session's net change, without other people's:" if result.diff else "The session has no net change."
        yield from diff_lines(result.diff)
        return
    yield plural(len(result.entries), "entry") + (", newest first" if len(result.entries) > 1 else "")
    for entry in result.entries:
        who = f" session={entry.session}" if entry.session else ""
        why = f" {json.dumps(entry.message[:300], ensure_ascii=False)}" if entry.message else ""
        yield f"{entry.id} {as_json(entry.time)} {action(entry)}{who}{state(entry)}{why}"
        files = [file_line(change) for change in entry.files]
        yield f"  {listing(files, 8 if entry.diff is None else 100) or 'no file changed'}"
        yield from (f"  {line}" for line in _gaps(entry.gaps))
        yield from (f"  declared {declared(item)}" for item in entry.declarations)
        yield from diff_lines(entry.diff or "")


def headline(result: ReadResult | EditResult | UndoResult) -> str:
    """Return the first line of a result: what happened, to which file, and the view id."""
    if isinstance(result, ReadResult):
        extent = f"lines {result.start}-{result.end} of {result.total}" if result.total else "is empty"
        name = f"{result.file} cell {result.cell}" if result.cell else result.file
        return f"{name} {extent}, viewed_code_id={result.viewed_code_id}"
    if isinstance(result, UndoResult):
        verbs = ("Would undo", "Undid") if result.kind == "rollback" else ("Would redo", "Redid")
        made = f" (recorded as {result.event_id})" if result.event_id else ""
        where = f" in {result.root}" if result.root else ""
        rest = f", with {plural(len(result.gaps), 'gap')}" if result.gaps else ""
        return f"{verbs[not result.preview]} {listing(list(result.entries))}{where}{made}{rest}"
    count = result.files if isinstance(result, BatchResult) else 0
    only = result.results[0] if isinstance(result, BatchResult) and count == 1 else None
    files = file_name(only) if only else result.file or plural(count, "file")
    view = f", viewed_code_id={result.viewed_code_id}" if result.viewed_code_id else ""
    if result.unchanged:
        return f"{files} unchanged{view}"
    total = "" if result.total is None else f", {plural(result.total, 'line')}"
    total = " deleted" if only and only.change == "deleted" else total
    outcome = "Preview, nothing written" if result.preview else result.event_id or f"Staged in {result.trx}"
    if only and only.bytes and not (only.lines or only.added or only.removed):  # its lines are not counted
        return f"{outcome}: {files} {only.change}, {plural(only.bytes, 'byte')}{view}"
    return f"{outcome}: {files} +{result.added} -{result.removed}{total}{view}"


def remarks(result: EditResult) -> Iterator[str]:
    """Yield what an edit's author should know next: unbalanced brackets, chips of deleted text and owed tests."""
    for item in result.results if isinstance(result, BatchResult) else [result]:
        yield from (f"unbalanced: {item.file} {_unbalanced_line(found)}" for found in item.balance[:5])
        if item.chip:
            yield f"The text deleted from {item.file} is kept as chip://{item.chip}."
    yield from (f"owed: {owed_line(item)}" for item in result.owed or ())
    if result.owed == ():
        yield "No tests are owed."


def declared(item: Declaration) -> str:
    facts = [item.target, f"risk {item.risk_level}", item.provenance, item.execution_state]
    tests = f"; tests: {listing(list(item.test_files))}" if item.test_files else ""
    return f"{item.kind} of {item.target_file}: {', '.join(filter(None, facts))}{tests}"


def owed_line(item: Obligation) -> str:
    return f"{item.test_file} needs an edit_{item.kind} with target test, for {item.target_file} ({item.entry})"


def action(entry: Entry) -> str:
    """Say in a few words what an entry did, such as `be-replace` or `rollback of e12`."""
    targets = listing(list(entry.targets), 4)
    if entry.kind == "restore":
        return f"restore to {targets or 'the start'}"
    return f"{entry.kind} of {targets}" if targets else (entry.tool if entry.kind == "edit" else None) or entry.kind


def state(item: Entry | Turn) -> str:
    return " (undone)" if item.undone else " (partly undone)" if item.partly_undone else ""


def file_name(change: FileChange | FileResult) -> str:
    path = change.path if isinstance(change, FileChange) else change.file
    return f"{change.moved_from} -> {path}" if change.moved_from else path


def _result_line(item: FileResult) -> str:
    return file_line(item) + (f" viewed_code_id={item.viewed_code_id}" if item.viewed_code_id else "")


def _unbalanced_line(found: Unbalanced) -> str:
    return f"line {found.line}, column {found.col}: {found.symbol} has no matching {found.expected}"


def open_line(item: OpenTransaction) -> str:
    why = f" {json.dumps(item.message[:200], ensure_ascii=False)}" if item.message else ""
    files = f" in {listing(list(item.files))}" if item.files else ""
    return f"{item.id}{why}: {plural(item.edits, 'staged edit')}{files}{' (its server has gone)' * item.orphaned}"


def file_line(change: FileChange | FileResult) -> str:
    remark = f" {change.change}" if change.change in ("created", "deleted") else ""
    if isinstance(change, FileChange) and change.private:
        return f"{change.path} {change.change} (private)"
    return f"{file_name(change)} +{change.added} -{change.removed}{remark}"


def diff_lines(diff: str) -> list[str]:
    return diff.split("\n")[:-1]


def _echo(diff: Iterable[str], event_id: str | None) -> Iterator[str]:
    """Yield enough of a diff to show where an edit landed. The edit's author already knows its text."""
    for count, line in enumerate(diff):
        if count == _ECHOED_LINES:
            yield f"# ... the log has the rest, under id {event_id}" if event_id else "# ... and more"
            return
        data, most = line.encode("utf-8", "backslashreplace"), 56 if line.startswith(" ") else 130
        yield line if len(data) <= most else data[: most - 3].decode(errors="ignore") + "..."
