"""Says what `sed`, `awk`, in-place scripts and formatters write."""

from __future__ import annotations

import os
import re

from .calls import UNKNOWN, Call
from .effects import Site

_SED_FLAGS = "-E -n -r -s -u -z --follow-symlinks --null-data --posix --quiet --regexp-extended --separate --silent"
_SED_VALUED = "-e -f -l --expression --file"
_AWK_VALUED = "-F -f -i -v --include"
_PERL_VALUED = "-e -E -I -M -m -r"

# What each formatter needs before it rewrites its operands: a subcommand, an option, or with "", nothing.
_FORMATTERS = {
    **dict.fromkeys(("black", "isort", "rustfmt"), ""),
    **dict.fromkeys(("autoflake", "autopep8", "clang-format", "yapf"), "-i --in-place"),
    **dict.fromkeys(("gofmt", "gofumpt", "goimports", "prettier", "shfmt"), "-w --write"),
    **dict.fromkeys(("eslint", "stylelint"), "--fix"),
    "biome": "--write --fix",
    "rubocop": "-a -A --autocorrect --autocorrect-all",
    "ruff": "format --fix --fix-only",
}
_FORMATTER_VALUED = """-c --config --config-path --exclude --extend-exclude --ignore --ignore-path --ignore-pattern
    --plugin --settings-path --stdin-filename --stdin-filepath --style"""


def sed(call: Call, site: Site) -> None:
    words: list[str] = []
    suffix: str | None = None
    for at, word in enumerate(call.words):
        if word.startswith("-") and (found := re.fullmatch(r"-[Enrsuz]*[iI](.*)|--in-place(?:=(.*))?", word)):
            suffix = found[1] or found[2] or ""
        elif word or suffix is None or not call.words[at - 1].startswith("-"):  # BSD's empty suffix is a word
            words.append(word)
    call = Call(tuple(words))
    scripts, paths = call.values("-e --expression", _SED_VALUED), call.operands(_SED_VALUED)
    from_file = call.has("-f --file", _SED_VALUED)
    if not scripts and not from_file:
        scripts, paths = paths[:1], paths[1:]
    is_plain_suffix = not any(mark in (suffix or "") for mark in ("*", "/", UNKNOWN))
    if from_file or not (is_plain_suffix and call.only(_SED_FLAGS, _SED_VALUED) and all(map(_only_edits, scripts))):
        site.unknown()
        paths = site.existing(paths)
    if suffix is not None:
        follows = call.has("--follow-symlinks", _SED_VALUED)
        site.write(*paths, follows=follows)
        if suffix and is_plain_suffix:
            site.remove(*(path + suffix for path in paths))
        if suffix and follows:
            site.unknown()


def _only_edits(script: str) -> bool:
    """Return whether a sed script certainly has no command that writes a file or runs a program."""
    at = 0
    while at < len(script):
        letter = script[at]
        at += 1
        if letter in "#aicrR":  # the rest of the line is text
            at = _past(script, at, "\n") if letter in "aic" else script.find("\n", at) + 1
            at = at if at > 0 else len(script)
        elif letter in ":btT":
            while script[at : at + 1] == " ":
                at += 1
            while at < len(script) and script[at] not in "; \t\n}":
                at += 1
        elif letter == "/":
            at = _past(script, at, "/", brackets=True)
        elif letter in "sy" and at < len(script):
            delimiter = script[at]
            at = _past(script, at + 1, delimiter, brackets=letter == "s")
            at = at and _past(script, at, delimiter)
            while at and at < len(script) and script[at] in "gpiImM0123456789":
                at += 1
        elif letter not in "0123456789$,~+!IM{}; \t\n=DFGHNPQdghlnpqxz":
            return False
        if not at:
            return False
    return UNKNOWN not in script


def _past(script: str, at: int, delimiter: str, brackets: bool = False) -> int:
    """Return the position after the next unescaped delimiter, or 0 if there is none."""
    while at < len(script):
        letter = script[at]
        if letter == delimiter:
            return at + 1
        if letter == "[" and brackets:
            at = script.find("]", at + (3 if script[at + 1 : at + 2] == "^" else 2))
            if at < 0:
                return 0
        at += 2 if letter == "\\" else 1
    return 0


def awk(call: Call, site: Site) -> None:
    own, rest = call.split(_AWK_VALUED)
    script = rest.words[0] if rest else ""
    runs = "system" in script or "@" in script or "|" in script.replace("||", "")
    if runs or ">" in script.partition("print")[2] or not own.only("", "-F -v"):
        site.unknown()
    if "inplace" in own.values("-i --include", _AWK_VALUED):
        site.write(*site.existing(call.operands(_AWK_VALUED)[not call.has("-f", _AWK_VALUED) :]))


def rewritten(call: Call) -> list[str]:
    """List the operands that a formatter or an in-place script rewrites. Some may not be paths."""
    words = call.words
    if call.name in ("bunx", "npx") or (call.name in ("npm", "pnpm", "yarn") and words[1:2] == ("exec",)):
        call = Call(words[not call.name.endswith("x") :]).split("-p --package")[1] or call
    elif call.name.startswith("python") and words[1:2] == ("-m",) and words[2:]:
        call = Call(words[2:])
    if call.name in ("perl", "ruby"):
        # The letters after `-i` are the suffix of the backup, and not options.
        flags = [word for word in call.words[1:] if re.match(r"-[0-9alnpw]*i", word)]
        if not flags:
            return []
        call = Call(tuple(word for word in call.words if word not in flags[:1]))
        return call.operands(_PERL_VALUED)[not call.has("-e -E", _PERL_VALUED) :]
    needs = _FORMATTERS.get(call.name)
    if needs is None or call.has("--check --check-only --diff --dry-run --help --version -h", _FORMATTER_VALUED):
        return []
    operands = call.operands(_FORMATTER_VALUED)
    verb = operands.pop(0) if operands and call.name in ("biome", "ruff") else None
    is_asked = not needs or verb in needs.split() or call.has(needs, _FORMATTER_VALUED)
    # Go's `./...` stands for a folder and all below it.
    return [path.removesuffix("...") or os.curdir for path in operands if path] if is_asked else []
