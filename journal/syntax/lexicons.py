"""Describe each language's comments and strings, inside which brackets do not count."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Quote:
    """A string or a block comment. `opener` is a pattern and `closer` plain text."""

    opener: str
    closer: str
    multiline: bool = False
    inert: str = r"\\."  # Pattern for what neither ends the string nor opens a hole.
    hole: str = ""  # Pattern that opens code inside the string. It ends with that code's bracket.
    comment: bool = False
    nests: bool = False


@dataclass(frozen=True)
class Lexicon:
    """What the scanner skips. Each field but `quotes` is a MULTILINE, DOTALL pattern."""

    comment: str = ""
    quotes: tuple[Quote, ...] = ()
    atom: str = ""  # Skipped whole: character literals, raw strings, regular expressions.
    heredoc: str = ""  # Its group `tag` is the word that ends the body.
    directive: str = ""  # A preprocessor line. Its group `word` is the directive's name.
    case: str = ""  # What comes before a pattern that ends in `)` without starting with `(`.
    format_spec: str = ""  # Text that may follow the expression in a hole.


_SLASHES = r"//[^\n]*"
_HASH = r"#[^\n]*"
_SPACED_HASH = r"(?<![^\s;])#[^\n]*"
_BLOCK = Quote(r"/\*", "*/", multiline=True, inert="", comment=True)
_NESTING_BLOCK = replace(_BLOCK, nests=True)
_DOUBLE = Quote('"', '"')
_SINGLE = Quote("'", "'")
_LONG_DOUBLE = Quote('"', '"', multiline=True)
_LONG_SINGLE = Quote("'", "'", multiline=True)
_TRIPLE_DOUBLE = Quote('"""', '"""', multiline=True)
_TRIPLE_SINGLE = Quote("'''", "'''", multiline=True)
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,9})'"

# A slash divides after a value and starts a regular expression after an operator or a keyword.
_REGEX = (
    r"/(?:(?<=[(,=:\[!&|?;{~\n\t]/)|(?<=[(,=:\[!&|?;{~> ] /)|(?<=return /)|(?<=when /)|(?<=if /))"
    r"(?![/*>])(?:\\[^\n]|\[(?:\\[^\n]|[^\]\\\n]){0,200}+\]|[^/\\\[\n]){1,500}+/"
)

# Where the language is unknown, a quote that does not close on its line is taken for an apostrophe.
_SHORT_STRING = r""""(?:\\.|[^"\\\n])*+"|(?<!\w)'(?:\\.|[^'\\\n])*+'(?!\w)"""

PROSE = Lexicon(atom=r"^[ \t]*\w{1,2}\)|(?<!\S)[:;]-?[()](?!\S)")
UNKNOWN = Lexicon(
    comment=r"(?<!:)//[^\n]*|(?<!\S)#(?![\w\[({])[^\n]*|^[ \t]*#(?![\[(])[^\n{]*$",
    quotes=(replace(_BLOCK, opener=r"(?<![\w/.*])/\*"), _TRIPLE_DOUBLE),
    atom=rf'(?!""")(?:{_SHORT_STRING})',
)
HASHES = Lexicon(comment=_SPACED_HASH, quotes=(_TRIPLE_DOUBLE,), atom=rf"\\.|{UNKNOWN.atom}")
DASHES = Lexicon(comment=r"--\[\[.*?(?:\]\]|\Z)|--[^\n]*", quotes=(_BLOCK,), atom=_SHORT_STRING)
LISP = Lexicon(comment=r";[^\n]*", quotes=(_LONG_DOUBLE,), atom=r"\\.")

C = Lexicon(
    comment=r"//(?:\\\n|[^\n])*+",
    quotes=(_BLOCK, _DOUBLE),
    atom=r"""R"(?P<raw>[^\s()\\"]{0,16})\(.*?(?:\)(?P=raw)"|\Z)|\b\d\w*+(?:'\w++)++|'(?:\\.|[^'\\\n]){1,8}'""",
    directive=(
        r"^[ \t]*#[ \t]*(?P<word>if[ \t]+0\b|\w*)"
        r"""(?:\\[ \t]*\n|"(?:\\.|[^"\\\n])*+"|//[^\n]*|/\*.*?(?:\*/|\Z)|\\.|[^\n])*+"""
    ),
)
CSHARP = Lexicon(
    comment=_SLASHES,
    quotes=(
        _BLOCK,
        Quote(r'(?:\$@|@\$)"', '"', multiline=True, inert=r'""|\{\{', hole=r"\{"),
        Quote('@"', '"', multiline=True, inert='""'),
        Quote(r'\$"', '"', inert=r"\\.|\{\{", hole=r"\{"),
        _DOUBLE,
    ),
    atom=rf'\$?(?P<raw>"{{3,}}+).*?(?:(?P=raw)|\Z)|{_CHARACTER}',
    directive=r"^[ \t]*#[ \t]*(?P<word>\w*)[^\n]*",
    format_spec=r':[^{}\n"]*+(?=\})',
)
CSS = Lexicon(quotes=(_BLOCK, _DOUBLE, _SINGLE), atom=r"""\\.|(?<=url\()[^\s"'()]++""")
SCSS = replace(CSS, comment=_SLASHES)
GO = Lexicon(_SLASHES, (_BLOCK, _DOUBLE, Quote("`", "`", multiline=True, inert="")), _CHARACTER)
JAVA = Lexicon(_SLASHES, (_BLOCK, _TRIPLE_DOUBLE, _DOUBLE), _CHARACTER)
JAVASCRIPT = Lexicon(
    comment=rf"{_SLASHES}|\A#![^\n]*",
    quotes=(_BLOCK, _DOUBLE, _SINGLE, Quote("`", "`", multiline=True, hole=r"\$\{")),
    atom=_REGEX,
)
JSON = Lexicon(_SLASHES, (_BLOCK, _DOUBLE))
KOTLIN = Lexicon(
    comment=_SLASHES,
    quotes=(
        _NESTING_BLOCK,
        Quote('"""', '"""', multiline=True, inert='"(?=""")', hole=r"\$\{"),
        replace(_DOUBLE, hole=r"\$\{"),
    ),
    atom=rf"`[^`\n]*+`|{_CHARACTER}",
)
PHP = Lexicon(
    comment=r"(?://|#(?!\[))(?:(?!\?>)[^\n])*+",
    quotes=(_BLOCK, replace(_LONG_DOUBLE, hole=r"\{(?=\$)"), _LONG_SINGLE),
    atom=r"(?:\A|\?>).*?(?:<\?|\Z)",
    heredoc=r"""<<<[ \t]*["']?(?P<tag>\w+)["']?""",
)
_PYTHON_QUOTES = (_TRIPLE_DOUBLE, _TRIPLE_SINGLE, _DOUBLE, _SINGLE)
PYTHON = Lexicon(
    comment=_HASH,
    quotes=(
        *(
            replace(q, opener=rf"\b(?i:[ft]r?|r[ft]){q.opener}", inert=r"\\[^{]|\{\{", hole=r"\{")
            for q in _PYTHON_QUOTES
        ),
        *_PYTHON_QUOTES,
    ),
    format_spec=r":[^{}\n]*+(?=[{}])",
)
RUBY = Lexicon(
    comment=rf"{_HASH}|^=begin\b.*?(?:^=end|\Z)|^__END__$.*",
    quotes=(replace(_LONG_DOUBLE, hole=r"#\{"), _LONG_SINGLE),
    atom=rf"""\$["'`]|(?<![\w)\]])\?[^\w\s\\](?!\w)|{_REGEX}""",
    heredoc=r"""<<[~-]?["']?(?P<tag>[A-Z_]\w*)["']?""",
)
RUST = Lexicon(
    comment=_SLASHES,
    quotes=(_NESTING_BLOCK, _LONG_DOUBLE),
    atom=rf'\b[bc]?r(?P<raw>#*+)".*?(?:"(?P=raw)|\Z)|{_CHARACTER}',
)
SHELL = Lexicon(
    comment=_SPACED_HASH,
    quotes=(
        replace(_LONG_DOUBLE, hole=r"\$[({]"),
        replace(_LONG_SINGLE, opener=r"\$'"),
        replace(_LONG_SINGLE, inert=""),
        Quote("`", "`", multiline=True),
    ),
    atom=r"""\\.|<<<|(?<=\$\{)(?:[^{}"'`\n\\\[\]]|\[[^{}"'`\n\\\[\]]*+\])++(?=\})""",
    case=r"(?:;;&?|;&|\bcase[ \t][^\n]{1,200}?\sin\b)(?:\s|#[^\n]*+)*+(?!esac\b|\()",
    heredoc=r"""<<-?[ \t]*["'\\]?(?P<tag>[\w.!-]+)["']?""",
)
TOML = Lexicon(
    comment=_HASH,
    quotes=(
        replace(_TRIPLE_DOUBLE, inert=r'\\.|"(?=""")'),
        replace(_TRIPLE_SINGLE, inert="'(?=''')"),
        _DOUBLE,
        replace(_SINGLE, inert=""),
    ),
)
# Only for the inside of a flow collection: elsewhere in YAML, brackets and quotes can be plain text.
YAML_FLOW = Lexicon(
    comment=r"(?<!\S)#[^\n]*",
    quotes=(
        replace(_LONG_DOUBLE, opener=r'(?<![^\s,:\[{])"'),
        replace(_LONG_SINGLE, opener=r"(?<![^\s,:\[{])'", inert="''"),
    ),
    atom=r"[()]|(?<!\S)[|>][-+\d]*+ *+\n++(?P<indent> ++)[^\n]*+(?:\n++(?P=indent)[^\n]*+)*+",
)
