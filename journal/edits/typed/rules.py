"""What a declaration must satisfy in itself, before any file is looked at."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...model import DECLARABLE
from .kinds import Kind

_CITATION = re.compile(
    r"""[a-z]+://\S | [\w.-]/[\w./-]*\.\w | (?:^|\s)(?:\.{0,2}/\w|\w+/\w+/\w) | \b[\w-]{2,}+\.[a-z][a-z0-9]{0,5}\b
    | \b(?:docs?|specs?|src|tests?)/\w | \#\d | §\s?\w | (?-i:\b[A-Z]{2,}-\d|\bREADME\b)
    | \b(?:rfc|adr|pep|issue|ticket|pr|section|chapter|clause)s?[\s:\#-]{0,3}(?:\d|["'“`]|(?-i:[A-Z]))""",
    re.IGNORECASE | re.VERBOSE,
)
_TEST_FOLDER = re.compile(r"(?:.*[._-])?_*(?:tests?|specs?|testdata|e2e|mocks|fixtures)_*", re.IGNORECASE)
_TEST_FILE = re.compile(
    r"(?i:(?:.*[._-])?(?:tests?|spec|cy|conftest)(?:[._-].*)?)|.*(?:Tests?|Spec|IT)\.\w+|Test[A-Z].*"
)


class Caution(NamedTuple):
    code: str
    text: str


def is_test_path(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_FILE.fullmatch(name)) or any(map(_TEST_FOLDER.fullmatch, folders))


def _stance(kind: Kind, arguments: Mapping[str, Any]) -> str | None:
    row = kind.row(arguments.get("target"))
    return dict(zip(DECLARABLE["provenance"], row, strict=True)).get(arguments.get("provenance", ""))


def broken(kind: Kind, arguments: Mapping[str, Any]) -> Iterator[str]:
    """Every rule that the arguments break."""
    for name, what in (("target_file", "the file to change"), ("edits", "at least one edit")):
        if not arguments.get(name):
            yield f"`{name}` is missing. Give {what}."
    if not arguments.get("rationale", "").strip():
        yield "`rationale` is missing or blank. Say why the change is needed."
    target, tests = arguments.get("target"), arguments.get("test_files")
    for name, choices in DECLARABLE.items():
        if arguments.get(name) not in choices and not (name == "target" and kind.workflow):
            fault = f"cannot be {arguments[name][:40]!r}" if name in arguments else "is missing"
            yield f"`{name}` {fault}. Use one of: {', '.join(choices)}."
    if kind.workflow and target:
        yield f"{kind.tool} is for prose, and takes no `target`. Leave it out."
    if tests and (kind.workflow or target == "test"):
        yield f"{kind.tool if kind.workflow else 'An edit of a test'} owes no tests. Leave `test_files` empty."
    if kind.tests and target == "prod" and not tests:
        yield "`test_files` is empty. Name at least one file that will test this change; it need not exist yet."
    if _stance(kind, arguments) == "reject":
        what = "A test's expected values" if kind.tests else kind.tool
        way = "ask the user or find a spec" if kind.tests else "confirm it first, or write it down with edit_proposal"
        yield f"{what} cannot rest on {arguments['provenance']}: {way}."


def cautions(kind: Kind, arguments: Mapping[str, Any], path: str) -> Iterator[Caution]:
    """For a declaration that breaks no rule. `path` is its target file."""
    if kind.high_impact:
        yield Caution("high_impact", f"{kind.tool} comes first in the review. Tell the user about this change.")
    if _stance(kind, arguments) == "warn" and kind.tests:
        yield Caution("weak_provenance", "Expected values that were observed only repeat what the code does today.")
    elif _stance(kind, arguments) == "warn":
        yield Caution("weak_provenance", "This rests on inference. Check it, or word it as an inference.")
    if arguments["provenance"] == "accepted_artifact" and not _CITATION.search(arguments["rationale"][:10_000]):
        yield Caution("no_citation", "The rationale cites no artifact. Name its path, URL, section, issue, RFC or ADR.")
    if not kind.workflow and is_test_path(path) != (arguments["target"] == "test"):
        looks = "a test" if is_test_path(path) else "production code"
        yield Caution("target_mismatch", f"`target` is {arguments['target']}, but {path} looks like {looks}.")
