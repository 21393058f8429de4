"""The few programs that are plain ways of writing a file. Any other is taken to write none."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..clients.payloads import patched_paths
from . import scripts
from .calls import Call, Stream, found_by
from .sources import UNKNOWN, FileWrite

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
    """A path that stands for the files whose names a command prints."""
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
    """With paths as the command gives them. `earlier` is what the same command line has written so far."""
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
        yield from (FileWrite(path, f"an inline {name} script") for path in scripts.written(call))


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
    """A file that this command line wrote, put in place. Any other copy or move is not an edit."""
    operands = call.operands()
    if len(operands) == 2 and UNKNOWN not in "".join(operands):
        origin, target = (os.path.normpath(os.path.join(folder, path)) for path in operands)
        if os.path.isdir(target):
            target = os.path.join(target, os.path.basename(origin))
        if write := next((write for write in earlier if os.path.normpath(write.path) == origin), None):
            yield FileWrite(target, call.name, write.literal)
