"""The `insert-chip` tool, which inserts text that exists already, in a chip or in a file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import invalid
from ..model import plural
from ..results import EditResult
from . import chips, refused, staleness
from .arguments import ALIASES, EDITING, SHAPES, require
from .base import END, EditBase
from .chips import StoredChip
from .plan_builder import decode_escapes
from .request import Edit, Request
from .tool import run_request

_CHIP = re.compile(r"(?:chip://)?([0-9]{1,15})(?:/([0-9]{1,6}))?")
_TEXT_STARTS = re.compile(r'"(?:content|new_text|new_string|patch)"\s*:\s*"')
_KEYS = "|".join([*SHAPES["edits"]["items"]["properties"], *EDITING, *ALIASES])
# A quote before another argument, the end of an edit, or a name that was cut short.
_TEXT_ENDS = re.compile(
    rf'(?<!\\)(?:\\\\)*+("\s*(?:,\s*"(?:(?:{_KEYS})"\s*:|\w*"?\Z)|\}}\s*,\s*\{{\s*"(?:{_KEYS})"|[\]}}][\]}},\s]*\Z))'
)


def text_of(chip: StoredChip) -> str:
    """Return all the text of a chip, to be shown."""
    return chips.joined(_texts(chip))


def _texts(chip: StoredChip) -> list[str]:
    return refused.texts(json.loads(chip.content)) if chip.row.kind == "refused" else [chip.content]


def paste(base: EditBase, arguments: Mapping[str, Any]) -> EditResult:
    source: str = require(arguments, "from", "Give chip://N or file://PATH:RANGE. With no arguments, chips are listed.")
    to: str = require(arguments, "to", "Give PATH:LINE, the line to insert after. 0 is the top, and -1 the end.")
    chip = None
    if (named := _CHIP.fullmatch(source.strip())) and not base.exists(source):
        chip = chips.get(base.operation, int(named[1]))
        text = _chip_text(base, chip, int(named[2]) if named[2] else None)
    elif source.startswith("chip://"):
        raise invalid(f"{source[:60]!r} does not name a chip.", "Give its number, as in chip://7.")
    else:
        text = _file_text(base, source.removeprefix("file://"))
    to = to.removeprefix("file://")
    where = base.address(to)
    if where.start is None:
        raise invalid(
            "`to` does not say after which line.",
            f"Write {where.name}:10 for after line 10, :0 for the top or :-1 for the end.",
        )
    if where.end in (0, END) and not base.exists(where.name):
        edit = Edit(op="write", file=f"{where.name}:ALL", content=text, raw=True)
    else:
        edit = Edit(op="insert", file=to, content=text)
    options = {name: arguments[name] for name in EDITING if name in arguments and name != "format"}
    result = run_request(base, Request("be-insert-chip", (edit,), one_file=True, **options))
    if chip:
        chips.mark_used(base.operation, chip, result, replayed=False)
    return result


def _chip_text(base: EditBase, chip: StoredChip, edit: int | None) -> str:
    number, found = chip.id, _texts(chip)
    if chip.row.kind == "malformed":
        base.operation.warn(f"Chip {number} is from a broken request: its text is a guess, and may be cut short.")
        found = list(_guessed_texts(chip.content)) or found
    filled = [text for text in found if text]
    if edit is None and len(filled) == 1:
        return filled[0]
    if edit is None or not 1 <= edit <= len(found):
        raise invalid(
            f"Chip {number} has {plural(len(found), 'edit')}.",
            f"Name one, from chip://{number}/1 to chip://{number}/{len(found)}.",
        )
    return found[edit - 1]


def _guessed_texts(broken: str) -> Iterator[str]:
    """Yield whatever looks like the new text of an edit in a request that is not valid JSON."""
    at = 0
    while start := _TEXT_STARTS.search(broken, at):
        end = _TEXT_ENDS.search(broken, start.end())
        at = end.start(1) if end else len(broken)
        text = broken[start.end() : at]
        try:
            yield json.loads(f'"{text}"', strict=False)
        except ValueError:
            yield decode_escapes(text)


def _file_text(base: EditBase, name: str) -> str:
    text, where = base.text_at(name)
    if where.start is None or where.end is None:
        return text.document.text()
    if not 1 <= where.start <= where.end <= text.document.total:
        raise invalid(
            f"There are no lines {where.start}-{where.end}: {text.length_note}.", "Correct the range in `from`."
        )
    staleness.check_numbers(base, text, (where.start - 1, where.end))
    return "".join(f"{line}\n" for line in text.document.texts(where.start - 1, where.end))
