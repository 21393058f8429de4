"""Measures how often the checks for shortcuts flag real commits."""

import argparse
import sys
import time
import traceback
from collections import Counter

from noise_commits import changed_files, newest

from betools.journal.review.shortcuts import find

SLOW_SECONDS = 1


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("scan", help=scan.__doc__)
    command.add_argument("directories", nargs="+")
    command.add_argument("-n", "--count", type=int, default=200)
    command.add_argument("--tip", default="HEAD")
    command.add_argument("--kinds", help="only these kinds, separated by commas")
    command.set_defaults(run=scan)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
