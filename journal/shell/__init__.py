"""Reads shell commands without running them. Importing the package loads only the parser."""

from .parser import DECLARATIONS, MAX_DEPTH, Node, Script, invocations, parse

__all__ = ["DECLARATIONS", "MAX_DEPTH", "Node", "Script", "invocations", "parse"]
