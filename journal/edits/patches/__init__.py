"""Parse three patch formats into one model, then place each chunk in its file."""

from .model import Chunk, ChunkNotFound, FilePatch, LineSplice, Placement
from .parse import parse_patch
from .placing import place

__all__ = ["Chunk", "ChunkNotFound", "FilePatch", "LineSplice", "Placement", "parse_patch", "place"]
