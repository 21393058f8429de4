"""Check JSON, TOML, XML and YAML with the parsers that programs load them with."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, cast

from . import lexicons
from .limits import TOO_DEEP, Deadline, GaveUp
from .model import Flaw, Lines
from .pairing import Token, pair_up
from .scanner import scan

_LONGEST_TOML = 200_000
_JSON_STRING = r'"(?:\\.|[^"\\\n])*+"?'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//[^\n]*|/\*.*?(?:\*/|(\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_JSON_STRING}|[\[{{,]\s*+,)|,(?=\s*+[\]}}])")


def json_flaw(path: str, text: str) -> Flaw | None:
    """Check JSON. A file that holds a comment is checked as JSONC, whatever its name."""
    flaw = _strict_json_flaw(text)
    return jsonc_flaw(path, text) if flaw and has_json_comment(text) else flaw


def jsonc_flaw(path: str, text: str) -> Flaw | None:
    bare = as_strict_json(text)
    return _strict_json_flaw(bare) if bare.strip() else None


def as_strict_json(text: str) -> str:
    """Blank out the comments and trailing commas that JSONC allows."""
    return _TRAILING_COMMA.sub(lambda match: match[1] or " ", _without_comments(text))


def has_json_comment(text: str) -> bool:
    return ("//" in text or "/*" in text) and _without_comments(text) != text


def _without_comments(text: str) -> str:
    """Blank out comments, except one that never ends."""
    return _JSON_COMMENT.sub(lambda match: match[0] if match.lastindex else " " * len(match[0]), text)


def _strict_json_flaw(text: str) -> Flaw | None:
    import json

    try:
        json.loads(text, parse_int=float)  # `int` refuses very long numbers.
    except json.JSONDecodeError as error:
        return Flaw(error.pos, error.pos, error.msg.removesuffix(" at").removesuffix(" starting"))
    except RecursionError:
        raise GaveUp(TOO_DEEP) from None
    return None


def toml_flaw(path: str, text: str) -> Flaw | None:
    import tomllib

    try:
        tomllib.loads(text)
    except ValueError as error:
        message, _, where = str(error).partition(" (at ")
        place = re.match(r"line (\d+), column (\d+)", where)
        at = Lines(text).start(int(place[1])) + int(place[2]) - 1 if place else len(text)
        return Flaw(at, at, message)
    except RecursionError:
        raise GaveUp(TOO_DEEP) from None
    return None


def is_newer_toml(text: str) -> bool:
    """Whether a text is TOML 1.1, which `tomllib` may be too old for."""
    import tomlkit
    import tomlkit.exceptions

    if len(text) > _LONGEST_TOML:
        return False
    try:
        tomlkit.parse(text)
    except (ValueError, tomlkit.exceptions.TOMLKitError, RecursionError):
        return False
    return True


def xml_flaw(path: str, text: str) -> Flaw | None:
    from xml.parsers import expat

    parser = expat.ParserCreate("utf-8")
    parser.UseForeignDTD(True)  # Entities may be declared in a DTD, which is never fetched.
    data = text.encode()
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        message = expat.ErrorString(error.code) or "not well-formed"
        if "amplification" in message:
            raise GaveUp("its entities expand too far") from None
        at = len(data[: max(parser.ErrorByteIndex, 0)].decode(errors="ignore"))
        return Flaw(at, at, message)
    return None


def _parse_yaml(text: str) -> Iterator[Any]:
    import yaml

    deadline = Deadline()
    for event in cast("Any", yaml).parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        deadline.check()
        yield event


def yaml_events(text: str) -> list[tuple[object, ...]] | None:
    """List what a YAML loader reads, without layout, or None on an error. No object is constructed."""
    import yaml

    resolver = cast("Any", yaml.resolver.Resolver())
    found: list[tuple[object, ...]] = []
    try:
        for event in _parse_yaml(text):
            kind: object = event.__class__
            if kind is yaml.ScalarEvent:
                kind = resolver.resolve(yaml.ScalarNode, event.value, event.implicit)
            found.append((kind, *(getattr(event, name, None) for name in ("value", "anchor", "tag"))))
    except (yaml.YAMLError, ValueError):
        return None
    return found


def loads_as_yaml(text: str) -> bool:
    """Ask a loader, which accepts indentation that the grammar does not."""
    return yaml_events(text) is not None


def unopened_yaml_flow(text: str) -> list[Token]:
    """Find the first unmatched `]` or `}` in the block where a loader stops.

        choices: "a", "b"]

    A parser stops at the comma and never sees the bracket. Outside that block, a bracket may be plain text.
    """
    if not (place := _yaml_error(text)):
        return []
    start, error = place
    shallower = rf"\n(?! {{{Lines(text).indent(error)}}}) *+[^\s#\]}}]"
    end = re.compile(shallower).search(text, error)
    block = text[start : end.start() if end else None]
    strays = pair_up(scan(lexicons.YAML_FLOW, block), block).strays
    return [t._replace(at=t.at + start, end=t.end + start) for t in strays if t.kind == "close"][:1]


def _yaml_error(text: str) -> tuple[int, int] | None:
    """Return the offsets of a loader's last event outside a flow collection, and of its error."""
    import yaml

    done = depth = 0
    try:
        for event in _parse_yaml(text):
            if getattr(event, "flow_style", False):
                depth += 1
            elif depth and event.__class__ in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
                depth -= 1
            if not depth:
                done = event.end_mark.index
    except yaml.MarkedYAMLError as error:
        return (done, error.problem_mark.index) if error.problem_mark else None
    except (yaml.YAMLError, ValueError):
        pass
    return None
