"""The rules for a declaration, and the check that a plan does what its declaration says."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ... import syntax
from ...errors import BetError, InvalidError, invalid
from ...history.select import STEP_KINDS
from ...log.reader import Query
from ...model import DECLARABLE, Declaration, File, entry_id, listing
from ...plan import Plan, Write
from ...text.document import text_of
from ..base import EditBase
from ..request import Checked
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
MOST_OTHER_FILES = 32
_ATTEMPTS = 5
_INSTRUCTIONS = ("agents.md", "claude.md", "gemini.md", "copilot-instructions.md")


class Caution(NamedTuple):
    code: str
    text: str


def is_test_path(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_FILE.fullmatch(name)) or any(map(_TEST_FOLDER.fullmatch, folders))


def _verdict(kind: Kind, arguments: Mapping[str, Any]) -> str | None:
    row = kind.row(arguments.get("target"))
    return dict(zip(DECLARABLE["provenance"], row, strict=True)).get(arguments.get("provenance", ""))


def violations(kind: Kind, arguments: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each rule that the arguments break."""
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
    if _verdict(kind, arguments) == "reject":
        what = "A test's expected values" if kind.tests else kind.tool
        way = "ask the user or find a spec" if kind.tests else "confirm it first, or write it down with edit_proposal"
        yield f"{what} cannot rest on {arguments['provenance']}: {way}."


def _cautions(kind: Kind, arguments: Mapping[str, Any], path: str) -> Iterator[Caution]:
    """Yield the warnings for a declaration that breaks no rule. `path` is its target file."""
    if kind.high_impact:
        yield Caution("high_impact", f"{kind.tool} comes first in the review. Tell the user about this change.")
    if _verdict(kind, arguments) == "warn" and kind.tests:
        yield Caution("weak_provenance", "Expected values that were observed only repeat what the code does today.")
    elif _verdict(kind, arguments) == "warn":
        yield Caution("weak_provenance", "This rests on inference. Check it, or word it as an inference.")
    if arguments["provenance"] == "accepted_artifact" and not _CITATION.search(arguments["rationale"][:10_000]):
        yield Caution("no_citation", "The rationale cites no artifact. Name its path, URL, section, issue, RFC or ADR.")
    if not kind.workflow and is_test_path(path) != (arguments["target"] == "test"):
        looks = "a test" if is_test_path(path) else "production code"
        yield Caution("target_mismatch", f"`target` is {arguments['target']}, but {path} looks like {looks}.")


def rejection(kind: Kind, reasons: Sequence[str]) -> InvalidError:
    return InvalidError(
        "rejected",
        f"{kind.tool} was rejected, and nothing changed:" + "".join(f"\n  - {reason}" for reason in reasons),
        "Correct each of these, or choose the kind that fits. If none does, stop and ask the user.",
    )


def check_declaration(kind: Kind, arguments: Mapping[str, Any], base: EditBase, plan: Plan) -> Checked:
    """Reject a plan with every reason at once, or else return its declaration and warnings."""
    reasons, cautions = list(violations(kind, arguments)), list[Caution]()
    name = base.address(arguments["target_file"]).name
    path, link = base.resolve(name), base.resolve(name, follow=False)
    tests: list[str] = []
    for test in arguments.get("test_files", ()):
        try:
            tests.append(_test_path(base, test))
        except BetError as error:
            reasons.append(f"In `test_files`: {error.message}")
    others = [write.path for write in plan.writes if (write.change.moved_from or write.path) not in (path, link)]
    if others and kind.one_file:
        reasons.append(f"{kind.tool} may change only `target_file`, not {listing(others, 3)}. Declare each by itself.")
    elif len(others) > MOST_OTHER_FILES:
        reasons.append(f"That is {len(others)} files beside `target_file`, and {MOST_OTHER_FILES} is the most.")
    sources = {write.path: write.before.file for write in plan.writes}
    moved = {write.change.moved_from for write in plan.writes}
    for write in plan.writes if kind.workflow or kind.name == "cosmetic" else ():
        if write.path not in moved:
            for fault in _code_changes(kind, base, write, sources[write.change.moved_from or write.path]):
                if isinstance(fault, Caution):
                    cautions.append(fault)
                else:
                    reasons.append(fault)
    if reasons:
        raise rejection(kind, reasons)
    cautions = [*_cautions(kind, arguments, path), *cautions]
    if arguments["execution_state"] == "repeating_failure" and not kind.workflow:
        cautions.append(Caution("repeating_failure", _attempts(base, path)))
    declaration = Declaration(
        kind=kind.name,
        target_file=path,
        **{key: arguments[key] for key in ("rationale", "risk_level", "provenance", "execution_state")},
        target=arguments.get("target"),
        test_files=tuple(dict.fromkeys(tests)),
        files=tuple(write.path for write in plan.writes),
        warnings=tuple(dict.fromkeys(caution.code for caution in cautions)),
    )
    return Checked((declaration,), tuple(f"{caution.code}: {caution.text}" for caution in cautions))


def _code_changes(kind: Kind, base: EditBase, write: Write, before: File | None) -> Iterator[str | Caution]:
    """Check a write of a kind that may not change code. Yields each reason to reject the write, and each caution."""
    path, origin = write.path, write.change.moved_from or write.path
    if path.rpartition("/")[2].lower() in _INSTRUCTIONS:
        yield Caution("policy_file", f"{path} instructs agents. Changing their rules is edit_policy_change.")
    if kind.workflow and syntax.is_prose(path) and syntax.is_prose(origin):
        return
    old, new = _text(base, before), _text(base, write.after)
    same = None if old is None or new is None else syntax.same_code(origin, old, new, ignore_docstrings=kind.workflow)
    is_code = (syntax.has_language(name, "") and not syntax.is_prose(name) for name in (origin, path))
    if (origin != path or not write.after) and any(is_code):
        yield f"Moving or removing {origin} changes what code can find, which {kind.tool} may not do."
    elif same is None:
        what = "code" if kind.workflow else "syntax tree"
        yield Caution("not_checked", f"bet cannot parse {path}, so it was not checked that its {what} stays.")
    elif not same and kind.workflow:
        yield f"This changes code in {path}. {kind.tool} is for prose, comments and docstrings."
    elif not same:
        yield f"This changes the syntax tree of {path}, so it is not cosmetic."


def _text(base: EditBase, file: File | None) -> str | None:
    if file is None:
        return ""
    return text_of(file, base.operation.settings.encoding) if len(file.data) <= syntax.MAX_BYTES else None


def _test_path(base: EditBase, name: str) -> str:
    """Resolve a name in `test_files`. As in pytest, `::` and a test's name may follow the file."""
    if not name.strip():
        raise invalid("a name is blank.", "Give a path.")
    path = base.resolve(name.partition("::")[0])
    if base.operation.tree.is_folder(path):
        raise invalid(f"{path} is a folder, not a file.", "Give a path.")
    return path


def _attempts(base: EditBase, path: str) -> str:
    """Describe the session's recent attempts on a file, and how to undo them."""
    operation = base.operation
    query = Query(kinds=STEP_KINDS, session=operation.session, paths=[path], in_force=True)
    entries = operation.journal.entries(query, _ATTEMPTS, changes=False)
    advice = "Before another fix, write down what you know with edit_observation."
    if not entries:
        return f"This session has no earlier attempt on {path} in force. {advice}"
    attempts = "; ".join(f"{entry_id(r.number)} {r.tool or r.kind} {(r.message or '')[:80]!r}" for r in entries)
    ids = " ".join(entry_id(entry.number) for entry in entries)
    first = "undo this edit, then " if not base.trx else f"abort {base.trx}, then "
    return (
        f"Recent attempts on {path}: {attempts}. To return to before them, {first}call be-trx rollback with "
        f'id="{ids}" (`bet rollback {ids}`). {advice}'
    )
