"""Compressing new objects. ISA-L writes zlib's format five times as fast as zlib, but not for every processor."""

from importlib import import_module

try:
    _zlib = import_module("isal.isal_zlib")
except ImportError:
    _zlib = import_module("zlib")


def deflate(*pieces: bytes) -> bytes:
    stream = _zlib.compressobj(1)
    return b"".join([*map(stream.compress, pieces), stream.flush()])
