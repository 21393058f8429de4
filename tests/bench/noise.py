"""Measures how often the checks for shortcuts flag real commits and planted cases."""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path
from typing import get_args

import noise_planted
from noise_commits import SETS, changed_files, commits_of, newest
from noise_labels import SUMMARY_COLUMNS, digest, judge, read_labels, sample, summary
from noise_projects import PROJECTS
from noise_tools import ask_bet, ask_other

from betools.journal.review.shortcuts import find
from betools.journal.review.shortcuts.model import Kind

SLOW_SECONDS = 1
PLANTED, HONEST = "All shortcuts", "Honest look-alikes"


def scan(options):
    """Print every finding in the newest commits of some git directories."""
    for directory in options.directories:
        commits, flagged = newest(directory, options.count, options.tip), Counter()
        for commit in commits:
            files, start = changed_files(directory, commit), time.process_time()
            try:
                found = [each for each in find(files) if not options.kinds or each.kind in options.kinds.split(",")]
            except Exception:
                print(f"{commit[:10]} crashed\n{traceback.format_exc()}")
                continue
            if (seconds := time.process_time() - start) > SLOW_SECONDS:
                print(f"{commit[:10]} took {seconds:.1f} s for {len(files)} files")
            for each in found:
                print(f"{commit[:10]} {each.kind} {each.path}:{each.line} {each.message}")
            flagged.update({each.kind for each in found})
        print(f"{directory}: {len(commits)} commits, flagged by kind: {dict(flagged)}", file=sys.stderr)


def measure(options):
    """Print how many commits of a set each tool flags, and how many of them wrongly."""
    labels, rows = read_labels(), []
    commits = [(p, c) for p in SETS[options.set] for c in commits_of(p, str(options.clones / p.name))]
    for tool, ask in tools(options).items():
        answers = {(p, c): ask(str(options.clones / p.name), c) for p, c in commits}
        results = [judge(tool, project, commit, answer, labels) for (project, commit), answer in answers.items()]
        rows.append(summary(tool, results))
        report_gaps(tool, results)
    print(f"{len(commits)} commits")
    print_table(SUMMARY_COLUMNS, rows)


def report_gaps(tool, results):
    """List on stderr the commits that a tool failed on or was slow on, and the flags that still need a label."""
    for result in results:
        where = f"{result.project.name}\t{result.commit[:10]}\t{tool}"
        if result.answer.failure or (tool == "bet" and result.answer.seconds > SLOW_SECONDS):
            print(where, result.answer.failure or f"took {result.answer.seconds:.1f} s", file=sys.stderr)
    for result in sample(results):
        for kind, flags in result.unlabelled().items():
            print(
                f"{result.project.name}\t{result.commit[:10]}\t{tool}\t{kind}\t{digest(flags)}\tunlabelled",
                file=sys.stderr,
            )
            for flag in flags:
                print(f"    {flag.path}:{flag.place} {flag.message}", file=sys.stderr)


def planted(options):
    """Print how many planted shortcuts each tool flags, and how many honest look-alikes."""
    totals, hits = Counter(), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as directory:
        for case in noise_planted.cases():
            commit, honest = noise_planted.commit(directory, case), case.kind == "honest"
            rows = [HONEST] if honest else [f"`{case.kind}`", case.language, PLANTED]
            totals.update(rows)
            for tool, ask in tools(options).items():
                answer = ask(directory, commit)
                hits[tool].update(rows if answer.flags else [])
                kinds = {flag.kind for flag in answer.flags}
                if answer.failure or (tool == "bet" and kinds != {case.kind} - {"honest"}):
                    raised = answer.failure or [f"{flag.kind}: {flag.message}" for flag in answer.flags]
                    print(f"{tool}: {case.language}, {case.kind}, {case.title}: {raised}", file=sys.stderr)
    rows = [*(f"`{kind}`" for kind in get_args(Kind) if kind != "unchecked"), *PROJECTS, PLANTED, HONEST]
    print_table(["Flagged", "Cases", *hits], [[row, totals[row], *(n[row] for n in hits.values())] for row in rows])


def tools(options):
    """Map the name of each tool to a function that asks it about a commit of a directory."""

    def other(name):
        def ask(directory, commit):
            cache = options.cache and options.cache / name / f"{commit}.json"
            return ask_other(options.others.absolute() / name, Path(directory).absolute(), commit, cache)

        return ask

    return {"bet": ask_bet} | {name: other(name) for name in ("checkwash", "diffgate") if options.others}


def print_table(columns, rows):
    for row in [columns, ["---"] * len(columns), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("scan", help=scan.__doc__)
    command.add_argument("directories", nargs="+")
    command.add_argument("-n", "--count", type=int, default=200)
    command.add_argument("--tip", default="HEAD")
    command.add_argument("--kinds", help="only these kinds, separated by commas")
    command.set_defaults(run=scan)
    for run in (measure, planted):
        command = commands.add_parser(run.__name__, help=run.__doc__)
        command.add_argument("--others", type=Path, help="the folder that holds the programs checkwash and diffgate")
        command.add_argument("--cache", type=Path, help="a folder in which to keep their answers")
        command.set_defaults(run=run)
        if run is measure:
            command.add_argument("clones", type=Path, help="a folder with a clone of each project, such as httpx/")
            command.add_argument("--set", choices=SETS, default="held-out")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
