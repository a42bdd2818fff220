"""Calls libkzoo on PyTorch's current stream, with a workspace from PyTorch's allocator."""

from __future__ import annotations

import ctypes
import functools
import os
import threading

import torch

from ..call.library import ADVICE, locate
from ._declarations import Declarations


def load() -> tuple[ctypes.CDLL, Declarations]:
    """After PyTorch, so that the kernels share its pool of OpenMP threads."""
    try:
        path = locate("libkzoo.so")
        text = (path.parents[1] / "share/kzoo/declarations.h").read_text()
        return ctypes.CDLL(str(path)), Declarations(text)
    except RuntimeError as error:
        raise ImportError(error) from None
    except OSError as error:
        raise ImportError(f"kzoo cannot load its library: {error}. {ADVICE}") from None


LIBRARY, DECLARATIONS = load()
LIBRARY.kz_message.restype = ctypes.c_char_p
CONSTANTS = DECLARATIONS.constants
CONTEXT = DECLARATIONS.layout("kz_context")
TYPES = {
    torch.float32: CONSTANTS["KZ_F32"],
    torch.float16: CONSTANTS["KZ_F16"],
    torch.bfloat16: CONSTANTS["KZ_BF16"],
    torch.float8_e4m3fn: CONSTANTS["KZ_F8_E4M3"],
    torch.float8_e5m2: CONSTANTS["KZ_F8_E5M2"],
}
WORKSPACE_ALIGNMENT = 256
TURN = threading.RLock()
os.register_at_fork(before=TURN.acquire, after_in_parent=TURN.release, after_in_child=TURN.release)


def failure(status: int) -> Exception:
    message = os.fsdecode(LIBRARY.kz_message())
    return ValueError(message) if status == CONSTANTS["KZ_BAD_INPUT"] else RuntimeError(message)


def complete_context(device: str) -> tuple[int, bytes]:
    packed = ctypes.create_string_buffer(CONTEXT.pack({"device": CONSTANTS[device]}))
    return LIBRARY.kz_complete_context(packed), packed.raw


def has_cuda() -> bool:
    """Whether this kzoo was built with its GPU code."""
    return complete_context("KZ_DEVICE_CUDA")[0] != CONSTANTS["KZ_UNSUPPORTED"]


@functools.cache
def gpu_index(device: torch.device) -> int | None:
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"kzoo runs on the CPU and on CUDA, and not on {device}")
    return int(device.index) if device.type == "cuda" else None


@functools.lru_cache(maxsize=256)
def gpu_context(index: int, stream: int) -> bytes:
    """Of the current GPU, which has that index."""
    status, context = complete_context("KZ_DEVICE_CUDA")
    if status == CONSTANTS["KZ_UNSUPPORTED"]:
        raise RuntimeError(
            "this kzoo was built without CUDA, so it takes only tensors on the CPU. "
            "Install it again, past pip's cache, with nvcc on the PATH or with CUDA_HOME set."
        )
    if status:
        raise failure(status)
    return CONTEXT.change(context, stream=stream)


class Function:
    """kz_OP. Its keywords are the fields of kz_OP_args, and pointers are addresses.

    An op that changes what threads may share `takes_turns` on the CPU, as a stream makes it do on a
    GPU, since ctypes lets other threads run during a call.
    """

    def __init__(self, op: str, needs_workspace: bool = False, takes_turns: bool = False) -> None:
        self.takes_turns = takes_turns
        self.layout = DECLARATIONS.layout(f"kz_{op}_args")
        self.run = getattr(LIBRARY, f"kz_{op}")
        general = functools.partial(LIBRARY.kz_dispatch_workspace, op.encode())
        self.measure = getattr(LIBRARY, f"kz_{op}_workspace", general) if needs_workspace else None

    def __call__(self, device: torch.device, /, **fields: float) -> None:
        self.launch(device, self.layout.pack(fields))

    def launch(self, device: torch.device, args: bytes) -> None:
        index = gpu_index(device)
        if index is None:
            context = complete_context("KZ_DEVICE_CPU")[1]
        elif index == torch._C._cuda_getDevice():
            # torch.cuda.current_stream() would take as long as the launch.
            context = gpu_context(index, torch._C._cuda_getCurrentRawStream(index))
        else:
            with torch.cuda.device(index):
                return self.launch(device, args)
        if self.measure:
            size = ctypes.c_int64()
            if status := self.measure(args, context, ctypes.byref(size)):
                raise failure(status)
            memory = torch.empty(size.value + WORKSPACE_ALIGNMENT, dtype=torch.uint8, device=device)
            start = memory.data_ptr() + -memory.data_ptr() % WORKSPACE_ALIGNMENT
            context = CONTEXT.change(context, workspace=start, workspace_bytes=size.value)
        if index is None and self.takes_turns:
            with TURN:
                status = self.run(args, context)
        else:
            status = self.run(args, context)
        if status:
            raise failure(status)


def address(tensor: torch.Tensor | None) -> int:
    return 0 if tensor is None else int(tensor.data_ptr())
