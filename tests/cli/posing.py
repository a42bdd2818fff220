"""Small problems and solutions, in the formats that --problem reads."""

PRELUDE = "import torch\nfrom torch import nn\nfrom torch.nn import functional as F\n"
REFERENCE = """\
import torch
def make(sizes, device):
    return {"index": torch.randint(sizes["rows"], (sizes["rows"],), dtype=torch.int32)}
def run(x, index, scale):
    return x[index.long()] * scale, x.sum(1)
"""


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def model(result, sizes="", inputs="", arguments="x", parts="", name="Model"):
    getters = f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    return f"""{PRELUDE}
class {name}(nn.Module):
    def __init__(self):
        super().__init__(){parts}
    def forward(self, {arguments}):
        return {result}
{sizes}
{getters if inputs else ""}"""


def definition(**changes):
    matrix = {"shape": ["rows", "cols"], "dtype": "float32"}
    return {
        "name": "gather",
        "axes": {
            "rows": {"type": "var"},
            "cols": {"type": "expr", "expression": "2 * half"},
            "half": {"type": "expr", "expression": "width / 2"},
            "width": {"type": "const", "value": 8},
        },
        "constraints": ["rows != 13", "index.max().item() < rows"],
        "inputs": {
            "x": matrix,
            "index": {"shape": ["rows"], "dtype": "int32"},
            "scale": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": matrix, "sums": {"shape": ["rows"], "dtype": "float32"}},
        "reference": REFERENCE,
        "custom_inputs_entrypoint": "make",
        **changes,
    }


def workload(uuid, rows, tolerance=None, **inputs):
    inputs = {"x": {"type": "random"}, "scale": {"type": "scalar", "value": 0.3}, **inputs}
    extra = {"tolerance": tolerance} if tolerance else {}
    return {"uuid": uuid, "axes": {"rows": rows}, "inputs": inputs, **extra}


def solution(name, main, others=None, **spec):
    sources = {"main.py": main, **(others or {})}
    usual = {"languages": ["pytorch"], "entry_point": "main.py::run"}
    return {
        "name": name,
        "definition": "gather",
        "spec": {**usual, "destination_passing_style": False, **spec},
        "sources": [{"path": path, "content": text} for path, text in sources.items()],
    }
