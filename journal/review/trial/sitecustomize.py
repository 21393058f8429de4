"""Makes any Python that a trial starts import the project from the scratch copy.

This file is copied onto the command's PYTHONPATH, and bet itself never imports it. An environment outside
the project, with the project installed as editable, would otherwise test the real files every time. It has
to run on old versions of Python too.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(_HERE, "paths"), "rb") as _file:
    _ROOT, _COPY = os.fsdecode(_file.read()).split("\0")


def _moved(path: str) -> str:
    real = os.path.realpath(path)
    if (real + os.sep).startswith(_COPY + os.sep) or not (real + os.sep).startswith(_ROOT + os.sep):
        return path
    return _COPY + real[len(_ROOT) :]


class _Finder:
    """For editable installs that bring a finder of their own, rather than a line in `sys.path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders: list[Any] = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        for finder in finders[finders.index(self) + 1 :]:
            spec: ModuleSpec | None = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if not (spec.has_location and spec.origin) or _moved(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(_moved(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return spec_from_file_location(name, _moved(spec.origin))
        return None


def _run_the_hidden_one() -> None:
    spec = PathFinder.find_spec(__name__, [path for path in sys.path if os.path.abspath(path) != _HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = map(_moved, sys.path)
sys.meta_path.insert(0, _Finder())
_run_the_hidden_one()
