"""The page as one document. It loads nothing, and its policy lets only its own script and style run."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache
from pathlib import Path

from ...journal.review.session import ReviewData
from ...journal.secrets import mask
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
_ESCAPES = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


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


def document(data: lines.Json, *, live: bool) -> str:
    return _asset("page.html").format(
        policy=policy(live=live),
        style=_asset(*_STYLES),
        script=_asset(*_SCRIPTS),
        data=json.dumps(data | {"live": live}, separators=(",", ":")).translate(_ESCAPES),
    )


def report_page(service: Service, gathered: ReviewData) -> str:
    """Build the read-only report. It leaves out the reviewer's marks, and the lines that others may have changed."""
    review = payloads.review(service, gathered)
    for file in review["files"]:
        file["viewed"] = False
    own = [entry.id for entry in gathered.review.entries if "git" not in entry.flags and not entry.suspects]
    entries = service.run(lambda operation: payloads.entry_diffs(operation, own))
    data = {
        "review": review,
        "files": [lines.full_diff(diff) for diff in gathered.diffs.values()],
        # An entry can hold a key that the agent pasted and then took out, which the finished work does not.
        "entries": {name: [lines.short_diff(diff, mask) for diff in diffs] for name, diffs in entries.items()},
    }
    return document(data, live=False)
