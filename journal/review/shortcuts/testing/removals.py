"""Says whether a test, or an assertion, went together with the code that it tested."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from ..versions import Change
from .pairing import Pairing
from .suites import Function
from .tokens import Tokens, is_name

_WORD = re.compile(r"[A-Za-z_$][\w$]*+")
_DECLARED = re.compile(
    r"\b(?:def|class|function|fn|func(?: \([^)\n]*+\))?|struct|enum|trait|type|interface|const|static|mod|macro_rules!"
    r"|import|as) ++([\w$]++)"
    r"|(?<![\w$])([\w$]++)(?:\??:(?!:)| *+=(?![=>])|\([^()\n]*+\)[\w ,]*+\{)"
    r"|^[ \t]*+(?:public|protected|private)\b[^(=\n]*?\b(\w++)[(;]"
    r"|^[ \t]*+([A-Z]\w++)(?:[,({ ]|$)",
    re.MULTILINE,
)
_SHORT_TEXT = 10
_STRING = re.compile(r"""["'`]([^"'`\n]{4,200}+)["'`]""")


class Removals:
    """The names and texts that the change took out of the code under test."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing

    def explain(self, test: Function, tokens: Tokens | None = None) -> bool:
        """Say whether a test, or some tokens of it, names something that no longer exists."""
        if not self._names and not self._texts:
            return False
        own = {name for name, after in pairwise(test.tokens) if after in ("=", ":=")} - set(_members(test.tokens))
        used = test.tokens if tokens is None else tokens
        words = {token for token in used if is_name(token)} - own
        words |= {
            word
            for token in used
            if token[0] == '"'
            for word in _WORD.findall(token)
            if not word.islower() or "_" in word or len(word) + 1 == len(token)
        }
        if words & self._names or any(self._is_gone_text(token[1:]) for token in set(used) if token[0] == '"'):
            return True
        titles = (test.name, *test.scope.names, stem(test.change.file.old_path))
        return tokens is None and not self._plain_names.isdisjoint(map(_plain, titles))

    def _is_gone_text(self, text: str) -> bool:
        """Say whether a text was a string of the code, or several words of one."""
        return text in self._texts or (" " in text and len(text) > _SHORT_TEXT and text in self._joined_texts)

    @cached_property
    def _joined_texts(self) -> str:
        return "\0".join(self._texts)

    @cached_property
    def _plain_names(self) -> set[str]:
        return set(map(_plain, self._names)) - {""}

    @cached_property
    def _names(self) -> set[str]:
        """The names that removed lines declared, and that neither their file nor any added line or test still has."""
        names: set[str] = set()
        for change in self._shrunk:
            declared = {name for groups in _DECLARED.findall(_code(change)) for name in groups if name}
            names |= declared - set(_WORD.findall(_without_comments(change.new.text)))
            if change.file.new is None:
                names.add(stem(change.path))
        tests = {test.name for test in self._pairing.gone}
        return names - tests - set(_WORD.findall(self._added)) if names else names

    @cached_property
    def _texts(self) -> set[str]:
        texts: set[str] = set()
        for change in self._shrunk:
            texts |= set(_STRING.findall(_code(change))) - set(_STRING.findall(change.new.text))
        return texts - set(_STRING.findall(self._added))

    @cached_property
    def _shrunk(self) -> list[Change]:
        return [change for change in self._pairing.sources if change.family and change.old.spans]

    @cached_property
    def _added(self) -> str:
        return _without_comments("".join(change.new.changed_text for change in self._pairing.sources if change.family))


def _code(change: Change) -> str:
    """Return the removed lines of a file that are neither comments nor part of a Rust file's own tests."""
    old = change.old
    found = re.search(r"#\[(?:cfg\()?test\b", old.text) if change.family == "rust" else None
    end = old.text.count("\n", 0, found.start()) if found else len(old.lines)
    return _without_comments("\n".join(line for start, stop in old.spans for line in old.lines[start : min(stop, end)]))


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*+(?:#(?!\[)|//|/?\*).*", "", text)


def _members(tokens: Tokens) -> Iterator[str]:
    """Yield the names that are attributes or keyword arguments."""
    return (name for before, name in pairwise(tokens) if before in (".", "(", ","))


def stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _plain(name: str) -> str:
    return re.sub(r"^test|tests?$|[\W_]+", "", name.lower())
