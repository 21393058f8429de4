"""Judges flags by the model-labelled verdicts in noise_labels.tsv. docs/reference/measurements.md has their rule."""

import hashlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from noise_commits import Project
from noise_tools import Answer, Flag

COUNTED = ("test_deleted", "test_skipped", "test_weakened", "swallowed_error", "placeholder")
SAMPLE = 40
SUMMARY_COLUMNS = ["Tool", "Flagged", "Read", "Of those, wrong", "Wrongly flagged", "No answer", "Flagged by any kind"]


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


def sample(results):
    """Choose the flagged commits to read: those with the lowest ids, which is as good as at random."""
    return sorted((result for result in results if result.flags), key=lambda result: result.commit)[:SAMPLE]


def summary(tool, results):
    def share(count):
        return f"{count} ({100 * count / len(results):.1f}%)"

    flagged = sum(bool(result.flags) for result in results)
    verdicts = [result.verdict for result in sample(results) if result.verdict]
    wrong = verdicts.count("wrong")
    return [
        tool,
        share(flagged),
        len(verdicts),
        wrong,
        "about " * (len(verdicts) < flagged) + f"{100 * wrong / (len(verdicts) or 1) * flagged / len(results):.1f}%",
        sum(bool(result.answer.failure) for result in results),
        share(sum(bool(result.answer.flags) for result in results)),
    ]
