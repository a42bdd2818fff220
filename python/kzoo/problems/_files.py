"""Reading a problem's files, with messages that name the place of a fault."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from .._sources import read

LONGEST_NAME = 31  # KZ_LONGEST_NAME
KINDS = {str: "a string", int: "an integer", float: "a number", bool: "true or false"}
KINDS |= {list: "an array", dict: "an object"}
REQUIRED: Any = object()


class BadFile(ValueError):
    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{place}: {fault}")


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:16]


def plain_name(text: str, taken: Collection[str] = ()) -> str:
    """A name that the harness takes. One that must be cut, or is taken, ends with a hash."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text)
    while not re.search("[A-Za-z0-9]", name) or len(name) > LONGEST_NAME or name in taken:
        text = digest(text.encode(errors="replace"))
        name = f"{name[: LONGEST_NAME - 5].rstrip('_')}_{text[:4]}"
    return name


class Fields:
    """An object of JSON. A member that is null counts as absent."""

    def __init__(self, members: Any, place: str, within: str = "") -> None:
        if not isinstance(members, dict):
            raise BadFile(place, f"{f'`{within[:-1]}`' if within else 'it'} must be an object")
        self.members: dict[str, Any] = members
        self.place, self.within = place, within

    def refuse(self, key: str, fault: str) -> BadFile:
        return BadFile(self.place, f"`{self.within}{key}` {fault}")

    def get(self, key: str, kind: type, default: Any = REQUIRED) -> Any:
        value = self.members.get(key)
        if value is None and default is REQUIRED:
            raise self.refuse(key, "is missing")
        if value is None:
            return default
        if kind is int and type(value) is float and value.is_integer():
            return int(value)
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise self.refuse(key, f"must be {KINDS[kind]}, not {json.dumps(value)[:60]}")
        return value

    def choice(self, key: str, choices: Collection[str], default: Any = REQUIRED) -> str:
        value: str = self.get(key, str, default)
        if value not in choices:
            raise self.refuse(key, f"is {value!r}, and kzoo takes {', '.join(choices)}")
        return value

    def texts(self, key: str, default: Any = REQUIRED) -> list[str]:
        items = self.get(key, list, default)
        if not all(isinstance(item, str) for item in items):
            raise self.refuse(key, "must be an array of strings")
        return list(items)

    def part(self, key: str, default: Any = REQUIRED) -> Fields:
        return Fields(self.get(key, dict, default), self.place, f"{self.within}{key}.")

    def parts(self, key: str) -> dict[str, Fields]:
        whole = self.part(key)
        return {name: whole.part(name) for name in whole.members}


def read_objects(path: str) -> Iterator[Fields]:
    """JSON Lines, though an object may span lines, and they may be the items of an array."""
    try:
        text = read(path).decode(json.detect_encoding(read(path)))
    except UnicodeDecodeError as error:
        raise BadFile(path, f"byte {error.start} is not UTF-8; save the file as that") from None
    decoder, visible, end, line = json.JSONDecoder(), re.compile(r"[^\s\ufeff]"), 0, 1
    while found := visible.search(text, end):
        start = found.start()
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            fault = f"bad JSON at column {error.colno}: {error.msg}"
            raise BadFile(f"{path}:{error.lineno}", fault) from None
        except (RecursionError, ValueError) as error:
            raise BadFile(f"{path}:{line}", f"bad JSON: {error}") from None
        for item in value if isinstance(value, list) else [value]:
            yield Fields(item, f"{path}:{line}")
        line += text.count("\n", start, end)


def read_object(path: str) -> Fields:
    objects = list(read_objects(path))
    if len(objects) != 1:
        raise BadFile(path, f"it must hold one object of JSON, and holds {len(objects)}")
    return Fields(objects[0].members, path)
