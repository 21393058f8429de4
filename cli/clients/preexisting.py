"""The empty parts that a settings file had before bet filled them.

Uninstalling removes what it leaves empty, and the file alone cannot tell whether install made that. So install
notes the exceptions in bet's home. They hold no setting's value, and losing them loses nothing that a client reads.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ...journal.location import home
from .values import Keys, is_mapping, mapping, sequence, strings


@dataclass(frozen=True)
class Preexisting:
    text: str | None = None
    """The whole file, if it had no settings."""
    containers: tuple[Keys, ...] = ()


def empty_containers(value: object, above: Keys = ()) -> Iterator[Keys]:
    """As deep as the containers that bet adds to."""
    for key, item in mapping(value).items():
        if item in ({}, []):
            yield (*above, key)
        elif is_mapping(item) and not above and key == "hooks":
            yield from empty_containers(item, (key,))


def _path(target: str) -> str:
    return os.path.join(home(), "installs", f"{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}.json")


def load(target: str) -> Preexisting:
    try:
        with open(_path(target), "rb") as file:
            noted = mapping(json.load(file))
    except (OSError, ValueError):
        return Preexisting()
    containers = tuple(tuple(strings(keys)) for keys in sequence(noted.get("containers")))
    return Preexisting(next(iter(strings(noted.get("text"))), None), containers)


def save(target: str, preexisting: Preexisting) -> None:
    with contextlib.suppress(OSError):
        if preexisting == Preexisting():
            os.remove(_path(target))
        else:
            os.makedirs(home(), mode=0o700, exist_ok=True)
            os.makedirs(os.path.dirname(_path(target)), exist_ok=True)
            with open(_path(target), "w", encoding="ascii") as file:
                json.dump(asdict(preexisting), file)
