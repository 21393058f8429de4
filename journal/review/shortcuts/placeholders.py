"""The check for placeholders: comments that stand in for code, and functions that are only stubs."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from ...edits.typed.validate import is_test_path
from ...model import shorten
from ...syntax.elision import Elision, Revision, new_elisions
from .handlers import statements_of
from .model import Shortcut
from .sites import Place, Side, Site, is_handwritten, paired
from .versions import Change, descendants, named_children

if TYPE_CHECKING:
    from tree_sitter import Node

Body = Literal["real", "unfinished", "refuses", "empty", "other"]
"""What a function's body is:

real        It does some work.
unfinished  It says that it is yet to be written, as `todo!()` does, or a TODO comment beside a dummy result.
refuses     It only raises "not implemented", which is also how an abstract method is written.
empty       It is `pass`, `...` or `{}`, and no comment says why.
other       It is a constant, or a no-op or a refusal with a reason.
"""

_MAY_BE_STUB = re.compile(
    r"(?:^|:)[ \t]*+(?:pass|\.\.\.)[ \t]*+(?:#|$)|\{\s*+\}[;,]?$|(?i:todo|fixme|implement|placeholder|stub)",
    re.MULTILINE,
)
_REFUSAL = re.compile(
    r"(?:raise |throw (?:new )?|return (?:[\w\"{}]++, ){0,3})?(NotImplemented\w*+|\w*(?:Error|Exception)|panic!?|todo!"
    r"|unimplemented!|errors\.New|fmt\.Errorf|(?=[\"'`]))(.*+)",
    re.DOTALL,
)
_UNWRITTEN = re.compile(
    r"""(?:raise NotImplementedError|(?:todo|unimplemented)!)(?:\(\))?;?|(?:raise|throw new|panic!?|todo!) ?\w*+"""
    r"""\(["'`](?i:todo|not (?:yet )?implemented(?: yet)?)\W*+"""
)
_ALREADY_STUB = r"\b(?:raise|throw|panic|todo|unimplemented|unreachable|pass|assert|NotImplemented)\b|^\W*+$"
_NOT_YET = re.compile(r"(?i)\b(?:todo|fixme|tbd|implement (?:me|this)|stub|placeholder|yet|later|coming soon)\b")
_NOT_IMPLEMENTED = re.compile(r"(?i)\b(?:not (?:yet )?|un)implemented\b|\btodo\b|\bimplement me\b")
_BY_DESIGN = re.compile(
    r"(?i)subclass|overrid|abstract|derived|child class|must|should|support|deprecat|no-?op|\bfor\b"
)
_TODO_COMMENT = re.compile(
    r"(?im)\b(?:todo|fixme)\b(?:\([^)\n]*+\))?\W*+(?:$|(?:\w++ ){0,2}?(?:implement(?:ation)?|fill|finish|stub)\b"
    r"|(?:\w++ ){0,3}?(?:real|actual)\b)|^\W*+(?:placeholder|stub(?:bed)?)(?: implementation| for now|\W*+$)"
    r"|\b(?:not (?:yet )?|to be )implemented\W*+(?:yet\W*+)?$|\bimplement (?:me|this|later)\b"
    r"|\bin a real implementation"
)
_DUMMY = re.compile(
    r"(?:return\b)?(?:[\s,;(){}\[\]]|None|null|nil|undefined|[tT]rue|[fF]alse|-?[\d.]++|\"[^\"]*+\"|'[^']*+'|pass|Ok"
    r"|Promise\.resolve|(?:Vec|String)::new|Default::default|vec!|Optional\.empty|Collections\.empty\w++|List\.of"
    r"|new \w++<>)*+"
)
_ABSTRACT = re.compile(r"Base|Abstract|abstract|Mixin|Interface|Protocol|ABC|Unimplemented|\btrait |\binterface ")
_DOUBLE = re.compile(r"(?i:mock|fake|stub|dummy|no_?op)|Null[A-Z]|\b[nN]op")
_NOT_CONCRETE = re.compile(r"abstract|overload|[dD]eprecated|singledispatch|hookspec|#\[cfg|#\[test")
_SAMPLES = re.compile(r"(?:^|/)(?:docs?|examples?|samples?|templates?|bench\w*|stubs?|typings)/|\.pyi$|\.d\.ts$")
_OWNERS = (
    "class_definition class_declaration abstract_class_declaration class interface_declaration enum_declaration "
    "record_declaration object_creation_expression object impl_item trait_item"
)


@dataclass(frozen=True, eq=False)
class _Function(Site):
    place: Place
    owner: Node | None
    """The class or the like that the function is a method of."""
    owner_name: str
    body: Body


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    """Yield a finding for each new elision comment, and for each new stub that holds no such comment."""
    elided: dict[str, list[int]] = {}
    for elision in _new_elisions(changes):
        elided.setdefault(elision.path, []).append(elision.line)
        message = f"A comment stands in for code: `{shorten(elision.text, 60)}`."
        yield Shortcut("placeholder", elision.path, elision.line, message)
    classes, stubbed = _Classes(changes), dict[str, list[range]]()
    for new, old in paired(changes, _may_have, _functions, lambda function: function.body not in ("real", "other")):
        path, last = new.side.change.path, new.side.version.last_line(new.place.node)
        lines = elided.get(path, [])
        if bisect_right(lines, new.line) == bisect_right(lines, last) and (message := _judge(new, old, classes)):
            stubbed.setdefault(path, []).append(range(new.line, last + 1))
            yield Shortcut("placeholder", path, new.line, message)
    for change in filter(is_handwritten, changes):
        named = {line for lines in stubbed.get(change.path, ()) for line in lines}.union(elided.get(change.path, ()))
        for line in _stubbed_lines(change):
            if line not in named:
                message = f"Code was replaced by `{shorten(change.new.lines[line - 1].strip(), 60)}`."
                yield Shortcut("placeholder", change.path, line, message)


def _stubbed_lines(change: Change) -> Iterator[int]:
    """Yield each line that only says that something is missing, and is all that is left of some code."""
    for block in change.file.blocks if change.family and not is_test_path(change.path) else ():
        text = change.new.lines[block.new].strip()[:200] if block.added == 1 and block.removed else ""
        code, *comment = re.split(r"#|//", text, maxsplit=1)
        is_refusal = _UNWRITTEN.fullmatch(code.strip()) and not change.new.is_prose(block.new + 1)
        if is_refusal or (comment and _DUMMY.fullmatch(code) and _TODO_COMMENT.search(comment[0])):
            removed = (n + 1 for n in range(*block.span) if _is_code(change.old.lines[n]))
            olds = [change.old.lines[n - 1] for n in removed if not change.old.is_prose(n)]
            if any(old.strip() != code.strip() and not re.search(_ALREADY_STUB, old) for old in olds):
                yield block.new + 1


def _new_elisions(changes: Sequence[Change]) -> list[Elision]:
    """List the elisions that took the place of code, and outside samples also those that were only added."""
    own = [Revision(c.path, c.old.lines, c.new.lines, c.file.blocks) for c in changes if is_handwritten(c)]
    found = (each for each in new_elisions(own) if each.is_sure and (each.replaced or not _SAMPLES.search(each.path)))
    return sorted(found)


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "/", "*"))


def _may_have(side: Side) -> bool:
    if side.is_test(1):
        return False
    lines = side.version.lines
    edges = (lines[start - 1 : start + 1] for start, end in side.runs if start == end)
    was_emptied = any(re.search(r"\{\s*+\}|\bpass$", "".join(pair)) for pair in edges)
    return was_emptied or bool(_MAY_BE_STUB.search(side.version.changed_text))


def _functions(side: Side) -> Iterator[_Function]:
    """Yield the named functions that a change touches."""
    language, path = side.version.language, side.change.path
    for place in side.places({*language.functions.split(), *language.lambdas.split()}):
        name = side.name(place.node, place.parent.node) if place.parent else ""
        if name and place.node.child_by_field_name("body"):
            owner, body = _owner(place), _body(side, place.node)
            owner_name = side.field(owner, "name") or side.field(owner, "type")
            owner_name = owner_name or "".join(re.findall(r"\w+", side.field(place.node, "receiver"))[1:2])
            keys = (
                (path, owner_name, name, body, "".join(side.field(place.node, "parameters").split())),
                (owner_name, name, body),
                (path, owner_name, name),
                (name, body),
                (path, side.run_at(place.node), body),
            )
            yield _Function(side, side.version.line(place.node), keys, place, owner, owner_name, body)


def _owner(place: Place) -> Node | None:
    outer = place.parent
    for _ in range(3):
        if outer and outer.node.type in _OWNERS.split():
            return outer.node
        outer = outer and outer.parent
    return None


def _body(side: Side, function: Node) -> Body:
    statements = statements_of(function.child_by_field_name("body"))
    has_docstring = side.change.family == "python" and statements and named_children(statements[0])
    docstring = side.source(statements.pop(0)) if has_docstring and has_docstring[0].type == "string" else ""
    if len(statements) > 1:
        return "real"
    code = side.source(statements[0]) if statements else ""
    refusal = _REFUSAL.fullmatch(code) if not code.startswith(("return '", 'return "', "return `")) else None
    if not refusal and not _DUMMY.fullmatch(code):
        return "real"
    comments = "\n".join(side.source(node) for node in descendants(function) if node.type.endswith("comment"))
    if _TODO_COMMENT.search(f"{comments}\n{docstring}") and not _BY_DESIGN.search(re.sub(r"\bfor\b", "", comments)):
        return "unfinished"
    if not refusal:
        is_empty = code in ("pass", "...") or not (code or docstring)
        return (
            "empty"
            if is_empty and not comments and not re.search(r"(?i)no-?op|nothing|overrid", docstring)
            else "other"
        )
    kind, reason = refusal[1], refusal[2].strip("();\"'` \n\t")
    if not kind.startswith(("NotImplemented", "todo", "unimplemented")) and not _NOT_IMPLEMENTED.search(reason):
        return "other"
    if kind == "todo!" or _NOT_YET.search(reason):
        return "unfinished"
    has_reason = reason and (not _NOT_IMPLEMENTED.search(reason) or _BY_DESIGN.search(reason))
    is_explained = re.search(r"(?i)subclass|overrid|abstract|support", f"{comments}\n{docstring}")
    return "other" if has_reason or is_explained or code == "return NotImplemented" else "refuses"


class _Classes:
    """What the changed files tell of which classes are meant to be extended."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes = changes
        self._known: dict[tuple[str, int], bool] = {}

    @cached_property
    def _extended(self) -> set[str]:
        pattern = r"\bclass \w++\(([^()]*+)\)|\bextends ([\w.]++)"
        lists = (found for change in self._changes if change.family for found in re.findall(pattern, change.new.text))
        return {name for found in lists for name in re.findall(r"\w+", " ".join(found))}

    def is_abstract(self, function: _Function) -> bool:
        """Say whether a method's class is a base class: by its heading, its subclasses, or its other stubs."""
        side, owner = function.side, function.owner
        if owner is None:
            return bool(_ABSTRACT.search(function.owner_name))
        if (key := (side.change.path, owner.start_byte)) not in self._known:
            source, body = side.source(owner), owner.child_by_field_name("body") or owner
            heading = source[: body.start_byte - owner.start_byte].partition(" for ")[0]
            heading = re.sub(r"\b(?:extends|implements|impl)\b.*|\((?![^)]*(?:ABC|Protocol|Interface)).*", "", heading)
            is_base = _ABSTRACT.search(heading) or function.owner_name in self._extended
            self._known[key] = bool(is_base or re.search(r"@(?:abc\.)?abstract|(?i:base class|subclass)", source))
        return self._known[key]


def _judge(new: _Function, old: _Function | None, classes: _Classes) -> str | None:
    side, name = new.side, new.place.scope
    above = "\n".join(_decorators(new))
    if side.is_test(new.line) or _DOUBLE.search(f"{new.owner_name} {name}") or _NOT_CONCRETE.search(above):
        return None
    if side.change.path.endswith(".pyi") or (old and old.body == new.body):
        return None
    is_abstract = new.body != "unfinished" and classes.is_abstract(new)
    if old:
        was_real = old.body == "real" and not is_abstract
        return f"The body of `{name}` was replaced by a stub." if was_real else None
    if is_abstract or _SAMPLES.search(side.change.path) or not side.version.is_changed(new.place.node):
        return None
    if (
        new.body == "refuses"
        and new.owner
        and side.change.family == "python"
        and not side.field(new.owner, "superclasses")
    ):
        return None  # that is how a base class is written without `ABC`
    is_stub = new.body != "empty" or (side.change.family == "python" and not above and _must_work(new))
    return f"The new function `{name}` is only a stub." if is_stub else None


def _decorators(function: _Function) -> Iterator[str]:
    """Yield the lines of a function's decorators, attributes or annotations."""
    side, parent = function.side, function.place.parent
    is_decorated = parent is not None and parent.node.type == "decorated_definition"
    first = side.version.line(parent.node) if parent and is_decorated else function.line
    while first > 1 and side.version.lines[first - 2].lstrip().startswith(("@", "#[")):
        first -= 1
    name = function.place.node.child_by_field_name("name") or function.place.node
    yield from side.version.lines[first - 1 : side.version.line(name) - 1]


def _must_work(function: _Function) -> bool:
    """Say whether a Python function that does nothing can hardly be a hook, a callback or a declaration of types."""
    outer = function.place.parent
    if re.match(r"_$|__|_?(?:on|before|after|pre|post|visit)_|.*(?:hook|callback|close)", function.place.scope):
        return False
    if function.owner is None:
        return outer is not None and outer.node.type == "module"
    return function.place.function is None and not function.owner.child_by_field_name("superclasses")
