"""The harness's buffers as NumPy arrays and as PyTorch tensors, with no copy."""

from __future__ import annotations

import ctypes
import importlib
import math
import os
from typing import Any, NamedTuple, Protocol

from ._dlpack import capsule
from ._variant import Unsupported

# Each kz_type's name in both libraries, and its size.
TYPES = {
    "f32": ("float32", 4),
    "f16": ("float16", 2),
    "bf16": ("bfloat16", 2),
    "f64": ("float64", 8),
    "u8": ("uint8", 1),
    "i16": ("int16", 2),
    "i32": ("int32", 4),
    "u32": ("uint32", 4),
    "i64": ("int64", 8),
    "u64": ("uint64", 8),
}
OUTPUT = 2  # a bit of kz_access


class View(NamedTuple):
    name: str
    type: str
    address: int
    row_stride: int
    access: int
    shape: list[int]

    def strides(self) -> list[int]:
        """In elements. Only rows have gaps."""
        leading = self.shape[:-1]
        return [self.row_stride * math.prod(leading[d + 1 :]) for d in range(len(leading))] + [1]

    def span(self) -> int:
        """The bytes from the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        rows = math.prod(self.shape[:-1])
        return ((rows - 1) * self.row_stride + self.shape[-1]) * TYPES[self.type][1]


class Binding(NamedTuple):
    """A case and where its buffers lie, as harness/load/hosted.c gives them."""

    axes: dict[str, Any]
    seed: int
    gpu: int  # -1 on the CPU
    stream: int
    views: list[View]

    def device(self) -> str:
        return "cpu" if self.gpu < 0 else f"cuda:{self.gpu}"


class Library(Protocol):
    array_type: type

    def begin_case(self, binding: Binding) -> None:
        """Raises Unsupported if the library cannot show this case."""

    def begin_launch(self, binding: Binding) -> None: ...

    def wrap(self, view: View, binding: Binding) -> Any: ...

    def place(self, array: Any) -> tuple[str, int, tuple[int, ...]]:
        """The device, the first element's address and the strides."""

    def copy(self, to: Any, source: Any) -> None: ...


class Numpy:
    def __init__(self) -> None:
        self.numpy: Any = importlib.import_module("numpy")
        self.array_type: type = self.numpy.ndarray

    def dtype(self, view: View) -> Any:
        if view.type != "bf16":
            return TYPES[view.type][0]
        try:
            return importlib.import_module("ml_dtypes").bfloat16
        except ImportError:
            raise Unsupported("NumPy has no bfloat16 unless ml_dtypes is installed") from None

    def begin_case(self, binding: Binding) -> None:
        for view in binding.views:
            self.dtype(view)

    def begin_launch(self, binding: Binding) -> None:
        pass

    def wrap(self, view: View, binding: Binding) -> Any:
        if view.span() == 0:
            return self.numpy.empty(view.shape, self.dtype(view))
        strides = [stride * TYPES[view.type][1] for stride in view.strides()]
        memory = (ctypes.c_char * view.span()).from_address(view.address)
        return self.numpy.ndarray(view.shape, self.dtype(view), memory, 0, strides)

    def place(self, array: Any) -> tuple[str, int, tuple[int, ...]]:
        return "cpu", array.ctypes.data, array.strides

    def copy(self, to: Any, source: Any) -> None:
        to[...] = source


class Torch:
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.array_type: type = self.torch.Tensor
        self.stream: Any = None
        # PyTorch shares the harness's OpenMP, and would hold every variant to the physical cores.
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        threads = int(asked) if asked.isdecimal() else 0
        self.torch.set_num_threads(threads or len(os.sched_getaffinity(0)))

    def begin_case(self, binding: Binding) -> None:
        for name, _ in (TYPES[view.type] for view in binding.views):
            if not hasattr(self.torch, name):
                raise Unsupported(f"this PyTorch has no {name}")
        if binding.gpu < 0:
            return
        cuda = self.torch.cuda
        if not cuda.is_available():
            raise Unsupported("this PyTorch cannot use the GPU")
        if self.stream is None:
            cuda.set_device(binding.gpu)
            self.stream = cuda.ExternalStream(binding.stream, binding.device())
        # The harness is about to weigh the free memory, and PyTorch holds on to its temporaries.
        cuda.empty_cache()

    def begin_launch(self, binding: Binding) -> None:
        if binding.gpu >= 0:
            self.torch.cuda.set_stream(self.stream)

    def wrap(self, view: View, binding: Binding) -> Any:
        torch = self.torch
        dtype = getattr(torch, TYPES[view.type][0])
        if view.span() == 0:
            return torch.empty(view.shape, dtype=dtype, device=binding.device())
        memory = torch.from_dlpack(capsule(view.address, view.span(), binding.gpu))
        # Not a view in autograd's sense, which torch.compile would trace back to the bytes.
        tensor = torch.empty(0, dtype=dtype, device=binding.device())
        return tensor.set_(memory.untyped_storage(), 0, view.shape, view.strides())

    def place(self, array: Any) -> tuple[str, int, tuple[int, ...]]:
        return str(array.device), array.data_ptr(), array.stride()

    def copy(self, to: Any, source: Any) -> None:
        to.copy_(source.detach())


LIBRARIES: dict[str, type[Library]] = {"numpy": Numpy, "torch": Torch}
