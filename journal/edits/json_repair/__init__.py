"""Read broken JSON when it has exactly one sensible reading, and refuse it otherwise."""

from .reader import request_id, rescue, rescue_call

__all__ = ["request_id", "rescue", "rescue_call"]
