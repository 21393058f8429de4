"""What must remain of pruned entries, for those that are kept to behave as before.

Each path keeps its last step, reduced to the version that it left. A path keeps whole steps as well, as far back
as a kept rollback or redo refers, and as far back as a view may.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..log.codec import Fields
from ..log.index import CLAIMING
from ..worktree.paths import parents

_SESSIONS = 200
"""How many wholly pruned sessions are remembered, in case they go on."""


def references(entries: Iterable[Fields]) -> Iterator[tuple[str, int]]:
    """The earlier steps that entries switch: their paths and numbers."""
    for entry in entries:
        yield from ((file["path"], switch[0]) for file in entry["files"] for switch in file.get("switches", ()))


def _cut_sessions(pruned: Sequence[Fields], kept: Sequence[Fields]) -> list[str]:
    """The sessions that lose work, the most lately active last."""
    cut = pruned[-1]["number"]
    names: list[str] = [name for entry in pruned for name in entry.get("sessions", ())]
    names += [entry["session"] for entry in pruned if "session" in entry and entry["files"]]
    claiming = (entry for entry in (*pruned, *kept) if entry["kind"] in CLAIMING and "session" in entry)
    names += [entry["session"] for entry in claiming if any(target <= cut for target in entry.get("targets", ()))]
    going_on = {entry["session"] for entry in kept if "session" in entry}
    newest = list(dict.fromkeys(reversed(names)))
    return [name for at, name in enumerate(newest) if at < _SESSIONS or name in going_on][::-1]


class PruneBase:
    def __init__(self, pruned: Sequence[Fields], kept: Sequence[Fields], is_viewed: Callable[[Fields], bool]) -> None:
        """`is_viewed` tells the entries whose old versions a view may still name."""
        self._cut: int = pruned[-1]["number"]
        self._whole_from: dict[str, int] = {}
        self._ended: set[str] = set()
        self._need(references(kept))
        remains: list[Fields] = []
        for entry in reversed(pruned):
            if is_viewed(entry):
                self._need((file["path"], entry["number"]) for file in entry["files"])
            if (remnant := self._reduce(entry))["files"] or not remains:
                remains.append(remnant)
        paths = {file["path"] for entry in (*remains, *kept) for file in entry["files"]}
        folders = {folder for entry in pruned for folder in entry.get("folders", ())}
        folders &= {folder for path in paths for folder in parents(path)}
        self.root: Fields = {
            "v": 1,
            **remains[0],
            "message": "The history up to here was pruned",
            **({"folders": sorted(folders)} if folders else {}),
            **({"sessions": sessions} if (sessions := _cut_sessions(pruned, kept)) else {}),
            "pruned": remains[:0:-1],
        }
        """The entry that stands for them all. It has the number of the last."""

    def _need(self, steps: Iterable[tuple[str, int]]) -> None:
        for path, number in steps:
            self._whole_from[path] = min(number, self._whole_from.get(path, number))

    def _has(self, path: str, number: int) -> bool:
        return number >= min(self._whole_from.get(path, self._cut + 1), self._cut + 1)

    def _reduce(self, entry: Fields) -> Fields:
        remnant: Fields = {"number": entry["number"], "time": entry["time"], "kind": "baseline"}
        files: list[Fields] = []
        for file in entry["files"]:
            if self._has(file["path"], entry["number"]):
                files.append(file)
                self._need(references([{"files": [file]}]))
                remnant |= {key: entry[key] for key in ("branch", "commit") if key in entry}
            elif file["path"] not in self._ended:
                self._ended.add(file["path"])
                files += [{"path": file["path"], "after": file["after"]}] if "after" in file else []
        return remnant | {"files": files}

    def suffice_for(self, entries: Iterable[Fields]) -> bool:
        return all(self._has(path, number) for path, number in references(entries))
