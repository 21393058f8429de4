"""Read broken JSON when it has exactly one sensible reading, and refuse it otherwise."""

from .calls import request_id, rescue_call
from .reader import rescue

__all__ = ["request_id", "rescue", "rescue_call"]
