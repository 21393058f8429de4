"""Recognises secret files, and masks secrets in text.

Masking takes linear time: each regex starts at a word's edge and never backtracks, or has a bounded length.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from .globs import any_of, matches
from .model import File

Span = tuple[int, int]

MASK = "[masked]"
SHORTEST = 6
"""Fewer characters than this give nothing away."""
FILES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".flaskenv", ".dev.vars"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".my.cnf", ".s3cfg", ".git-credentials", ".htpasswd", ".vault-token", ".dockercfg", "kubeconfig", "*.kubeconfig"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx", "*.keytab"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json"),
    *("credentials", "credentials.json", "credentials.toml", "client_secret*.json", "service[-_]account*.json"),
    *(".secrets", "*.secret", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml"),
    *(".ssh/*", ".gnupg/*", ".secrets/*", ".kube/config", ".docker/config.json"),
)
"""Each names a file at any depth, in any case. One that names a folder starts with a dot."""
_SAMPLES = (".example", ".sample", ".template", ".dist", ".pub", ".env_example", ".env_sample", ".env_template")
_BACKUP = r"(?:[~#]|[ ._-]?(?:bak|backup|bkp|old|orig|save|copy|prev|tmp|sw[op]|\(?[0-9]{1,14}+\)?)){1,6}\Z"
"""What editors and people put after a name to keep a copy."""


def is_secret(path: str, more: Sequence[str] = ()) -> bool:
    """Return whether a path names a secret file or its backup. The patterns in `more` have no exceptions."""
    if _is_named(path, more):
        return True
    folder, slash, name = path.rpartition("/")
    backup = _backup().search(name, 1)
    stem = name[: backup.start()] if backup else ""
    return bool(stem) and any(_is_named(folder + slash + n, more) for n in {stem, stem[stem[0] in ".#" :]})


def is_sample(path: str) -> bool:
    return bool(re.search(r"example|sample|template|\.dist$", path, re.IGNORECASE))


def is_distinctive(file: File) -> bool:
    """Return whether another file with the same bytes can be taken for a copy."""
    return not file.is_link and len(file.data) >= SHORTEST


def _is_named(path: str, more: Sequence[str]) -> bool:
    names = path.casefold().split("/")
    tails = ("/".join(names[start:]) for start, name in enumerate(names[:-1]) if name.startswith("."))
    known = bool(_files(nested=False).match(names[-1])) or any(map(_files(nested=True).match, tails))
    return (known and not names[-1].endswith(_SAMPLES)) or any(matches(pattern, path) for pattern in more)


@cache
def _backup() -> re.Pattern[str]:
    return re.compile(_BACKUP, re.IGNORECASE)


@cache
def _files(*, nested: bool) -> re.Pattern[str]:
    return any_of(pattern for pattern in FILES if ("/" in pattern) == nested)


def mask(text: str) -> str:
    """Mask the strings that look like tokens. Masking twice changes nothing more."""
    return covered(text, token_like(text))


def without_tokens(text: str) -> str:
    """Mask as `mask` does, but keep each line at its number."""
    return covered(text, token_like(text), keep_lines=True)


def covered(text: str, spans: Iterable[Span], *, keep_lines: bool = False) -> str:
    """Put one mask in place of each run of spans that overlap or touch. With `keep_lines`, one on each of its lines."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            start, end = runs[-1][0], max(end, runs.pop()[1])
        runs.append((start, end))
    kept: list[str] = []
    done = 0
    for start, end in runs:
        hidden = text[start:end].split("\n") if keep_lines else [MASK]
        kept += [text[done:start], "\n".join(line and MASK for line in hidden)]
        done = end
    return "".join(kept) + text[done:]


def token_like(text: str) -> list[Span]:
    """Find what looks like a secret in a command or in prose: by its shape, by the words before it, or as random."""
    return [*_found(text, _rules()), *_random(text)]


def tokens_in_code(text: str) -> list[Span]:
    """Find only what its shape gives away, since in source code a name such as `token` proves nothing."""
    return list(_found(text, (rule for signs, rule in _code_rules() if any(sign in text for sign in signs))))


_PATH = r"[\w.~/#@+-]++"
_PAIRED = r"""(?s)(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\\.|(?!<<)[^"'\\])*+"""
_WRITER = r"\b(?:tee|sponge|dd|dotenv|yq|sed|perl|awk|(?:Set|Add)-Content|Out-File)\b|/dev/(?:stdin|fd/0)"


def mask_written(command: str, more: Sequence[str] = ()) -> str:
    """Reduce a command that writes a secret file to its outline, since any text in it may be what it writes."""
    writes_one = any(is_secret(name.removeprefix("./"), more) for name in set(_written(command)))
    return outline(command, more) if writes_one else command


def outline(command: str, more: Sequence[str] = ()) -> str:
    """Mask all of a command but its programs, short options, redirections and the names of secret files."""
    from .shell import parse

    script = parse(command)
    kept: list[str] = []
    done, last, program, is_sure = 0, "stop", "", True
    for kind, _, word, start in script.tokens:
        if "\\" in command[done:start]:  # a continued line
            last, program = "word", ""
        program = word if last == "stop" else program
        name = word.strip("\"'") if last == "redirect" else word
        is_name = is_sure and (last != "word" or program in ("mv", "cp", "rm", "cd"))
        if kind in ("stop", "redirect") or (last == "stop" and word in ("{", "}")):
            shown, last = word, "redirect" if kind == "redirect" else "stop"
        elif kind == "body":
            shown, last = f"{MASK}\n", "stop"
        else:
            is_plain = kind in ("word", "delimiter") and re.fullmatch(_PATH, name)
            shown = word if is_plain and (is_name or is_secret(name, more) or re.fullmatch("-[a-zA-Z]", word)) else MASK
            # After odd quoting or a syntax error, another shell may see text where bash sees commands.
            is_odd = not re.fullmatch(r"""(["']?)[\w.-]++\1""" if kind == "delimiter" else _PAIRED, word)
            is_sure, last = is_sure and script.is_valid and not is_odd, "word"
        kept += [command[done:start], shown]
        done, program = start + len(word), program if kind == "word" and shown == word else ""
    return "".join(kept) + command[done:]


def _written(command: str) -> Iterator[str]:
    """Yield the files that a command may put its own text into. Raw text is searched, to see into quoted scripts."""
    yield from re.findall(rf""">[|&]?[ \t]*+["']?(?:\$\{{?\w++\}}?"?)?({_PATH})""", command)
    if "<<" in command or "echo" in command or "printf" in command:  # by way of another file
        yield from re.findall(
            rf"""\b(?:mv|cp|install)\b[^;&|\n]{{0,300}}[ "']({_PATH})["']? *(?:[;&|)\n]|\Z)""", command
        )
    for line in command.replace("\\\n", " ").split("\n"):
        if writer := re.search(_WRITER, line):
            yield from re.findall(_PATH, line[writer.end() :])
    if "write" in command.lower():  # a script
        yield from re.findall(rf"""["']({_PATH})(?=\\?["'])""", command)


_KEY_EDGE = r"[A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_PREFIXES = """
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ xapp-
    AIza GOCSPX- ya29. npm_ pypi- hf_ gsk_ xai- doo_v1_ dop_v1_ dor_v1_ shpat_ shpca_ shppa_ shpss_ dckr_pat_ hvs. hvb.
    lin_api_ sntrys_ sntryu_ sbp_ AGE-SECRET-KEY-
""".split()
_PREFIX = rf"(?:{'|'.join(_PREFIXES).replace('.', '[.]')}|xox[a-z]-|SG\.[\w-]{{16,32}}\.)"
_NAME = r"""(?x:
    (?i: pass(?:word|wd|phrase) | secret(?:_key_base)? | token | credentials? | [_-](?:pass|pwd|auth)
       | (?:api|access|account|app|auth|client|encryption|licen[sc]e|master|private|secret|signing)[_-]?key )
    | (?<![A-Za-z])(?:KEY|PASS)
)"""
_VALUE = (
    r"""(?:\\"(?P<escaped>[^"\\\n]*+)|"(?P<double>(?:[^"\\\n]|\\.)*+)|'(?P<single>[^'\n]*+)|(?P<bare>[^\s"'`;&|]++))"""
)
_HARMLESS = r"""(?x:
    \$[{(].* | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | %\w+% | <.* | \{\{.* | \[masked\].* | [=-].{0,40} | [01]?
    | (?:~|\.\.?|/[a-z]+)/.* | [a-z_.]+[(\[](?:[a-z_.]*[)\]][,)]?)?
    | (?i: true|false|none|null|yes|no|flag|option|argument|and|or|is|to|in|for|string|required )[,.)]*
)"""

_Test = Callable[[str, re.Match[str]], bool]
_Rule = tuple[re.Pattern[str], _Test | None]
"""The last group that matches is the secret, if it passes the test."""


def _is_literal(value: str, _: re.Match[str]) -> bool:
    """Reject a variable, a path, a placeholder or a switch."""
    return not re.fullmatch(_HARMLESS, value)


def _is_not_prose(value: str, match: re.Match[str]) -> bool:
    """Reject a plain word after `token:` or `password is`, as the rest of a sentence."""
    ends_line = match.string[match.end() : match.end() + 1] in "\r\n" and len(value) > 5 and " is " not in match[0]
    return _is_literal(value, match) and (match.lastgroup != "bare" or ends_line or _is_no_word(value, match))


def _is_no_word(value: str, _: re.Match[str]) -> bool:
    return len(value) > 5 and bool(re.search(r"[0-9!@#%^*+]|[a-z][A-Z]{2}", value))


def _is_token(value: str, _: re.Match[str]) -> bool:
    """Reject names such as `npm_config_registry` and `sk-fix-the-login-page-2`."""
    return not re.fullmatch(r"(?:(?:[a-z]{1,15}[0-9]{0,2}|[0-9]{1,5})(?:[_.-]|\Z))++", value)


def _is_not_template(value: str, match: re.Match[str]) -> bool:
    return _is_literal(value, match) and not re.match(r"""#?\{[\w.]*+\}\Z|%[sv]\Z|%\(|["'`]\+""", value)


_SHAPES: list[tuple[Sequence[str], str, _Test | None]] = [
    ((*_PREFIXES, "xox", "SG."), rf"(?<![\w-])({_PREFIX}[\w-]{{12,}}+)", _is_token),
    (("AKIA", "ASIA"), r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b", None),
    (("eyJ",), r"(?<![\w-])(eyJ[\w-]{8,}+(?:\.[\w-]*+){2,4})", None),
    (("hooks",), r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]++)", None),
    (("@",), r"://[^\s/:]*+:([^\s/]+)@", _is_not_template),
    (("@",), r"://([\w-]{20,}+)@", None),
]
"""Tokens of a known shape. A text that has none of a row's first strings need not be searched with its regex."""


@cache
def _code_rules() -> list[tuple[Sequence[str], _Rule]]:
    # Code that only names the first line of a key has no last line to stop at, so the key's body must follow.
    between = r"""(?:\\[rn]|[\s"',+]){1,200}+"""
    key = rf"-----BEGIN {_KEY_EDGE}({between}[\w+/]{{40}}[\w+/=]*+(?:{between}[\w+/=]++)*+)"
    return [(signs, (re.compile(pattern), test)) for signs, pattern, test in [*_SHAPES, (("-----",), key, None)]]


@cache
def _rules() -> list[_Rule]:
    """Compile the rules on first use."""
    rules: list[tuple[str, _Test | None]] = [
        (rf"(?s)(-----BEGIN {_KEY_EDGE}.*?(?:-----END {_KEY_EDGE}|\Z))", None),
        *((pattern, test) for _, pattern, test in _SHAPES),
        (r"(?i)[?&](?:key|sig|signature|x-amz-signature)=([^\s\"'&#]{8,}+)", _is_literal),
        (r"(?i)authorization[\"']?: ?[\"']?(?:(?:bearer|basic|token|apikey|bot) )([^\s\"']++)", _is_literal),
        (r"(?i)(?:\bbearer|authorization[\"']?:) [\"']?([\w.~+/=-]++)", _is_no_word),
        (r"(?i)\bcookie: ?([\w.-]++=[^\"'\n]*+)", None),
        (rf"{_NAME}={_VALUE}", _is_literal),
        (rf"{_NAME}(?:\\?[\"'])?(?::[ \t]*+|[ \t]++(?::?=|=>|is)[ \t]++){_VALUE}", _is_not_prose),
        (rf"(?<![\w-])--?+(?!no-)[a-z-]{{0,30}}?(?:{_NAME}|pass)[ \t]++{_VALUE}", _is_literal),
        (rf"\b(?:aws_secret_access_key|_authToken)[ \t]++{_VALUE}", _is_literal),
        (r"\bcurl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])[\"']?[^\s:]{0,100}+:([^\s\"']++)", _is_literal),
        (rf"\b(?:mysql|mariadb)[a-z]{{0,8}}\b[^\n|;&]{{0,200}}? -p{_VALUE}", _is_literal),
        (rf"\b(?:sshpass|(?:docker|podman|az) login\b[^\n|;&]{{0,200}}?) -p ?{_VALUE}", _is_literal),
    ]
    return [(re.compile(pattern), test) for pattern, test in rules]


def _found(text: str, rules: Iterable[_Rule]) -> Iterator[Span]:
    for pattern, test in rules:
        for match in pattern.finditer(text):
            group = match.lastindex or 0
            if test is None or test(match[group], match):
                yield match.span(group)


def _random(text: str) -> Iterator[Span]:
    """Yield the spans of long random strings. A path is judged one name at a time."""
    for run in re.finditer(r"[A-Za-z0-9+/_-]{24,}+={0,2}", text):
        if re.match(r"sha\d+-", run[0]):
            continue
        is_path = re.search(r"(?:^|/)[a-z]{3,}/(?:[a-z_-]+/|[^/]*$)|^/[a-z]{3,}/", run[0])
        for part in re.finditer(r"[^/]{24,}" if is_path else r".+", run[0]):
            if _is_random(part[0], alone="/" not in run[0]):
                yield run.start() + part.start(), run.start() + part.end()


def _is_random(word: str, *, alone: bool) -> bool:
    """Tell random text from a name by how often it changes between capitals, small letters and digits."""
    chunks = [
        chunk for chunk in re.findall(r"[A-Za-z0-9]{7,}", word) if not re.fullmatch(r"(?:0x)?[0-9a-fA-F]+", chunk)
    ]
    letters = " ".join(chunks)
    size, pieces = sum(map(len, chunks)), len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", letters))
    if letters.islower() or letters.isupper():
        return alone and max(map(len, chunks)) >= 30 and size < 4.5 * pieces
    words = sum(len(word) for word in re.findall(r"[A-Z][a-z]{3,}", letters) if re.search("[aeiou]", word))
    return size >= 20 and size < 3 * pieces and words < 0.42 * size
