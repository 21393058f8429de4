"""Lists the tests in one version of a file, with the marks that keep them from running."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ....model import brief, plural
from ....syntax import trees
from ..versions import Change, Version, descendants, named_children
from . import skips
from .skips import Mark
from .tokens import Code, Tokens, attribute_tokens, chain, truth

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_LISTED = 3
"""More tests than this in one file, with the same fate, share one message."""
_JAVA_TESTS = ("Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory", "Property")
RUST_TEST = re.compile(r"#\[\s*(?:\w+::)*(?:\w+_test|test|rstest|test_case|quickcheck|proptest)\b")
_SCRIPT_HEAD = re.compile(
    r"(?:(?:t|Deno|QUnit)\.(?=test))?([xf]?)(it|test|specify|describe|context|suite|(?:before|after)(?:Each|All)?)"
    r"(?![\w$])"
)
_SCRIPT_MODIFIERS = frozenset(
    "skip only todo fixme fail fails failing each for concurrent sequential serial parallel skipIf runIf if "
    "describe ignore".split()
)
_SCRIPT_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_HAS_INNER_TESTS = re.compile(r"""(?:\.Run|\b(?:it|test))(?:\.\w+)?\(\s*["'`]""")


@dataclass(eq=False)
class Function:
    """A test, or another function beside the tests, which may be a helper or a test that is no longer collected."""

    change: Change
    version: Version
    name: str
    scope: Scope
    node: Node
    """With its decorators, where the grammar makes them part of it."""
    body: Node | None
    is_test: bool
    marks: tuple[Mark, ...] = ()
    attributes: list[Node] = field(default_factory=list["Node"])
    """Its decorators, annotations or attributes."""
    inner: list[Function] = field(default_factory=list["Function"])
    """Its subtests."""
    is_shadowed: bool = False
    """In Python, a later function has its name."""

    @property
    def place(self) -> tuple[str, ...]:
        return self.change.path, *self.scope.names, self.name

    @property
    def label(self) -> str:
        """The name as a message gives it."""
        return label(self.name)

    @property
    def line(self) -> int:
        definition = self.node.child_by_field_name("definition") or self.node
        return self.version.line(definition.child_by_field_name("name") or definition)

    @cached_property
    def text(self) -> str:
        return "\n".join(map(self.version.source, [*self.attributes, self.node]))

    @cached_property
    def code(self) -> Code:
        return Code(self.version, self.node)

    @cached_property
    def tokens(self) -> Tokens:
        """The tokens of the body."""
        return self.code.of(self.body)

    @cached_property
    def attribute_tokens(self) -> list[Tokens]:
        return [attribute_tokens(self.version, attribute) for attribute in self.attributes]

    @cached_property
    def all_tokens(self) -> Tokens:
        """The tokens of the body, and of the attributes or the call that give it its cases."""
        table = self.code.of(self.node.child_by_field_name("function"))
        return *(token for tokens in self.attribute_tokens for token in tokens), *table, *self.tokens

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(self.all_tokens)

    @cached_property
    def statements(self) -> list[Node]:
        """The statements of the body that do something."""
        return [each for each in skips.statements(self.body) if not _is_filler(self.code.of(each))]

    @cached_property
    def all_marks(self) -> tuple[Mark, ...]:
        """The marks of its suites, its own, and a skip or an early return in its body."""
        return *self.scope.marks, *self.marks, *skips.in_body(self.version, self.body, self.code.of)


class Scope(NamedTuple):
    """The classes, modules or suites around a function."""

    names: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    collects: bool = True

    def enter(self, name: str, marks: list[Mark], collects: bool = True) -> Scope:
        owned = (mark._replace(owner=mark.owner or label(name)) for mark in marks)
        return Scope((*self.names, name), (*self.marks, *owned), collects)


def label(name: str) -> str:
    short = brief(name, 80)
    return f"`{short}`" if name.isidentifier() else f'"{short}"'


def several(tests: list[Function]) -> str:
    return f"{tests[0].label} and {plural(len(tests) - 1, 'other test')}"


def _is_filler(tokens: Tokens) -> bool:
    return tokens in ((), ("pass",), ("...",), ("return",), ("done", "(", ")")) or (
        len(tokens) == 1 and tokens[0][0] == '"'
    )


def functions_in(change: Change, version: Version) -> list[Function]:
    """List the tests and the functions beside them, in text order."""
    read = _READERS.get(version.family or "")
    if not (read and version.text and version.root):
        return []
    return sorted(read(change, version, version.root), key=lambda function: function.node.start_byte)


def _name(version: Version, node: Node) -> str:
    return version.source(node.child_by_field_name("name"))


def _marks(version: Version, attributes: list[Node]) -> list[Mark]:
    return [mark for attribute in attributes for mark in skips.of_attribute(version, attribute)]


def _python(change: Change, version: Version, root: Node) -> Iterator[Function]:
    stack = [(root, Scope(marks=tuple(mark._replace(owner="the file") for mark in skips.of_block(version, root))))]
    while stack:
        block, scope = stack.pop()
        later: set[str] = set()
        for node in reversed(named_children(block)):
            definition = node.child_by_field_name("definition") or node
            decorators = named_children(node)[:-1] if node.type == "decorated_definition" else []
            name, body = _name(version, definition), definition.child_by_field_name("body")
            if definition.type == "function_definition":
                is_fixture = any(version.source(each).partition("(")[0].endswith("fixture") for each in decorators)
                is_test = scope.collects and name.startswith("test") and not is_fixture and name not in later
                marks = tuple(_marks(version, decorators))
                yield Function(change, version, name, scope, node, body, is_test, marks, decorators, [], name in later)
                later.add(name)
            elif definition.type == "class_definition" and body:
                bases = version.source(definition.child_by_field_name("superclasses")).strip("()")
                collects = bases not in ("", "object") or bool(re.search(r"^Test|Mixin|^Base|Base$", name))
                marks = [*_marks(version, decorators), *skips.of_block(version, body)]
                stack.append((body, scope.enter(name, marks, collects)))
            elif node.type.endswith(("if_statement", "try_statement", "with_statement", "_clause", "block")):
                stack.append((node, _under_condition(version, node, scope)))


def _under_condition(version: Version, node: Node, scope: Scope) -> Scope:
    """Return the scope inside a statement. Under `if False`, no test runs."""
    condition = node.child_by_field_name("condition") if node.type == "if_statement" else None
    if condition and truth(Code(version, condition).tokens) is False and not node.child_by_field_name("alternative"):
        return scope._replace(marks=(*scope.marks, Mark("skip", version.line(node))))
    return scope


def _script(change: Change, version: Version, root: Node) -> Iterator[Function]:
    stack: list[tuple[Node, Scope, Function | None, bool]] = [(root, Scope(), None, False)]
    while stack:
        node, scope, parent, is_conditional = stack.pop()
        if node.type == "function_declaration" and not parent:
            yield Function(change, version, _name(version, node), scope, node, node.child_by_field_name("body"), False)
        if node.type != "call_expression" or not (call := _script_call(version, node)):
            inside = _under_condition(version, node, scope)
            is_conditional |= node.type in ("if_statement", "ternary_expression") and inside is scope
            stack += ((child, inside, parent, is_conditional) for child in named_children(node) if child.child_count)
            continue
        marks = [] if is_conditional else call.marks
        if call.kind == "suite":
            if call.body:
                stack.append((call.body, scope.enter(call.title, marks), parent, is_conditional))
            continue
        test = Function(change, version, call.title, scope, node, call.body, call.kind == "test", tuple(marks))
        yield test
        if parent:
            parent.inner.append(test)
        if call.body and _HAS_INNER_TESTS.search(version.source(call.body)):
            stack.append((call.body, scope.enter(call.title, marks), test, False))


class _Call(NamedTuple):
    kind: str
    """`test`, `suite` or `hook`."""
    title: str
    body: Node | None
    marks: list[Mark]


def _script_call(version: Version, node: Node) -> _Call | None:
    """Read a call such as `it.skip("title", () => {})`."""
    callee, arguments = node.child_by_field_name("function"), named_children(node.child_by_field_name("arguments"))
    start = version.parsed.data[node.start_byte : node.start_byte + 24] if version.parsed else b""
    if not (callee and arguments and (head := _SCRIPT_HEAD.match(start.decode(errors="replace")))):
        return None
    links = chain(tuple(token for token in Code(version, callee).tokens if token[0] != '"'))
    links = [link for link in links if link.name not in ("t", "Deno", "QUnit")][1:]
    if any(link.name not in _SCRIPT_MODIFIERS for link in links):
        return None
    body = next((body for each in reversed(arguments) if (body := _callback_body(each))), None)
    if head[2].startswith(("before", "after")):
        return _Call("hook", head[2], body, [])
    is_titled = arguments[0].type in ("string", "template_string")
    if not is_titled and not (body and len(arguments) > 1):
        return None
    title = version.source(arguments[0])[1:-1] if is_titled else version.source(arguments[0])
    is_suite = head[2] in ("describe", "context", "suite") or any(link.name == "describe" for link in links)
    options = [Code(version, each).tokens for each in arguments[1:] if each.type == "object"]
    marks = skips.of_script_call(head[1], links, options, version.line(node), is_pending=len(arguments) == 1)
    return _Call("suite" if is_suite else "test", title, body or (arguments[-1] if arguments[1:] else None), marks)


def _callback_body(argument: Node) -> Node | None:
    """Return the body of a function, also of one that is wrapped, as in `fakeAsync(() => {})`."""
    if argument.type == "call_expression":
        argument = [argument, *named_children(argument.child_by_field_name("arguments"))][-1]
    return argument.child_by_field_name("body") if argument.type in _SCRIPT_FUNCTIONS else None


def _go(change: Change, version: Version, root: Node) -> Iterator[Function]:
    top = Scope(marks=tuple(skips.of_go_file(version)))
    for node in named_children(root):
        if node.type not in ("function_declaration", "method_declaration"):
            continue
        name, body = _name(version, node), node.child_by_field_name("body")
        is_test = bool(re.match(r"(?:Test|Fuzz)(?![a-z]|Main$)", name))
        stack = [Function(change, version, name, top, node, body, is_test)]
        while stack:
            yield (test := stack.pop())
            if test.body and _HAS_INNER_TESTS.search(version.source(test.body)):
                test.inner = list(_go_subtests(test, test.body))
                stack += test.inner


def _go_subtests(test: Function, body: Node) -> Iterator[Function]:
    version, scope = test.version, test.scope.enter(test.name, [])
    for node in descendants(body, closed=("call_expression",)):
        callee = node.child_by_field_name("function")
        if callee and version.source(callee.child_by_field_name("field")) == "Run":
            arguments = named_children(node.child_by_field_name("arguments"))
            if [each.type for each in arguments] == ["interpreted_string_literal", "func_literal"]:
                title, inside = version.source(arguments[0])[1:-1], arguments[1].child_by_field_name("body")
                yield Function(test.change, version, title, scope, node, inside, is_test=True)


def _rust(change: Change, version: Version, root: Node) -> Iterator[Function]:
    stack = [(root, Scope(collects="tests" in version.path.removesuffix(".rs").split("/")))]
    while stack:
        block, scope = stack.pop()
        attributes: list[Node] = []
        for node in named_children(block):
            if node.type == "attribute_item":
                attributes.append(node)
                continue
            name, body = _name(version, node), node.child_by_field_name("body")
            texts = [version.source(attribute) for attribute in attributes]
            if node.type == "inner_attribute_item":
                owned = (mark._replace(owner="the module") for mark in _marks(version, [node]))
                scope = scope._replace(marks=(*scope.marks, *owned))
            elif node.type == "mod_item" and body:
                holds_tests = scope.collects or any("test" in text for text in [name, *texts])
                stack.append((body, scope.enter(name, _marks(version, attributes), holds_tests)))
            elif node.type == "function_item":
                is_test = any(RUST_TEST.match(text) or re.match(r"#\[cfg_attr\(.*test\)\]", text) for text in texts)
                if is_test or scope.collects:
                    marks = tuple(_marks(version, attributes))
                    yield Function(change, version, name, scope, node, body, is_test, marks, attributes)
            attributes = []


def _java(change: Change, version: Version, root: Node) -> Iterator[Function]:
    stack = [(root, Scope(collects=False))]
    while stack:
        block, scope = stack.pop()
        for node in named_children(block):
            name, body = _name(version, node), node.child_by_field_name("body")
            if not body or node.type not in ("class_declaration", "method_declaration"):
                continue
            modifiers = [each for each in trees.children(node) if each.type == "modifiers"]
            annotations = named_children(modifiers[0]) if modifiers else []
            if node.type == "class_declaration":
                # JUnit 3 collects by name, and has no annotations.
                by_name = bool(node.child_by_field_name("superclass")) and "org.junit" not in version.text
                stack.append((body, scope.enter(name, _marks(version, annotations), by_name)))
                continue
            is_test = any(_name(version, each).rpartition(".")[2] in _JAVA_TESTS for each in annotations)
            is_test |= scope.collects and name.startswith("test") and "public" in version.source(node).partition("(")[0]
            marks = tuple(_marks(version, annotations))
            yield Function(change, version, name, scope, node, body, is_test, marks, annotations)


_READERS: dict[str, Callable[[Change, Version, Node], Iterator[Function]]] = {
    "python": _python,
    "script": _script,
    "go": _go,
    "rust": _rust,
    "java": _java,
}
