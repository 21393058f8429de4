from ..globs import IgnoreRules as Rules

__all__ = ["Rules"]
