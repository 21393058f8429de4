"""`bet check`: whether some sessions leave anything that should stop a commit or a CI run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from ..edits.arguments import nearest
from ..edits.typed import obligations
from ..edits.typed.obligations import Undeclared
from ..errors import invalid
from ..history import revisions, shell_calls
from ..log.reader import Query
from ..operation import Operation
from ..results import OPTIONAL, Gap, Obligation
from .model import Concern


@dataclass(frozen=True, kw_only=True)
class SessionConcern(Concern):
    session: str


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    passed: bool
    session: str | None
    """The session that was checked, if there was just one."""
    sessions: tuple[str, ...]
    typed: bool
    owed: tuple[Obligation, ...]
    undeclared: tuple[Undeclared, ...]
    attention: tuple[SessionConcern, ...]
    """The concerns of the kinds that fail the check."""
    gaps: tuple[Gap, ...] = field(default=(), metadata=OPTIONAL)
    """What the search for those could not see."""
    warnings: tuple[str, ...] = field(default=(), metadata=OPTIONAL)


@dataclass(frozen=True)
class CheckOptions:
    session: str | None = None
    fail_on: Sequence[str] = ()
    """Kinds of finding. Each item may hold several, with commas between them."""
    since: str | datetime | None = None
    range: str | None = None
    """Git commits or entries, as `A..B`."""
    new: bool = False


_UNSEEN = ("not_stored", "unrecorded", "uncertain", "elsewhere")
"""The reasons of the gaps that hide work from the checks."""


def check(operation: Operation, request: CheckOptions, paths: Set[str] | None = None) -> CheckResult:
    """With `paths`, a concern about other files does not count."""
    kinds = _kinds(request.fail_on)
    sessions, changed = _scope(operation, request)
    paths = paths if changed is None else changed

    def covers(concern: Concern) -> bool:
        return paths is None or not concern.paths or not paths.isdisjoint(concern.paths)

    typed = [session for session in sessions if obligations.is_typed(operation, session)]
    owed = [item for session in typed for item in obligations.owed(operation, session)]
    undeclared = [item for session in typed for item in obligations.undeclared(operation, session)]
    attention, gaps, warnings = list[SessionConcern](), list[Gap](), list[str]()
    for session in sessions if kinds else ():
        from .session import gather

        review = gather(operation, session, new=request.new).review
        failing = (concern for concern in review.attention if concern.kind in kinds and covers(concern))
        attention += (SessionConcern(**vars(concern), session=session) for concern in failing)
        gaps += (gap for gap in review.gaps if gap.reason in _UNSEEN)
        warnings += () if operation.is_fetched else review.warnings  # which only say what is checked out
        if review.verdict.state == "unknown" and "untested" in kinds:
            said = review.verdict.message
            attention.append(
                SessionConcern(kind="untested", message=said, paths=(), entries=(), line=None, session=session)
            )
        elif review.verdict.state == "unknown" and "tests_failing" in kinds:
            warnings.append(f"Session {session}: {review.verdict.message}")
    return CheckResult(
        passed=not (owed or undeclared or attention),
        session=sessions[0] if len(sessions) == 1 else None,
        sessions=tuple(sessions),
        typed=bool(typed),
        owed=tuple(owed),
        undeclared=tuple(undeclared),
        attention=tuple(attention),
        gaps=tuple(gaps),
        warnings=tuple(warnings),
    )


def _kinds(given: Iterable[str]) -> set[str]:
    names = [name.strip().replace("-", "_") for item in given for name in item.split(",")]
    if not names:
        return set()
    from .attention import CHECKS

    if not any(names):  # an unset shell variable must not make a gate that never fails
        raise invalid("--fail-on is empty.", f"Give some of these kinds: {', '.join(CHECKS)}.")
    for name in filter(None, names):
        if name not in CHECKS:
            guess = nearest(name, CHECKS)
            hint = f"Did you mean {guess}? " * bool(guess) + f"The kinds are {', '.join(CHECKS)}."
            raise invalid(f"{name[:80]!r} is not a kind of finding.", hint)
    return set(filter(None, names))


def is_of_entries(span: str) -> bool:
    """Tell a range of entries from one of commits, whose names may be digits too."""
    return all(end.strip().startswith("e") for end in span.split("..")) and revisions.is_range(span)


def _scope(operation: Operation, request: CheckOptions) -> tuple[list[str], set[str] | None]:
    """Return the sessions to check, oldest first, and for a range of commits the paths that those change."""
    if sum(choice is not None for choice in (request.session, request.since, request.range)) > 1:
        raise invalid("That chooses the sessions in two ways.", "Give only one of --session, --since and --range.")
    if request.session is not None:
        return [revisions.session_id(operation, request.session, calls=True)], None
    query, testers = Query(kinds=revisions.AGENT_KINDS, work=True), list[str]()
    if request.since is not None:
        query = query._replace(since=(since := revisions.moment(request.since)))
        runs = (row for row in shell_calls.rows(operation, None) if row.outcome and row.time >= since.timestamp())
        testers = [row.session for row in runs]
    elif request.range is None:
        last = revisions.last_session(operation)
        return [last] if last else shell_calls.sessions(operation)[-1:], None
    elif is_of_entries(request.range):
        query = query._replace(numbers=revisions.entry_range(operation, request.range))
    else:
        from .committed import repository_for, sessions_in

        span = (repository := repository_for(operation.tree.root, request.range)).span(request.range)
        return sessions_in(operation, repository, span), span.paths
    entries = operation.journal.entries(query, changes=False)
    return list(dict.fromkeys(filter(None, [*(entry.session for entry in entries), *testers]))), None
