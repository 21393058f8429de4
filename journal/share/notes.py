"""`bet notes`: writing who wrote each commit's lines as git notes, in git-ai's format `authorship/3.0.0`."""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model import TAG, listing
from ..review.blame import Author
from ..review.committed import repository_for
from ..service import Service
from ..worktree.git_reader import Commit
from ..worktree.repository import Repository
from . import commits, sources
from .authorship import Subject

REF = "refs/notes/ai"
_OURS = {"written_by": "bet"}
"""In each session's `custom_attributes`. A note is replaced only if all that it has is marked so."""
_TOOLS = {"claude-code": "claude", "vscode": "github-copilot", "copilot": "github-copilot-cli"}
"""The agents that git-ai calls otherwise."""


@dataclass(frozen=True, kw_only=True)
class NotedCommit:
    commit: str
    lines: int
    sessions: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NotesResult:
    ref: str
    commits: int
    """How many the range has."""
    noted: tuple[NotedCommit, ...]
    """Those that have a note of bet's now."""
    left: tuple[str, ...]
    """Those that have another tool's note, which stays as it is."""
    preview: bool = False
    warnings: tuple[str, ...] = ()


def notes(service: Service, span: str, *, preview: bool = False) -> NotesResult:
    if not preview:
        service.check_writable()
    repository, encoding = repository_for(service.project.tree.root, span), service.run(lambda o: o.encoding)
    every = repository.span(span).commits
    left = [commit.id for commit in every if not _may_replace(repository.note(REF, commit.id), repository.prefix)]
    subjects = {commit.id: list(_added(repository, commit, encoding)) for commit in every if commit.id not in left}
    warnings = sources.credit(service, [subject for own in subjects.values() for subject in own])
    odd = {s.path for own in subjects.values() for s in own if s.authors and not _can_name(repository.prefix + s.path)}
    warnings += [f"A note cannot name {listing(sorted(odd))}, so that is left out."] * bool(odd)
    credited = {commit: [s for s in own if s.authors and s.path not in odd] for commit, own in subjects.items()}
    credited = {commit: own for commit, own in credited.items() if own}
    if not preview:
        repository.write_notes(REF, {commit: _note(commit, own, repository.prefix) for commit, own in credited.items()})
    noted = (
        NotedCommit(
            commit=commit,
            lines=sum(len(subject.authors) for subject in own),
            sessions=tuple(sorted({who.session or "" for subject in own for who in subject.authors.values()})),
        )
        for commit, own in credited.items()
    )
    warnings += service.take_warnings()
    return NotesResult(
        ref=REF, commits=len(every), noted=tuple(noted), left=tuple(left), preview=preview, warnings=tuple(warnings)
    )


def _may_replace(note: bytes | None, folder: str) -> bool:
    """Say whether a commit has no note, or one that bet wrote for this workspace and nothing has added to."""
    if note is None:
        return True
    files, _, metadata = note.partition(b"\n---\n")
    try:
        fields = json.loads(metadata)
        is_ours = all(session["custom_attributes"] == _OURS for session in fields["sessions"].values())
        paths = (line.strip(b'"') for line in files.split(b"\n") if not line.startswith(b"  "))
        has_more = fields["prompts"] or fields.get("humans") or not all(p.startswith(folder.encode()) for p in paths)
        return is_ours and bool(fields["sessions"]) and not has_more
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _added(repository: Repository, commit: Commit, encoding: str | None) -> Iterator[Subject]:
    """Yield the lines that a commit adds. For a merge, they are those that none of its parents has."""
    first, *others = commit.parents or [None]
    paths = repository.changed(first, commit.id)
    for parent in others:
        paths &= repository.changed(parent, commit.id)
    also = [
        {d.path: d.subject.rows for d in commits.diffs(repository, one, commit.id, paths, encoding)} for one in others
    ]
    for diff in commits.diffs(repository, first, commit.id, paths, encoding):
        subject = diff.subject
        subject.rows = set(subject.rows).intersection(*(added.get(diff.path, set[int]()) for added in also))
        yield from [subject] * bool(subject.rows)


def _can_name(path: str) -> bool:
    return not re.search('["\n\r\ud800-\udfff]', path)


def _digits(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:14]


def _agent_id(who: Author) -> dict[str, str]:
    session = re.sub(rf"@{TAG}\Z", "", who.session or "") if who.remote else who.session or ""
    return {"tool": _TOOLS.get(who.agent or "", who.agent or "unknown"), "id": session, "model": who.model or "unknown"}


def _note(commit: str, subjects: Sequence[Subject], folder: str) -> bytes:
    lines, sessions = list[str](), dict[str, object]()
    for subject in subjects:
        path, rows = folder + subject.path, defaultdict[str, list[int]](list)
        for row, who in sorted(subject.authors.items()):
            agent = _agent_id(who)
            key = f"s_{_digits('{tool}:{id}'.format(**agent))}"
            sessions[key] = {"agent_id": agent, "custom_attributes": _OURS}
            # An entry is a checkpoint. Its id is the same on every machine, so writing a note again changes nothing.
            checkpoint = _digits(f"{key} {who.id.partition('@')[0]} {who.time.timestamp():.3f}")
            rows[f"{key}::t_{checkpoint}"].append(row + 1)
        lines.append(f'"{path}"' if re.search(r"\s", path) or path == "---" else path)
        for key, own in rows.items():
            runs = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in sources.runs_of(own))
            lines.append(f"  {key} {','.join(runs)}")
    metadata = {"schema_version": "authorship/3.0.0", "base_commit_sha": commit, "prompts": {}, "sessions": sessions}
    return "\n".join([*lines, "---", json.dumps(metadata, indent=2), ""]).encode()
