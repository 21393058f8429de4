"""Judges flags by the model-labelled verdicts in noise_labels.tsv. docs/noise.md has the rule for labels."""

import hashlib
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from noise_commits import Project
from noise_tools import Answer, Flag

COUNTED = ("test_deleted", "test_skipped", "test_weakened", "swallowed_error", "placeholder")
SUMMARY_COLUMNS = ["Tool", "Flagged", "Wrongly flagged", "Unread", "No answer", "Flagged by any kind", "Median CPU"]


class Result(NamedTuple):
    project: Project
    commit: str
    answer: Answer
    flags: dict[str, list[Flag]]
    """The flags of the kinds that are counted."""
    verdicts: dict[str, str | None]

    @property
    def verdict(self):
        """One wrong flag makes the commit wrongly flagged. None means that a label is missing."""
        return next(verdict for verdict in ("wrong", None, "right") if verdict in (*self.verdicts.values(), "right"))

    def unlabelled(self):
        return {kind: flags for kind, flags in self.flags.items() if not self.verdicts[kind]}


def read_labels():
    lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    return {tuple(fields[:5]): fields[5] for fields in (line.split("\t") for line in lines[1:])}


def digest(flags):
    """Hash the places of some flags, so that a label lapses when a tool flags something else in the same commit."""
    return hashlib.sha256(ascii(sorted({f"{flag.path}:{flag.place}" for flag in flags})).encode()).hexdigest()[:4]


def judge(tool, project, commit, answer, labels):
    flags = defaultdict(list)
    for flag in answer.flags:
        if flag.kind in COUNTED:
            flags[flag.kind].append(flag)
    verdicts = {kind: labels.get((project.name, commit[:10], tool, kind, digest(flags[kind]))) for kind in flags}
    return Result(project, commit, answer, flags, verdicts)


def to_read(tool, results):
    return [result for result in results if result.verdict is None]


def summary(tool, results):
    def share(count):
        return f"{count} ({100 * count / len(results):.1f}%)"

    verdicts = [result.verdict for result in results if result.flags]
    return [
        tool,
        share(len(verdicts)),
        share(verdicts.count("wrong")),
        verdicts.count(None),
        sum(bool(result.answer.failure) for result in results),
        share(sum(bool(result.answer.flags) for result in results)),
        f"{1000 * statistics.median(result.answer.seconds for result in results):.0f} ms",
    ]
