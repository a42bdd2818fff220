"""Variants written in Python."""

import hashlib
import signal
import textwrap

import pytest
from hosting import results, script
from loading import example, needs, write

from harness import SMALL, wait_until

pytestmark = needs("numpy")


def test_the_docs_numpy_variant_passes_every_edge_case_that_it_supports(hosted):
    file = write(hosted.folder, 'it\'s "my" $file.py', example("python.md", "plain.py"))
    rows = hosted.json("check swiglu_fwd/plain --load", file)
    for row in rows:
        form = [row["params"][axis] for axis in ("dtype", "alpha", "limit", "plus_one")]
        fits = form == ["f32", 1, 0, 0] and row["params"]["layout"] != "interleaved"
        assert row["status"] == ("pass" if fits else "skip")
    assert {row["status"] for row in rows} == {"pass", "skip"}
    assert rows[0]["source_hash"] == hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    listed = hosted.one("list swiglu_fwd/plain --load", file)
    assert (listed["idea"], listed["runs_on"]) == ("the formula, in NumPy", "cpu")


def test_one_python_hosts_c_plugins_and_the_zoo_too(hosted):
    write(hosted.folder, "scale.c", example("extending.md", "scale.c"))
    script(
        hosted,
        """
        @kzoo.variant("scale", role="peer", deterministic=True)
        def mine(t):
            return np.multiply(t.x, 3, out=t.y)
        """,
    )
    rows = hosted.json("bench scale swiglu_fwd/cpu offset=1 --load mine.py --load scale.c")
    assert {row["variant"] for row in rows} == {"cpu", "mine"} and len(rows) == 3
    assert all(row["median_us"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("arrays", "strides"),
    [
        pytest.param("numpy", "[s // x.itemsize for s in x.strides]", marks=needs("ml_dtypes")),
        pytest.param("torch", "list(x.stride())", marks=needs("torch")),
    ],
)
def test_buffers_are_views_with_the_cases_strides_and_types(shipped, arrays, strides):
    script(
        shipped,
        f"""
        @kzoo.variant("swiglu_bwd", arrays="{arrays}")
        def mine(t):
            names = dict(f32="float32", f16="float16", bf16="bfloat16")
            x = t.db
            assert tuple(x.shape) == (t.rows, t.cols) and str(x.dtype).endswith(names[t.dtype])
            if t.rows and t.cols:
                assert {strides} == [2 * t.cols + t.pad, 1]
            if "{arrays}" == "numpy":
                dc, a, b, exp = *(v.astype("f4") for v in (t.dc, t.a, t.b)), np.exp
            else:
                dc, a, b, exp = *(v.float() for v in (t.dc, t.a, t.b)), lambda v: v.exp()
            s = 1 / (1 + exp(-a))
            t.da[...], t.db[...] = dc * b * s * (1 + a * (1 - s)), dc * (a * s)
        """,
    )
    axes = "rows=0,3 cols=0,9 layout=packed pad=3 offset=0,1 dtype=f32,f16,bf16"
    rows = shipped.json(f"check swiglu_bwd/mine {axes} --load mine.py")
    assert [row["status"] for row in rows] == ["pass"] * 24


def test_numpy_skips_bf16_without_ml_dtypes(shipped):
    script(shipped, "sys.modules['ml_dtypes'] = None\nforward(right)")
    rows = shipped.json("check swiglu_fwd/right rows=1 cols=1 dtype=bf16 --load mine.py", status=3)
    assert "ml_dtypes" in rows[0]["detail"]


FAULTS = {
    "wrong": ("t.c[...] = right(t) * 1.001", "c["),
    "rests": ("pass", "c["),
    "spoils_input": ("t.c[...] = right(t); t.a[0, 0] += 1", "a[0, 0]"),
    "raises": ("1 / 0", "in raises\n    def raises(t): 1 / 0"),
    "exits": ("sys.exit(0)", "SystemExit: 0"),
    "percent": ("raise ValueError('%s%n\\0é')", "ValueError: %s%n é"),
    "verbose": ("raise ValueError('é' * 5000)", "in verbose"),
    "misspells": ("t.aa", "called 'aa'; buffers: a, b, c; axes: alpha, cols"),
    "assigns": ("t.c = right(t)", "write into an output with `t.c[...] = x`"),
    "bare": ("return right(t)", "not None or a dict"),
    "unknown": ("return {'a': right(t)}", "the outputs are c"),
    "listed": ("return {'c': [1]}", "`c` is a list"),
    "wide": ("return {'c': right(t).astype('f8')}", "is (4, 50) of float64"),
    "narrow": ("return {'c': right(t)[0]}", "must be (4, 50) of float32"),
    "borrows": ("return {'c': t.b}", "is a view of `b`"),
    "remembers": ("return SEEN.setdefault(0, {'c': right(t)})", "c["),
}


def test_each_fault_fails_with_its_reason_and_spares_the_others(hosted):
    functions = [f"@forward\ndef {name}(t): {body}\n" for name, (body, _) in FAULTS.items()]
    script(hosted, "SEEN = {}\n" + "".join(functions))
    patterns = " ".join(f"swiglu_fwd/{name}" for name in [*FAULTS, "cpu"])
    found = results(hosted, f"check {patterns} {SMALL}", status=1)
    assert found.pop("cpu")["status"] == "pass"
    for name, (_, reason) in FAULTS.items():
        assert found[name]["status"] == "fail" and reason in found[name]["detail"], found[name]
        assert "_launch.py" not in found[name]["detail"]


def test_a_crash_or_a_hang_replaces_python(shipped):
    script(
        shipped,
        """
        @forward
        def crashes(t): os.abort()
        @forward
        def hangs(t): time.sleep(1000)
        @forward
        def works(t): t.c[...] = right(t)
        """,
    )
    found = results(shipped, f"check */crashes */hangs */works {SMALL} --timeout 2", status=1)
    statuses = {name: result["status"] for name, result in found.items()}
    assert statuses == {"crashes": "crash", "hangs": "timeout", "works": "pass"}


def test_a_file_that_changes_during_the_run_is_not_run_under_its_old_hash(shipped):
    script(shipped, "@forward\ndef mine(t):\n open(__file__, 'a').write('#')\n os.abort()")
    done = shipped.run("check swiglu_fwd/mine rows=1,2 cols=1 dtype=f32 --load mine.py", status=3)
    assert "has changed since this run began" in done.stderr


@pytest.mark.parametrize("command", ["check", "check --in-process", "profile"])
def test_what_users_print_stays_out_of_the_json(hosted, command):
    script(
        hosted,
        """
        def chatter():
            print("said", end="")
            os.write(1, b"written")
            sys.__stdout__.write("buffered")
        chatter()
        @forward
        def mine(t):
            chatter()
            return {"c": right(t)}
        """,
    )
    assert hosted.one(f"{command} swiglu_fwd/mine {SMALL} --load mine.py")["status"] == "pass"


@pytest.mark.parametrize("how", ["", "--in-process"])
def test_ctrl_c_ends_the_run(shipped, how):
    script(shipped, "@forward\ndef mine(t):\n open('began', 'w')\n t.c[...] = right(t)")
    process = shipped.start(f"bench */mine rows=1..4000 cols=8 dtype=f32 --load mine.py {how}")
    try:
        wait_until((shipped.folder / "began").exists, seconds=120)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == -signal.SIGINT


def test_knobs_supports_and_imports_from_the_same_folder(hosted):
    write(hosted.folder, "helper.py", "LIMIT = 2\n")
    script(
        hosted,
        """
        from helper import LIMIT
        def supports(t):
            if t.parts > LIMIT:
                raise kzoo.Unsupported("too many parts")
            return True
        @kzoo.variant("swiglu_fwd", supports=supports, knobs={"parts": kzoo.Knob(1, 1, 4)})
        def mine(t):
            t.c[...] = right(t) * t.parts
        """,
        name="json.py",
    )
    line = f"check */mine {SMALL} mine.parts=1..3 --load json.py"
    rows = {row["knobs"]["parts"]: row for row in hosted.json(line, status=1)}
    assert [rows[parts]["status"] for parts in (1, 2, 3)] == ["pass", "fail", "skip"]
    assert rows[3]["detail"] == "too many parts"


def test_a_variant_declares_its_precision_and_its_excuse(shipped):
    script(
        shipped,
        """
        def zeros(t): t.u[...], t.s[...], t.v[...] = 0, 0, 0
        kzoo.variant("svd", name="excused", role="peer", excused=True)(zeros)
        kzoo.variant("svd", name="unexcused", role="peer")(zeros)
        kzoo.variant("svd", name="rounding", precision="storage")(zeros)
        """,
    )
    found = results(shipped, "check */*excused m=40 n=40 k=30 spectrum=lowrank", status=1)
    assert (found["excused"]["status"], found["unexcused"]["status"]) == ("skip", "fail")
    assert shipped.one("list */rounding --load mine.py")["precision"] == "storage"


def test_a_file_may_be_loaded_and_imported_too(shipped):
    script(shipped, "forward(right)", name="first.py")
    script(shipped, "import first\n@forward\ndef mine(t): pass")
    for files in (("first", "mine"), ("mine", "first")):
        loads = [f"--load={name}.py" for name in files]
        assert len(shipped.json("list */right */mine", *loads)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def (", "SyntaxError"),
        ("import absent", "No module named 'absent'"),
        ("sys.exit(0)", "SystemExit"),
        ("", "it has no @kzoo.variant"),
        ("@kzoo.variant\ndef mine(t): pass", "give the op first"),
        ("kzoo.variant('svd', arrays='jax')", "must be one of numpy, torch"),
        ("kzoo.variant('svd', device='gpu')", "must be one of cpu, any"),
        ("kzoo.variant('svd', knobs={'k': 1})", "must be a kzoo.Knob"),
        ("kzoo.variant('svdd')(right)", "nearest: svd"),
        ("forward(lambda t: None)", "'<lambda>' is not 1 to 31 letters"),
        ("kzoo.variant('svd', name='cpu')(right)", "the name is taken"),
        ("forward(right); forward(right)", "the name is taken"),
    ],
)
def test_a_bad_file_is_refused(kzoo, text, message):
    script(kzoo, text)
    done = kzoo.run("list --load mine.py", status=2)
    assert message in done.stderr and "mine.py" in done.stderr.splitlines()[-1]
    assert done.stdout == ""


@pytest.mark.parametrize("python", ["./absent", "true", "false", "echo"])
def test_a_python_that_is_none_is_the_environments_fault(kzoo, python):
    script(kzoo, "forward(right)")
    kzoo.env["KZOO_PYTHON"] = python
    assert "KZOO_PYTHON" in kzoo.run("list --load mine.py", status=3).stderr


def test_each_ops_starting_file_loads_and_passes_nothing(shipped):
    ops = {row["op"] for row in shipped.json("list")}
    texts = {op: shipped.run(f"new {op} --lang python").stdout for op in ops}
    loads = [f"--load={write(shipped.folder, f'{op}.py', text)}" for op, text in texts.items()]
    rows = shipped.json("check */mine", *loads, status=1)
    assert {row["op"] for row in rows if "not written yet" in row["detail"]} == ops
    assert not any(row["status"] == "pass" for row in rows)


# ---- PyTorch ----


@needs("torch")
def test_the_docs_torch_variant_runs_on_the_harnesss_own_threads(shipped):
    text = example("python.md", "mine.py") + textwrap.dedent(
        """
        @kzoo.variant("swiglu_fwd", arrays="torch")
        def returns(t):
            assert torch.get_num_threads() == 3
            assert len({l.split()[-1] for l in open("/proc/self/maps") if "libgomp" in l}) == 1
            return {"c": torch.nn.functional.silu(t.a.clone().requires_grad_()) * t.b}
        """
    )
    write(shipped.folder, "mine.py", text)
    shipped.env["OMP_NUM_THREADS"] = "3"
    found = results(shipped, f"bench */mine */returns {SMALL}")
    assert [result["status"] for result in found.values()] == ["pass", "pass"]
