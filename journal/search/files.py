"""Which files a search covers: the journaled ones that are not secret, as the caller's transaction has them."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ..edits.base import EditBase
from ..errors import BetError, InvalidError, invalid, not_found
from ..globs import IgnoreRules
from ..history.secrecy import Secrecy
from ..model import File
from ..policy import PathPolicy
from ..record.tree_scan import TreeScan
from ..text.document import Document
from ..worktree.paths import inside, is_under, parents

_LISTING_SECONDS = 20
_MOST_GLOBS = 200
_CHOICE = re.compile(r"(?<!\\)\{([^{}]+)\}")
_COPIES = "since they seem to be moved or copied from secret or forgotten files"
_UNENTERED = {
    "unreadable": "since they could not be read",
    "unreached": "since listing the workspace took too long",
    "workspace": "since they are workspaces of their own",
}


class Searchable:
    def __init__(self, base: EditBase, arguments: Mapping[str, Any], unsearched: dict[str, list[str]]) -> None:
        """`unsearched` is given each path that should have been searched and was not, under the reason."""
        operation = base.operation
        self._base, self._operation, self._unsearched = base, operation, unsearched
        self._policy, self._secrecy = PathPolicy(operation), Secrecy(operation)
        self._top = operation.resolve(arguments["file"]) if "file" in arguments else ""
        self._glob = _Glob(arguments["glob"], operation.tree.root, self._top) if "glob" in arguments else None
        self._staged = operation.journal.staging.get(base.trx).steps if base.trx else {}
        self._scan: TreeScan | None = None

    def paths(self) -> list[str]:
        """List the files in order."""
        listed, named = self._listed()
        named = {path for path in named - listed | self._staged.keys() if is_under(path, self._top)}
        found = {path for path in listed - named if is_under(path, self._top)} | set(filter(self._is_there, named))
        paths = sorted(path for path in found if not self._is_secret(path))
        if self._top and not paths:
            self._explain_top()
        taken = [path for path in paths if not self._glob or self._glob.takes(path)]
        for path in sorted(found.union(filter(self._is_there, self._policy.withheld)).difference(paths)):
            is_wanted = is_under(path, self._top) and (not self._glob or self._glob.takes(path))
            if is_wanted and not self._secrecy.is_named(path):
                self._unsearched.setdefault(_COPIES, []).append(path)
        return taken

    def _is_secret(self, path: str) -> bool:
        names = {path}
        for _ in self._staged if path in self._staged else ():  # follow its staged moves back
            sources = {step.change.moved_from for name in names for step in self._staged.get(name, ())}
            if not (more := {name for name in sources if name} - names):
                break
            names |= more
        return any(self._policy.is_secret(name) or self._secrecy.holds(name) for name in names)

    def may_show(self, path: str, file: File) -> bool:
        """Make the dearer check, for a file that matches: it may be a secret one that was moved or copied just now."""
        if is_private := self._scan is not None and self._scan.looks_private(path, file):
            self._unsearched.setdefault(_COPIES, []).append(path)
        return not is_private

    def _listed(self) -> tuple[set[str], set[str]]:
        """Return the files that a scan lists, and the paths that are journaled whatever the ignore rules say."""
        operation = self._operation
        if not operation.tree.fs.persistent:
            return {path.removeprefix("/") for path, is_folder in operation.tree.walk("") if not is_folder}, set()
        scan = self._scan = TreeScan(operation, time.monotonic() + _LISTING_SECONDS)
        for path, folder in scan.listing.items():
            why = _UNENTERED.get(folder.closed or "")
            if why and (is_under(path[:-1], self._top) or is_under(self._top, path[:-1])):
                self._unsearched.setdefault(why, []).append(path or ".")
        listed = {path + name for path, folder in scan.listing.items() for name in folder.files}
        return listed, {*scan.tracked, *scan.old.followed, *operation.journal.paths(self._top)}

    def _is_there(self, path: str) -> bool:
        try:
            state = self._base.file_state(path) if path in self._staged else None
            return bool((state or self._operation.tree.file_state(path, read=False)).file) and not self._policy.skips(
                path
            )
        except BetError:
            return False

    def _explain_top(self) -> None:
        tree, top = self._operation.tree, self._top
        if nested := self._unsearched.get(_UNENTERED["workspace"]):
            message = f"{nested[0][:-1]} is a workspace of its own, so a search from {tree.root} leaves it out."
            raise InvalidError("outside_root", message, f"Search from there: --root {tree.absolute(nested[0][:-1])}.")
        if self._unsearched:
            return
        if not tree.finds(top) or top in self._staged:
            raise not_found(f"{top} does not exist in {tree.root}.", "Check the path, or leave it out to search all.")
        if not tree.is_folder(top) or tree.fs.names(tree.absolute(top)):
            raise invalid(
                f"{top} is not searched, since a search leaves out secret, ignored and dependency files.",
                "Read a file there by its name.",
            )

    def read(self, path: str) -> tuple[File, Document] | None:
        """Return a file and its text, unless it has none or cannot be searched."""
        file = self._file(path)
        if document := Document.of(file, self._operation.settings.encoding):
            return file and (file, document)
        if file and path == self._top:
            self._unsearched["since it is a binary file"] = [path]
        return None

    def _file(self, path: str) -> File | None:
        if path in self._staged:
            return self._base.file_state(path).file
        tree, most = self._operation.tree, self._policy.max_bytes
        try:
            found = tree.fs.stat(tree.absolute(path))
            if not (found and stat.S_ISREG(found.mode)):
                return None
            if found.size <= most:
                return File(tree.fs.read(tree.absolute(path)), found.mode)
            why = f"since they are over {most:,} bytes"
        except FileNotFoundError:
            return None
        except OSError:
            why = _UNENTERED["unreadable"]
        self._unsearched.setdefault(why, []).append(path)
        return None


class _Glob:
    """A pattern as in a `.gitignore`, which may also hold choices such as `{ts,tsx}`. A leading `!` inverts it."""

    def __init__(self, text: str, root: str, top: str) -> None:
        self._top, self._is_inverted = top, text.startswith("!")
        text = text.removeprefix("!").replace(os.sep, "/")
        text = f"/{within}" if os.path.isabs(text) and (within := inside(root, text)) else re.sub(r"^\./", "/", text)
        # A bracket may be part of a name, as in `app/[id]`, and a comma may part several globs.
        parts = map(str.strip, re.split(r",(?![^{]*\})", text))
        globs = list(dict.fromkeys([text, re.sub(r"(?<!\\)\[", r"\\[", text), *parts]))
        for glob in globs:
            if choice := _CHOICE.search(glob):
                globs += (glob[: choice.start()] + one + glob[choice.end() :] for one in choice[1].split(","))
            if len(globs) > _MOST_GLOBS or len(glob) > 1000:
                raise InvalidError("too_large", "The glob is too long, or has too many choices.", "Give a simpler one.")
        self._rules = IgnoreRules("\n".join(re.sub(r"^[#!]", r"\\\g<0>", glob) for glob in globs))

    def takes(self, path: str) -> bool:
        return any(self._verdicts(path)) != self._is_inverted

    def _verdicts(self, path: str) -> Iterator[bool | None]:
        """Try the file and each folder above it, from the root and from the folder that is searched."""
        for name in {path, path.removeprefix(f"{self._top}/")}:
            yield self._rules.ignores(name, False)
            yield from (self._rules.ignores(folder, True) for folder in parents(name))
