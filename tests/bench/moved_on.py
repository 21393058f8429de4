"""Measures how often an undo still works after the project has moved on, next to `git revert`.

The agent's work is the real change to one file between two releases of a package. Someone then formats the file,
renames something, moves a definition, or moves the file and adds a line. The undo is right if it gives what the same
step makes of the older release. Only after a formatter may the layout differ, so both are then formatted again.

    python tests/bench/moved_on.py                      # the packages that were held out from tuning
    python tests/bench/moved_on.py --tuning
    python tests/bench/moved_on.py pypi:click:8.1.3:8.1.7 --steps format --keep failures

Needs git, and a client and a formatter for each language: pip and ruff, npm and prettier, micromamba with rustfmt
and gofmt. The Rust and Go files are parts of those languages' standard libraries, from conda-forge.
"""

import argparse
import difflib
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from betools.journal import BetError, Workspace, syntax

TUNING = """
    pypi:click:8.1.3:8.1.7 pypi:requests:2.28.2:2.32.3 npm:commander:9.5.0:11.1.0 npm:express:4.18.2:4.21.2
    conda:rust-src:1.85.0:1.88.0:library/alloc/src conda:go:1.22.12:1.23.12:src/net/http
    pypi:werkzeug:2.3.7:3.0.3 pypi:urllib3:2.0.4:2.2.2 npm:undici:5.22.0:5.28.4 npm:immer:9.0.15:10.1.1
    conda:rust-src:1.85.0:1.88.0:library/std/src conda:rust-src:1.85.0:1.88.0:library/test/src
    conda:go:1.22.12:1.23.12:src/go conda:go:1.22.12:1.23.12:src/encoding
    pypi:attrs:22.1.0:24.2.0 pypi:starlette:0.27.0:0.38.2 pypi:packaging:22.0:24.1
    npm:fastify:4.17.0:4.28.1 npm:mobx:6.6.0:6.13.1
    conda:rust-src:1.85.0:1.88.0:library/core/src conda:rust-src:1.85.0:1.88.0:library/proc_macro/src
    conda:go:1.22.12:1.23.12:src/crypto conda:go:1.22.12:1.23.12:src/os
"""
HELD_OUT = """
    pypi:pyparsing:3.0.9:3.1.2 pypi:anyio:3.6.2:4.4.0 pypi:tornado:6.2:6.4.1
    npm:eslint-plugin-react:7.31.0:7.35.0 npm:rxjs:7.4.0:7.8.1
    conda:rust-src:1.89.0:1.93.0:library/portable-simd conda:rust-src:1.89.0:1.93.0:library/std/src/sync
    conda:rust-src:1.89.0:1.93.0:library/std/src/io
    conda:go:1.22.12:1.23.12:src/cmd/go conda:go:1.22.12:1.23.12:src/text
"""
LANGUAGES = {".py": "Python", ".js": "JS and TS", ".ts": "JS and TS", ".rs": "Rust", ".go": "Go"}
FORMATTERS = {
    "Python": "ruff format -q --isolated --line-length=70 --config=format.quote-style='single' "
    "--config=format.skip-magic-trailing-comma=true",
    "JS and TS": "prettier --write --no-config --print-width=70 --use-tabs --no-semi --object-wrap=collapse",
    "Rust": "rustfmt --edition=2024 --config=max_width=70,hard_tabs=true",
    "Go": "gofmt",
}
DEFINES = r"(?:def|class|function|interface|fn|struct|enum|trait|type|func(?: \([^)]*\))?)"
DEFINITION = re.compile(rf"^(?:(?:export|pub|pub\(\w+\)|async|unsafe) )*(?:{DEFINES} \w+|impl\b.*)", re.MULTILINE)
DEFINED_NAME = re.compile(rf"\b(?:{DEFINES}|const|let|var) (\w{{4,}})\b|^\s*(?:self\.)?(\w{{4,}}) :?= ", re.MULTILINE)
OUTCOMES = ("right", "refused", "wrong")


class Change(NamedTuple):
    name: str
    old: str
    new: str

    @property
    def language(self):
        return LANGUAGES[Path(self.name).suffix]


class Case(NamedTuple):
    change: Change
    expected: str
    now: str
    folder: str = ""


def run(*command, cwd=None, env=None, stdin=None, check=True):
    env = os.environ | (env or {})
    return subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, encoding="utf-8", check=check)


def release(cache, registry, name, version, part=""):
    """Return the folder that holds a release's source, or the given part of that."""
    folder = cache / f"{registry}-{name.replace('/', '-')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    command, pattern = {
        "pypi": (f"pip install --no-deps --no-compile --target=source {name}=={version}", "source"),
        "npm": (f"npm install --ignore-scripts --prefix=. {name}@{version}", f"node_modules/{name}"),
        "conda": (f"micromamba create -y --no-deps -c conda-forge -p ./source {name}={version}", f"source/**/{part}"),
    }[registry]
    if not any(folder.glob(pattern)):
        run(*command.split(), cwd=folder)
    return next(folder.glob(pattern))


def changes(cache, package, most):
    """Return up to `most` of the source files that differ between two releases."""
    registry, name, first, second, *part = package.split(":")
    older, newer = (release(cache, registry, name, version, *part) for version in (first, second))
    found = []
    for path in sorted(path.relative_to(older) for path in older.rglob("*") if path.suffix in LANGUAGES):
        if (
            {"dist", "node_modules", "testdata"}.isdisjoint(path.parts)
            and (older / path).is_file()
            and (newer / path).is_file()
        ):
            old, new = ((top / path).read_text(encoding="utf-8") for top in (older, newer))
            if old != new and 500 < len(old) < 100_000:
                found.append(Change("-".join([name.rpartition("/")[2], *path.parts]), old, new))
    return random.Random(0).sample(found, min(most, len(found)))


def formatted(files):
    """Format a list of (change, text). A text that its formatter rejects comes back as it was."""
    with tempfile.TemporaryDirectory() as folder:
        paths, batches = [], defaultdict(list)
        for n, (change, text) in enumerate(files):
            paths.append(Path(folder, f"{n}-{change.name}"))
            if change.language in ("Rust", "Go"):  # given a path, rustfmt would look for the file's modules
                text = run(*FORMATTERS[change.language].split(), cwd=folder, stdin=text, check=False).stdout or text
            else:
                batches[change.language].append(paths[-1].name)
            paths[-1].write_text(text, encoding="utf-8")
        for language, names in batches.items():
            run(*FORMATTERS[language].split(), *names, cwd=folder, check=False)
        return [path.read_text(encoding="utf-8") for path in paths]


def untidy(text):
    """Give gofmt, which has no options, something to do: indent with spaces, and take the alignment out of code."""
    return re.sub(r"(?m)^(\t*)([^\n\"'`/]*)", lambda line: "  " * len(line[1]) + re.sub(" +", " ", line[2]), text)


def format_file(found):
    """Leave out a file that the formatter does not change, and one whose releases differ only in layout."""
    found = [Change(c.name, untidy(c.old), untidy(c.new)) if c.language == "Go" else c for c in found]
    olds, news = formatted([(c, c.old) for c in found]), formatted([(c, c.new) for c in found])
    return [Case(c, old, new) for c, old, new in zip(found, olds, news, strict=True) if old != new != c.new]


def rename(found):
    """Rename, throughout the file, a name that both releases define and that is on a line which the agent wrote."""
    for change in found:
        written = "\n".join(set(change.new.splitlines()) - set(change.old.splitlines()))
        old, new = ({a or b for a, b in DEFINED_NAME.findall(text)} for text in (change.old, change.new))
        names = sorted(old & new & set(re.findall(r"\w+", written)))
        random.Random(0).shuffle(names)
        for name in names:
            texts = [re.sub(rf"\b{name}\b", f"{name}Renamed", text) for text in (change.old, change.new)]
            if syntax.parses(change.name, texts[1]):  # it was not a keyword in a comment
                yield Case(change, *texts)
                break


def move_definition(found):
    """Move a top-level definition that the agent changed, with its comments, to the end of the file."""
    for change in found:
        versions = [re.split(r"(?<=\n\n)(?=[^\s})\]])", text) for text in (change.old, change.new)]
        old, new = ([(head := DEFINITION.search(part)) and head[0] for part in parts[:-1]] for parts in versions)
        for head in (head for head in new if head and old.count(head) == 1 == new.count(head)):
            moving = versions[0][old.index(head)], versions[1][new.index(head)]
            texts = [
                f"{text.replace(part, '', 1)}\n\n{part.rstrip()}\n"
                for text, part in zip((change.old, change.new), moving, strict=True)
            ]
            if moving[0].strip() != moving[1].strip() and all(syntax.parses(change.name, text) for text in texts):
                yield Case(change, *texts)
                break


def move_file(found):
    """Move the file to another folder and add a first line, unless the agent changed the first line."""
    for change in found:
        line = f"{'#' if change.language == 'Python' else '//'} This file has moved.\n"
        if change.old.partition("\n")[0] == change.new.partition("\n")[0]:
            yield Case(change, line + change.old, line + change.new, "elsewhere")


STEPS = {"format": format_file, "rename": rename, "definition": move_definition, "file": move_file}


def move_on(root, case):
    (root / case.change.name).unlink()
    path = root / case.folder / case.change.name
    path.parent.mkdir(exist_ok=True)
    path.write_text(case.now, encoding="utf-8")
    return path


def undo_with_bet(root, case):
    """Return the file after the undo, or None if that was refused."""
    name, old, new = case.change
    (root / name).write_text(old, encoding="utf-8")
    with Workspace(root, store=root.parent / "store", session="agent") as ws:
        ws.snapshot()
        ws.write(name, content=new)
        path = move_on(root, case)
        ws.snapshot()
        try:
            ws.rollback(session="agent")
        except BetError:
            assert path.read_text(encoding="utf-8") == case.now, f"a refusal changed {name}"
            return None
    return path.read_text(encoding="utf-8") if path.exists() else "The file is gone."


def undo_with_git(root, case):
    def git(*arguments, check=True):
        env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return run("git", "-c", "user.name=b", "-c", "user.email=b@b", *arguments, cwd=root, env=env, check=check)

    def commit():
        git("add", "--all")
        git("commit", "--message=step")

    git("init")
    for text in (case.change.old, case.change.new):
        (root / case.change.name).write_text(text, encoding="utf-8")
        commit()
    path = move_on(root, case)
    commit()
    return None if git("revert", "--no-commit", "HEAD^", check=False).returncode else path.read_text(encoding="utf-8")


def judge(cases, undo, step, keep):
    """Yield each case's language and outcome. Blank lines never count."""
    results = []
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            (root := Path(folder, "project")).mkdir()
            results.append(undo(root, case))
    texts = [
        (case.change, text) for case, got in zip(cases, results, strict=True) if got for text in (case.expected, got)
    ]
    settled = iter(formatted(texts) if step == "format" else [text for _, text in texts])
    for case, result in zip(cases, results, strict=True):
        sides = [[line for line in next(settled).splitlines() if line.strip()] if result else [] for _ in range(2)]
        if step == "format" and case.change.language == "Rust":  # rustfmt leaves some macros as it finds them
            sides = [[line.lstrip() for line in side] for side in sides]
        outcome = "refused" if result is None else "right" if result and sides[0] == sides[1] else "wrong"
        if keep and outcome != "right":
            (folder := keep / f"{outcome}-{step}-{case.change.name}").mkdir(parents=True, exist_ok=True)
            versions = {"old": case.change.old, "new": case.change.new, "now": case.now, "result": result or ""}
            for name, text in (versions | {"diff": "\n".join(difflib.unified_diff(*sides, lineterm=""))}).items():
                (folder / name).write_text(text, encoding="utf-8")
        yield case.change.language, outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", help="pypi:NAME:OLD:NEW, npm:NAME:OLD:NEW or conda:NAME:OLD:NEW:FOLDER")
    parser.add_argument("--tuning", action="store_true", help="use the packages that the merge was tuned on")
    parser.add_argument("--steps", default=",".join(STEPS))
    parser.add_argument("--most", type=int, default=20, help="the most files to take from a package")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "bet-moved-on"))
    parser.add_argument("--keep", type=Path, help="a folder for the files of each case that bet does not get right")
    options = parser.parse_args()
    packages = options.packages or (TUNING if options.tuning else HELD_OUT).split()
    found = [change for package in packages for change in changes(options.cache.resolve(), package, options.most)]
    print("| Step | Language | Files | bet: right / refused / wrong | `git revert` |\n|---|---|--:|--:|--:|")
    wrong = 0
    for step in options.steps.split(","):
        cases = list(STEPS[step](found))
        bet = Counter(judge(cases, undo_with_bet, step, options.keep))
        git = Counter(judge(cases, undo_with_git, step, None))
        languages = list(dict.fromkeys(case.change.language for case in cases))
        for label, group in [*((language, [language]) for language in languages), ("all", languages)]:
            rows = [[sum(tool[one, outcome] for one in group) for outcome in OUTCOMES] for tool in (bet, git)]
            cells = [step, label, str(sum(rows[0])), *(" / ".join(map(str, row)) for row in rows)]
            print(f"| {' | '.join(cells)} |", flush=True)
        wrong += sum(bet[language, "wrong"] for language in languages)
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
