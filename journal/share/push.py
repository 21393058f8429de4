"""`bet push`: publishing one session on a remote, and withdrawing it."""

from __future__ import annotations

import contextlib
import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from ..errors import BetError, InvalidError, WriteError, invalid, not_found
from ..globs import matches
from ..history import revisions
from ..history.session_work import links
from ..log.reader import Query
from ..log.records import safe_key
from ..log.tables import EXCLUDED, FETCHED, PUSHED, ExcludedRow, PushedRow
from ..model import listing
from ..operation import Operation
from ..results import OPTIONAL, Gap
from ..service import Service
from ..text.compare import EMPTY, compare, describe
from ..text.document import Document
from ..units import show_size
from ..worktree.paths import is_under
from ..worktree.repository import ANONYMOUS, Repository
from . import bundle as bundles
from . import masks, omissions, remote, validation
from .bundle import BadBundle, Bundle, NewerBundle
from .catalog import full_name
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
    uncommitted: int
    """How many lines it had before the session that were in no commit."""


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
    root: str | None = None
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
    """In a preview: every change between the versions, and the lines before them that git lacks, as masked."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PushOptions:
    remote: str | None = None
    session: str | None = None
    prompts: bool = False
    preview: bool = False
    withdraw: bool = False
    exclude: Sequence[str] = ()
    no_exclude: bool = False
    """Drop the patterns that earlier pushes of the session were given."""


def push(service: Service, options: PushOptions) -> PushResult:
    if options.withdraw and (options.prompts or options.exclude):
        raise invalid("Withdrawing a session publishes nothing.", "Leave out --prompts and --exclude.")
    if not options.preview:
        service.check_writable()
    root = service.project.tree.root
    with remote.opened(root, options.remote, service.caller.folder) as there:
        if options.withdraw:
            return _withdraw(service, there, options)
        session, exclude = service.run(partial(_choose, options), "look" if options.preview else "undo")
        bundle, others = service.run(partial(_gather, session, exclude, options.prompts))
        files, repository = _encoded(bundle), Repository.around(root)
        author = repository.identity() if repository else ANONYMOUS
        warnings = [f"The session also worked in {other}. Run `bet push` there too." for other in others]
        own_lines = _uncommitted(bundle, repository)
        result = _describe(bundle, there, own_lines, (*warnings, *there.warnings, *service.take_warnings()))
        result = replace(result, size=sum(map(len, files)), author=f"{author[0]} <{author[1]}>")
        if options.preview:
            return replace(result, preview=True, diff="".join(f"{line}\n" for line in _changes(bundle, own_lines)))
        commit = there.commit(files, author, max(entry.time for entry in bundle.entries))
        ref, action = _publish(there, bundle, commit)
    row = PushedRow(there.name, bundle.session, commit, sorted(bundle.histories))
    with contextlib.suppress(BetError):  # the push is made, whatever becomes of this note of it
        service.run(lambda operation: operation.journal.rows(PUSHED).put(key_of(there, ref), row), "undo")
    return replace(result, ref=ref, action=action)


def key_of(there: Remote, ref: str) -> str:
    return safe_key(f"{there.name}\0{ref}")


def _choose(options: PushOptions, operation: Operation) -> tuple[str, list[str]]:
    """Return the session, and the patterns of the files that it keeps here. Those hold for its later pushes too."""
    operation.settle()
    journal = operation.journal
    session = revisions.session_id(operation, "last" if options.session is None else options.session, calls=True)
    rows, key = journal.rows(EXCLUDED), safe_key(session)
    changed = (
        {c.path for entry in journal.entries(Query(session=session)) for c in entry.all_changes}
        if options.exclude
        else ()
    )

    def pattern(given: str) -> str:
        with contextlib.suppress(BetError):
            if (path := operation.resolve(given, follow=False)) and any(is_under(other, path) for other in changed):
                return glob.escape(path) if given != path else given
        if any(matches(given, path) for path in changed):
            return given
        message = f"{given[:80]!r} matches no file that session {session} changed. Nothing was published."
        raise not_found(message, "`bet push --preview` lists its files.")

    earlier = list((rows.get(key) or ExcludedRow(())).patterns)
    patterns = sorted({*map(pattern, options.exclude)}.union(() if options.no_exclude else earlier))
    if patterns != earlier and not options.preview:
        rows.put(key, ExcludedRow(patterns))
    return session, patterns


def _gather(session: str, exclude: Sequence[str], prompts: bool, operation: Operation) -> tuple[Bundle, list[str]]:
    others = [gap.workspace for gap in links(operation.journal, session) if gap.workspace]
    return extract(operation, session, prompts=prompts, exclude=exclude), others


def _uncommitted(bundle: Bundle, repository: Repository | None) -> dict[str, list[str]]:
    """Map each file to the lines that it had when the session came to it, and that git did not have."""
    base, found = bundle.base, dict[str, list[str]]()
    for path, history in bundle.histories.items():
        if first := Document.of(bundle.file(history[0][1].before)):
            committed = Document.of(repository and repository.committed(base, path)) or EMPTY
            known = set(committed.texts())
            found[path] = [line for line in first.texts() if line not in known]
    return found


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
            for path, steps in bundle.histories.items()
        }
        hint = (
            f"Leave files out with --exclude. The largest are {listing(sorted(sizes, key=sizes.__getitem__)[:-4:-1])}."
        )
        raise InvalidError(
            "too_large", f"Session {bundle.session} cannot be published, because {fault}.", hint
        ) from None
    return files


def _describe(
    bundle: Bundle, there: Remote, own_lines: Mapping[str, Sequence[str]], warnings: Sequence[str]
) -> PushResult:
    def distinct(texts: Iterator[str | None]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, texts)))

    files: list[PublishedFile] = []
    for path, history in sorted(bundle.histories.items()):
        versions = {one for _, change in history for one in (change.before, change.after) if one}
        texts = filter(None, (Document.of(bundle.file(one)) for one in versions if path in bundle.masked))
        marks = {mark for text in texts for mark in masks.MARK.findall(text.body)}
        files.append(
            PublishedFile(
                path=path,
                versions=len({one.blob for one in versions}),
                masked=len(marks),
                uncommitted=len(own_lines.get(path, ())),
            )
        )
    own = bundle.own
    said = [text for e in own for text in (e.message, e.description, *(one.rationale for one in e.declarations))]
    said += (text for call in bundle.calls for text in (call.description, *call.failures))
    return PushResult(
        session=bundle.session,
        remote=there.name,
        url=there.url,
        ref=remote.ref_for(bundle.session),
        root=bundle.root,
        branches=distinct(entry.branch for entry in own),
        entries=len(own),
        files=tuple(files),
        commands=distinct(one.command for one in (*bundle.calls, *own)),
        messages=distinct(iter(said)),
        prompts=distinct(entry.prompt for entry in own),
        gaps=omissions.for_pusher(bundle.omissions),
        warnings=tuple(warnings),
    )


def _changes(bundle: Bundle, own_lines: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield every line that is published and that git does not have, as diffs."""
    for path, lines in ((path, lines) for path, lines in own_lines.items() if lines):
        yield from (f"+++ b/{path}", "# there before the session, and not committed", f"@@ -0,0 +1,{len(lines)} @@")
        yield from (f"+{line}" for line in lines)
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
        named = [row.ref for row in fetched if name == full_name(row)]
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
    result = PushResult(
        session=own or name, remote=there.name, url=there.url, ref=ref, preview=options.preview, warnings=there.warnings
    )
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
