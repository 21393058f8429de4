"""Compressing new objects. ISA-L writes zlib's format five times as fast as zlib, but not for every processor."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def _zlib() -> Any:
    try:
        return import_module("isal.isal_zlib")
    except ImportError:
        return import_module("zlib")


def deflate(*pieces: bytes) -> bytes:
    stream = _zlib().compressobj(1)
    return b"".join([*map(stream.compress, pieces), stream.flush()])
