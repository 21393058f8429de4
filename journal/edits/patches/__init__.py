"""Parse three patch formats into one model, then place each chunk in its file."""

from .edit_list import find_edit_list
from .model import Chunk, ChunkNotFound, FilePatch, LineSplice, Placement
from .parse import parse_patch
from .placing import place

__all__ = ["Chunk", "ChunkNotFound", "FilePatch", "LineSplice", "Placement", "find_edit_list", "parse_patch", "place"]
