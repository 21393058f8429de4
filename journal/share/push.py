"""`bet push`: publishing one session on a remote, and withdrawing it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..errors import BetError, InvalidError, WriteError, invalid, not_found
from ..history import revisions
from ..history.session_work import links
from ..log.records import safe_key
from ..log.tables import FETCHED, PUSHED, PushedRow
from ..model import listing
from ..operation import Operation
from ..results import OPTIONAL, Gap
from ..service import Service
from ..text.compare import compare, describe
from ..text.document import Document
from ..units import show_size
from ..worktree.repository import ANONYMOUS, Repository
from . import bundle as bundles
from . import masks, omissions, remote, validation
from .bundle import BadBundle, Bundle, NewerBundle
from .extract import extract
from .remote import Raced, Remote

_TRIES = 5
Action = Literal["published", "updated", "unchanged", "withdrawn"]


@dataclass(frozen=True, kw_only=True)
class PublishedFile:
    path: str
    versions: int
    masked: int
    """How many different lines had a secret masked."""


@dataclass(frozen=True, kw_only=True)
class PushResult:
    """Every field from `author` to `prompts` is a part of what leaves the machine."""

    session: str
    remote: str
    url: str
    ref: str
    action: Action | None = None
    """None in a preview, which does not reach the remote."""
    preview: bool = False
    size: int = 0
    author: str | None = None
    branches: tuple[str, ...] = ()
    entries: int = 0
    files: tuple[PublishedFile, ...] = ()
    commands: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    """The reasons that the agent gave, and the names of the tests that failed."""
    prompts: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """What stays here, as a reader will be told."""
    diff: str | None = field(default=None, metadata=OPTIONAL)
    """In a preview: every change between the versions, masked as they are."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PushOptions:
    remote: str | None = None
    session: str | None = None
    prompts: bool = False
    preview: bool = False
    withdraw: bool = False
    exclude: Sequence[str] = ()


def push(service: Service, options: PushOptions) -> PushResult:
    if options.withdraw and (options.prompts or options.exclude):
        raise invalid("Withdrawing a session publishes nothing.", "Leave out --prompts and --exclude.")
    if not options.preview:
        service.check_writable()
    root = service.project.tree.root
    with remote.opened(root, options.remote, service.caller.folder) as there:
        if options.withdraw:
            return _withdraw(service, there, options)
        bundle, others = service.run(lambda operation: _gather(operation, options))
        files, repository = _encoded(bundle), Repository.around(root)
        author = repository.identity() if repository else ANONYMOUS
        warnings = [f"The session also worked in {other}. Run `bet push` there too." for other in others]
        result = _describe(bundle, there, sum(map(len, files)), author, (*warnings, *service.take_warnings()))
        if options.preview:
            return replace(result, preview=True, diff="".join(f"{line}\n" for line in _changes(bundle)))
        commit = there.commit(files, author, max(entry.time for entry in bundle.entries))
        ref, action = _publish(there, bundle, commit)
    row = PushedRow(there.name, bundle.session, commit, sorted(bundle.histories()))
    with contextlib.suppress(BetError):  # the push is made, whatever becomes of this note of it
        service.run(lambda operation: operation.journal.rows(PUSHED).put(key_of(there, ref), row), "undo")
    return replace(result, ref=ref, action=action)


def key_of(there: Remote, ref: str) -> str:
    return safe_key(f"{there.name}\0{ref}")


def _gather(operation: Operation, options: PushOptions) -> tuple[Bundle, list[str]]:
    operation.settle()
    session = revisions.session_id(operation, "last" if options.session is None else options.session, calls=True)
    others = [gap.workspace for gap in links(operation.journal, session) if gap.workspace]
    return extract(operation, session, prompts=options.prompts, exclude=options.exclude), others


def _encoded(bundle: Bundle) -> tuple[bytes, bytes]:
    """Encode a bundle, and refuse it here if a reader would."""
    files = bundles.encode(bundle)
    try:
        if max(map(len, files)) > bundles.MOST_BYTES:
            raise BadBundle(f"it is larger than {show_size(bundles.MOST_BYTES)}")
        validation.check(bundles.decode(*files))
    except BadBundle as fault:
        sizes = {
            path: sum(len(bundle.contents[c.after.blob]) for _, c in steps if c.after)
            for path, steps in bundle.histories().items()
        }
        hint = (
            f"Leave files out with --exclude. The largest are {listing(sorted(sizes, key=sizes.__getitem__)[:-4:-1])}."
        )
        raise InvalidError(
            "too_large", f"Session {bundle.session} cannot be published, because {fault}.", hint
        ) from None
    return files


def _describe(bundle: Bundle, there: Remote, size: int, author: tuple[str, str], warnings: Sequence[str]) -> PushResult:
    def distinct(texts: Iterator[str | None]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, texts)))

    files: list[PublishedFile] = []
    for path, history in sorted(bundle.histories().items()):
        versions = {one for _, change in history for one in (change.before, change.after) if one}
        texts = filter(None, (Document.of(bundle.file(one)) for one in versions if path in bundle.masked))
        marks = {mark for text in texts for mark in masks.MARK.findall(text.body)}
        files.append(PublishedFile(path=path, versions=len({one.blob for one in versions}), masked=len(marks)))
    own = [entry for entry in bundle.entries if bundle.is_own(entry)]
    said = [text for e in own for text in (e.message, e.description, *(one.rationale for one in e.declarations))]
    said += (text for call in bundle.calls for text in (call.description, *call.failures))
    return PushResult(
        session=bundle.session,
        remote=there.name,
        url=there.url,
        ref=remote.ref_for(bundle.session),
        size=size,
        author=f"{author[0]} <{author[1]}>",
        branches=distinct(entry.branch for entry in own),
        entries=len(own),
        files=tuple(files),
        commands=distinct(one.command for one in (*bundle.calls, *own)),
        messages=distinct(iter(said)),
        prompts=distinct(entry.prompt for entry in own),
        gaps=omissions.for_pusher(bundle.omissions),
        warnings=tuple(warnings),
    )


def _changes(bundle: Bundle) -> Iterator[str]:
    for entry in bundle.entries:
        for change in entry.changes:
            before, after = bundle.file(change.before), bundle.file(change.after)
            yield from describe(compare(change.path, before, after), before, after) if before != after else ()


def _own_ref(there: Remote, session: str, origin: str) -> tuple[str, str | None]:
    """Return the ref for a session of this journal, and what it holds now. Another machine's ref is never taken."""
    refs, plain, apart = there.refs(for_push=True), remote.ref_for(session), remote.ref_for(session, origin)
    if apart not in refs and plain not in refs:
        return plain, None
    ref = apart if apart in refs else plain
    ((_, files),) = there.download({ref: refs[ref]}, for_push=True)
    try:
        if isinstance(files, BadBundle):
            raise files
        found = bundles.decode(*files)
    except NewerBundle as fault:
        message = f"{there.name} has a session by that name which this bet cannot replace, because {fault}."
        raise WriteError("rejected", f"{message} Nothing was changed.", "Upgrade bet, and push again.") from None
    except BadBundle:
        return apart, refs.get(apart)
    return (ref, refs[ref]) if (found.session, found.origin) == (session, origin) else (apart, refs.get(apart))


def _publish(there: Remote, bundle: Bundle, commit: str) -> tuple[str, Action]:
    for _ in range(_TRIES):
        ref, was = _own_ref(there, bundle.session, bundle.origin)
        if was == commit:
            return ref, "unchanged"
        with contextlib.suppress(Raced):
            there.update(ref, was, commit)
            return ref, "updated" if was else "published"
    raise _busy(there)


def _busy(there: Remote) -> BetError:
    message = f"That session's ref on {there.name} keeps changing, or is locked. Nothing was changed."
    return WriteError("busy", message, "Try again once the other push has finished.")


def _withdraw(service: Service, there: Remote, options: PushOptions) -> PushResult:
    """Delete the ref of one of this journal's sessions, or of any other that is named in full."""
    name = "last" if options.session is None else options.session

    def look(operation: Operation) -> tuple[str | None, str, list[str]]:
        own, journal = None, operation.journal
        fetched = (row for _, row in journal.rows(FETCHED).items() if row.remote == there.name)
        named = [row.ref for row in fetched if name == f"{row.session}@{row.origin[:7]}"]
        try:
            own = revisions.session_id(operation, name, calls=True)
        except BetError:
            if name == "last":
                raise
        return own, journal.origin, named

    own, origin, named = service.run(look)
    refs = {} if own == name or name == "last" else there.refs(for_push=True)
    ref = next((ref for ref in (*named, *(ref for ref in refs if remote.name_in(ref) == name)) if ref in refs), "")
    was, own = refs.get(ref), None if ref else own  # an id in full comes before one of this journal's that starts so
    if own:
        ref, was = _own_ref(there, own, origin)
    if not was:
        whose = " that was pushed from here" * bool(own)
        message = f"{there.name} has no session {(own or name)[:80]!r}{whose}."
        raise not_found(message, "`bet fetch` and then `bet sessions` list those that it has.")
    result = PushResult(session=own or name, remote=there.name, url=there.url, ref=ref, preview=options.preview)
    if options.preview:
        return result
    try:
        there.update(ref, was, None)
    except Raced:
        raise _busy(there) from None

    def drop(operation: Operation) -> None:
        for rows in (operation.journal.rows(PUSHED), operation.journal.rows(FETCHED)):
            rows.drop(*[key_of(there, ref)] * bool(rows.revision(key_of(there, ref))))

    with contextlib.suppress(BetError):
        service.run(drop, "undo")
    return replace(result, action="withdrawn")
