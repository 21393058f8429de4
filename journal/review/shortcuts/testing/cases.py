"""Lists the cases of a parametrised or table-driven test."""

from __future__ import annotations

from .suites import Function
from .tokens import Tokens, chain, outer, split

_LISTS = ("parametrize", "expand", "CsvSource", "ValueSource")
_SINGLE = ("case", "test_case")


def cases_of(test: Function) -> list[Tokens]:
    """List the cases that are written out in a test or in its attributes. A table that is kept elsewhere has none."""
    found: list[Tokens] = []
    for link in (link for tokens in test.attribute_tokens for link in chain(tokens)):
        if link.name in _LISTS:
            tables = (given[2:] if given[1:2] == ("=",) else given for given in (link.arguments or ())[:2])
            found += [*(_rows(table) for table in tables if table[:1] in (("[",), ("(",), ("{",))), []][-2:][0]
        elif link.name in _SINGLE:
            found.append(tuple(token for given in link.arguments or () for token in given))
    if test.version.family == "script":
        for link in chain(test.code.of(test.node.child_by_field_name("function"))):
            found += _rows(link.arguments[0]) if link.name in ("each", "for") and link.arguments else []
    elif test.version.family == "go" and "range" in test.tokens and "struct" in test.tokens:
        rest = test.tokens[test.tokens.index("struct") + 1 :]
        ends = [at + 1 for at, token in outer(rest) if token == "}"]  # of the fields, then of the rows
        found += _rows(rest[ends[0] : ends[1]]) if len(ends) > 1 and rest[ends[0]] == "{" else []
    return found


def _rows(table: Tokens) -> list[Tokens]:
    return split(table[1:-1]) if sum(1 for _ in outer(table)) == 2 else []
