"""Which of a session's files stay on this machine when it is published."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from .. import secrets
from ..globs import matches
from ..history.masking import Masker
from ..model import File, StoredEntry
from ..operation import Operation
from ..policy import PathPolicy
from ..text.document import Document
from ..worktree.repository import Repository
from .bundle import Bundle, History, Why, versions_in
from .commands import is_stash
from .validation import is_safe_path


class Withholder:
    """Use it within one operation. `base` is the commit on which the session began."""

    def __init__(self, operation: Operation, masker: Masker, repository: Repository | None, base: str | None) -> None:
        self._operation, self._journal = operation, operation.journal
        self._masker, self._repository, self._base = masker, repository, base
        self._policy, self._head = PathPolicy(operation), operation.checkout.head().commit

    def reasons(self, bundle: Bundle, work: Sequence[StoredEntry], exclude: Sequence[str]) -> dict[str, Why]:
        """Map each file that stays here to the reason."""
        histories, found = bundle.histories, dict[str, Why]()
        moved_in = {to for e in work for source, to in e.moves if any(c.path == source for c in e.private)}
        worked_on = {c.path for e in work if not is_stash(e) for c in e.changes}
        for path, history in histories.items():
            is_excluded = any(matches(pattern, path) for pattern in exclude)
            why = self._by_name(path) or ("excluded" if is_excluded else "private" if path in moved_in else None)
            if why := why or (self._by_content(bundle, history) if path in worked_on else "stashed"):
                found[path] = why
        withheld: dict[str, Why] = {v.blob: found[path] for path in found for v in versions_in(histories[path])}
        for path in histories.keys() - found.keys():
            if why := self._as_copy(bundle, path, histories[path], withheld):
                found[path] = why
        return found

    def _is_committed(self, path: str) -> bool:
        repository = self._repository
        return bool(repository and (repository.blob_id(self._base, path) or repository.blob_id(self._head, path)))

    def _by_name(self, path: str) -> Why | None:
        repository = self._repository
        if self._masker.hides(path) or self._masker.name(path) != path:
            return "secret"
        if not is_safe_path(path):
            return "name"
        if not repository:
            return "ignored" if self._policy.ignores(path) else None
        if (repository.conversion(path) or "").startswith("filter="):  # which may be what encrypts it
            return "filtered"
        if self._is_committed(path):
            return None
        if repository.ignores(self._base, path) or self._was_ignored(repository, path):
            return "ignored"
        is_in_another = self._operation.tree.is_in_nested_repository(path) or repository.would_not_track(
            self._base, path
        )
        return "nested" if is_in_another else None

    def _was_ignored(self, repository: Repository, path: str) -> bool:
        """Say whether the rules that the session began with ignore a file, since another branch may be checked out."""

        def rules(folder: str) -> bytes:
            return file.data if (file := repository.committed(self._base, f"{folder}.gitignore")) else b""

        return repository.index_state(path) == "absent" and self._policy.ignores(path, rules)

    def _by_content(self, bundle: Bundle, history: History) -> Why | None:
        """Nothing can tell what an archive or a database holds, so a binary version goes only if git has it too."""
        for version in dict.fromkeys(versions_in(history)):
            if version.blob not in bundle.contents:
                return "damaged"
            file = File(bundle.contents[version.blob], version.mode)
            if not Document.of(file):
                text = Document(b"", file.data.replace(b"\0", b""))
                if not (file.is_link or (self._repository and self._repository.has_content(file))):
                    return "binary"
                if self._masker.document(text) is not text:
                    return "secret"
        return None

    @cached_property
    def _private_digests(self) -> set[str]:
        return {version.digest for version in self._journal.private_versions()}

    def _as_copy(self, bundle: Bundle, path: str, history: History, withheld: Mapping[str, Why]) -> Why | None:
        """A file that began as an exact copy of one that stays here stays too, until someone commits it."""
        for file in (bundle.file(change.after) for _, change in history if not change.before):
            if file and secrets.is_distinctive(file) and not self._is_committed(path):
                if self._private_digests and self._journal.copies.of_file(file).digest in self._private_digests:
                    return "copy"
                if withheld.get(file.version.blob) not in (None, "stashed"):
                    return "copy"
        return None
