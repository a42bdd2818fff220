"""The state of the caller's process that changes what a function computes.

The worker takes it on for each call, which also undoes whatever the call before has set.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping
from typing import Any

import torch

FLAGS = (
    (torch.backends.cuda.matmul, "allow_fp16_reduced_precision_reduction"),
    (torch.backends.cuda.matmul, "allow_bf16_reduced_precision_reduction"),
    (torch.backends.cudnn, "enabled"),
    (torch.backends.cudnn, "benchmark"),
    (torch.backends.cudnn, "deterministic"),
    (torch.backends.mkldnn, "enabled"),
)
ATTENTIONS = ("flash", "mem_efficient", "math", "cudnn")
DEVICES = ("cpu", "cuda")


def tf32_flags() -> tuple[tuple[Any, str], ...]:
    """The newer ones, which the older ones set too."""
    backends = torch.backends
    if not hasattr(backends, "fp32_precision"):
        return ()
    owners = backends, backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    return tuple((owner, "fp32_precision") for owner in (*owners, backends.mkldnn.matmul))


def capture() -> dict[str, Any]:
    matmul, convolution = "highest", True
    with contextlib.suppress(RuntimeError):  # they cannot be read once a newer flag disagrees
        matmul = torch.get_float32_matmul_precision()
    with contextlib.suppress(RuntimeError):
        convolution = torch.backends.cudnn.allow_tf32
    cuda = torch.backends.cuda
    return {
        "folder": os.getcwd(),
        "path": list(sys.path),
        "libraries": sorted(torch.ops.loaded_libraries),
        "dtype": torch.get_default_dtype(),
        "device": getattr(
            getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", 0), "device", None
        ),
        "tf32": (matmul, convolution),
        "flags": [getattr(owner, name) for owner, name in (*FLAGS, *tf32_flags())],
        "attentions": [getattr(cuda, f"{name}_sdp_enabled")() for name in ATTENTIONS],
        "deterministic": (
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
        ),
        "autocast": {
            device: torch.get_autocast_dtype(device)
            for device in DEVICES
            if torch.is_autocast_enabled(device)
        },
    }


def apply(settings: Mapping[str, Any]) -> None:
    """Autocast and the default device are left to `around`, since kzoo's own code runs without."""
    os.chdir(settings["folder"])
    sys.path[:] = settings["path"]
    torch.set_default_dtype(settings["dtype"])
    torch.set_float32_matmul_precision(settings["tf32"][0])
    torch.backends.cudnn.allow_tf32 = settings["tf32"][1]
    for (owner, name), value in zip((*FLAGS, *tf32_flags()), settings["flags"]):
        if getattr(owner, name) != value:
            setattr(owner, name, value)
    for name, enabled in zip(ATTENTIONS, settings["attentions"]):
        getattr(torch.backends.cuda, f"enable_{name}_sdp")(enabled)
    deterministic, warn_only = settings["deterministic"]
    if deterministic or torch.are_deterministic_algorithms_enabled():  # it imports the compiler
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
    torch.set_default_device(None)
    torch.set_grad_enabled(True)
    torch.default_generator.manual_seed(0)


def around(function: Any, settings: Mapping[str, Any]) -> Any:
    if not settings["autocast"] and settings["device"] is None:
        return function

    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        with contextlib.ExitStack() as stack:
            if settings["device"] is not None:
                stack.enter_context(settings["device"])
            for device, dtype in settings["autocast"].items():
                stack.enter_context(torch.autocast(device, dtype))
            return function(*arguments, **keywords)

    return wrapped
