"""The page as one document. It loads nothing, and its policy lets only its own script and style run."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache
from pathlib import Path

from ...journal.model import FIRST_QUALIFIED, HERE, MOST_NUMBERS
from ...journal.operation import Operation
from ...journal.review.session import ReviewData
from ...journal.review.sharing import Sharing
from ...journal.service import Service
from . import lines, payloads

_STYLES = ("theme.css", "layout.css", "diff.css", "comments.css")
_SCRIPTS = (
    "dom.js",
    "data.js",
    "lines.js",
    "comments.js",
    "reading.js",
    "looks.js",
    "files.js",
    "runs.js",
    "gaps.js",
    "panels.js",
    "dialogs.js",
    "turns.js",
    "undo.js",
    "keys.js",
    "main.js",
)


@cache
def _asset(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "static" / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def policy(*, live: bool) -> str:
    return (
        f"default-src 'none'; script-src {_hash(_asset(*_SCRIPTS))}; style-src {_hash(_asset(*_STYLES))}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + "; connect-src 'self'" * live


def _script_json(data: lines.Json) -> str:
    """Write JSON that cannot end the script element that holds it."""
    text = json.dumps(data, separators=(",", ":"))
    return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")


def document(data: lines.Json, *, live: bool) -> str:
    return _asset("page.html").format(
        policy=policy(live=live),
        style=_asset(*_STYLES),
        script=_asset(*_SCRIPTS),
        data=_script_json(
            data | {"live": live, "numbering": {"block": MOST_NUMBERS, "here": HERE, "first": FIRST_QUALIFIED}}
        ),
    )


def report_page(service: Service, gathered: ReviewData) -> str:
    """Build the read-only report. It has only what `Sharing` lets out."""

    def draw(operation: Operation) -> tuple[ReviewData, lines.Json]:
        operation.let_go()
        sharing = Sharing(operation, gathered)
        return sharing.data, lines.of_report(sharing)

    shared, diffs = service.run(draw)
    return document({"review": payloads.review(service, shared)} | diffs, live=False)
