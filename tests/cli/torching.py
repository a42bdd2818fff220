"""What the tests of kzoo.torch share. They call the build under test, on each device."""

import importlib
from unittest import mock

import pytest
from kzoo.call import library

from harness import BUILD

torch = pytest.importorskip("torch")
with mock.patch.object(library, "prefixes", lambda: [BUILD]):
    kt = importlib.import_module("kzoo.torch")

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def randn(*shape, seed=0, **options):
    """The same values on every device."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(
        **options or {"device": "cpu"}
    )


def scattered(tensor):
    """The same values, in a tensor that is dense along no dimension."""
    return tensor.new_empty(*tensor.shape, 2)[..., 0].copy_(tensor)


def compiled(function, **options):
    """On the CPU, all but the C++ compiler, which would take a minute."""
    torch.compiler.reset()

    def backend(graph, inputs):
        on_gpu = any(getattr(each, "is_cuda", False) for each in inputs)
        return torch._dynamo.lookup_backend("inductor" if on_gpu else "aot_eager")(graph, inputs)

    return torch.compile(function, fullgraph=True, backend=backend, **options)


def opcheck(name, *args):
    torch.library.opcheck(getattr(torch.ops.kzoo, name).default, args)


def capture(function):
    """A graph of it, and its outputs. Nothing has run yet."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = function()
    return graph, outputs


def assert_same(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True, check_device=False)
