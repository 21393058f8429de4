"""The store's `scan/` folder. Nothing in it is synced, and any of it may be torn or missing at any time."""

from __future__ import annotations

import json
import os
import zlib
from typing import Any

from ..log.codec import dumps


def load(store: str, name: str) -> Any:
    """None unless the file is whole."""
    try:
        with open(os.path.join(store, "scan", name), "rb") as file:
            checksum, body = file.read(9), file.read()
    except OSError:
        return None
    return json.loads(body) if checksum == b"%08x " % zlib.crc32(body) and body else None


def save(store: str, name: str, value: object) -> None:
    """The caller holds the store's lock."""
    folder, body = os.path.join(store, "scan"), dumps(value).encode()
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "tmp"), "wb") as file:
        file.write(b"%08x %b" % (zlib.crc32(body), body))
    os.replace(file.name, os.path.join(folder, name))
