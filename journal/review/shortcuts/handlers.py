"""Reading the places where code meets an error, in each language, and what becomes of the error there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...model import brief
from .sites import Place, Side, Site
from .versions import descendants, named_children

if TYPE_CHECKING:
    from tree_sitter import Node

Outcome = Literal["raises", "handles", "works", "logs", "defaults", "drops", "discards"]
"""What becomes of an error:

raises    It is raised or returned, or it ends the program.
handles   It is handed to other code.
works     The handler does other work, and never looks at the error.
logs      The handler only logs, and goes on.
defaults  The handler only returns or assigns a plain value.
drops     The handler does nothing.
discards  There is no handler: the result that holds the error is thrown away.
"""

_FUNCTIONS = "function_definition", "arrow_function", "function_expression", "func_literal", "lambda_expression"
_CALLS = "call", "call_expression", "method_invocation", "macro_invocation"
_CREATIONS = "new_expression", "object_creation_expression"
_JUMPS = re.compile(r"(?:pass|continue|break|\.\.\.|\(\)|void 0|undefined|)(?: \w+)?;?")
_EMPTY_VALUE = re.compile(r"(?:dict|list|set|tuple|frozenset|empty\w*|of|new|default|resolve|Ok|\w*(?:Map|List|Set))")
_LOGGING = re.compile(
    r"(?i)\b_*(?:log\w*|slog|console|print\w*|[ef]print\w*|warn\w*|debug|trace\w*|error!|info!|std(?:err|out))\b"
)
_ENDING = re.compile(
    r"(?i)_?(?:exit|abort|fail\w*|panic\w*|fatal\w*|die|bail|(?:re)?(?:raise|throw)\w*|reject|unreachable)"
)
_FAILURE = re.compile(r"(?i)err|fail|invalid|\b[45]\d\d\b")
_ADAPTERS = (
    "ok unwrap expect map_err context with_context wrap_err unwrap_or unwrap_or_default unwrap_or_else catch then"
)
_BROAD = re.compile(r"\b(?:Exception|BaseException|Throwable|RuntimeException|Error)\b")
_JAVA_PROBES = re.compile(r"NumberFormat|Parse|Interrupted|NotFound|NoSuch|NoClassDef|Unsupported|Security|Timeout|EOF")


@dataclass(frozen=True, eq=False)
class Handler(Site):
    place: Place
    label: str
    """The handler as a message quotes it, such as `except Exception`."""
    is_broad: bool
    outcome: Outcome
    guarded: Node | None
    """The code whose errors it gets."""
    calls: Sequence[str]
    """The names of the functions that the guarded code calls."""
    statements: Sequence[str]
    """The handler's statements, without white space."""
    is_idiom: bool
    """Whether its language marks it as deliberate, as Java's `catch (IOException ignored)` does."""


class _Found(NamedTuple):
    label: str
    guarded: Node | None
    body: Sequence[Node] = ()
    error: str = ""
    """The variable that holds the error."""
    is_broad: bool = True
    outcome: Outcome | None = None
    """Given where the statements do not tell it."""
    is_idiom: bool = False


def read(side: Side) -> Iterator[Handler]:
    """Yield the handlers that a change touches."""
    anchor, readers = _LANGUAGES[side.change.family or ""]
    path = side.change.path
    for place in side.places(readers, anchor):
        if found := readers[place.node.type](side, place):
            outcome = found.outcome or _outcome(side, found.body, found.error)
            calls = list(_calls(side, found.guarded))
            statements = ["".join(side.source(node).split()) for node in found.body]
            subject, scope, label = calls[0] if calls else "", place.scope, brief(found.label, 60)
            keys = (
                (path, scope, subject, label, outcome),
                (subject, found.is_broad, outcome, subject or scope),
                (path, scope, subject, label),
                (path, scope, label, outcome),
                (path, scope, subject),
                (path, side.run_at(place.node), found.is_broad, outcome),
                (scope, label, outcome) if scope else None,
            )
            line = side.version.line(place.node)
            if place.node.type == "call_expression" and (arguments := place.node.child_by_field_name("arguments")):
                line = side.version.line(arguments)
            yield Handler(
                side,
                line,
                keys,
                place,
                label,
                found.is_broad,
                outcome,
                found.guarded,
                calls,
                statements,
                found.is_idiom,
            )


def _callee(side: Side, call: Node) -> str:
    """Return the last name of what is called, without reading a long chain before it."""
    node = next(filter(None, map(call.child_by_field_name, ("function", "name", "macro", "constructor", "type"))), call)
    node = node.child_by_field_name("function") or node if node.type == "generic_function" else node
    last = next(filter(None, map(node.child_by_field_name, ("attribute", "property", "field", "name"))), node)
    return side.source(last)[:100].partition("<")[0] if last.end_byte - last.start_byte < 200 else ""


def _calls(side: Side, node: Node | None) -> Iterator[str]:
    """Yield the first few names that some code calls, outermost first."""
    closed = (*_FUNCTIONS, "closure_expression", "arguments", "argument_list", "token_tree")
    for count, inner in enumerate(descendants(node, closed) if node else ()):
        if count > 300:
            break
        if inner.type in _CALLS + _CREATIONS and (name := _callee(side, inner)) not in _ADAPTERS.split():
            yield name


def _outcome(side: Side, body: Sequence[Node], error: str) -> Outcome:
    kinds = {_effect(side, statement, error) for statement in body}
    order: tuple[Outcome, ...] = "raises", "handles", "works", "logs", "defaults"
    found: list[Outcome] = [outcome for outcome in order if outcome in kinds]
    return found[0] if found else "drops"


def _effect(side: Side, statement: Node, error: str) -> Outcome:
    """Say what one statement of a handler does with the error."""
    nodes = list(descendants(statement, ("except_clause", "catch_clause")))
    calls = [_callee(side, node) for node in nodes if node.type in _CALLS + _CREATIONS]
    source = side.source(statement)
    uses_error = any("identifier" in node.type and side.source(node) == error for node in nodes)
    if any(node.type in ("raise_statement", "throw_statement", "try_expression") for node in nodes):
        return "raises"
    if any(map(_ENDING.fullmatch, calls)) or "Err" in calls or (uses_error and source.startswith("return")):
        return "raises"
    if _JUMPS.fullmatch(source) or statement.type == "string" or source.startswith(('"', "'")):
        return "drops"
    if calls and not source.startswith("return") and _LOGGING.search(source.partition("(")[0][:200]):
        return "logs"
    if uses_error or "exc_info" in source or "format_exc" in calls:
        return "handles"
    is_empty_value = all(map(_EMPTY_VALUE.fullmatch, calls)) and source.rstrip(";)").endswith(("(", "[]", "null"))
    is_plain = (not calls or is_empty_value) and not _FAILURE.search(source)
    changes_state = re.search(r"[-+]=|\+\+|= ?(?i:true|false)\b|\.\w++ = (?!None|null)[a-z]|^del|^yield", source)
    is_simple = not any(node.type.endswith(("block", "_statement")) for node in nodes[1:])
    return "defaults" if is_plain and is_simple and not changes_state and "import" not in statement.type else "works"


def statements_of(body: Node | None) -> list[Node]:
    """List the statements of a block. An expression that stands for a block is its only statement."""
    if body is None or body.type not in ("block", "statement_block", "constructor_body"):
        return [body] if body else []
    inner = [node for node in named_children(body) if node.type != "empty_statement"]
    return named_children(inner[0]) if inner and inner[0].type == "statement_list" else inner


def _tried(place: Place) -> Node | None:
    return place.parent.node.child_by_field_name("body") if place.parent else None


def _except(side: Side, place: Place) -> _Found:
    *header, body = named_children(place.node) or [place.node]
    caught, _, error = " ".join(" ".join(map(side.source, header)).split()).partition(" as ")
    is_broad = not caught or bool(re.search(r"(?<![\w.])(?:Base)?Exception\b", caught))
    return _Found(f"except {caught}".strip(), _tried(place), statements_of(body), error, is_broad)


def _suppress(side: Side, place: Place) -> _Found | None:
    header = side.source(next(iter(named_children(place.node)), None))
    if found := re.search(r"(?<![\w.])(?:contextlib\.)?(suppress\([^()]*+\))", header):
        is_broad = bool(re.search(r"(?<![\w.])(?:Base)?Exception\b", found[1]))
        return _Found(found[1], place.node.child_by_field_name("body"), is_broad=is_broad)
    return None


def _script_catch(side: Side, place: Place) -> _Found:
    error = place.node.child_by_field_name("parameter")
    body = statements_of(place.node.child_by_field_name("body"))
    is_unpacked = error is not None and error.type != "identifier"
    return _Found("catch", _tried(place), body, side.source(error), outcome="handles" if is_unpacked else None)


def _promise_catch(side: Side, place: Place) -> _Found | None:
    arguments = named_children(place.node.child_by_field_name("arguments"))
    if _callee(side, place.node) != "catch" or len(arguments) != 1:
        return None
    callback, member = arguments[0], place.node.child_by_field_name("function")
    promise = member and member.child_by_field_name("object")
    if callback.type not in _FUNCTIONS:
        is_noop = re.fullmatch(r"(?:\w+\.)?(?i:no_?op)", side.source(callback)[:100])
        return _Found(".catch()", promise, outcome="drops" if is_noop else "handles")
    parameters = side.field(callback, "parameter") or side.field(callback, "parameters")
    error = re.match(r"\(?\s*+(\w*)", parameters)
    # `promise.catch(() => {});` only stops a warning: whoever awaits that promise still gets the error.
    is_statement = place.parent is not None and place.parent.node.type == "expression_statement"
    is_kept = is_statement and promise is not None and promise.type != "call_expression"
    body = statements_of(callback.child_by_field_name("body"))
    outcome = "handles" if "{" in parameters else None
    return _Found(".catch()", promise, body, error[1] if error else "", outcome=outcome, is_idiom=is_kept)


def _java_catch(side: Side, place: Place) -> _Found:
    parameter = next(iter(named_children(place.node)), place.node)
    caught = side.source(next((node for node in named_children(parameter) if node.type == "catch_type"), None))
    block, error = place.node.child_by_field_name("body"), side.field(parameter, "name")
    is_marked = re.match(r"_|ignore|expected|unused|tolerated", error) or "/" in side.source(block)
    is_broad = bool(_BROAD.search(caught))
    is_idiom = not is_broad and bool(is_marked or _JAVA_PROBES.search(caught))
    return _Found(f"catch ({caught})", _tried(place), statements_of(block), error, is_broad, is_idiom=is_idiom)


def _go_check(side: Side, place: Place) -> _Found | None:
    """Read `if err != nil`. A last result of `nil` drops the error only where that result is an error."""
    found = re.fullmatch(r"(\w*[eE]rr\w*|e) != nil", side.field(place.node, "condition")[:100])
    if not found:
        return None
    guarded = place.node.child_by_field_name("initializer") or place.node.prev_named_sibling
    while guarded and guarded.type == "comment":
        guarded = guarded.prev_named_sibling
    body = statements_of(place.node.child_by_field_name("consequence"))
    outcome = _outcome(side, body, found[1])
    results = side.field(place.function and place.function.node, "result")
    returns_error = results.rstrip(", \t\n)").endswith("error")
    last = side.source(body[-1]) if body else ""
    if returns_error and last.startswith("return") and not last.endswith("nil"):
        outcome = "raises"
    is_idiom = bool(place.node.child_by_field_name("alternative") or (body and not (returns_error and "nil" in last)))
    return _Found(f"if {found[0]}", guarded, body, outcome=outcome, is_idiom=is_idiom)


def _go_assignment(side: Side, place: Place) -> _Found | None:
    targets, value = named_children(place.node.child_by_field_name("left")), place.node.child_by_field_name("right")
    is_call = [node.type for node in named_children(value)] == ["call_expression"]
    return _Found("_", value, outcome="discards") if is_call and targets and side.source(targets[-1]) == "_" else None


def _go_return(side: Side, place: Place) -> _Found | None:
    values = named_children(next(iter(named_children(place.node)), None))
    if [node.type for node in values] != ["call_expression"]:
        return None
    results = side.field(place.function and place.function.node, "result")
    return _Found("return", values[0], outcome="raises") if results.rstrip(")").endswith("error") else None


def _rust_try(side: Side, place: Place) -> _Found | None:
    if side.field(place.function and place.function.node, "return_type").startswith("Option"):
        return None
    return _Found("?", next(iter(named_children(place.node)), None), outcome="raises")


def _rust_call(side: Side, place: Place) -> _Found | None:
    name, parent = _callee(side, place.node), place.parent.node.type if place.parent else ""
    if name in ("unwrap", "expect"):
        return _Found(f".{name}()", place.node, outcome="raises")
    if name in ("ok", "unwrap_or", "unwrap_or_default") and parent not in ("try_expression", "field_expression"):
        return _Found(f".{name}()", place.node, outcome="discards")
    return None


def _rust_let(side: Side, place: Place) -> _Found | None:
    target = side.field(place.node, "pattern") or side.field(place.node, "left")
    value = place.node.child_by_field_name("value") or place.node.child_by_field_name("right")
    if target != "_" or not value or value.type not in ("call_expression", "await_expression", "macro_invocation"):
        return None
    is_read_already = value.type == "call_expression" and _callee(side, value) in ("unwrap", "expect", "ok")
    return None if is_read_already else _Found("let _ =", value, outcome="discards")


def _rust_arm(side: Side, place: Place) -> _Found | None:
    found = re.fullmatch(r"Err\((?:ref )?(_\w*|[a-z]\w*|\.\.)\)", side.field(place.node, "pattern")[:100])
    if not found or not place.parent or not place.parent.parent:
        return None
    guarded = place.parent.parent.node.child_by_field_name("value")
    body = statements_of(place.node.child_by_field_name("value"))
    outcome = _outcome(side, body, found[1])
    is_empty = [side.source(node) for node in body] in ([], ["()"])
    return _Found(found[0], guarded, body, outcome=outcome, is_idiom=not is_empty)


def _rust_if_let(side: Side, place: Place) -> _Found | None:
    condition = place.node.child_by_field_name("condition")
    pattern, guarded = side.field(condition, "pattern"), condition and condition.child_by_field_name("value")
    if not pattern.startswith("Err(") or place.node.child_by_field_name("alternative"):
        return None
    body = statements_of(place.node.child_by_field_name("consequence"))
    return _Found(f"if let {pattern}", guarded, body, pattern[4:-1].rpartition(" ")[2], is_idiom=bool(body))


_Readers = Mapping[str, Callable[[Side, Place], _Found | None]]
_LANGUAGES: Mapping[str, tuple[re.Pattern[bytes], _Readers]] = {
    "python": (re.compile(rb"except\b|suppress\("), {"except_clause": _except, "with_statement": _suppress}),
    "script": (re.compile(rb"catch\b"), {"catch_clause": _script_catch, "call_expression": _promise_catch}),
    "java": (re.compile(rb"catch\b"), {"catch_clause": _java_catch}),
    "go": (
        re.compile(rb"!= nil|_ :?=|return [\w.]++\("),
        {
            "if_statement": _go_check,
            "assignment_statement": _go_assignment,
            "short_var_declaration": _go_assignment,
            "return_statement": _go_return,
        },
    ),
    "rust": (
        re.compile(rb"\?|\.(?:unwrap|expect\(|ok\()|\b_ =|Err\("),
        {
            "try_expression": _rust_try,
            "call_expression": _rust_call,
            "let_declaration": _rust_let,
            "assignment_expression": _rust_let,
            "match_arm": _rust_arm,
            "if_expression": _rust_if_let,
        },
    ),
}
"""For each family of languages, text that every handler holds, and a reader for each type of node."""
