"""The structs of harness/engine/load/python.h."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_char, c_int32, c_int64

from ._variant import DEVICES, MAX_KNOBS, PRECISIONS, ROLES, Variant

# The values of kz_status that a variant or an op can have.
OK, FAILED, BAD_INPUT, UNSUPPORTED, NO_MEMORY = 0, 1, 2, 4, 5

Call = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(c_int64), ctypes.c_void_p
)

# A kz_python_outcome is taken as words, which are quicker to write than a struct's fields. Each
# view has two, from RETURNED on.
PREPARED, STATUS, RETURNED = 0, 4, 5


def outcome_words(address: int, views: int) -> memoryview:
    words = (c_int64 * (RETURNED + 2 * views)).from_address(address)
    return memoryview(words).cast("B").cast("q")


class KnobRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 64),
        ("help", c_char * 192),
        ("initial", c_int64),
        ("min", c_int64),
        ("max", c_int64),
        ("step", c_int64),
    )


class VariantRecord(ctypes.Structure):
    _fields_ = (
        ("op", c_char * 64),
        ("name", c_char * 64),
        ("source_hash", c_char * 64),
        ("idea", c_char * 256),
        ("file", c_char * 1024),
        ("role", c_int32),
        ("precision", c_int32),
        ("devices", c_int32),
        ("deterministic", c_int32),
        ("blocks", c_int32),
        ("min_capability", c_int32),
        ("excused", c_int32),
        ("all_forms", c_int32),
        ("knobs", KnobRecord * MAX_KNOBS),
    )


def fit(text: str, size: int) -> bytes:
    """As much UTF-8 as a C string of that size holds. A name that is cut is still too long."""
    encoded = text.replace("\0", " ").encode(errors="replace")
    return encoded[: size - 1].decode(errors="ignore").encode()


def record_of(variant: Variant, file: str, source_hash: str) -> VariantRecord:
    knobs = (
        KnobRecord(fit(name, 64), fit(knob.help, 192), *knob[:4])
        for name, knob in variant.knobs.items()
    )
    return VariantRecord(
        fit(variant.op, 64),
        fit(variant.name, 64),
        fit(source_hash, 64),
        fit(variant.idea, 256),
        os.fsencode(file)[:1023],
        ROLES.index(variant.role),
        PRECISIONS.index(variant.precision),
        DEVICES[variant.device],
        variant.deterministic,
        variant.blocks,
        variant.min_capability,
        variant.excused,
        variant.all_forms,
        tuple(knobs),
    )
