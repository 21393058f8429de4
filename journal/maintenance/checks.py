"""What `bet doctor` reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "note", "problem"]
    message: str
    hint: str | None = None
