"""Reads libkzoo's structs and constants from its own headers, as the build preprocessed them."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable, Sequence

# The codes of the module `struct`, which lays fields out as the C compiler does.
CODES = {
    **{f"int{bits}_t": code for bits, code in zip((8, 16, 32, 64), "bhiq")},
    **{f"uint{bits}_t": code for bits, code in zip((8, 16, 32, 64), "BHIQ")},
    **{"_Bool": "?", "int": "i", "size_t": "N", "float": "f", "double": "d"},
}
POINTER = "P"


class Layout:
    """One struct. A field of a struct within it has a name such as `ring_capacity`."""

    def __init__(self, name: str, fields: list[tuple[str | None, str]]) -> None:
        self.name = name
        self.packer = struct.Struct("".join(code for _, code in fields))
        self.defaults = {field: 0 for field, _ in fields if field}
        self.defaults["size"] = self.packer.size

    def pack(self, values: dict[str, float]) -> bytes:
        """A field that is not given is zero, as the library expects."""
        try:
            return self.packer.pack(*{**self.defaults, **values}.values())
        except (struct.error, OverflowError) as error:
            if unknown := values.keys() - self.defaults.keys():
                raise RuntimeError(
                    f"{self.name} has no {min(unknown)}: libkzoo is from another release"
                ) from None
            raise ValueError(f"a value does not fit {self.name}: {error}") from None

    def change(self, packed: bytes, **values: float) -> bytes:
        return self.pack(dict(zip(self.defaults, self.packer.unpack_from(packed)), **values))

    def partial(self, fixed: dict[str, float], varying: Sequence[str]) -> Callable[..., bytes]:
        """A faster `pack`, which takes the values of `varying`, in that order."""
        self.pack({**fixed, **dict.fromkeys(varying, 0)})
        known = tuple({**self.defaults, **fixed}.values())
        places = {name: place for place, name in enumerate([*self.defaults, *varying])}
        arrange, pack = operator.itemgetter(*map(places.get, self.defaults)), self.packer.pack
        return lambda *values: pack(*arrange(known + values))


class Declarations:
    def __init__(self, text: str) -> None:
        self.bodies = {
            name: body for body, name in re.findall(r"typedef struct\s*{([^{}]*)}\s*(\w+);", text)
        }
        self.codes = dict(CODES)
        self.constants: dict[str, int] = {}
        for body, name in re.findall(r"\benum\s*{([^{}]*)}\s*(\w*);", text):
            self.codes[name] = "i"
            value = -1
            for entry in filter(str.strip, body.split(",")):
                constant, _, given = " ".join(entry.split()).partition("=")
                value = eval(given, {"__builtins__": {}}, self.constants) if given else value + 1
                self.constants[constant.strip()] = value

    def layout(self, name: str) -> Layout:
        return Layout(name, self.fields(name))

    def fields(self, name: str) -> list[tuple[str | None, str]]:
        """Names and codes. A code with no name only pads, to the struct's alignment."""
        if name not in self.bodies:
            raise RuntimeError(f"there is no {name}: libkzoo is from another release")
        found: list[tuple[str | None, str]] = []
        for declaration in filter(str.strip, self.bodies[name].split(";")):
            kind, members = re.sub(r"\bconst\b", "", declaration).split(maxsplit=1)
            for member in members.split(","):
                field = member.replace("*", "").strip()
                if not field.isidentifier():
                    raise RuntimeError(f"cannot read `{declaration.strip()}` in {name}")
                if "*" in member or kind in self.codes:
                    found.append((field, POINTER if "*" in member else self.codes[kind]))
                else:
                    found += [(f and f"{field}_{f}", code) for f, code in self.fields(kind)]
        padding = None, "0" + max((code[-1] for _, code in found), key=struct.calcsize)
        return [padding, *found, padding]
