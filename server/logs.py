"""Logging, which never goes to stdout and never holds the content of a file."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any, TextIO

from ..journal.errors import BetError
from ..journal.location import home


def logger(file: TextIO) -> Any:
    import structlog  # slow to import, and most runs have nothing to log

    stamp = structlog.processors.TimeStamper(fmt="iso")
    processors = [structlog.processors.add_log_level, stamp, structlog.processors.JSONRenderer()]
    return structlog.wrap_logger(structlog.WriteLogger(file), processors=processors)


def unexpected(error: Exception) -> BetError:
    """Log where a fault in bet itself happened, and give an error that is fit to show."""
    # The exception's own message is left out, since it may quote a file.
    details = {"error": type(error).__name__, "trace": traceback.format_tb(error.__traceback__)}
    place = os.path.join(home(), "bet.log")
    try:
        os.makedirs(home(), exist_ok=True)
        with open(place, "a", encoding="utf-8") as file:
            logger(file).error("unexpected", **details)
    except OSError:
        place = "the error output"
        logger(sys.stderr).error("unexpected", **details)
    return BetError(
        "io",
        f"bet ran into a fault of its own ({type(error).__name__}).",
        f"Look at the log to see whether anything was changed, and please report it with the details in {place}.",
    )
