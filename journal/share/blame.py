"""`bet blame` beyond this journal: the lines that some commits add, and a file's lines that were written elsewhere."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..operation import Operation
from ..review import blame as local
from ..review.blame import Author, BlameResult
from ..review.committed import repository_for
from ..service import Service
from ..text.document import Document
from ..worktree.paths import is_under
from . import commits, sources
from .authorship import Subject


@dataclass(frozen=True, kw_only=True)
class AddedLine:
    """For a line that no known session wrote, `session`, `agent` and `entry` are None."""

    line: int
    text: str
    session: str | None
    agent: str | None
    entry: str | None


@dataclass(frozen=True, kw_only=True)
class BlamedFile:
    path: str
    lines: tuple[AddedLine, ...]


@dataclass(frozen=True, kw_only=True)
class Share:
    agent: str | None
    lines: int


@dataclass(frozen=True, kw_only=True)
class RangeBlameResult:
    range: str
    files: tuple[BlamedFile, ...]
    entries: tuple[Author, ...]
    """The entries that the lines name, oldest first."""
    shares: tuple[Share, ...]
    """How many of the lines each agent wrote, most first. Last come those that none is known to have."""
    warnings: tuple[str, ...] = ()


def blame_range(service: Service, span: str, name: str | None = None) -> RangeBlameResult:
    """Blame the lines that a range of commits adds, or those of them in one file or folder."""
    folder, encoding = service.run(lambda o: ("" if name is None else o.resolve(name, follow=False), o.encoding))
    repository = repository_for(service.project.tree.root, span)
    found = repository.span(span)
    diffs = commits.diffs(repository, found.base, found.tip, found.paths, encoding)
    subjects = [diff.subject for diff in diffs if is_under(diff.path, folder) and diff.subject.rows]
    warnings = sources.credit(service, subjects)
    files = tuple(BlamedFile(path=subject.path, lines=tuple(_lines(subject))) for subject in subjects)
    counts = Counter(line.agent or (line.session and "unknown") for file in files for line in file.lines)
    return RangeBlameResult(
        range=span,
        files=files,
        entries=_authors(subjects),
        shares=tuple(
            Share(agent=agent, lines=n) for agent, n in sorted(counts.items(), key=lambda one: (not one[0], -one[1]))
        ),
        warnings=(*warnings, *service.take_warnings()),
    )


def _lines(subject: Subject) -> Iterable[AddedLine]:
    texts = subject.document.texts()
    for row in sorted(subject.rows):
        who = subject.authors.get(row)
        yield AddedLine(
            line=row + 1, text=texts[row], session=who and who.session, agent=who and who.agent, entry=who and who.id
        )


def _authors(subjects: Iterable[Subject]) -> tuple[Author, ...]:
    return tuple(
        sorted({who for subject in subjects for who in subject.authors.values()}, key=lambda who: (who.time, who.id))
    )


def blame_file(service: Service, name: str, start: int = 1, end: int | None = None) -> BlameResult:
    """Blame a file from this journal, and look elsewhere for the lines that no session wrote here."""

    def look(operation: Operation) -> tuple[BlameResult, Subject | None]:
        result, tree = local.blame(operation, name, start, end), operation.tree
        credited, file = {who.id for who in result.entries if who.session}, tree.file_state(result.file).file
        if not (file and (document := Document.of(file, operation.encoding))):
            return result, None
        rows = {line.line - 1 for line in result.lines if line.entry not in credited and line.line <= document.total}
        return result, Subject(
            result.file, document, rows, file.version.blob, None, True, lambda path: not tree.exists(path)
        )

    result, subject = service.run(look)
    warnings = sources.credit(service, [subject], own=False) if subject and subject.rows else []
    found = subject.authors if subject else {}
    lines = [
        replace(line, entry=who.id, unrecorded=False) if (who := found.get(line.line - 1)) else line
        for line in result.lines
    ]
    named = {line.entry for line in lines}
    entries = [*(who for who in result.entries if who.id in named), *reversed(_authors([subject] if subject else []))]
    return replace(result, lines=tuple(lines), entries=tuple(entries), warnings=(*warnings, *service.take_warnings()))
