"""Reading problems, pairing their weights, and their own checks, all in this process."""

import json
import math
import sys

import pytest

pytest.importorskip("torch")

import torch
from kzoo import _variant, problems
from kzoo._host import Loader
from kzoo.problems._integers import Program
from kzoo.problems._own_check import OwnCheck
from kzoo.problems._weights import share_weights
from kzoo.problems._workloads import draw, meaning_of
from posing import definition, model, solution, workload, write


@pytest.fixture
def load(tmp_path, monkeypatch, capsys):
    """Gives the op, or else the message. Each keyword is an option, with its file's contents."""
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def loaded(suffix="json", **files):
        words, loader = [], Loader()
        for option, held in files.items():
            text = json.dumps(held) if isinstance(held, dict) else held
            words.append(f"--{option}={write(tmp_path, f'{option}.{suffix}', text)}")
        return loader.ops[0][0] if problems.load(words, loader) else capsys.readouterr().err

    yield loaded
    _variant.declared.clear()


def defaults(op, **changes):
    return {**{axis.name: axis.default for axis in op.axes}, **changes}


def shapes(op, **changes):
    return {buffer.name: buffer.shape for buffer in op.signature(defaults(op, **changes)).buffers}


# ---- KernelBench ----


def test_integers_become_axes_and_the_rest_follows(tmp_path):
    text = "a = 1\na = 4 * 8\nb = c = 5\nd, e = 6, 0.5\nf: int = -1\ng = (a, 1, 7)\nh = [9] * 2\n"
    program = Program(str(write(tmp_path, "p.py", text + "i = a // 2\nj = True\n")))
    assert program.integers == {"a": 32, "b": 5, "c": 5, "d": 6, "f": -1, "g_2": 7, "h_0": 9}
    run = program.run({"a": 4, "b": 2, "g_2": 3, "h_0": 8}, {})
    assert (run.b, run.c, run.g, run.h, run.i) == (2, 5, (4, 1, 3), [8, 8], 2)


def test_planning_allocates_nothing(load):
    sizes = "n = 2**20\noffset = 3\ntable = torch.rand(n, n)"
    inputs = "torch.rand(2, offset, 1, n, n, device='cuda'), torch.rand(())"
    parts = "\n        self.fc = nn.Linear(n, n).cuda()"
    op = load("py", problem=model("self.fc(x) * s + table", sizes, inputs, "x, s", parts))
    large = (2, 3, 1, 2**20, 2**20)
    assert shapes(op) == {"x": large, "s": (), "output": large}
    assert shapes(op, n=5)["output"] == (2, 3, 1, 5, 5)
    assert "offset" not in defaults(op)
    assert op.signature(defaults(op)).bytes >= 4 * (2 * math.prod(large) + 2**40)


def test_a_problem_has_mutants_for_the_self_test(load):
    load("py", problem=model("x.relu()", "", "torch.rand(2)"))
    assert {v.name: v.role for v in _variant.declared}["fault_zeros"] == "mutant"


def test_a_solution_that_seeds_itself_still_gets_the_weights(load):
    parts = "\n        self.fc = nn.Linear(8, 3)"
    op = load(
        "py",
        problem=model("self.fc(x)", "", "torch.rand(2, 8)", parts=parts),
        solution=model(
            "self.fc(x)", parts=f"\n        torch.manual_seed(7){parts}", name="ModelNew"
        ),
    )
    inputs, axes = {"x": torch.rand(2, 8)}, defaults(op)
    got = op.solutions["solution"].build(axes, "cpu")(inputs)["output"]
    assert got.equal(op.reference(axes, "cpu")(inputs)["output"])


NORMS = "self.a, self.b = nn.LayerNorm(8), nn.LayerNorm(8)"
RENAMED = (
    "self.p, self.q, self.r, self.s = (nn.Parameter(torch.full([8], v)) for v in (1.0, 0.0) * 2)"
)
SECOND = "self.b(F.layer_norm(x, [8], {}).tanh())"


@pytest.mark.parametrize(
    ("parts", "result", "passes"),
    [
        (NORMS, "self.b(self.a(x).tanh())", True),
        (NORMS, SECOND.format("self.a.weight"), False),
        (NORMS, SECOND.format("None, self.a.bias"), False),
        (NORMS, SECOND.format("self.a.weight.flip(0), self.a.bias"), False),
        (f"{NORMS}; self.float().double().float()", SECOND.format(""), False),
        (f"{NORMS}; self.w = self.a.weight * 2", SECOND.format("self.w / 2, self.a.bias"), True),
        (f"{NORMS}; self.w = self.a.weight * 2", SECOND.format("self.w / 2"), False),
        (
            f"{NORMS}; self.w = self.a.bias.tolist()",
            SECOND.format("self.a.weight, torch.tensor(self.w)"),
            True,
        ),
        (
            f"{NORMS}; self.a.weight.data *= 2",
            SECOND.format("self.a.weight / 2, self.a.bias"),
            True,
        ),
        (
            RENAMED,
            "F.layer_norm(F.layer_norm(x, [8], self.r, self.s).tanh(), [8], self.p, self.q)",
            True,
        ),
        (RENAMED, "F.layer_norm(F.layer_norm(x, [8]).tanh(), [8], self.p, self.q)", False),
    ],
)
def test_a_constant_parameter_that_is_kept_must_be_used_or_folded(load, parts, result, passes):
    op = load(
        "py",
        problem=model("self.b(self.a(x).tanh())", "", "torch.rand(2, 8)", parts=f"; {NORMS}"),
        solution=model(result, parts=f"; {parts}", name="ModelNew"),
    )
    inputs, axes = {"x": torch.rand(2, 8)}, defaults(op)
    want = op.reference(axes, "cpu")(inputs)["output"]
    launch = op.solutions["solution"].build(axes, "cpu")
    if passes:
        assert all(launch(inputs)["output"].equal(want) for _ in range(2))
    else:
        with pytest.raises(ValueError, match=r"ignores or misuses one of .*`b\.bias`"):
            launch(inputs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def (", "SyntaxError"),
        ("import sys\nsys.exit(0)", "SystemExit"),
        ("x = 1", "defines no `Model`"),
        (model("x"), "defines no `get_inputs`"),
    ],
)
def test_a_bad_model_is_refused(load, text, message):
    assert message in load("py", problem=text)


def test_kernelbenchs_own_check_accepts_equal_infinities():
    check, masked = OwnCheck("kernelbench"), torch.tensor([1, -math.inf])
    assert check.compare(masked, masked) == (True, 0, 0)
    assert not check.compare(masked.abs(), masked)[0]


def weights(seed, **shapes):
    generator = torch.Generator().manual_seed(seed)
    return {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}


def test_weights_are_paired_by_name_then_by_shape():
    ours = weights(0, q_proj=(4, 4), k_proj=(4, 4), dense=(3, 5), bias=(6, 1, 1))
    theirs = weights(1, shift=(6,), wt=(5, 3), KProj=(4, 4), QProj=(4, 4))
    assert "after __init__" in share_weights(ours, theirs, False)[1]
    assert theirs["KProj"].equal(ours["k_proj"]) and theirs["QProj"].equal(ours["q_proj"])
    assert theirs["wt"].equal(ours["dense"].T) and theirs["shift"].equal(ours["bias"].flatten())


def test_weights_that_were_prepared_from_the_seed_are_left_alone():
    ours = weights(0, a=(4, 4), b=(3, 5), c=(9,))
    theirs = {"a": ours["a"].T.contiguous(), "b": ours["b"] * 3, "c": ours["c"].half()}
    before = {name: weight.clone() for name, weight in theirs.items()}
    assert share_weights(ours, theirs, True)[1] == ""
    assert all(theirs[name].equal(before[name]) for name in theirs)


def test_weights_that_were_drawn_in_another_order_are_swapped_back():
    ours, theirs = weights(0, a=(4, 4), b=(4, 4)), weights(0, b=(4, 4), a=(4, 4))
    share_weights(ours, theirs, True)
    assert all(theirs[name].equal(ours[name]) for name in ours)


def test_weights_that_only_their_order_tells_apart_are_named():
    ours = weights(0, up=(4, 4), down=(4, 4))
    assert "`p` is taken for `up`" in share_weights(ours, weights(0, p=(4, 4), q=(4, 4)), True)[1]
    with pytest.raises(ValueError, match=r"`up` \[4, 4\], `down` \[4, 4\].*It has `p`, `q`"):
        share_weights(ours, weights(1, p=(4, 4), q=(4, 4)), False)


# ---- JSON ----

LINES = [
    json.dumps(workload(f"é{n}", n, index={"type": "custom"}), ensure_ascii=False) for n in (2, 5)
]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n \r\n".join(LINES) + "\r\n\r\n",
        "\r".join(LINES),
        "\n".join(LINES).encode("utf-16"),
        "\n".join("\ufeff" + line for line in LINES),
        json.dumps([json.loads(line) for line in LINES], indent=2),
    ],
    ids=["plain", "windows", "mac", "utf-16", "joined", "array"],
)
def test_workloads_read_the_same_however_they_were_saved(load, text):
    op = load(problem="\ufeff" + json.dumps(definition()), workload=text)
    assert op.suites["quick"] == ["rows=2", "rows=5"]
    assert op.workload(defaults(op, rows=5)).fields.get("uuid", str) == "é5"
    assert shapes(op, rows=5) == {"x": (5, 8), "index": (5,), "y": (5, 8), "sums": (5,)}


def named(path):
    return solution("s", "", {path: "x"})


@pytest.mark.parametrize(
    ("option", "held", "message"),
    [
        ("workload", "", "holds no workload"),
        ("workload", f"{LINES[0]}\n\n{LINES[1][:-9]}", "workload.json:3: bad JSON"),
        ("workload", LINES[0].encode("latin-1"), "is not UTF-8"),
        ("workload", f'{LINES[0]}\n{{"axes": {{}}, "inputs": {{}}}}', ":2: `axes.rows` is missing"),
        ("workload", workload("u", "4"), '`axes.rows` must be an integer, not "4"'),
        ("workload", workload("u", -1), "`axes.rows` must be from 0"),
        ("workload", workload("u", 1, z={}), "`inputs.z` is no input"),
        ("workload", workload("u", 1, x={"type": "scalar", "value": 1}), "does not suit"),
        ("workload", workload("u", 1, scale={"value": 1}), "`inputs.scale.type` is missing"),
        ("workload", {"definition": "other", "workload": {}}, "`definition` is not 'gather'"),
        ("problem", "[" * 10**5, "bad JSON"),
        ("problem", "7", "must be an object"),
        ("problem", definition(reference="def ("), "SyntaxError"),
        ("problem", definition(reference="make = 1"), "defines no function `run`"),
        ("problem", definition(custom_inputs_entrypoint=None), "`custom_inputs_entrypoint` is"),
        ("problem", definition(outputs={"y": {"dtype": "float4_e2m1"}}), "`outputs.y.dtype` is"),
        ("solution", solution("s", "x", entry_point="gone.py::run"), "with one of the sources"),
        ("solution", solution("s", "x", languages=["rust"]), "'rust', which kzoo lacks"),
        ("solution", named("./main.py"), "for the second time"),
        *(
            ("solution", named(path), "must be a path inside the solution's folder")
            for path in ("../a.py", "a/../../b.py", "/a.py", "", ".", "a\0.py")
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(load, option, held, message):
    assert message in load(**{"problem": definition(), "workload": LINES[0], option: held})


def test_constraints_refuse_sizes_and_inputs(load):
    op = load(problem=definition(), workload=workload("random indices", 50))
    with pytest.raises(ValueError, match="`rows != 13` does not hold at rows=13"):
        shapes(op, rows=13)
    inputs = {"x": torch.empty(50, 8), "index": torch.empty(50, dtype=torch.int32)}
    with pytest.raises(ValueError, match=r"`index.max.*` does not hold"):
        op.generate(defaults(op), 1, inputs)


def test_a_stored_tensor_must_be_there_and_fit(load, tmp_path):
    save_file = pytest.importorskip("safetensors.torch").save_file
    stored = {"type": "safetensors", "path": "i.safetensors", "tensor_key": "i"}
    op = load(problem=definition(), workload=workload("u", 3, index=stored))
    with pytest.raises(ValueError, match=r"`inputs\.index\.path` is i\.safetensors, which is not"):
        shapes(op)
    save_file({"j": torch.zeros(3)}, tmp_path / "i.safetensors")
    with pytest.raises(ValueError, match="cannot read the tensor `i`"):
        shapes(op)
    save_file({"i": torch.zeros(4, dtype=torch.int32)}, tmp_path / "i.safetensors")
    with pytest.raises(ValueError, match=r"is \[4\] of torch.int32, and must be \[3\]"):
        shapes(op)


def test_random_inputs_keep_to_what_their_names_mean():
    def drawn(name, description=""):
        return draw(meaning_of(name, (64, 64), description), (64, 64), torch.float32)

    assert drawn("rstd").min() >= 0.1 and drawn("A_log").max() <= -1 and drawn("x").min() < -1
    assert drawn("p", "Output of the softmax").sum(1).allclose(torch.ones(64))
    assert drawn("causal_mask").ne(0).equal(torch.ones(64, 64).triu(1).bool())
    assert drawn("up_proj").std() == pytest.approx(1 / 8, rel=0.1)


@pytest.mark.parametrize(
    ("check", "change", "passes"),
    [
        (OwnCheck("sol", matched_ratio=0.99), {0: 9}, True),
        (OwnCheck("sol", matched_ratio=0.99), {0: 9, 1: 9}, False),
        (OwnCheck("sol", matched_ratio=0.99), {0: math.nan}, False),
        (OwnCheck("sol", matched_ratio=0.99, error_cap=5), {0: 9}, False),
        (OwnCheck("sol", atol=2), dict.fromkeys(range(100), 0), False),
        (OwnCheck("sol"), {0: 1.015}, True),
        (OwnCheck("flashinfer"), {0: 1.015}, False),
        (OwnCheck("kernelbench", 1e-4, 1e-4), {0: 1.00019}, True),
        (OwnCheck("kernelbench", 1e-4, 1e-4), {0: 1.00021}, False),
    ],
)
def test_each_own_check_follows_its_rule(check, change, passes):
    want = torch.ones(100)
    got = torch.tensor([float(change.get(i, 1)) for i in range(100)])
    assert check.compare(got, want)[0] == passes


def test_negative_infinity_passes_only_where_it_is_allowed():
    both = torch.tensor([1, -math.inf])
    assert OwnCheck("sol", allows_negative_infinity=True).compare(both, both) == (True, 0, 0)
    assert not OwnCheck("sol").compare(both, both)[0]
