"""Measures the syntax layer on folders of real code, and prints the table of docs/reference/measurements.md."""

import argparse
import random
import statistics
import sys
import time
from collections import Counter

from syntax_corpus import LANGUAGES, collect, deletable, function_ranges, is_yaml, read

from betools.journal.syntax import balance, check_change, function_at

TRIALS = 3


class Tally:
    def __init__(self, show_misses):
        self.trials, self.hits, self.seconds = Counter(), Counter(), []
        self.show_misses = show_misses

    def count(self, column, hit, *, wanted, detail):
        self.trials[column] += 1
        self.hits[column] += bool(hit)
        if self.show_misses and bool(hit) != wanted:
            print(f"{column}: {detail}"[:330], file=sys.stderr)

    def cell(self, column):
        trials = self.trials[column]
        return f"{100 * self.hits[column] / trials:.2f}%" if trials else "-"


def without_a_block(text, rng):
    """The text less one line, the lines indented under it, and the line that closes them."""
    lines = text.split("\n")
    start = rng.choice([n for n, line in enumerate(lines) if line.strip()] or [0])

    def indent(line):
        return len(line) - len(line.lstrip()) if line.strip() else sys.maxsize

    end = start + 1
    while end < len(lines) and indent(lines[end]) > indent(lines[start]):
        end += 1
    if end > start + 1 and "".join(lines[end : end + 1]).lstrip().startswith((")", "]", "}", "</", "end", "fi")):
        end += 1
    return "\n".join(lines[:start] + lines[end:])


def measure_gate(tally, path, text, rng):
    """Every change here ends in the published file, so every refusal is false."""
    verdict = check_change(path, None, text)
    tally.count("new", verdict.refuse, wanted=False, detail=(path, verdict.problem))
    for _ in range(TRIALS):
        before = without_a_block(text, rng)
        refused = check_change(path, before, text).refuse
        tally.count("edit", refused, wanted=False, detail=path)
    if not verdict.problem:
        middle = text.find("\n", len(text) // 2) + 1
        check_change(path, None, text)
        started = time.perf_counter()
        check_change(path, text, f"{text[:middle]}\n{text[middle:]}")
        tally.seconds.append(time.perf_counter() - started)


def measure_balance(tally, language, path, text, rng):
    alarms = balance(path, text).unbalanced
    tally.count("alarm", alarms, wanted=False, detail=(path, alarms[:2]))
    spans = [] if alarms else deletable(language, text)
    for start, end in rng.sample(spans, min(TRIALS, len(spans))):
        broken = text[:start] + text[end:]
        detail = (path, text[max(start - 30, 0) : start], text[start : end + 20])
        caught = bool(balance(path, broken).unbalanced)
        tally.count("caught", caught, wanted=True, detail=detail)
        if language == "YAML" and not is_yaml(broken):
            tally.count("invalid", caught, wanted=True, detail=detail)
        tally.trials["stopped"] += 1
        tally.hits["stopped"] += check_change(path, text, broken).refuse


def measure_ranges(tally, path, text, ranges, rng):
    lines = sorted({line for start, end, _ in ranges for line in range(start, end + 1)})
    for line in rng.sample(lines, min(TRIALS, len(lines))):
        around = [item for item in ranges if item[0] <= line <= item[1]]
        expected = around[0]
        for item in around:
            expected = item if item[2] <= expected[2] else expected
        found = [(scope.start, scope.end) for scope in function_at(path, text, line).items]
        tally.count("range", found == [tuple(expected[:2])], wanted=True, detail=(path, line, expected, found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--typescript", help="the folder of the `typescript` npm package")
    parser.add_argument("--part", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--files", type=int, default=1000, help="the most files a language")
    parser.add_argument("--only", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--misses", action="store_true", help="list each miss on stderr")
    options = parser.parse_args()

    corpus = collect(options.folders, options.only, options.part, options.files)
    print(
        "| Language | Files | Ranges right | False alarms | Deletions caught | Deletions refused "
        "| Valid edits refused | Valid new files refused | Check, ms |"
    )
    print("|---|" + "--:|" * 8)
    tallies = {}
    for language in options.only:
        paths, tally, rng = corpus[language], Tally(options.misses), random.Random(0)
        for path, ranges in zip(paths, function_ranges(language, paths, options.typescript), strict=True):
            text = read(path)
            measure_ranges(tally, path, text, ranges or [], rng)
            measure_gate(tally, path, text, rng)
            measure_balance(tally, language, path, text, rng)
        cells = [tally.cell(column) for column in ("range", "alarm", "caught", "stopped", "edit", "new")]
        median = f"{1000 * statistics.median(tally.seconds):.2f}" if tally.seconds else "-"
        print(f"| {language} | {len(paths)} | {' | '.join(cells)} | {median} |", flush=True)
        tallies[language] = tally
    if tally := tallies.get("YAML"):
        print(
            f"\nYAML: {tally.hits['caught']} of {tally.trials['caught']} deletions caught; "
            f"{tally.hits['invalid']} of the {tally.trials['invalid']} that PyYAML's Python parser rejects."
        )


if __name__ == "__main__":
    main()
