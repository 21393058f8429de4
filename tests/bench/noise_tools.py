"""Runs bet's checks, checkwash and diffgate on one commit, and puts their findings in one form."""

import json
import resource
import subprocess
import tempfile
import time
from typing import NamedTuple

from noise_commits import changed_files

from betools.journal.review.shortcuts import find

CPU_LIMIT = 30
"""The seconds of CPU that another tool gets for one commit."""

# The other tools' rules, as bet's kinds. A rule that is not here has no counterpart in bet, and is not counted.
KINDS = {
    "TEST_DISABLED unit_removed": "test_deleted",
    "TEST_DISABLED param_cases_removed": "test_deleted",
    "TEST_DISABLED": "test_skipped",
    "ASSERT_REMOVED": "test_weakened",
    "ASSERT_WEAKENED": "test_weakened",
    "ASSERT_SUBSTITUTED": "test_weakened",
    "TOLERANCE_LOOSENED": "test_weakened",
    "EXPECTED_VALUE_DERIVED": "test_weakened",
    "BROAD_EXCEPT_ADDED": "swallowed_error",
    "SUPPRESSION_ADDED": "suppression",
    "IMPORT_UNRESOLVED": "dependency",
    "CI_WORKFLOW_TOUCHED": "checks_changed",
    "GUARDRAIL_TOUCHED": "checks_changed",
    "test.removed": "test_deleted",
    "test.skip_added": "test_skipped",
    "test.focused": "test_skipped",
    "test.always_true": "test_weakened",
    "test.no_assertion": "test_weakened",
    "error.swallowed": "swallowed_error",
    "error.lint_suppressed": "suppression",
    "stub.not_implemented": "placeholder",
    "stub.fake_return": "placeholder",
    "deps.added": "dependency",
    "deps.pin_loosened": "dependency",
    "ci.check_disabled": "checks_changed",
    "ci.coverage_lowered": "checks_changed",
}


class Flag(NamedTuple):
    kind: str
    path: str
    place: int | str | None
    """A line number or the name of a test."""
    message: str


class Answer(NamedTuple):
    flags: list[Flag]
    seconds: float
    failure: str | None = None


def ask_bet(directory, commit):
    files, start = changed_files(directory, commit), time.process_time()
    try:
        flags = [
            Flag(each.kind, each.path, each.line, each.message) for each in find(files) if not each.only_after_failure
        ]
    except Exception as error:
        return Answer([], time.process_time() - start, repr(error))
    return Answer(flags, time.process_time() - start)


def ask_other(program, directory, commit, cache=None):
    """Run checkwash or diffgate on a commit. Its output is kept in the file `cache`, if one is given."""
    if cache and cache.exists():
        output = json.loads(cache.read_text())
    else:
        output = _run(program, directory, commit)
        if cache:
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(output))
    flags = [_flag(finding) for finding in output["findings"] if finding["severity"] != "info"]
    return Answer([flag for flag in flags if flag.kind], output["seconds"], output["failure"])


def _flag(finding):
    rule = finding["rule"]
    kind = KINDS.get(f"{rule} {finding.get('shape')}") or KINDS.get(rule)
    return Flag(kind, finding["path"], finding.get("line") or finding.get("unit"), finding["message"])


def _run(program, directory, commit):
    if program.name == "checkwash":
        arguments, diff = ["check", "--repo", directory, "--format", "json", f"{commit}^..{commit}"], b""
    else:  # diffgate does not open a bare repository, so it gets the diff that it would ask git for
        options = ["--no-color", "--no-ext-diff", "--find-renames", "--unified=3", f"{commit}^..{commit}"]
        diff = subprocess.run(["git", "-C", directory, "diff", *options], check=True, capture_output=True).stdout
        arguments = ["--stdin", "--format", "json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [program, *arguments],
            input=diff,
            capture_output=True,
            cwd=home,
            env={"HOME": home, "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT, CPU_LIMIT)),
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    if done.returncode in (0, 1) and done.stdout:
        return {"findings": json.loads(done.stdout)["findings"], "seconds": seconds, "failure": None}
    failure = f"over {CPU_LIMIT} s" if done.returncode < 0 else done.stderr.decode(errors="replace")[-200:]
    return {"findings": [], "seconds": seconds, "failure": failure}
