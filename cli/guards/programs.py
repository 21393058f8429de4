"""Works out what a simple command prints or writes. An unknown program is taken to write nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...journal.shell.calls import UNKNOWN, Call, Stream, found_by
from ...journal.syntax import languages, trees
from ..clients.payloads import patched_paths
from .sources import FileWrite

if TYPE_CHECKING:
    from tree_sitter import Node

_SED = "-e -f -l --expression --file"
_AWK = "-F -f -v -i --include"
_GIT = "-C -c --git-dir --work-tree"
_PATCH = "-p -i -d -o -F -r -z -B --input --directory --output --strip"
_GREP = "-e -f -g -t -m --include --exclude --exclude-dir --glob --type"
_PERL = "-e -E -I -M -m -r"
_EDITORS = ("awk", "gawk", "gsed", "perl", "sed")
_FILTERS = ("base64", "cat", "grep", "head", "sort", "tail", "tee", "tr", "uniq", *_EDITORS)


def output(call: Call) -> Stream:
    name, operands = call.name, call.operands()
    if name in ("echo", "printf", ":"):
        return Stream(" ".join(operands), literal=True)
    if name == "cat" and not operands:
        return call.input
    if names := _listed(call):
        return Stream(names=names)
    if name in _FILTERS:
        edits_a_file = name in _EDITORS and len(operands) > 1
        return Stream(literal=call.input.literal or edits_a_file, names=call.input.names)
    return Stream()


def _listed(call: Call) -> str | None:
    """Return a path that stands for the files that a command lists."""
    if call.name == "find":
        return found_by(call)
    if call.name == "git" and (inner := call.split(_GIT)[1]) and inner.name in ("grep", "ls-files"):
        call = inner
    if call.name in ("ls", "ls-files"):
        return next(iter(call.operands()), ".")
    if call.name in ("grep", "rg") and call.has("-l --files-with-matches", _GREP):
        place = next(iter(call.operands(_GREP)[not call.has("-e -f", _GREP) :]), ".")
        return os.path.join(place, *call.values("-g --glob --include", _GREP)[:1])
    return None


def writes(call: Call, folder: str, earlier: Sequence[FileWrite]) -> Iterator[FileWrite]:
    """Yield a command's writes. `earlier` holds those of the same command line."""
    name = call.name
    if name in ("tee", "sponge"):
        yield from (FileWrite(path, name, call.input.literal) for path in call.operands())
    elif name == "dd":
        yield from (FileWrite(word[3:], name, call.input.literal) for word in call.words if word.startswith("of="))
    elif name in ("cp", "mv"):
        yield from _copied(call, folder, earlier)
    elif name in ("git", "patch", "apply_patch"):
        yield from (FileWrite(path, "git apply" if name == "git" else name) for path in _patched(call))
    elif name == "bet" and not call.has("--preview --help -h"):
        verbs = call.operands("--root --session -o --output")[:2]
        if verbs[:1] in (["replace"], ["insert"], ["delete"], ["write"], ["apply"]) or verbs == ["chip", "insert"]:
            yield FileWrite(os.path.join(".", *call.values("--root", "--root")), f"bet {verbs[0]}")
    elif edited := _edited_in_place(call):
        yield from (FileWrite(path, f"{name} -i") for path in edited if path)
    else:
        yield from (FileWrite(path, f"an inline {name} script") for path in _written_by_script(call))


def _edited_in_place(call: Call) -> list[str]:
    if call.name in ("sed", "gsed") and call.has("-i -I --in-place", _SED):
        # BSD sed takes the backup suffix as a word of its own, which is usually empty.
        operands = [word for word in call.operands(_SED) if word]
        return operands[not call.has("-e -f --expression --file", _SED) :]
    if call.name in ("perl", "ruby") and call.split(_PERL)[0].has("-i", _PERL):
        return call.operands(_PERL)[not call.has("-e -E", _PERL) :]
    if call.name in ("awk", "gawk") and "inplace" in call.values("-i --include", _AWK):
        return call.operands(_AWK)[not call.has("-f", _AWK) :]
    return []


def _patched(call: Call) -> list[str]:
    if call.name == "apply_patch":
        return [path for text in (call.input.text, *call.words[1:]) for path in patched_paths(text)]
    if call.name == "patch":
        if call.has("--dry-run --check -C --help --version -v", _PATCH):
            return []
        place = os.path.join(".", *call.values("-d --directory", _PATCH))
        return [os.path.join(place, *(call.values("-o --output", _PATCH) or call.operands(_PATCH))[:1])]
    own, inner = call.split(_GIT)
    if not inner or inner.name != "apply":
        return []
    if inner.has("--check --stat --numstat --summary --cached --help -h") and not inner.has("--apply"):
        return []
    return [os.path.join(".", *own.values("-C", _GIT))]


def _copied(call: Call, folder: str, earlier: Sequence[FileWrite]) -> Iterator[FileWrite]:
    """Yield a copy or move only if this command line wrote its source."""
    operands = call.operands()
    if len(operands) == 2 and UNKNOWN not in "".join(operands):
        origin, target = (os.path.normpath(os.path.join(folder, path)) for path in operands)
        if os.path.isdir(target):
            target = os.path.join(target, os.path.basename(origin))
        if write := next((write for write in earlier if os.path.normpath(write.path) == origin), None):
            yield FileWrite(target, call.name, write.literal)


# Each interpreter's file extension, its options that give a script, and its other options that take a value.
_INTERPRETERS = {
    "python": (".py", "-c", "-W -X"),
    "node": (".js", "-e --eval --print", "-r --require"),
    "bun": (".js", "-e --eval", ""),
    "ruby": (".rb", "-e", "-I -r"),
    "php": (".php", "-r", "-d"),
    "perl": (".pl", "-e -E", "-I -M"),
}
_WRITE_ARGUMENT = "appendFile appendFileSync createWriteStream file_put_contents writeFile writeFileSync".split()
_WRITE_RECEIVER = ("write_bytes", "write_text")
_JOINS = ("Path", "glob", "join", "resolve", "rglob")
_BINDINGS = ("assignment", "assignment_expression", "for_statement", "variable_declarator")
_MODE = re.compile(r"[bt]?(?:[wax]|r[bt]?\+)[bt+]*")
# No grammar for Perl is at hand.
_PERL_OPEN = re.compile(r"""\bopen\b[^,;]*,\s*["']>>?(?:[^"']*["']\s*,\s*["'])?\s*([^"'$]+)["']""")


def _written_by_script(call: Call) -> list[str]:
    name = call.name.rstrip("0123456789.")
    if name not in _INTERPRETERS:
        return []
    extension, inline, valued = _INTERPRETERS[name]
    own, rest = call.split(f"{inline} {valued}")
    from_input = not rest or rest.words[0] == "-"
    script = "\n".join(own.values(inline, valued)) or (call.input.text if from_input else "")
    if name == "perl":
        return _PERL_OPEN.findall(script)
    opening = "<?php " * (name == "php" and "<?" not in script)
    parsed = trees.parse(languages.language_of(extension, ""), "", opening + script.replace(UNKNOWN, "{$}"))
    return list(_Script(parsed).written())


class _Script:
    """Reads an inline script. The grammars name their nodes alike enough to share it."""

    def __init__(self, parsed: trees.Parsed) -> None:
        self._parsed, self._source = parsed, parsed.source
        self._names: dict[str, str] = {}

    def written(self) -> Iterator[str]:
        for node in self._parsed.nodes():
            if node.type in _BINDINGS:
                name, value = _field(node, "left", "name"), _field(node, "right", "value")
                self._names[self._source(name)] = self._value(value)
            elif _field(node, "arguments"):
                name, receiver, arguments = self._call(node)
                first = arguments[0] if arguments else None
                if name == "chdir":
                    return
                if name in _WRITE_ARGUMENT or (name == "write" and self._source(receiver) in ("File", "Bun")):
                    yield self._value(first)
                elif name in _WRITE_RECEIVER:
                    yield self._value(receiver)
                elif name in ("open", "fopen", "openSync"):
                    modes = [at for at, argument in enumerate(arguments) if _MODE.fullmatch(self._value(argument))]
                    if modes:
                        yield self._value(first if modes[0] else receiver)

    def _call(self, node: Node) -> tuple[str, Node | None, list[Node]]:
        callee = _field(node, "function") or node
        name = _field(callee, "attribute", "property", "method") or callee
        return self._source(name), _field(callee, "object", "receiver"), _named(_field(node, "arguments"))

    def _value(self, node: Node | None) -> str:
        text, parts = self._source(node), _named(node)
        if node is None:
            return UNKNOWN
        if node.type.endswith("string"):
            return re.sub(r"[#$]?\{.*?\}", UNKNOWN, text.lstrip("rbfRBF").strip("\"'`"))
        if parts and node.type in ("argument", "keyword_argument", "list"):
            return self._value(parts[-1])
        if node.type == "binary_operator" and self._source(_field(node, "operator")) == "/":
            return _joined([self._value(part) for part in parts])
        if _field(node, "arguments"):
            name, receiver, arguments = self._call(node)
            is_module = self._source(receiver) in ("", "File", "glob", "os.path", "path", "pathlib")
            if name in _JOINS:
                return _joined([self._value(part) for part in [*[receiver] * (not is_module), *arguments]])
        return self._names.get(text, UNKNOWN)


def _joined(names: list[str]) -> str:
    return os.path.join(*names) if names else "."


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _named(node: Node | None) -> list[Node]:
    return [child for child in trees.children(node) if child.is_named] if node else []
