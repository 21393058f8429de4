"""Find scopes, check balance and judge changes, as pure functions of a path and a text.

`path` is a POSIX path, used only to pick the language. `text` is decoded, has no BOM, and ends its
lines with LF. Nothing here reads a file, prints or raises, and all of it is safe from several threads.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .balancing import balance
    from .carried import kept_lines
    from .equivalence import is_prose, same_code
    from .extents import surroundings
    from .gate import check_change
    from .languages import has_language
    from .limits import MAX_BYTES
    from .model import Balance, MatchedPair, Problem, ScopeRange, Scopes, Unpaired, Verdict
    from .scopes import enclosing_names, function_at, functions_named, outline, tag_at, tags_named
    from .tree_merge import merge_code
    from .validity import is_only_comment, parses

__all__ = [
    "MAX_BYTES",
    "Balance",
    "MatchedPair",
    "Problem",
    "ScopeRange",
    "Scopes",
    "Unpaired",
    "Verdict",
    "balance",
    "check_change",
    "enclosing_names",
    "function_at",
    "functions_named",
    "has_language",
    "is_only_comment",
    "is_prose",
    "kept_lines",
    "merge_code",
    "outline",
    "parses",
    "same_code",
    "surroundings",
    "tag_at",
    "tags_named",
]

# Cheapest first, and each after the modules that it imports.
_MODULES = (
    "limits",
    "model",
    "languages",
    "validity",
    "balancing",
    "gate",
    "extents",
    "scopes",
    "equivalence",
    "carried",
    "tree_merge",
)


def __getattr__(name: str) -> object:
    """Load on first use, so that a command which checks no syntax does not pay for the import."""
    if name in __all__:
        for module in _MODULES:
            if (value := getattr(import_module(f".{module}", __name__), name, None)) is not None:
                globals()[name] = value
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
