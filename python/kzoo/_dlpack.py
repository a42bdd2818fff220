"""Memory as a DLPack capsule, which PyTorch takes on any device with no copy and no wait."""

from __future__ import annotations

import ctypes
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

CPU, CUDA = 1, 2
UNSIGNED = 1
NAME = b"dltensor"  # a capsule keeps the pointer to its name


class Bytes(ctypes.Structure):
    """A DLManagedTensor of one dimension, and then the shape and the stride that it points to."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("type_bits", c_uint8),
        ("type_lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("size", c_int64),
        ("stride", c_int64),
    )


libc = ctypes.CDLL(None)
calloc = ctypes.CFUNCTYPE(c_void_p, ctypes.c_size_t, ctypes.c_size_t)(("calloc", libc))
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def capsule(address: int, size: int, gpu: int) -> object:
    """The description is its taker's to free, which may be after Python has forgotten it."""
    place = calloc(1, ctypes.sizeof(Bytes))
    if not place:
        raise MemoryError
    tensor = Bytes.from_address(place)
    tensor.data, tensor.rank, tensor.size, tensor.stride = address, 1, size, 1
    tensor.device_type, tensor.device_id = (CPU, 0) if gpu < 0 else (CUDA, gpu)
    tensor.type_code, tensor.type_bits, tensor.type_lanes = UNSIGNED, 8, 1
    tensor.shape, tensor.strides = place + Bytes.size.offset, place + Bytes.stride.offset
    tensor.deleter = ctypes.cast(libc.free, c_void_p)
    return new_capsule(place, NAME, None)
