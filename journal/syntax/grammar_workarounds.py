"""Mask valid forms that the grammars reject, keeping every offset, before a second parse."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Workaround:
    """Overwrites what `pattern` matches with repeats of `fill`, except in text that `unless` matches."""

    pattern: str
    fill: bytes = b"_"
    unless: str = ""

    def patch(self, data: bytes) -> bytes:
        pattern = f"({self.unless})|{self.pattern}" if self.unless else self.pattern
        return re.sub(pattern.encode(), self._stand_in, data)

    def _stand_in(self, match: re.Match[bytes]) -> bytes:
        return match[0] if match.lastindex else (self.fill * len(match[0]))[: len(match[0])]


_TYPE_NAME = "any|string|number|bigint|boolean|symbol|object|unknown|never"
_TEMPLATE = r"`(?:\\.|[^`\\])*+`"
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_STRING = rf""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|{_TEMPLATE}"""


class _SemicolonBeforeSignature(Workaround):
    """Ends a member with a semicolon if the next line starts a generic call signature, as in `<T>(a: T): T`.

    TypeScript never lets type arguments start a line, but the grammar reads them as part of the type above.
    """

    def patch(self, data: bytes) -> bytes:
        patched = bytearray(data)
        for gap in re.finditer(f"{_STRING}|((?:\\s++|{_COMMENT})++)".encode(), data):
            start, end = gap.span()
            if gap[1] and data.startswith(b"<", end) and b"\n" in gap[1] and self._parts_members(data, start, end):
                rest = gap[1] if gap[1][:1].isspace() else re.sub(rb"[^\n]", b" ", gap[1])
                patched[start:end] = b";" + rest[1:]
        return bytes(patched)

    def _parts_members(self, data: bytes, start: int, end: int) -> bool:
        if not re.search(self.pattern.encode(), above := data[max(start - 80, 0) : start]):
            return False
        if re.search(self.unless.encode(), above):
            return False
        depth = 0
        for token in re.compile(f"{_STRING}|{_COMMENT}|=>|[<>]".encode()).finditer(data, end, end + 20_000):
            depth += (token[0] == b"<") - (token[0] == b">")
            if not depth:
                return data[token.end() : token.end() + 200].lstrip().startswith(b"(")
        return False


JSX = (
    # A bare ampersand in JSX text. Everywhere else, a bar is as valid as an ampersand.
    Workaround("&", b"|"),
    # An attribute named like a keyword.
    Workaround(r"""(?<=\s)[a-z]++(?==["'{])"""),
)
_SCRIPT = (
    # A tagged template may hold any escape.
    Workaround(r"\\(?=u(?![0-9a-fA-F]{4}|\{[0-9a-fA-F]+\})|x(?![0-9a-fA-F]{2}))", unless=r"\\\\"),
    # Attributes on a re-export, and deferred imports.
    Workaround(r"""(?:with|assert)(?:(?<=["'] with)|(?<=["'] assert)) ?\{[\w\s:,"'-]*+\}""", b" "),
    Workaround(r"defer(?<=import defer)(?= \*)", b" "),
)
JAVASCRIPT = (*JSX, *_SCRIPT, Workaround(r"void(?<=\bas void)\b"))
TYPESCRIPT = (
    *_SCRIPT,
    # Type arguments on a tagged template.
    Workaround(
        r"<(?<=[\w)]<)(?:[^<>`]|=>|<(?:[^<>`]|<[^<>`]{0,200}+>){0,200}+>){1,600}?>(?=`)", b" ", unless=_TEMPLATE
    ),
    # Members and labels named like keywords.
    Workaround(rf"(?:in|instanceof|abstract|{_TYPE_NAME})(?=\??:)"),
    Workaround(r"""(?:using|accessor)\b(?:(?= as )|(?![ \t]++[\w#$\["'\x80-\xff]))"""),
    Workaround(r"(?<=\s)in(?=(?:stanceof)?(?:[\d_$]|[(<]\S[^\n]*\): ))"),
    Workaround(r"abstract(?=[(<])|(?<=[{,] )type(?=,| ?\})|(?<=\{)type(?=,|\})"),
    # Variables and parameters named like keywords.
    Workaround(r"(?:as|satisfies|abstract)(?= = )"),
    Workaround(rf"(?<=\()(?:{_TYPE_NAME})(?=\) =>)"),
    # An import of a type named `as`, and of `type` under another name.
    Workaround(r"\btype(?= as\s*+[,}])", b" "),
    Workaround(r"\btype(?= as [\w$]++\s*+[,}])"),
    # A conditional type in parentheses that starts with `infer`.
    Workaround(r"(?<=\()infer(?= \w++ extends [^?()]{1,200}+\?)", b" "),
    # A static index signature, `declare` after another modifier, and `global` inside a module.
    Workaround(r"static(?= (?:readonly )?\[\w++:)", b" "),
    Workaround(r"declare(?:(?<=static declare)|(?<=readonly declare))(?= [\w#$])", b" "),
    Workaround(r"(?<=[{};\s])global(?=\s*+\{)", b" ", unless=r"\w[ \t]++global\b"),
    # An escape in a template type, an optional destructured parameter, and `keyof readonly`.
    Workaround(r"\\(?:[`\\$]|[nrt](?=`|\$\{))"),
    Workaround(r"(?<=[}\]])\?(?=:)", b" "),
    Workaround(r"(?<=keyof )readonly\b", b" "),
    # A default function signature or abstract class without a name, and an exported alias of a type or module.
    Workaround(r"(?<=export )default (?:async )?function ?(?=[(<])", b"function _______________"),
    Workaround(
        r"(?<=export default )abstract(?= class)|export(?= import (?:type )?\w++ = ?require\b| import type \w++ =)",
        b" ",
    ),
    # Modifiers before `accessor`, and `using` in a loop.
    Workaround(r"accessor(?:(?<=static accessor)|(?<=abstract accessor)|(?<=override accessor))(?= [\w#])", b" "),
    Workaround(r"(?:await )?using(?= \w++ of )", b"const      "),
    _SemicolonBeforeSignature(
        r"""(?:[\w$\x80-\xff\])}"'`]|(?<!=)>)\Z""",
        unless=r"(?<![\w$.])(?:new|async|await|yield|default|extends|as|satisfies|function(?:[ *]++[\w$]++)?)\Z",
    ),
    # A generator method after a field.
    Workaround(r"(?<=\n)[ \t]++\*(?=(?:[\w#$]++|\[[\w.]++\])[(<][^\n]*\{\}?\n)", b" "),
    # An import used as a type.
    Workaround(r"""import(?<![\w.]import)\((?:"[\w@#$~./-]+"|'[\w@#$~./-]+')\)"""),
    # Variance annotations, and `export type *`.
    Workaround(
        r"(?:(?<=[<,\n])|(?<=, )|(?<=\*/ ))[ \t]*+(?:in out|in|out)(?= [A-Z_]\w*+(?: extends| =|\s*+[,>/]))", b" "
    ),
    Workaround(r"type(?<=export type)(?= \*)", b" "),
)
# A macro between `class` and the name.
CPP = (Workaround(r"(?<=\bclass )[A-Z][A-Z\d_]{2,} (?=(?!final\b)\w+\s*+(?:[:{]|final\b))", b" "),)
# `new` of a value in place of a type.
GO = (Workaround(r"""new(?=\((?:[\d"'-]|(?!(?:func|struct|interface|chan)\b)[\w.]++(?:[({]| ?[-+*/] ?\w)))"""),)
JAVA = (
    # A constructor call that is not the first statement, and a module import.
    Workaround(r"(?:super|this)(?=\()"),
    # A qualified record pattern, several patterns in one case, and an annotation on varargs.
    Workaround(r"\.(?=[A-Z]\w*+(?:\.[A-Z]\w*+)*+\()", unless=r"\bnew [\w.]++|[)\]\">]\s*+\."),
    Workaround(r", [A-Z][\w.]*+ _(?=,| ->| when\b|:)", b" "),
    Workaround(r"@\w++ ?(?=\.\.\.)", b" "),
    Workaround(r"module(?<=import module) (?=\w)", b" "),
)
KOTLIN = (
    Workaround(r"dynamic\b|\b(?:open|data|inner|value|actual|expect|sealed|final)(?=\.|\?\.)"),
    # Suspending lambdas, context parameters, guards in `when`, and multi-dollar strings.
    Workaround(r"suspend(?= ?\{)"),
    Workaround(r"\bcontext\(\w++:[^()\n]*+\)(?=\s++(?:@|(?:\w++ )*(?:fun|va[lr]) ))", b" "),
    Workaround(r" if (?<=\w if )(?!\()(?:[^\n\"-]|-(?!>))++(?=->)", b" "),
    Workaround(r'\$\$++(?=")', b" "),
    # A class body that ends on the line of its last member.
    Workaround(r"(?<=\S) (?=\})", b"\n", unless=r"""//[^\n]*|'(?:\\.|[^'\n])'|"(?:\\.|[^"\\\n])*+"?"""),
)
RUST = (
    Workaround(r"""\bsafe(?= fn | static )|\bunsafe(?= extern "\w+" \{)""", b" "),
    # A macro named like a type, and an attribute on a field of a pattern.
    Workaround(r"str(?=![\[({])"),
    Workaround(r"#\[cfg\([^\]\n]*+\](?=\s*+\w++\s*+[,}])", b" "),
)
CSHARP = (Workaround(r"async(?=\s*+[,;)=.])"),)
PHP = (Workaround(r"\(void\)", b" "),)
# An endless method whose body is a call without parentheses.
RUBY = (Workaround(r"""(?<= = )[a-z_]++ (?=["':@])""", b" "),)
# Loaders accept a quoted value whose later lines are not indented, though the standard does not.
YAML = (Workaround(r"""(?<=: )(?:"(?:\\.|[^"\\\n])*+\n(?:\\.|[^"\\])*+"|'[^'\n]*+\n(?:''|[^'])*+')(?= *\n)"""),)
