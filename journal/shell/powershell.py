"""Reads PowerShell and cmd, far enough to tell which places a command names, writes and removes.

Such a command always counts as able to write anything. What is found here lets bet watch places that no scan covers.
Every branch is taken once, and the value of an expression is the list of paths or patterns that it may stand for.
Wherever values are left out, UNKNOWN takes their place, so that writing or removing them leaves a gap.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product

from .calls import UNKNOWN
from .effects import Effects, Site, TooMuchError

_MAX_SCRIPT = 1 << 18
_MAX_VALUES = 64
_TOKEN = re.compile(
    r"""<\#.*?(?:\#>|\Z) | \#[^\n]* | (?P<text>@['"]\r?\n.*?(?:\n['"]@|\Z)) | `\r?\n | [\d*]>&\d | (?<![^\s;|({])&(?!&)
    | (?P<mark>[$@]?[({] (?![\w:]+\}) | [;|&(){}\n] | [\d*]?>>?)
    | (?P<comma>,\s*) | (?P<word>(?:'[^']*'|"(?:`.|[^"`])*"|\$\{[\w:]+\}|`.|[^\s;|&(){},>'"`=$@]|[$@](?![({]))+ | =)""",
    re.DOTALL | re.VERBOSE,
)
_PIECE = re.compile(
    r"""'([^']*)' | " | `(.) | %(\w+)%
    | \$(?:\(\$|\{)? ([\w:]+) (?:\.(?:fullname|path)\b)? (\.(?:basename|directory|name|parent)\w*)? [)}]? | (\$\()""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_METHOD = re.compile(r"(?:\[[\w.]*io\.(?:file|directory)\]::|(.*)\.)(\w+)", re.IGNORECASE)
_ASSIGNED = re.compile(r".*\$\{?([\w:]+)\}?")
_MOVERS = "cd chdir push-location pushd set-location sl".split()
_LISTERS = "dir gci get-childitem ls".split()
_FINDERS = "convert-path get-item gi resolve-path rvpa".split()
_MAPPERS = "% foreach foreach-object".split()
_FILTERS = "? select select-object sort sort-object where where-object".split()
_REMOVERS = "clc clear-content del erase rd remove-item ri rm rmdir".split()
_WRITERS = "ac add-content export-csv new-item ni out-file set-content tee tee-object".split()
_RENAMERS = "mi move move-item mv ren rename-item rni".split()
_COPIERS = "copy copy-item cp cpi".split()
_SHELLS = "cmd iex invoke-expression powershell pwsh".split()
_PATHS = "-filepath -literalpath -path".split()
_TARGETS = "-destination -destinationpath -newname -outfile".split()
_NOT_PATHS = """-depth -ea -encoding -erroraction -exclude -executionpolicy -filter -include -inputobject -itemtype
    -type -value""".split()
_APP_DATA = {"appdata": ["Roaming"], "localappdata": ["Local"], "temp": ["Local", "Temp"], "tmp": ["Local", "Temp"]}
"""Where Windows usually has the folders that these variables name."""

Values = list[str]
Word = str | Values
"""A word as it was typed, or the values of a part in brackets."""


def note(script: str, effects: Effects) -> None:
    """Note the places that a script names."""
    if len(script) > _MAX_SCRIPT:
        raise TooMuchError
    Site(effects, effects.start).unknown()
    _Session(effects).read(script)


def _capped(values: Iterable[str]) -> Values:
    """Return the first values, and UNKNOWN for any others."""
    found = list(islice(values, _MAX_VALUES + 1))
    return found if len(found) <= _MAX_VALUES else [*found[:-1], UNKNOWN]


def _typed(word: Word) -> str:
    return word if isinstance(word, str) else UNKNOWN


class _Session:
    def __init__(self, effects: Effects) -> None:
        self._effects, self._site, self._pushed = effects, Site(effects, effects.start), list[Site]()
        home = os.path.expanduser("~")
        self._variables = {"null": [""], **{name: [home] for name in ("home", "env:home", "env:userprofile")}}
        self._variables |= {f"env:{name}": [os.path.join(home, "AppData", *path)] for name, path in _APP_DATA.items()}

    def read(self, script: str) -> None:
        """Read a whole script, also past a closing bracket that closes nothing."""
        tokens = _TOKEN.finditer(script)
        for token in tokens:
            self._run(chain([token], tokens))

    def _run(self, tokens: Iterator[re.Match[str]], *, is_call: bool = False) -> list[Values]:
        """Read statements up to a closing bracket, and return the values of each, or of each argument of a call."""
        words, piped, names, is_target = list[Word](), list[str](), list[str](), False
        outputs = list[Values]()
        while True:
            self._effects.spend(1)
            token = next(tokens, None)
            mark, word = (token["mark"], self._word(token)) if token else (")", None)
            if word == "," and is_call:
                mark, word = ";", None
            if mark and mark[-1] in "({":
                word = self._brackets(tokens, words, piped, is_block=mark[-1] == "{")
            if word is not None and is_target:
                self._site.write(*self._values(word))
            elif word in ("=", "in") and len(words) == 1 and (name := _ASSIGNED.fullmatch(_typed(words[0]))):
                names, words = [*names, name[1].lower()], []
            elif word is not None:
                if word == "=" and words and _typed(words[0]).startswith(("$", "[")):  # such as `+=`
                    for name in re.findall(r"\$\{?([\w:]+)", " ".join(map(_typed, words)).lower()):
                        self._variables[name] = _capped([*self._variables.get(name, ()), UNKNOWN])
                words.append(word)
            elif mark and ">" not in mark and (words or mark != "\n"):
                last = _capped(self._statement(words, piped)) if words else [UNKNOWN]
                if mark != "|":
                    outputs += [last] * bool(words and (mark == ")" or not names))
                    self._variables |= dict.fromkeys(names, last)
                    names = []
                words, piped = [], last if mark == "|" else []
                if mark in ")}":
                    return outputs
            is_target = bool(mark and ">" in mark)

    def _word(self, token: re.Match[str]) -> Word | None:
        """Return a token's word, after reading the commands that `$(` puts inside its text."""
        text = token["word"] or token["text"] or ""
        for found in re.finditer(r"(?<!`)\$\(", "" if text.startswith(("'", "@'")) else text):
            self._run(_TOKEN.finditer(text, found.end()))
        return [UNKNOWN] if token["text"] else "," if token["comma"] else token["word"]

    def _brackets(self, tokens: Iterator[re.Match[str]], words: list[Word], piped: Values, *, is_block: bool) -> Values:
        """Read the part in brackets that follows `words`, and return its values."""
        site, before = self._site, dict(self._variables)
        call = _METHOD.fullmatch(_typed(words[-1])) if words and not is_block else None
        self._variables |= dict.fromkeys(("_", "psitem"), piped) if piped else {}
        outputs = self._run(tokens, is_call=bool(call))
        self._variables |= {name: before.get(name, [UNKNOWN]) for name in ("_", "psitem")}
        if call:
            own = None if call[1] is None else self._values(call[1] or words[-2:][0])
            self._method(call[2].lower(), own, outputs)
        if is_block:  # it may not have run
            self._effects.spend(len(before) // 8)
            changed = {name: old for name, old in before.items() if old != self._variables[name]}
            self._variables |= {name: _capped([*old, *self._variables[name]]) for name, old in changed.items()}
            self._site = site if site.folder == self._site.folder else site.inside(UNKNOWN)
        has_values = not is_block or (words and _typed(words[0]).lower() in _MAPPERS)
        return list(chain(*outputs)) if has_values else [UNKNOWN]

    def _values(self, word: Word) -> Values:
        if not isinstance(word, str):
            return word
        parts, end = list[Values](), 0
        for piece in _PIECE.finditer(word):
            name = (piece[4] or (piece[3] and f"env:{piece[3]}") or "").lower()
            known = [self._site.folder] if name == "pwd" else self._variables.get(name, [UNKNOWN])
            values = [UNKNOWN] if piece[5] or piece[6] else known if name else [piece[1] or piece[2] or ""]
            parts, end = [*parts, [word[end : piece.start()]], values], piece.end()
            self._effects.spend(len(parts) // 8)
        found = [UNKNOWN] if word.startswith("@") else self._joined([*parts, [word[end:]]], "")
        return [re.sub(r"^~(?=/|$)", lambda _: os.path.expanduser("~"), text.replace("\\", "/")) for text in found]

    def _joined(self, parts: list[Values], between: str) -> Values:
        found = _capped(map(between.join, product(*parts)))
        self._effects.spend(sum(map(len, found)) // 256)
        return found

    def _arguments(self, words: list[Word]) -> tuple[list[Values], dict[str, Values]]:
        """Return the arguments that may be paths, and each option with the values of the word after it."""
        paths, options, option, values = list[Values](), dict[str, Values](), "", list[str]()
        for previous, word in zip(["", *words], words, strict=False):
            if "," in (previous, word):  # a list is one argument
                values += [] if word == "," else self._values(word)
                continue
            if isinstance(word, str) and (found := re.fullmatch(r"(-[\w-]+):?(.*)|/+[A-Za-z](?::\w+)?|=", word)):
                option, word = (found[1] or "").lower(), found[2] or ""
                options[option] = []
                if not word or word.lower() in ("$true", "$false"):
                    continue
            options[option] = values = [*self._values(word)]
            paths += [values] * (option not in (*_NOT_PATHS, *_TARGETS) and word != "$null")
            option = ""
        return paths, options

    def _statement(self, words: list[Word], piped: Values) -> Values:
        """Note one command or expression, and return its values. `piped` is empty if nothing is piped into it."""
        site, first = self._site, words[0]
        paths, options = self._arguments(words[2:] if words[1:2] == [","] else words[1:])
        every = [path for values in paths for path in values]
        if not isinstance(first, str) or (first[0] in "$'\"" and not options.keys() - {""}):
            values = [*self._values(first), *every]
            self._mention(every)
            return [UNKNOWN] if options.keys() - {""} else values
        name = os.path.basename(first.strip("'\"").replace("\\", "/")).lower().removesuffix(".exe")
        targets = [path for option in _TARGETS for path in options.get(option, ())]
        if name in _SHELLS:
            texts = [w for w in map(_typed, words[1:]) if not re.match(r"[-/]+\w+$|(?i:bypass)$", w)]
            is_quoted = len(texts) == 1 and texts[0][0] in "'\""
            self.read(texts[0][1:-1] if is_quoted else " ".join(texts))
        elif name in _MOVERS:
            self._pushed += [site] * name.startswith("push")
            folders = every or piped or [os.path.expanduser("~")]
            self._site = site.inside(UNKNOWN if folders[1:] else folders[0])
            self._site.unknown()
        elif name in ("pop-location", "popd"):
            self._site = self._pushed.pop() if self._pushed else site
        elif name in _MAPPERS and (blocks := [word for word in words if not isinstance(word, str)]):
            return list(chain(*blocks))
        elif name in (*_MAPPERS, *_FILTERS, *_FINDERS):
            return every if name in _FINDERS and every else piped or [UNKNOWN]
        elif name == "join-path":
            return self._joined([piped] * bool(piped) + paths, "/")
        elif name in _LISTERS:
            is_deep = any("-recurse".startswith(option) for option in options if option)
            endings = ["/**" * is_deep + "/" + pattern for pattern in options.get("-filter") or ["*"]]
            return [path + ending * site.is_folder(path) for path in every or piped or ["."] for ending in endings]
        elif name == "new-temporaryfile":
            return [""]
        elif name in _REMOVERS:
            site.remove(*[*every, *piped] if paths or piped else [UNKNOWN])
        elif name in _WRITERS:
            named = [options[option] for option in _PATHS if option in options]
            site.write(*next(iter(named or paths), piped or [UNKNOWN]))
        elif name in _RENAMERS or name in _COPIERS:
            has_source = bool(paths) and (bool(targets) or len(paths) > 1 or not piped)
            targets = targets or (paths.pop() if len(paths) > has_source else [])
            sources = [*chain(*paths), *piped] or [UNKNOWN]
            site.remove(*sources * (name in _RENAMERS))
            if not name.startswith("r"):  # a new name is not a path from here
                inner = [f"{folder}/{os.path.basename(path)}" for folder in targets for path in sources]
                site.write(*inner if all(map(site.is_folder, targets)) else targets)
        else:
            site.write(*targets)
            self._mention(every)
        return [UNKNOWN]

    def _method(self, name: str, own: Values | None, arguments: list[Values]) -> None:
        """Note a method of .NET's classes for files and folders. `own` is its object, or None if it is static."""
        first, second, *_ = [*arguments, [], []]
        if name in ("delete", "move", "moveto"):
            self._site.remove(*first if own is None else [*own, *first])
        if name in ("copy", "move") and own is None:
            self._site.write(*second)
        elif own is None and name.startswith(("append", "create", "openwrite", "write")):
            self._site.write(*first)

    def _mention(self, paths: Values) -> None:
        self._site.mention(*(os.path.realpath(self._site.absolute(path)) for path in self._site.existing(paths)))
