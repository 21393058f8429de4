"""Read broken JSON when it has exactly one sensible reading, and refuse it otherwise."""

from .reader import parse, request_id, rescue, rescue_call

__all__ = ["parse", "request_id", "rescue", "rescue_call"]
