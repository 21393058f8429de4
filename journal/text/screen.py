"""Reducing a program's output to the text that a terminal would show."""

import re

_ESCAPES = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\a\x1b\n]*+(?:\a|\x1b\\)?|[ -/]*+[0-~])"


def shown_lines(output: str) -> list[str]:
    """Split output into lines, without escape sequences, trailing spaces, or what a carriage return went back over."""
    text = re.sub(_ESCAPES, "", output) if "\x1b" in output else output
    return [line.rstrip().rpartition("\r")[2] for line in text.split("\n")]
