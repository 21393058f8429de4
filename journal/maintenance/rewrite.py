"""Replacing everything in a store with what is to stay, while edits go on. `gc` and `forget` both end here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..context import Operation
from ..errors import WriteError
from ..log.codec import with_remnants
from ..store.graph import Commit, Walk, chain, flat_tree, link
from ..store.refs import JOURNAL
from ..store.repack import Repacker

if TYPE_CHECKING:
    from ..engine import Engine

Refs = Mapping[str, str]
REMNANTS = "refs/remnants"
"""Keeps stock git from pruning the blobs that only the remnants of pruned entries name."""
PATIENCE = 600.0
"""How long a command waits for another repack to end."""
_TRIES = 4
_ROUNDS = 8
_FEW = 100
"""After a round with no more objects than this, little can be left to do under the lock."""


class ConcurrentUpdate(Exception):
    """Something was done meanwhile that a revision did not reckon with."""


class HistoryFilter(Protocol):
    commits: list[Commit]
    """What the journal is to be, up to the tip that the revision was made from."""
    reindex: bool

    def later(self, commits: list[Commit]) -> list[Commit]:
        """What is to become of entries made since."""
        ...

    def ref(self, name: str, target: str) -> str | None:
        """What another ref is to point to. None drops it."""
        ...

    def before_install(self, operation: Operation) -> None:
        """Called under the lock, just before the revision takes effect."""
        ...


R = TypeVar("R", bound=HistoryFilter)


def read_refs(operation: Operation) -> Refs:
    refs = operation.store.refs
    return {name: target for name in refs.all() if name != REMNANTS and (target := refs.get(name))}


class Rewrite:
    """The refs that a revision comes to, and the objects that they need."""

    def __init__(self, repacker: Repacker, revision: HistoryFilter, refs: Refs) -> None:
        self._repacker, self._filter, self._refs = repacker, revision, refs
        self._tip = link(revision.commits, None, repacker.add)
        self._others = {name: revision.ref(name, target) for name, target in refs.items() if name != JOURNAL}
        self._remnants = _remnants(repacker, revision.commits[0]) if revision.commits else None
        self._packed = 0
        self.walk = Walk(repacker.read)
        self._follow()

    def _follow(self) -> None:
        for target in filter(None, (self._tip, self._remnants, *self._others.values())):
            self.walk.follow(target)

    def build(self) -> int:
        """Pack and index what is not yet. Gives the number of objects that took."""
        fresh = dict(islice(self.walk.lines.items(), self._packed, None))
        self._repacker.build(fresh)
        self._packed += len(fresh)
        if self._filter.reindex:
            self._repacker.build_index(self._tip)
        return len(fresh)

    def catch_up(self, refs: Refs) -> None:
        """Take in what was done since the refs were last read."""
        revision, old, known = self._filter, self._refs, self._refs.get(JOURNAL)
        later = chain(self._repacker.read, refs.get(JOURNAL), known)
        if refs.get(JOURNAL) != known and (not later or later[0].parent != known):
            raise ConcurrentUpdate
        self._tip = link(revision.later(later), self._tip, self._repacker.add)
        self._others = {
            name: self._others[name] if old.get(name) == target else revision.ref(name, target)
            for name, target in refs.items()
            if name != JOURNAL
        }
        self._refs = refs
        self._follow()

    def finish(self, operation: Operation) -> None:
        """Catch up for the last time, and put it all in place. Needs the lock."""
        repacker = self._repacker
        self.catch_up(refs := read_refs(operation))
        self.build()
        self._filter.before_install(operation)
        repacker.install("generation")
        wanted = {**self._others, REMNANTS: self._remnants, JOURNAL: self._tip}
        repacker.point({name: target for name, target in wanted.items() if target is None or target != refs.get(name)})
        repacker.remove_the_rest()


def _remnants(repacker: Repacker, root: Commit) -> str | None:
    files = [file for entry in with_remnants(root.fields) for file in entry["files"]]
    blobs = {file[side]["blob"] for file in files for side in ("before", "base") if side in file}
    return repacker.add(flat_tree(blobs)) if blobs else None


def rewrite(engine: Engine, repacker: Repacker, revise: Callable[[Refs], R]) -> R:
    """Whenever this is killed, every ref is as it was or as it is to be, and has all its objects."""
    for _ in range(_TRIES):
        revision = revise(refs := engine.run(read_refs, "undo"))
        try:
            draft = Rewrite(repacker, revision, refs)
            for _ in range(_ROUNDS):
                if draft.build() <= _FEW:
                    break
                draft.catch_up(engine.run(read_refs, "undo"))
            engine.run(draft.finish, "undo")
        except ConcurrentUpdate:
            continue
        finally:
            repacker.clear()
        return revision
    raise WriteError(
        "busy", "Others keep using the very history that was to be removed.", "Try again once they have finished."
    )
