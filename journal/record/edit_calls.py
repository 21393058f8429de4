"""Recording a call of a client's own edit tool, by looking only at the files that it names."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence

from ..errors import BetError
from ..log.open_calls import OpenCall
from ..log.reader import Query
from ..model import MAX_FILE_BYTES, StoredGap
from ..operation import Operation
from ..policy import PathPolicy
from ..worktree.paths import parents
from ..worktree.tree import FileState
from .append import append
from .attribute import Evidence, Finding, Verdict, attribute
from .calls import CallEvent
from .file_times import judge_with_times
from .observations import Observations, observing
from .tool_edits import EditCall, predict


def begin_edit(operation: Operation, evidence: Evidence, call: OpenCall, event: CallEvent) -> OpenCall:
    """Record earlier changes to the files that a tool names, and predict what it will make of them."""
    tree = operation.tree
    with observing(operation) as observations:
        seen, private = _look(observations, evidence, event.paths, event.secret)
        seen += _look(observations, evidence, _hard_links(operation, seen))[0]
        append(observations, judge_with_times(observations, evidence))
    absent = [state.path for state in seen if not state.file] + [path for path in private if not tree.exists(path)]
    folders = {f"{folder}/" for path in absent for folder in parents(path) if not tree.is_folder(folder)}
    for path in private:
        with contextlib.suppress(BetError):
            seen.append(tree.file_state(path))
    paths = dict.fromkeys(private) | {state.path: predict(state.path, state.file, event.arguments) for state in seen}
    return call._replace(paths=paths, absent=[*absent, *sorted(folders)])


def end_edit(
    operation: Operation, evidence: Evidence, call: OpenCall, event: CallEvent, gaps: Sequence[StoredGap]
) -> None:
    """Record the changes of a call that has ended, apart from those that were made beside it."""
    evidence = evidence._replace(ending=call)
    with observing(operation) as observations:
        seen, private = _look(observations, evidence, list(call.paths), event.secret, call.time)
        edit = EditCall(observations, call, event.arguments, event.failed)
        edit.split(seen)
        unasked = {
            path
            for path in private
            if path in observations.private and not _is_as_asked(operation, call, path, event.failed)
        }

        def judge(finding: Finding) -> Verdict:
            return attribute(evidence, finding._replace(beside=True) if finding.path in unasked else finding)

        claims = edit.claims(operation.journal.entries(Query(kinds=("outside",), after=call.since, by_git=False)))
        append(observations, judge, call, list(claims), gaps, claims_explained=all(claims.values()))


def _is_as_asked(operation: Operation, call: OpenCall, path: str, failed: bool) -> bool:
    """Say whether a private file's change is the tool's alone. It cannot be split, as a journaled file's can."""
    if predicted := call.paths[path]:
        with contextlib.suppress(BetError):
            return (file := operation.tree.file_state(path).file) is not None and file.version.blob == predicted
    return not failed


def end_unbegun_edit(operation: Operation, evidence: Evidence, call: OpenCall, event: CallEvent) -> None:
    """With no beginning to go by, only a change that the arguments explain in full is the tool's."""
    journal, paths = operation.journal, dict[str, str | None]()
    for path in event.paths:
        with contextlib.suppress(BetError):
            paths[path] = predict(path, journal.file(journal.version(path)), event.arguments)
    call = call._replace(paths=dict.fromkeys(event.paths) | paths)
    evidence.calls.calls.append(call)
    with observing(operation) as observations:
        _look(observations, evidence, event.paths, event.secret)
        unknown = [item.change.path for item in observations.items if item.is_baseline] + list(observations.copied)
        message = "{} was edited while a hook was not running, so bet has no earlier version of it."
        gaps = [StoredGap("unrecorded", path, message.format(path), "Get it from git or a backup.") for path in unknown]
        append(observations, judge_with_times(observations, evidence), call, (), () if event.failed else gaps)
    evidence.calls.calls.remove(call)


def record_paths(operation: Operation, evidence: Evidence, paths: Sequence[str]) -> None:
    """Record the changes to some files that open calls name."""
    with observing(operation) as observations:
        _look(observations, evidence, paths)
        append(observations, judge_with_times(observations, evidence))


def _look(
    observations: Observations, evidence: Evidence, paths: Sequence[str], secret: Collection[str] = (), since: float = 0
) -> tuple[list[FileState], list[str]]:
    """Observe some files. Return the states of the journaled ones, and the paths of the private ones.

    A file that a tool names is journaled even if it is ignored, unless it is secret or too large to edit.
    """
    if not paths:
        return [], []
    journal, tree = observations.operation.journal, observations.operation.tree
    policy, journaled, private = PathPolicy(observations.operation), list[str](), list[str]()
    for path in (path for path in paths if not policy.skips(path)):
        found = tree.fs.stat(tree.absolute(path)) if tree.exists(path) else None
        is_linked = path in secret and not journal.version(path)
        is_private = policy.is_secret(path) or is_linked or (found is not None and found.size > MAX_FILE_BYTES)
        (private if is_private else journaled).append(path)
    absent = {path for call in (*evidence.calls.calls, evidence.ending) if call for path in call.absent}
    if private:
        from .private_files import look

        look(observations, policy, private, absent, since)
    return observations.look(journaled, absent), private


def _hard_links(operation: Operation, seen: Sequence[FileState]) -> list[str]:
    """List the journal's paths that are hard links to these files. A write in place changes them too."""
    tree, named = operation.tree, {state.path for state in seen}
    inodes = {s.stat.inode for s in seen if s.file and s.stat and s.stat.links > 1}
    others = (path for path in operation.journal.paths() if path not in named) if inodes else ()
    return [p for p in others if tree.exists(p) and (s := tree.fs.stat(tree.absolute(p))) and s.inode in inodes]
