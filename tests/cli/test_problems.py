"""--problem: each format is run once, with many problems and solutions, and the tests read that."""

import json
import shlex
import textwrap

import pytest

pytest.importorskip("torch")

import torch
from posing import PRELUDE, definition, model, solution, workload, write

from harness import BUILD, Kzoo

RELU = model("x.relu()", "rows, cols = 2**20, 2**20", "torch.rand(rows, cols)")
LAYERS = model(
    "self.fc2(self.drop(self.norm(self.fc1(x.flatten(1)))).tanh()) * scale",
    "rows = 2**30\nshape = (2, 3, 1, 2)\nwidth = 12",
    "torch.rand(rows, *shape), 0.5",
    arguments="x, scale",
    parts="""
        self.fc1, self.fc2 = nn.Linear(width, width), nn.Linear(width, width)
        self.norm, self.drop = nn.BatchNorm1d(width), nn.Dropout(0.5)""",
)
NORMALISED = "F.batch_norm({}, None, None, training=True).tanh()"
FIRST = NORMALISED.format("self.fc1(x.flatten(1))")


def new(result, arguments="x", parts=""):
    return model(result, arguments=arguments, parts=parts, name="ModelNew")


MODELS = {
    "relu": RELU,
    "relu/right": "\ufeff"
    + (new("x.clamp(min=0).view(rows, -1)") + "rows = 2**20\n").replace("\n", "\r\n"),
    "relu/positive_only": new("x.clone()"),
    "relu/slightly_off": new("x.relu() * 1.00005"),
    "relu/far_off": new("x.relu() + 1"),
    "relu/no_module": "import no_such_module\n",
    "relu/no_syntax": "```python\n",
    "relu/no_class": PRELUDE,
    "relu/crashes": "import os\nos.abort()\n",
    "layers": LAYERS,
    "layers/renumbered": new(
        f"F.linear({NORMALISED.format('F.linear(x.flatten(1), self.w1, self.b1)')},"
        " self.w2, self.b2) * scale",
        "x, scale",
        """
        self.w2, self.w1 = (nn.Parameter(torch.randn(width, width)) for _ in "ab")
        self.b2, self.b1 = (nn.Parameter(torch.zeros(width)) for _ in "ab")""",
    ),
    "layers/folded": new(
        f"self.fc2({FIRST})",
        "x, scale",
        """
        self.fc1, self.fc2 = nn.Linear(width, width), nn.Linear(width, width)
        self.fc2.weight.data *= 0.5
        self.fc2.bias.data *= 0.5""",
    ),
    "layers/ignores_the_scale": new(
        f"self.fc2({FIRST}) * scale",
        "x, scale",
        """
        self.fc1, self.fc2 = nn.Linear(width, width), nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width)""",
    ),
    "layers/lacking": new(FIRST, "x, scale", "\n        self.fc1 = nn.Linear(width, width)"),
    "domain": model(
        "a @ a.T, p.log()",
        "rows = 64",
        "torch.rand(rows, rows).triu(), torch.rand(rows) + 0.01",
        "a, p",
    ),
    "domain/relies_on_it": new("a.triu() @ a.triu().T, p.abs().log()", "a, p"),
    "deep": model(
        "sum(x * p for p in self.all)",
        "rows = 64",
        "torch.rand(rows, 3)",
        parts="\n        self.all = nn.ParameterList(torch.randn(3) for _ in range(33))",
    ),
}


def words_for(folder, files):
    words = []
    for name, text in files.items():
        path = write(folder, f"{name}.py", text)
        words += ["--solution" if "/" in name else "--problem", str(path.relative_to(folder))]
    return shlex.join(words)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    kzoo = Kzoo(BUILD / "kzoo", tmp_path_factory.mktemp("my models"), hide_gpus=True)
    kzoo.env["OMP_NUM_THREADS"] = "1"
    rows = kzoo.json(
        f"check rows=6 cols=50 --db {kzoo.db.name} {words_for(kzoo.folder, MODELS)}", status=1
    )
    return kzoo, {f"{row['op']}/{row['variant']}": row for row in rows}


def verdicts(result):
    return result["status"], result["metrics"].get("own_check")


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}/reference" for name in MODELS if "/" not in name),
        *("relu/right", "layers/renumbered", "layers/folded", "domain/relies_on_it"),
    ],
)
def test_a_right_model_passes_both_checks(models, name):
    assert verdicts(models[1][name]) == ("pass", 1), models[1][name]["detail"]


def test_only_the_problems_run(models):
    assert len(models[1]) == len(MODELS)


@pytest.mark.parametrize(
    ("name", "expected", "reason"),
    [
        ("relu/positive_only", ("fail", 1), "of the kind `signed`"),
        ("relu/slightly_off", ("fail", 1), "output["),
        ("relu/far_off", ("fail", 0), "output["),
        ("relu/no_module", ("fail", None), "No module named 'no_such_module'"),
        ("relu/no_syntax", ("fail", None), 'no_syntax.py", line 1'),
        ("relu/no_class", ("fail", None), "defines no `ModelNew`"),
        ("relu/crashes", ("crash", None), "signal 6"),
        ("layers/ignores_the_scale", ("fail", None), "misuses one of `norm.weight`, `norm.bias`"),
        ("layers/lacking", ("fail", None), "`fc2.weight` [12, 12], `fc2.bias` [12]"),
    ],
)
def test_a_wrong_model_fails_with_its_reason(models, name, expected, reason):
    result = models[1][name]
    assert verdicts(result) == expected and reason in result["detail"], result["detail"]


def test_the_own_check_is_stored(models):
    (row,) = models[0].sql(
        "SELECT json_extract(metrics, '$.own_check'), json_extract(metrics, '$.own_max_abs_error')"
        " FROM results WHERE variant = 'far_off'"
    )
    assert tuple(row.values()) == (0, pytest.approx(1))


def test_a_failure_repeats_and_the_table_shows_both_verdicts(models):
    kzoo, results = models
    line = results["relu/positive_only"]["detail"].partition("repeat: ")[2]
    printed = kzoo.run("", *shlex.split(line)[1:], "--in-process", status=1).stdout
    assert "positive_only fail >1e6 (own check: pass)  relu rows=6 cols=50" in printed
    assert "0 passed, 1 failed" in printed


# ---- Problems in JSON ----

GATHER = "x[index.long()] * scale"
PAIR = f"({GATHER}, x.sum(1))"
FILLS = f"def run(x, index, scale, y, sums):\n    y[:], sums[:] = {PAIR}\n"
SOLUTIONS = [
    solution("fills", FILLS, destination_passing_style=None),
    solution(
        "returns-v2.1",
        "from .inner.parts import both\nfrom inner import parts\nrun = both",
        {"inner/parts.py": f"def both(x, index, scale):\n    return {PAIR}"},
    ),
    *(
        solution(name, f"def run(x, index, scale):\n    return {result}")
        for name, result in {
            "rough": f"{GATHER} * 1.001, x.sum(1)",
            "narrow": f"({GATHER})[:, 1:], x.sum(1)",
            "double": f"({GATHER}).double(), x.sum(1)",
            "raises": "1 / 0",
            "unfinished": "(",
        }.items()
    ),
    solution("on_gpu", "", {"k.cu": "x"}, languages=["cuda_cpp"], entry_point="k.cu::run"),
]


def pose(folder, solutions):
    save_file = pytest.importorskip("safetensors.torch").save_file
    (folder / "blob").mkdir()
    save_file({"i": torch.tensor([2, 0, 2], dtype=torch.int32)}, folder / "blob/i.safetensors")
    stored = {"type": "safetensors", "path": "./blob/i.safetensors", "tensor_key": "i"}
    lines = [
        workload("stored", 3, index=stored, tolerance={"max_atol": 1e-5, "max_rtol": 1e-5}),
        {"definition": "gather", "workload": workload("made", 3, index={"type": "custom"})},
    ]
    write(folder, "gather.json", json.dumps(definition()))
    write(folder, "workloads/w.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)))
    words = ["--problem gather.json --workload workloads/w.jsonl"]
    for i, each in enumerate(solutions):
        words.append(f"--solution {write(folder, f's{i}.json', json.dumps(each)).name}")
    return " ".join(words)


@pytest.fixture(scope="module")
def defined(tmp_path_factory):
    kzoo = Kzoo(BUILD / "kzoo", tmp_path_factory.mktemp("defined"), hide_gpus=True)
    kzoo.env["OMP_NUM_THREADS"] = "1"
    line = f"bench --mode hot --in-process --trace t.jsonl {pose(kzoo.folder, SOLUTIONS)}"
    results = {(r["variant"], r["params"]["workload"]): r for r in kzoo.json(line, status=1)}
    traces = map(json.loads, (kzoo.folder / "t.jsonl").read_text().splitlines())
    return results, {(t["solution"], t["workload"]["uuid"]): t for t in traces}


@pytest.mark.parametrize("name", ["reference", "fills", "returns_v2_1"])
def test_a_right_solution_is_timed_on_each_workload(defined, name):
    for result in defined[0][name, 1], defined[0][name, 2]:
        assert verdicts(result) == ("pass", 1), result["detail"]
        assert result["median_us"] > 0 and result["params"]["rows"] == 3


def test_each_workload_has_its_own_tolerance(defined):
    assert [verdicts(defined[0]["rough", n]) for n in (1, 2)] == [("fail", 0), ("fail", 1)]


def test_a_cuda_solution_is_skipped_on_the_cpu(defined):
    result = defined[0]["on_gpu", 1]
    assert (result["status"], result["detail"]) == ("skip", "this solution needs a GPU")


def test_traces_give_each_kind_of_failure(defined):
    statuses = {key[0]: t["evaluation"]["status"] for key, t in defined[1].items() if "made" in key}
    assert statuses == {
        "fills": "PASSED",
        "returns-v2.1": "PASSED",
        "rough": "INCORRECT_NUMERICAL",
        "narrow": "INCORRECT_SHAPE",
        "double": "INCORRECT_DTYPE",
        "raises": "RUNTIME_ERROR",
        "unfinished": "COMPILE_ERROR",
    }
    for evaluation in (trace["evaluation"] for trace in defined[1].values()):
        status = evaluation["status"]
        assert bool(evaluation["performance"]) == (status == "PASSED")
        assert bool(evaluation["correctness"]) == (status in ("PASSED", "INCORRECT_NUMERICAL"))
        assert isinstance(evaluation["log"], str)


def test_a_trace_holds_its_workload_and_its_times(defined):
    results, traces = defined
    trace, rough = traces["fills", "made"], traces["rough", "made"]["evaluation"]["correctness"]
    own, peer = (results[name, 2]["median_us"] for name in ("fills", "reference"))
    assert trace["definition"] == "gather"
    assert trace["workload"] == workload("made", 3, index={"type": "custom"})
    assert trace["evaluation"]["performance"] == pytest.approx(
        {"latency_ms": own / 1e3, "reference_latency_ms": peer / 1e3, "speedup_factor": peer / own},
        rel=1e-4,
    )
    assert rough["max_relative_error"] == pytest.approx(1e-3, rel=1e-3)
    assert rough["extra"]["own_check"] == "pass"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check --solution s.py", "--solution needs a --problem"),
        ("check --problem p.py", "cannot read p.py"),
        ("check --problem .", "not a plain file"),
        ("check --problem p.py --precision half", "tf32"),
        ("bench --trace t.jsonl", "--trace needs a --problem in JSON"),
    ],
)
def test_bad_options_are_refused(kzoo, line, message):
    assert message in kzoo.run(line, status=2).stderr


# ---- On a GPU ----

CUDA = """
#include <torch/extension.h>
__global__ void relu(const float *x, float *y, long n) {
    long i = blockIdx.x * 256L + threadIdx.x;
    if (i < n) y[i] = fmaxf(x[i], 0);
}
torch::Tensor run(torch::Tensor x) {
    auto y = torch::empty_like(x);
    relu<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
    return y;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""
TRITON = """
    import triton, triton.language as tl
    @triton.jit
    def relu(x, y, n):
        i = tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(y + i, tl.maximum(tl.load(x + i, i < n), 0), i < n)
    def run(x, y):
        relu[(triton.cdiv(x.numel(), 256),)](x, y, x.numel())
"""


@pytest.mark.gpu
def test_cuda_on_the_default_stream_and_triton_are_timed_alike(gpu):
    tensor = {"shape": ["rows", "cols"], "dtype": "float32"}
    relu = definition(
        inputs={"x": tensor},
        outputs={"y": tensor},
        reference="def run(x):\n    return x.relu()",
        constraints=[],
    )
    files = {
        "problem": relu,
        "workload": {"uuid": "u", "axes": {"rows": 2**23}, "inputs": {}},
        "solution": solution(
            "cuda", "", {"k.cu": CUDA}, languages=["cuda_cpp"], entry_point="k.cu::run"
        ),
    }
    words = [f"--{k}={write(gpu.folder, f'{k}.json', json.dumps(v))}" for k, v in files.items()]
    triton = solution(
        "triton", textwrap.dedent(TRITON), languages=["triton"], destination_passing_style=True
    )
    words.append(f"--solution={write(gpu.folder, 'triton.json', json.dumps(triton))}")
    results = {row["variant"]: row for row in gpu.json("bench", *words)}
    assert {verdicts(result) for result in results.values()} == {("pass", 1)}
    assert results["cuda"]["median_us"] > results["cuda"]["copy_us"] / 2


@pytest.mark.gpu
def test_models_get_their_weights_on_a_gpu(gpu):
    files = {name: MODELS[name] for name in ("layers", "layers/renumbered", "layers/folded")}
    results = gpu.json(f"bench rows=512 {words_for(gpu.folder, files)}")
    assert [verdicts(result) for result in results] == [("pass", 1)] * 3
