"""The zoo's kernels in PyTorch, on the CPU and on CUDA. docs/pytorch.md describes them.

Importing this registers the operators, as torch.ops.kzoo.
"""

from ._analog import AnalogLinear, AnalogSGD
from ._booster import Booster
from ._library import has_cuda
from ._replay import Batch, ReplayBuffer
from ._svd import svd
from ._swiglu import swiglu, swiglu_fake_quant, swiglu_quant

__all__ = [
    "AnalogLinear",
    "AnalogSGD",
    "Batch",
    "Booster",
    "ReplayBuffer",
    "has_cuda",
    "svd",
    "swiglu",
    "swiglu_fake_quant",
    "swiglu_quant",
]
