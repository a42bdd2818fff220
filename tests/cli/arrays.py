"""Files of arrays for the tests of --input and --dump."""

import json
import struct

import pytest

np = pytest.importorskip("numpy")


def normal(*shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def inputs(kzoo, **arrays):
    """Saves each array, and gives the options that supply it."""
    for name, array in arrays.items():
        np.save(kzoo.folder / f"{name}.npy", array)
    return " ".join(f"--input {name}={name}.npy" for name in arrays)


def dumped(kzoo, variant, buffer):
    return np.load(kzoo.folder / "out" / variant / f"{buffer}.npy")


def safetensors(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def tensor(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def refusal(kzoo, line, *words):
    """The message of a command that must be refused before it prints or stores anything."""
    done = kzoo.run(line, *words, status=2)
    assert done.stdout == "" and not kzoo.db.exists()
    return done.stderr
