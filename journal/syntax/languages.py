"""Describe each language, and find which one a file is in."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ..globs import any_of
from . import formats, lexicons
from . import grammar_workarounds as workarounds
from .grammar_workarounds import Workaround
from .lexicons import Lexicon
from .limits import GaveUp
from .model import Dialect, Flaw
from .pairing import Token
from .python import python_flaw


@dataclass(frozen=True)
class Language:
    """How to check one language. Fields that list things hold words separated by spaces."""

    name: str
    files: str  # Extensions, with their dot, and patterns for the end of a path, with a leading slash.
    lexicon: Lexicon | None = None
    grammar: str = ""  # A tree-sitter wheel's module, then `:function` unless that is `language`.
    # What a new error causes. `wary` refuses only a short change, or one that is unbalanced as well.
    gate: Literal["refuse", "wary", "warn", "off"] = "off"
    exact: Callable[[str, str], Flaw | None] | None = None  # Judges validity in place of the grammar.
    also_valid: Callable[[str], bool] | None = None  # A second opinion on what the grammar rejects.
    also_stray: Callable[[str], list[Token]] | None = None  # Finds strays past where the grammar stops.
    interpreters: str = ""
    markup: Dialect | None = None
    jsx: bool = False
    prose: bool = False
    data: bool = False
    hazard: str = ""  # A pattern for text that crashes, stalls or overflows the parser.
    workarounds: tuple[Workaround, ...] = ()
    break_before_brace: bool = False  # The grammar can need a line break before `}`, where the language does not.
    incremental: bool = False  # Any run of top-level statements is a valid file by itself.
    lenient: bool = False  # The grammar accepts unbalanced text, so balance is left to the scanner.
    # The grammar's node types.
    functions: str = ""
    lambdas: str = ""  # Functions that take their name from what they are assigned or passed to.
    classes: str = ""
    namespaces: str = ""
    blocks: str = ""


_LONG_HEREDOC = r"""<<[~-]?["'`]?[\w ]{200}|(?:<<[^<\n]{1,200}+){16}"""
_ARROW_CHAIN = re.compile(r"=>(?: ?\w++ ?=>){300}")
_OPEN_ANGLES = r"(?:<[\w\s.,:]++(?=<)){100}"

_JAVASCRIPT = Language(
    "JavaScript",
    ".js .mjs .cjs .jsx",
    lexicons.JAVASCRIPT,
    "tree_sitter_javascript",
    "refuse",
    interpreters="node nodejs",
    jsx=True,
    workarounds=workarounds.JAVASCRIPT,
    incremental=True,
    functions="function_declaration generator_function_declaration method_definition",
    lambdas="arrow_function function_expression generator_function",
    classes="class class_declaration",
)
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    name="TypeScript",
    files=".ts .mts .cts",
    grammar="tree_sitter_typescript:language_typescript",
    interpreters="bun deno ts-node tsx",
    gate="wary",
    jsx=False,
    workarounds=workarounds.TYPESCRIPT,
    hazard=_OPEN_ANGLES,
    classes="class class_declaration abstract_class_declaration interface_declaration enum_declaration",
    namespaces="internal_module module",
)
_TSX = replace(
    _TYPESCRIPT,
    name="TSX",
    files=".tsx",
    grammar="tree_sitter_typescript:language_tsx",
    interpreters="",
    jsx=True,
    workarounds=workarounds.TYPESCRIPT + workarounds.JSX,
)
# JavaScript marked `@flow`. Its types are close to TypeScript's, but too far for the errors to be trusted.
_FLOW = replace(_TSX, name="Flow", files="", gate="warn")
_JSON = Language(
    "JSON",
    ".json .webmanifest .ipynb .geojson /composer.lock /pipfile.lock /flake.lock",
    lexicons.JSON,
    "tree_sitter_json",
    "refuse",
    formats.json_flaw,
    data=True,
    blocks="pair object array",
)
_C = Language(
    "C",
    ".c",
    lexicons.C,
    "tree_sitter_c",
    "warn",
    functions="function_definition",
    classes="struct_specifier union_specifier enum_specifier",
)

PYTHON = Language(
    "Python",
    ".py .pyi .pyw /sconstruct /sconscript",
    lexicons.PYTHON,
    "tree_sitter_python",
    "refuse",
    python_flaw,
    interpreters="python pypy uv",
    hazard=r"\n[ \t\f]{400}",
    functions="function_definition",
    classes="class_definition",
)
MARKDOWN = Language("Markdown", ".md .markdown .mdx", gate="warn", prose=True)
UNKNOWN = Language("this kind of file", "", lexicons.UNKNOWN)

LANGUAGES = (
    PYTHON,
    _JAVASCRIPT,
    _TYPESCRIPT,
    _TSX,
    Language(
        "Go",
        ".go",
        lexicons.GO,
        "tree_sitter_go",
        "refuse",
        workarounds=workarounds.GO,
        functions="function_declaration method_declaration",
        lambdas="func_literal",
        classes="type_spec",
    ),
    Language(
        "Rust",
        ".rs",
        lexicons.RUST,
        "tree_sitter_rust",
        "wary",
        workarounds=workarounds.RUST,
        functions="function_item macro_definition",
        classes="struct_item enum_item union_item trait_item impl_item",
        namespaces="mod_item",
    ),
    Language(
        "Java",
        ".java",
        lexicons.JAVA,
        "tree_sitter_java",
        "refuse",
        workarounds=workarounds.JAVA,
        hazard=_OPEN_ANGLES,
        functions="method_declaration constructor_declaration compact_constructor_declaration",
        classes="class_declaration interface_declaration enum_declaration record_declaration "
        "annotation_type_declaration",
    ),
    Language(
        "Kotlin",
        ".kt .kts",
        lexicons.KOTLIN,
        "tree_sitter_kotlin",
        "wary",
        workarounds=workarounds.KOTLIN,
        break_before_brace=True,
        hazard=_OPEN_ANGLES,
        functions="function_declaration secondary_constructor anonymous_initializer",
        classes="class_declaration object_declaration",
    ),
    _C,
    replace(
        _C,
        name="C++",
        files=".h .cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .tcc .inl .ino .cu .cuh",
        grammar="tree_sitter_cpp",
        workarounds=workarounds.CPP,
        hazard=_OPEN_ANGLES,
        classes=f"{_C.classes} class_specifier",
        namespaces="namespace_definition",
    ),
    Language(
        "C#",
        ".cs .csx",
        lexicons.CSHARP,
        "tree_sitter_c_sharp",
        "refuse",
        workarounds=workarounds.CSHARP,
        hazard=_OPEN_ANGLES,
        functions="method_declaration constructor_declaration destructor_declaration operator_declaration "
        "conversion_operator_declaration local_function_statement property_declaration indexer_declaration",
        classes="class_declaration struct_declaration interface_declaration enum_declaration record_declaration",
        namespaces="namespace_declaration",
    ),
    Language(
        "Ruby",
        ".rb .rake .gemspec .ru /gemfile /rakefile /vagrantfile /podfile /brewfile /guardfile",
        lexicons.RUBY,
        "tree_sitter_ruby",
        "refuse",
        interpreters="ruby",
        workarounds=workarounds.RUBY,
        hazard=_LONG_HEREDOC,
        functions="method singleton_method",
        classes="class module",
    ),
    Language(
        "PHP",
        ".php .phtml",
        lexicons.PHP,
        "tree_sitter_php:language_php",
        "refuse",
        interpreters="php",
        workarounds=workarounds.PHP,
        functions="function_definition method_declaration",
        lambdas="anonymous_function",
        classes="class_declaration interface_declaration trait_declaration enum_declaration",
        namespaces="namespace_definition",
    ),
    Language(
        "shell",
        ".sh .bash .ksh .bashrc .bash_profile .bash_aliases .profile .envrc /pkgbuild",
        lexicons.SHELL,
        "tree_sitter_bash",
        "warn",
        lenient=True,
        interpreters="sh bash dash ash ksh",
        hazard=rf"{_LONG_HEREDOC}|(?:\|[^|\n]++\n?){{300}}",
        functions="function_definition",
    ),
    Language("HTML", ".html .htm .xhtml", gate="warn", markup="html"),
    Language("Vue", ".vue", gate="wary", markup="vue"),
    Language(
        "XML",
        ".xml .svg .xsd .xsl .xslt .plist .xaml .csproj .vbproj .fsproj .vcxproj .resx .wsdl .rss .pom",
        gate="refuse",
        exact=formats.xml_flaw,
        markup="xml",
        data=True,
    ),
    Language(
        "CSS",
        ".css",
        lexicons.CSS,
        "tree_sitter_css",
        "warn",
        blocks="rule_set media_statement supports_statement keyframes_statement keyframe_block at_rule",
    ),
    _JSON,
    replace(
        _JSON,
        name="JSONC",
        files=".jsonc .code-workspace .code-snippets .babelrc .swcrc .jshintrc /tsconfig*.json "
        "/jsconfig*.json /.vscode/*.json /.zed/*.json /*devcontainer.json /.eslintrc.json /deno.json "
        "/appsettings*.json /turbo.json /bun.lock",
        exact=formats.jsonc_flaw,
    ),
    Language(
        "YAML",
        ".yaml .yml .clang-format .clang-tidy /citation.cff",
        None,
        "tree_sitter_yaml",
        "refuse",
        data=True,
        hazard=r"(?:\A|[\n\r])(?:[ \t]|[?:-](?=[ \t])){120}|\A(?:[^\n]*+\n){32767}",
        workarounds=workarounds.YAML,
        also_valid=formats.loads_as_yaml,
        also_stray=formats.unopened_yaml_flow,
        blocks="block_mapping_pair block_sequence_item",
    ),
    Language(
        "TOML",
        ".toml /cargo.lock /pipfile /poetry.lock /uv.lock",
        lexicons.TOML,
        "tree_sitter_toml",
        "refuse",
        formats.toml_flaw,
        data=True,
        hazard=r"""(?:\.[\w "'-]++){200}""",
        blocks="table table_array_element pair",
    ),
    MARKDOWN,
    # The rest have no parser. Their rows tell the fallback scanner what a comment looks like.
    Language("plain text", ".txt .rst .adoc /readme /license /changelog", lexicons.PROSE, prose=True),
    Language("this template", ".svelte .astro .erb .ejs .hbs .twig .njk .liquid .cshtml", markup="html"),
    replace(UNKNOWN, files=".scss .less", lexicon=lexicons.SCSS),
    replace(UNKNOWN, files=".m .mm .glsl .hlsl .metal", lexicon=lexicons.C),
    replace(UNKNOWN, files=".pyx .pxd .bzl .bazel .star", lexicon=lexicons.PYTHON),
    replace(UNKNOWN, files=".zsh .zshrc", lexicon=lexicons.SHELL, interpreters="zsh"),
    replace(UNKNOWN, files=".sql .lua .hs .elm", lexicon=lexicons.DASHES),
    replace(UNKNOWN, files=".lisp .el .scm .rkt .clj .cljs .edn", lexicon=lexicons.LISP),
    replace(
        UNKNOWN,
        files=".pl .pm .r .jl .ex .exs .nix .ps1 .cmake .mk .conf /makefile /dockerfile /cmakelists.txt",
        lexicon=lexicons.HASHES,
        interpreters="perl",
    ),
)

_BY_EXTENSION = {word: row for row in LANGUAGES for word in row.files.split() if word[0] == "."}
_BY_PATTERN = [(f"*{word}", row) for row in LANGUAGES for word in row.files.split() if word[0] == "/"]
_BY_INTERPRETER = {word: row for row in LANGUAGES for word in row.interpreters.split()}


def language_of(path: str, text: str) -> Language:
    """Pick the language by the file's name, else its extension, else its `#!` line."""
    path = f"/{path.lower()}"
    for pattern, row in _BY_PATTERN:
        is_likely = path.endswith(pattern.rpartition("*")[2])  # which saves compiling most patterns
        if is_likely and any_of([pattern]).match("/".join(["", *path.split("/")[-pattern.count("/") :]])):
            return row
    if row := _BY_EXTENSION.get(path[path.rfind(".") :]):
        return _FLOW if row is _JAVASCRIPT and re.search(r"[*/] *@(?:no)?flow\b", text[:2000]) else row
    if text.startswith("#!"):
        for word in text[2:200].partition("\n")[0].split():
            if row := _BY_INTERPRETER.get(re.sub(r".*/|[\d.]+$", "", word)):
                return row
    return UNKNOWN


def has_language(path: str, first_line: str) -> bool:
    """Whether `check_change` can have anything to say about this file."""
    return language_of(path, first_line).gate != "off"


def check_hazard(language: Language, text: str) -> None:
    if (language.hazard and re.search(language.hazard, text)) or _ARROW_CHAIN.search(text):
        raise GaveUp(f"it is too long or too deeply nested for the {language.name} parser")
