"""Keeping secrets out of a review or export: the content of secret files, and any text that quotes it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from .. import secrets
from ..model import File, Unnumbered
from ..operation import Operation
from ..results import Entry
from ..settings import Settings
from ..text.document import Document, text_of
from ..text.phrases import Phrases
from .secrecy import Secrecy

T = TypeVar("T")
_Role = Literal["text", "name", "own"]

_OWN = frozenset("id kind session suspects trx fingerprint blob digest commit".split())
"""Fields that hold bet's own words and ids, as do those of a `Literal` type."""
_NAMES = re.compile(r"(?:\w+_)?(?:path|file|folder)s?|moved_from|moves|workspace|hint|diffs|target_states")
"""Fields that hold paths, or commands of bet's with paths in them. An undo needs those as they are."""
_SCALARS = (int, float, type(None), datetime, timedelta, range, Unnumbered)


class Masker:
    """Masks secrets in results. Use it within one operation, since it reads the secret files only once."""

    def __init__(self, operation: Operation, settings: Settings | None = None, *, traced: bool = True) -> None:
        """Without `traced`, it knows only the secret files that are at the root or have private copies."""
        self._journal, self._encoding = operation.journal, operation.encoding
        self._secrecy = Secrecy(operation, settings, traced=traced)
        self._texts: dict[str, str] = {}

    def hides(self, path: str) -> bool:
        return self._secrecy.holds(path)

    def result(self, value: T) -> T:
        """Return a result with every string and every `Document` in it masked, at any depth.

        A field is masked unless `_OWN` or `_NAMES` says otherwise, so a new one needs no thought. A value of a type
        that cannot be looked into raises `TypeError`, rather than pass unmasked.
        """
        return self._masked(value, "text")

    def entry(self, entry: Entry) -> Entry:
        return self.result(replace(entry, prompt=None))

    def text(self, text: str) -> str:
        """Mask a prompt, command or message. It may have been shortened in the middle of a secret."""
        if text not in self._texts:
            self._texts[text] = secrets.covered(text, [*self._values.spans(text, cut=True), *secrets.token_like(text)])
        return self._texts[text]

    def name(self, path: str) -> str:
        """Return a path as results show it."""
        return path

    def document(self, document: Document) -> Document:
        """Mask a file's lines, each of which keeps its number."""
        return document.edited(lambda text: secrets.covered(text, self._in_code(text), keep_lines=True))

    def reveals(self, before: File | None, after: File | None) -> bool:
        """Say whether a change adds text from a secret file."""
        texts = (_text(file, self._encoding) if file else "" for file in (before, after))
        old, new = ({text[start:end] for start, end in self._values.spans(text)} for text in texts)
        return bool(new - old)

    def _in_code(self, text: str) -> list[secrets.Span]:
        return self._values.spans(text)

    @cached_property
    def _values(self) -> Phrases:
        if not (texts := {_text(file, self._encoding) for file in self._secrecy.contents()}):
            return Phrases(())
        from .secret_values import revealing

        return Phrases(revealing(texts, lambda value: value.strip("./") in self._project_names))

    @cached_property
    def _project_names(self) -> set[str]:
        """Each way in which a setting may name a file or folder: `src/app/main.py` gives `app` and `app.main` too."""
        names: set[str] = set()
        for path in self._journal.paths():
            parts = path.split("/")[-6:]
            runs = ("/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
            names.update(name for run in runs for name in (run, run.rsplit(".", 1)[0].replace("/", ".")))
        return names

    def _masked(self, value: Any, role: _Role) -> Any:
        if isinstance(value, _SCALARS):
            return value
        if isinstance(value, str):
            return self.text(value) if role == "text" else self.name(value) if role == "name" else value
        if isinstance(value, Document):
            return self.document(value)
        kind = cast("Any", type(value))
        if is_dataclass(value) or hasattr(value, "_fields"):
            changed = {name: self._masked(getattr(value, name), inner) for name, inner in _roles(kind)}
            return replace(cast("Any", value), **changed) if is_dataclass(value) else value._replace(**changed)
        if isinstance(value, Mapping):
            items = cast("Mapping[Any, Any]", value).items()
            return {self._masked(key, role): self._masked(item, role) for key, item in items}
        if isinstance(value, tuple | list | set | frozenset):
            return kind([self._masked(item, role) for item in cast("Iterable[Any]", value)])
        raise TypeError(f"A {kind.__name__} cannot be masked, so it must not be part of a result that is shown.")


@cache
def _roles(kind: type[Any]) -> list[tuple[str, _Role]]:
    """List the fields of a dataclass or named tuple that may hold text, and say what kind of text."""
    try:
        hints = get_type_hints(kind)
    except NameError:  # a type that is imported only for the checker
        hints = {}
    names: Iterable[str] = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
    return [
        (name, "own" if name in _OWN else "name" if _NAMES.fullmatch(name) else "text")
        for name in names
        if not _is_fixed(hints.get(name, str))
    ]


def _is_fixed(hint: Any) -> bool:
    """Say whether a type allows only numbers, times and words that the code spells out."""
    if get_origin(hint) is Literal or hint is ...:
        return True
    if get_args(hint):
        return all(map(_is_fixed, get_args(hint)))
    return isinstance(hint, type) and issubclass(hint, _SCALARS)


def _text(file: File, encoding: str | None) -> str:
    """Decode a secret file. Without its NULs, UTF-16 that lacks a byte order mark is text too."""
    return text_of(file, encoding) or text_of(replace(file, data=file.data.replace(b"\0", b"")), encoding) or ""
