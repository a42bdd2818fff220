"""The arrays that a variant in Python is given, and those that it may return."""

import subprocess
import textwrap

import pytest
from hosting import assert_failed, results, script
from loading import PYTHON, needs

from harness import ROOT, SMALL

pytestmark = needs("numpy")


def test_new_inputs_come_in_a_new_trial_on_the_same_views(shipped):
    script(
        shipped,
        """
        TRIALS = {}
        @forward
        def mine(t):
            first = next(iter(TRIALS), t)
            assert t.a is first.a and TRIALS.setdefault(t, t.a.tobytes()) == t.a.tobytes()
            print("seed", t.seed)
            return {"c": right(t)}
        """,
    )
    said = shipped.run(f"bench */mine {SMALL} --seed 77 --load mine.py").stderr.splitlines()
    seeds = [line for line in said if line.startswith("seed")]
    assert seeds[0] == "seed 77" and len(set(seeds)) > 1


FORMS = {
    "numpy": {
        "ordered": "collections.OrderedDict(c=c)",
        "columns": "{'c': np.asfortranarray(c)}",
        "reversed": "{'c': c[::-1].copy()[::-1]}",
        "gaps": "{'c': np.concatenate([c, t.a], 1)[:, : t.cols]}",
        "spaced": "{'c': np.repeat(c, 2, 1)[:, ::2]}",
        "masked": "{'c': np.ma.array(c)}",
        "frozen": "{'c': np.frombuffer(c.tobytes(), 'f4').reshape(c.shape)}",
        "own": "{'c': np.positive(c, out=t.c)[...]}",
    },
    "torch": {
        "parameter": "{'c': torch.nn.Parameter(c)}",
        "tracked": "{'c': c.requires_grad_() * 1}",
        "negated": "{'c': torch.complex(c, -c).conj().imag}",
        "whole_negated": "{'c': torch._neg_view(-c)}",
        "columns": "{'c': c.T.contiguous().T}",
        "gaps": "{'c': torch.cat([t.a, c], 1)[:, t.cols :]}",
        "subclass": "{'c': c.as_subclass(type('Mine', (torch.Tensor,), {}))}",
        "own": "{'c': t.c.copy_(c)[...]}",
    },
}
SILU = {"numpy": "right(t)", "torch": "torch.nn.functional.silu(t.a) * t.b"}


def assert_forms_pass(kzoo, arrays):
    functions = (
        f"@kzoo.variant('swiglu_fwd', arrays='{arrays}')\n"
        f"def form_{name}(t):\n c = {SILU[arrays]}\n return {result}\n"
        for name, result in FORMS[arrays].items()
    )
    script(kzoo, f"import collections, {arrays}\n" + "".join(functions))
    rows = kzoo.json("check */form_* rows=1,5 cols=1,7 pad=0,3 dtype=f32 --load mine.py")
    assert [row["status"] for row in rows] == ["pass"] * 8 * len(FORMS[arrays])


def test_any_mapping_of_any_numpy_arrays_is_taken(hosted):
    assert_forms_pass(hosted, "numpy")


@needs("torch")
def test_any_tensors_are_taken(shipped):
    assert_forms_pass(shipped, "torch")


@pytest.mark.gpu
@needs("torch")
def test_any_tensors_are_taken_on_a_gpu(gpu):
    assert_forms_pass(gpu, "torch")


@pytest.mark.parametrize(
    ("shape", "strides", "pitch"),
    [
        ((5,), (4,), 20),
        ((5,), (0,), 0),
        ((3, 5), (32, 4), 32),
        ((3, 5), (0, 4), 0),
        ((3, 5), (16, 4), 0),
        ((3, 1), (8, 0), 8),
        ((2, 3, 5), (96, 32, 4), 32),
        ((2, 3, 5), (128, 32, 4), 0),
        ((2, 1, 5), (40, 0, 4), 40),
    ],
)
def test_only_rows_that_are_apart_and_evenly_spaced_are_copied_for_free(shape, strides, pitch):
    asked = f"""
        import types
        from kzoo._arrays import Binding, Output, View
        view = View("c", "float32", 4, 0, 0, 2, {list(shape)})
        binding = Binding({{}}, 0, -1, 0, [])
        print(Output(view, types.SimpleNamespace(dtype=None), binding).pitch({strides}))
    """
    command = [PYTHON, "-B", "-c", textwrap.dedent(asked)]
    assert int(subprocess.check_output(command, cwd=ROOT / "python")) == pitch


def test_an_empty_array_does_not_inherit_another_variants_answer(shipped):
    script(
        shipped,
        """
        @forward
        def first(t): return {"c": right(t).copy()}
        @forward
        def second(t): return {"c": np.empty(t.c.shape, "f4")}
        """,
    )
    found = results(shipped, f"check */first */second {SMALL}", status=1)
    assert found["first"]["status"] == "pass"
    assert_failed(found["second"], "still poisoned")
