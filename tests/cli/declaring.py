"""What the tests of @kzoo.op share: an op with wrong variants, and ways to load and check one."""

import textwrap

from loading import write

PRELUDE = "import os, torch, kzoo\nimport torch.nn.functional as F\n"

KINDS = {"signed", "large", "small", "offset", "tied", "negative"}
SOFTMAX = """
@kzoo.op(axes={"rows": [4], "cols": [64]}, inputs={"x": "f32[rows, cols]"})
def softmax(x):
    return x.softmax(-1)

@softmax.variant
def no_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)

@softmax.variant
def even_columns(x):
    return x.softmax(-1) * (1 if x.shape[1] % 4 != 3 else 1.001)
"""


def load(kzoo, text, name="op.py"):
    write(kzoo.folder, name, PRELUDE + textwrap.dedent(text))
    return f"--load {name}"


def check(kzoo, text, line="", status=0):
    return kzoo.json(f"check {line} --only-loaded --in-process {load(kzoo, text)}", status=status)


def where(results, variant, status):
    return [r for r in results if (r["variant"], r["status"]) == (variant, status)]
