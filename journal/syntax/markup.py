"""Find the tags, scripts and styles of HTML, Vue and XML, and the headings and fences of Markdown."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from .limits import Deadline
from .model import Definition, Dialect, trim_end
from .pairing import Implied, Pairing, Token, TokenKind, choose_branches, pair_up

_FENCE = re.compile(r"^(?:[ \t>]|[-*+] |\d+[.)] )*+(`{3,}+(?![^\n`]*+`)|~{3,}+)([^\n]*)", re.MULTILINE)
_HIDDEN = re.compile(r"\A---\n.*?\n(?:---|\.\.\.)$|^<!--.*?(?:-->|\Z)", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(
    r"^ {0,3}(?:(?P<hashes>#{1,6})[ \t]++(?P<title>[^\n]*)"
    r"|(?![-*+>|] )(?P<text>\S[^\n]*+)\n {0,3}(?P<rule>=++|-{2,}+)[ \t]*+$)",
    re.MULTILINE,
)


def _tags(names: str) -> frozenset[str]:
    return frozenset(f"<{name}>" for name in names.split())


_VOID = _tags("area base basefont br col embed frame hr img input keygen link meta param source track wbr")
_RAW = _tags("script style textarea xmp")
_VUE_RAW = _RAW | _tags("docs i18n")
_SECTIONS = _tags("tbody tfoot thead")
_CELLS = _tags("td th tr") | _SECTIONS
_BLOCKS = _tags(
    "address article aside blockquote dd details dialog div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section table ul"
)
_ENDED_BY: Implied = {
    "<html>": frozenset(),
    "<head>": _tags("body"),
    "<body>": frozenset(),
    "<p>": _BLOCKS | _CELLS,
    "<li>": _tags("li"),
    **dict.fromkeys(_tags("dd dt"), _tags("dd dt")),
    **dict.fromkeys(_tags("rp rt"), _tags("rp rt")),
    "<option>": _tags("optgroup option"),
    "<optgroup>": _tags("optgroup"),
    **dict.fromkeys(_tags("caption colgroup"), _CELLS | _tags("colgroup")),
    **dict.fromkeys(_SECTIONS, _SECTIONS),
    "<tr>": _SECTIONS | _tags("tr"),
    **dict.fromkeys(_tags("td th"), _CELLS),
}

_TEMPLATE = r"\{\{(?:(?!\{\{|\}\}).)*+\}\}|\{%(?:(?!\{%|%\}).)*+%\}|<%(?:(?!<%|%>).)*+%>"
_INSTRUCTION = r"<\?(?:php\b.*?(?:\?>|\Z)|(?:(?!<\?|\?>).)*+\?>)"
_COMMON = (
    r"(?P<comment><!--.*?-->)|(?P<unclosed><!--)"
    rf"|<!\[CDATA\[.*?(?:\]\]>|\Z)|{_INSTRUCTION}"
    r"""|<![A-Za-z](?:"[^"]*+"|'[^']*+'|[^<>\[])*+"""
    r"|<(?P<slash>/?)(?P<name>[^\W\d][\w:.-]*+)"
    rf"""(?P<attributes>(?:=\s*+(?:"[^"]*+"|'[^']*+')|{_INSTRUCTION}|{_TEMPLATE}|[^<>])*+)(?P<end>>?)"""
)
_TEMPLATED = (
    r"\{#(?:(?!\{#|#\})[^\n])*+#\}|\{%\s*comment\b.*?(?:\{%\s*endcomment\s*%\}|\Z)"
    rf"|(?P<template>{_TEMPLATE})|{_COMMON}"
)
_BRANCH = re.compile(r"\{[%{][-~+]?\s*(?:(?P<if>#?(?:if|unless))|(?P<else>else|elif|elsif)|(?:end|/)(?:if|unless))\b")
_LANGUAGE = re.compile(r"""(?<!\S)(?:lang|type)\s*=\s*["']?(?:\w+/)?([\w+-]+)""", re.IGNORECASE)
_EXTENSIONS = {"javascript": "js", "module": "js", "babel": "js", "typescript": "ts", "postcss": "scss"}


@dataclass(frozen=True)
class Embedded:
    """`text[at:end]` is in the language of files that end in `extension`."""

    extension: str
    at: int
    end: int


@dataclass(frozen=True)
class Markup:
    tokens: list[Token]
    embedded: list[Embedded]
    implied: Implied

    def pairing(self, text: str) -> Pairing:
        return pair_up(self.tokens, text, self.implied)


def read_markup(dialect: Dialect, text: str) -> Markup:
    pattern = re.compile(_COMMON if dialect == "xml" else _TEMPLATED, re.DOTALL)
    deadline = Deadline()
    tokens: list[Token] = []
    embedded: list[Embedded] = []
    at = 0
    while match := pattern.search(text, at):
        deadline.check()
        at = match.end()
        if match["name"]:
            tokens += (found := _tag(dialect, match))
            if found and found[-1].kind == "open" and _is_raw(dialect, found[-1].symbol, match["attributes"]):
                end = re.compile(rf"</{re.escape(match['name'])}\b", re.IGNORECASE).search(text, at)
                at = end.start() if end else len(text)
                if extension := _extension(found[-1].symbol, match["attributes"]):
                    embedded.append(Embedded(extension, match.end(), at))
        elif match["comment"]:
            tokens.append(Token("comment", "<!--", *match.span()))
        elif match["unclosed"]:
            tokens.append(Token("unclosed", "<!--", *match.span()))
            break
        elif branch := _BRANCH.match(match[0]):
            kind: TokenKind = "if" if branch["if"] else "else" if branch["else"] else "endif"
            tokens.append(Token(kind, "", *match.span()))
    implied: Implied = _ENDED_BY if dialect == "html" else {}
    return Markup(choose_branches(tokens, implied), embedded, implied)


def _tag(dialect: Dialect, match: re.Match[str]) -> list[Token]:
    symbol = f"<{match['name'].lower() if dialect == 'html' else match['name']}>"
    void = dialect != "xml" and symbol in _VOID
    tokens: list[Token] = []
    if not match["end"]:
        if not match["slash"] and not re.search(r"""=\s*["']""", match["attributes"]):
            return []  # A comparison in running text.
        tokens.append(Token("unclosed", "<", match.start(), match.start() + 1))
    if not match["slash"]:
        leaf = void or match["attributes"].rstrip().endswith("/")
        tokens.append(Token("leaf" if leaf else "open", symbol, *match.span()))
    elif not void:
        tokens.append(Token("close", symbol, *match.span()))
    return tokens


def _is_raw(dialect: Dialect, symbol: str, attributes: str) -> bool:
    if dialect == "vue":
        return symbol in _VUE_RAW or (symbol == "<template>" and _declared(attributes) not in ("", "html"))
    return dialect == "html" and symbol in _RAW


def _declared(attributes: str) -> str:
    found = _LANGUAGE.search(attributes)
    return found[1].lower() if found else ""


def _extension(symbol: str, attributes: str) -> str | None:
    default = {"<script>": "js", "<style>": "css"}.get(symbol)
    declared = _declared(attributes)
    return default and (_EXTENSIONS.get(declared, declared) or default)


def markdown_fences(text: str) -> list[Token]:
    """Find code fences. Each is closed by a bare run of its character that is at least as long."""
    tokens: list[Token] = []
    opener = ""
    for match in _FENCE.finditer(text):
        if not opener:
            opener = match[1]
            tokens.append(Token("open", opener, *match.span(1)))
        elif match[1].startswith(opener) and not match[2].strip():
            tokens.append(Token("close", opener, *match.span(1)))
            opener = ""
    return tokens


def markdown_sections(text: str) -> list[Definition]:
    """Find each heading, with the text up to the next one of its level or above."""
    found: list[Definition] = []
    stack: list[tuple[int, str, int]] = []

    def close(level: int, at: int) -> None:
        while stack and stack[-1][0] >= level:
            _, title, start = stack.pop()
            path = (*(item[1] for item in stack), title)
            found.append(Definition("section", title, path, start, trim_end(text, at), len(stack)))

    for match in _HEADING.finditer(_prose(text)):
        level = len(match["hashes"]) if match["hashes"] else 1 if match["rule"][0] == "=" else 2
        title = (match["title"] or match["text"] or "").strip()
        bare = title.rstrip("#")
        close(level, match.start())
        stack.append((level, bare.rstrip() if bare.endswith(" ") else title, match.start()))
    close(0, len(text))
    return sorted(found, key=lambda section: section.at)


def _prose(text: str) -> str:
    """Replace code, front matter and comments with newlines."""
    edges = [0, *(token.at if token.kind == "open" else token.end for token in markdown_fences(text)), len(text)]
    parts = (text[a:b] if n % 2 == 0 else "\n" * (b - a) for n, (a, b) in enumerate(pairwise(edges)))
    return _HIDDEN.sub(lambda match: "\n" * len(match[0]), "".join(parts))
