"""The harness's buffers as NumPy arrays and as PyTorch tensors, with no copy."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ._dlpack import capsule
from ._variant import Unsupported

OUTPUT = 2  # a bit of kz_access
POISON = 0xFF
# Enough to reach the blocks that a function's temporaries would take first.
SPOILED_BLOCKS = 4
# glibc keeps seven blocks of each small size for a thread, and hands them out as they were left.
SMALL_BLOCK, SPOILED_SMALL_BLOCKS = 1 << 10, 16
# glibc gives larger blocks back to the system, which clears them.
LARGEST_REUSED = 32 << 20
# In NumPy's ABI an array's address follows the object's header. `array.ctypes.data` would cost a
# cold sample tens of microseconds.
DATA_OFFSET = object.__basicsize__
read_word = ctypes.c_int64.from_address


class View(NamedTuple):
    name: str
    dtype: str  # its name in both libraries, from the table in kzoo/types.h
    item_size: int
    address: int
    row_stride: int
    access: int
    shape: list[int]

    def columns(self) -> int:
        return self.shape[-1] if self.shape else 1

    def strides(self) -> list[int]:
        """In elements. Only rows have gaps."""
        leading = self.shape[:-1]
        rows = [self.row_stride * math.prod(leading[d + 1 :]) for d in range(len(leading))]
        return [*rows, 1] if self.shape else []

    def span(self) -> int:
        """The bytes from the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        rows = math.prod(self.shape[:-1])
        return ((rows - 1) * self.row_stride + self.columns()) * self.item_size


class Binding(NamedTuple):
    """A case and where its buffers lie, as harness/engine/load/hosted.c gives them."""

    axes: dict[str, Any]
    seed: int
    gpu: int  # -1 on the CPU
    stream: int
    views: list[View]
    probe: int = 0

    def device(self) -> str:
        return "cpu" if self.gpu < 0 else f"cuda:{self.gpu}"


class Library(Protocol):
    def begin_case(self, binding: Binding) -> None:
        """Raises Unsupported if the library cannot show this case."""

    def use_stream(self) -> None:
        """On a GPU, makes the timed stream the current one."""

    def wrap(self, view: View, binding: Binding) -> Any: ...

    def spoil(self, size: int, binding: Binding) -> None:
        """Poisons the free memory that the next arrays of this many bytes would get.

        Another variant may have left the right answer there, for an `empty` to return.
        """

    def copy(self, array: Any) -> Any: ...

    def hold(self, array: Any, output: Output) -> tuple[Any, int, int]:
        """A plain array with these values, its address, and the bytes from one row to the next.

        The array is a copy only if its memory does not hold the values, row by row.
        """


class Output:
    """What an array must be like to be returned for a view."""

    def __init__(self, view: View, own: Any, binding: Binding) -> None:
        self.name = view.name
        self.shape = tuple(view.shape)
        self.dtype = own.dtype
        self.kind = type(own).__name__
        self.gpu, self.device = binding.gpu, binding.device()
        self.item_size = view.item_size
        self.width = view.columns() * self.item_size
        self.dense_strides = tuple(
            math.prod(view.shape[d + 1 :]) * self.item_size for d in range(len(view.shape))
        )
        self.size = math.prod(view.shape) * self.item_size

    def refuse_type(self, array: object) -> TypeError:
        return TypeError(f"`{self.name}` is a {type(array).__name__}, not a {self.kind}")

    def refuse_form(self, array: Any, device: object) -> ValueError:
        return ValueError(
            f"`{self.name}` is {tuple(array.shape)} of {array.dtype} on {device}, "
            f"and must be {self.shape} of {self.dtype} on {self.device}"
        )

    def pitch(self, strides: Sequence[int]) -> int:
        """From strides in bytes. 0 unless the rows are whole, evenly spaced and apart."""
        if self.shape[-1] > 1 and strides[-1] != self.item_size:
            return 0
        leading = [(n, stride) for n, stride in zip(self.shape[:-1], strides) if n > 1]
        pitch = leading[-1][1] if leading else self.width
        even = all(outer == n * inner for (_, outer), (n, inner) in zip(leading, leading[1:]))
        return pitch if even and pitch >= self.width else 0


def blocks_to_spoil(size: int) -> int:
    """On the host."""
    if size <= SMALL_BLOCK:
        return SPOILED_SMALL_BLOCKS
    return SPOILED_BLOCKS if size <= LARGEST_REUSED else 0


class Numpy:
    def __init__(self) -> None:
        self.numpy: Any = importlib.import_module("numpy")

    def dtype(self, view: View) -> Any:
        with contextlib.suppress(TypeError):
            return self.numpy.dtype(view.dtype)
        try:
            return getattr(importlib.import_module("ml_dtypes"), view.dtype)
        except ImportError:
            raise Unsupported(f"NumPy has no {view.dtype} unless ml_dtypes is installed") from None

    def begin_case(self, binding: Binding) -> None:
        for view in binding.views:
            self.dtype(view)

    def use_stream(self) -> None:
        pass

    def wrap(self, view: View, binding: Binding) -> Any:
        if view.span() == 0:
            return self.numpy.empty(view.shape, self.dtype(view))
        strides = [stride * view.item_size for stride in view.strides()]
        memory = (ctypes.c_char * view.span()).from_address(view.address)
        return self.numpy.ndarray(view.shape, self.dtype(view), memory, 0, strides)

    def spoil(self, size: int, binding: Binding) -> None:
        count = blocks_to_spoil(size)
        blocks = [self.numpy.full(size, POISON, "uint8") for _ in range(count)]
        blocks.clear()

    def copy(self, array: Any) -> Any:
        return array.copy()

    def hold(self, array: Any, output: Output) -> tuple[Any, int, int]:
        numpy = self.numpy
        if type(array) is not numpy.ndarray:
            if not isinstance(array, numpy.ndarray):
                raise output.refuse_type(array)
            array = numpy.asarray(array)
        if array.shape != output.shape or array.dtype != output.dtype:
            raise output.refuse_form(array, "cpu")
        strides = array.strides
        pitch = output.width if strides == output.dense_strides else output.pitch(strides)
        if not pitch:
            array, pitch = array.copy(), output.width
        return array, read_word(id(array) + DATA_OFFSET).value, pitch


class Torch:
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.plain_types = (self.torch.Tensor, self.torch.nn.Parameter)
        self.stream: Any = None
        # PyTorch shares the harness's OpenMP, and would hold every variant to the physical cores.
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        threads = int(asked) if asked.isdecimal() else 0
        self.torch.set_num_threads(threads or len(os.sched_getaffinity(0)))

    def begin_case(self, binding: Binding) -> None:
        for view in binding.views:
            if not hasattr(self.torch, view.dtype):
                raise Unsupported(f"this PyTorch has no {view.dtype}")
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

    def use_stream(self) -> None:
        if self.stream is not None:
            self.torch.cuda.set_stream(self.stream)

    def wrap(self, view: View, binding: Binding) -> Any:
        torch = self.torch
        dtype = getattr(torch, view.dtype)
        if view.span() == 0:
            return torch.empty(view.shape, dtype=dtype, device=binding.device())
        memory = torch.from_dlpack(capsule(view.address, view.span(), binding.gpu))
        # Not a view in autograd's sense, which torch.compile would trace back to the bytes.
        tensor = torch.empty(0, dtype=dtype, device=binding.device())
        return tensor.set_(memory.untyped_storage(), 0, view.shape, view.strides())

    def spoil(self, size: int, binding: Binding) -> None:
        torch = self.torch
        if binding.gpu < 0:
            count = blocks_to_spoil(size)
        else:
            cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
            count = min(SPOILED_BLOCKS, cached // size)
        like = {"dtype": torch.uint8, "device": binding.device()}
        blocks = [torch.full((size,), POISON, **like) for _ in range(count)]
        blocks.clear()

    def copy(self, array: Any) -> Any:
        self.use_stream()
        return array.clone()

    def hold(self, array: Any, output: Output) -> tuple[Any, int, int]:
        torch = self.torch
        if not isinstance(array, torch.Tensor):
            raise output.refuse_type(array)
        if (array.shape, array.dtype, array.get_device()) != (
            output.shape,
            output.dtype,
            output.gpu,
        ):
            raise output.refuse_form(array, array.device)
        if type(array) in self.plain_types and not array.is_neg() and (start := array.data_ptr()):
            if array.is_contiguous():
                return array, start, output.width
            if pitch := output.pitch([stride * output.item_size for stride in array.stride()]):
                return array, start, pitch
        self.use_stream()
        plain = torch.empty(output.shape, dtype=output.dtype, device=output.device)
        with torch.no_grad():
            plain.copy_(array)
        return plain, plain.data_ptr(), output.width


def spoil_cached(torch: Any, binding: Binding) -> None:
    """Poisons every free block that PyTorch keeps for the timed stream of a GPU.

    A reference leaves its answer in more blocks than `spoil` would reach.
    """
    if binding.gpu < 0 or torch.cuda.get_allocator_backend() != "native":
        return
    for segment in torch.cuda.memory_snapshot():
        owner = segment["device"], segment["stream"], tuple(segment["segment_pool_id"])
        address = segment["address"]
        for block in segment["blocks"] if owner == (binding.gpu, binding.stream, (0, 0)) else ():
            if block["state"] == "inactive":
                torch.from_dlpack(capsule(address, block["size"], binding.gpu)).fill_(POISON)
            address += block["size"]


class Cupy:
    def __init__(self) -> None:
        self.cupy: Any = importlib.import_module("cupy")
        self.stream: Any = None

    def begin_case(self, binding: Binding) -> None:
        for view in binding.views:
            if not hasattr(self.cupy, view.dtype):
                raise Unsupported(f"CuPy has no {view.dtype}")
        if self.stream is None:
            self.cupy.cuda.Device(binding.gpu).use()
            self.stream = self.cupy.cuda.ExternalStream(binding.stream, binding.gpu)
        self.cupy.get_default_memory_pool().free_all_blocks()

    def use_stream(self) -> None:
        self.stream.use()

    def wrap(self, view: View, binding: Binding) -> Any:
        cupy = self.cupy
        if view.span() == 0:
            return cupy.empty(view.shape, view.dtype)
        memory = cupy.cuda.UnownedMemory(view.address, view.span(), None, binding.gpu)
        strides = tuple(stride * view.item_size for stride in view.strides())
        return cupy.ndarray(view.shape, view.dtype, cupy.cuda.MemoryPointer(memory, 0), strides)

    def spoil(self, size: int, binding: Binding) -> None:
        count = min(SPOILED_BLOCKS, self.cupy.get_default_memory_pool().free_bytes() // size)
        blocks = [self.cupy.full(size, POISON, "uint8") for _ in range(count)]
        blocks.clear()

    def copy(self, array: Any) -> Any:
        self.use_stream()
        return array.copy()

    def hold(self, array: Any, output: Output) -> tuple[Any, int, int]:
        if not isinstance(array, self.cupy.ndarray):
            raise output.refuse_type(array)
        if (array.shape, array.dtype, array.device.id) != (output.shape, output.dtype, output.gpu):
            raise output.refuse_form(array, f"cuda:{array.device.id}")
        pitch = output.width if array.flags.c_contiguous else output.pitch(array.strides)
        if not pitch:
            array, pitch = self.copy(array), output.width
        return array, array.data.ptr, pitch


LIBRARIES: dict[str, type[Library]] = {"numpy": Numpy, "torch": Torch, "cupy": Cupy}
