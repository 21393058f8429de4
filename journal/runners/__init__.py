"""Telling whether a shell command ran tests, and how they ended. Nothing here does input or output.

    read_run("pytest -q | tail -1", "1 failed, 2 passed in 0.02s", 0)   failed, since the 0 is tail's
    read_run("mocha | grep passing", "  3 passing (4ms)", 0)            unknown, since grep drops `1 failing`
    read_run("cat old.log", "1 failed, 2 passed in 0.02s", 0)           None

`commands.py` finds the test commands, with the help of `programs.py`. `formats.py` reads what runners print, `views.py`
tells how much of that a pipeline lets through, and `outcome.py` decides. The hook asks about every shell call, so each
of them is loaded only when it is needed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .outcome import Run

# Every command that `programs.py` takes for a possible test run has one of these in it.
_HINTS = """test spec jest mocha tox nox mvn gradle make just task rake npm yarn bun turbo lerna nx hatch pdm pixi poe
    check verify ci cov e2e unit bats ava karma cypress .sh""".split()


def read_run(command: str, output: str | None, exit: int | None) -> Run | None:
    """Return how a command's tests ended, or None if it ran none. `output` and `exit` are None if they are unknown."""
    lowered = command.lower()
    if not any(hint in lowered for hint in _HINTS):
        return None
    from .commands import read_command

    script = read_command(command)
    if not script.tests:
        return None
    from .outcome import decide

    return decide(script, output, exit)
