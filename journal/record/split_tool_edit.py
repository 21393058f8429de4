"""How much of a change to a file an edit tool's arguments account for.

While the tool waits for approval a person may edit the file, and after it the client may run a formatter. What
is not the tool's is recorded as having come first, so that it is never in the way of undoing the edit.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..log.journal import Journal
from ..log.open_calls import OpenCall
from ..log.reader import Query
from ..model import Change, File
from ..text.compare import compare
from ..text.document import Document
from ..text.merge import Block, carry_across, differences, merge3
from ..worktree.tree import FileState
from .observations import Observation, Observations, matches_prediction
from .predict import Prediction, outcome

_LAYOUT = b" \t\r\n'\"`,;()\\"
"""What formatters add and take away."""


class EditCall:
    """One that has ended. It gets what its arguments explain, and unless it failed, what cannot be told from that."""

    def __init__(
        self, observations: Observations, call: OpenCall, arguments: Mapping[str, object], failed: bool
    ) -> None:
        self._observations, self._call, self._arguments, self._failed = observations, call, arguments, failed
        self._journal = observations.operation.journal

    def record(self, seen: Sequence[FileState], found_during: Sequence[int]) -> list[int]:
        """Gives its entries, with those that it claims of the `outside` ones that were found while it ran."""
        observations, call, files = self._observations, self._call, {state.path: state.file for state in seen}
        observations.items = [
            part for item in observations.items for part in self._parts(item, files[item.change.path])
        ]
        claims: dict[int, bool] = {}
        for number in found_during:
            changes = self._journal.entry(number).changes
            if all(change.path in call.paths for change in changes):
                wanted: list[tuple[Change, Prediction]] = [(change, self._wanted(change)) for change in changes]
                if all(_gives(*pair) or (pair[1] == "unknown" and not self._failed) for pair in wanted):
                    claims[number] = all(_gives(*pair) for pair in wanted)
        return [*claims, *observations.record(lambda _: call, call, [*claims], claims_explained=all(claims.values()))]

    def _parts(self, item: Observation, after: File | None) -> list[Observation]:
        if item.first or matches_prediction(self._call, item.change):
            return [item]
        wanted = self._wanted(item.change)
        if _gives(item.change, wanted):
            return [item._replace(explained=True)]
        if self._failed:
            return [item._replace(watched=False)]
        return [item] if wanted == "unknown" else _divide(self._observations, item, after, wanted, self._call.session)

    def _wanted(self, change: Change) -> Prediction:
        call, journal = self._call, self._journal
        if change.path not in call.paths:
            return "unknown"

        def earlier(path: str) -> File | None:
            return journal.file(change.before if path == change.path else journal.version(path, call.since))

        return outcome(change.path, call.paths, earlier, call.tool, self._arguments)


def _gives(change: Change, wanted: Prediction) -> bool:
    return wanted != "unknown" and (change.after and change.after.blob) == (wanted and wanted.version.blob)


def _divide(
    observations: Observations, observation: Observation, after: File | None, wanted: File | None, who: str
) -> list[Observation]:
    """Split a change that did not give `wanted`, the file that session `who` asked for, or its absence."""
    journal, path = observations.operation.journal, observation.change.path
    before = journal.file(observation.change.before)
    if not (wanted and after):
        return [observation._replace(watched=False)]
    old, asked, new = Document.of(before), Document.of(wanted), Document.of(after)
    if not (before and old and asked and new and old.bom == asked.bom == new.bom):
        return [observation]
    if not _may_have_landed(differences(old, asked), differences(old, new)):
        return [observation._replace(watched=False)]
    rest = differences(asked, new)
    written = set(asked.lines()) - set((_as_found(journal, path, who) or old).lines())
    places = zip(rest, carry_across(rest, differences(asked, old)), strict=True)
    others = [(block, to) for block, to in places if isinstance(to, tuple) and not _tidies(block, asked, new, written)]
    between = replace(before, data=merge3(asked, new, old, others)[0].to_bytes())
    if between.data in (before.data, after.data):
        return [observation]
    observations.transaction.add_file(between := replace(between, owner=after.owner))
    return [
        observation._replace(change=compare(path, before, between), watched=False),
        observation._replace(change=compare(path, between, after), explained=len(others) == len(rest)),
    ]


def _may_have_landed(asked: list[Block], made: list[Block]) -> bool:
    """Say whether a change was made to lines that the tool was to replace, or next to where it was to insert."""
    insertions = [block.old for block in asked if not block.removed]
    touched = any(start <= line <= end for line in insertions for start, end in (block.span for block in made))
    return touched or not all(isinstance(to, tuple) for to in carry_across(asked, made))


def _tidies(block: Block, asked: Document, new: Document, written: set[bytes]) -> bool:
    """Say whether a change only lays out anew what the session wrote. As someone else's, it would block a rollback."""
    start, end = block.span
    old = asked.lines(start, end)
    near = old if any(map(bytes.strip, old)) else asked.lines(max(start - 1, 0), min(end + 1, asked.total))
    texts = (b"".join(lines).translate(None, _LAYOUT) for lines in (old, new.lines(block.new, block.new + block.added)))
    return len(set(texts)) == 1 and not written.isdisjoint(near)


def _as_found(journal: Journal, path: str, session: str) -> Document | None:
    """The text before a session first changed it, if it has."""
    entries = journal.find(Query(session=session, paths=[path]))
    steps = journal.steps(path, entries[-1], limit=1) if entries else []
    return Document.of(journal.file(steps[0].change.before) or File(b"", 0)) if steps else None
