"""The table of element types against NumPy, ml_dtypes and PyTorch, and each narrow type in use."""

import ctypes
import subprocess

import pytest
from arrays import dumped, inputs, np, refusal, safetensors, tensor
from hosting import host_sanitized, script
from loading import needs, write

from harness import ROOT

ml_dtypes = pytest.importorskip("ml_dtypes")

FLOATS = {"f8_e4m3": ml_dtypes.float8_e4m3fn, "f8_e5m2": ml_dtypes.float8_e5m2}
TYPES = {**FLOATS, "i8": np.int8, "bool": np.bool_, "u16": np.uint16}
ALL = ",".join(TYPES)
HEADERS = """\
#include <kzoo/float8.h>
#define EACH(name, value) \\
    void name(const void *in, void *out, long n) { for (long i = 0; i < n; i++) value; }
EACH(to_f8_e4m3, ((uint8_t *)out)[i] = kz_to_e4m3(((const float *)in)[i]))
EACH(to_f8_e5m2, ((uint8_t *)out)[i] = kz_to_e5m2(((const float *)in)[i]))
EACH(from_f8_e4m3, ((float *)out)[i] = kz_from_e4m3(((const uint8_t *)in)[i]))
EACH(from_f8_e5m2, ((float *)out)[i] = kz_from_e5m2(((const uint8_t *)in)[i]))
#define ROW(type, name, stored, kind, digits, overflow, convert, dtype, npy, file, dlpack) \\
    dtype " " #digits " " npy " " #dlpack "\\n"
const char *rows = KZ_TYPE_TABLE(ROW);
"""


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    source = write(tmp_path_factory.mktemp("types"), "headers.c", HEADERS)
    library = source.with_suffix(".so")
    include = ROOT / "harness/include"
    subprocess.run(
        ["cc", "-O3", "-shared", "-fPIC", "-I", include, source, "-o", library], check=True
    )
    return ctypes.CDLL(str(library))


def converted(function, array, dtype):
    out = np.empty(array.shape, dtype)
    function(array.ctypes, out.ctypes, ctypes.c_long(array.size))
    return out


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(2 if dtype is np.bool_ else 256**size, dtype=f"u{size}").view(dtype)


def rows_of(headers):
    return map(str.split, ctypes.c_char_p.in_dll(headers, "rows").value.decode().splitlines())


@pytest.mark.parametrize("name", FLOATS)
def test_the_conversions_are_those_of_ml_dtypes(headers, name):
    """A rounding to 8 bits sees a float's top 16, and whether any of the others is set."""
    low = [0, 0xFFFF, *(1 << bit for bit in range(16))]
    floats = (np.arange(1 << 16)[:, None] << 16 | low).astype("u4").view("f4")
    with np.errstate(all="ignore"):
        want = floats.astype(FLOATS[name]).view("u1")
    assert np.array_equal(converted(headers[f"to_{name}"], floats, "u1"), want)
    values = every_value(FLOATS[name])
    wide = converted(headers[f"from_{name}"], values, "f4")
    assert np.array_equal(wide, values.astype("f4"), equal_nan=True)
    assert np.array_equal(np.signbit(wide), values.view("u1") > 127)


def test_each_row_agrees_with_numpy(headers):
    for name, digits, code, _ in rows_of(headers):
        dtype = np.dtype(name)
        assert dtype.str[1:] == code
        if "float" in name:
            assert int(digits) == ml_dtypes.finfo(dtype).nmant + 1
        else:
            assert 2 ** int(digits) - 1 == (1 if name == "bool" else np.iinfo(dtype).max)


def test_each_row_has_the_dlpack_code_of_pytorch(headers):
    torch = pytest.importorskip("torch")
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    code_offset = 20  # in a DLTensor: after the data, the device and the rank
    for name, _, _, code in rows_of(headers):
        capsule = torch.utils.dlpack.to_dlpack(torch.empty(1, dtype=getattr(torch, name)))
        address = pointer(capsule, b"dltensor") + code_offset
        assert ctypes.c_uint8.from_address(address).value == int(code), name


def test_right_variants_pass_whether_they_overflow_or_saturate(kzoo):
    results = kzoo.json(f"check cast type={ALL} scale=0.7,1,-1.04,300 bits=0,1 count=5000")
    assert [r["status"] for r in results] == ["pass"] * (2 * len(TYPES) * 4 * 2)


@pytest.mark.parametrize("name", TYPES)
def test_wrong_variants_fail(kzoo, name):
    line = f"check cast/off_by_one cast/skips_last cast/doubles type={name} count=1000"
    details = {variant: r["detail"] for variant, r in kzoo.by_variant(line, status=1).items()}
    assert details["off_by_one"].startswith("y[")
    assert "the last element, still poisoned" in details["skips_last"]
    assert details["doubles"].startswith("copy[")


@pytest.mark.parametrize("name", FLOATS)
def test_an_overflow_may_not_become_just_anything(kzoo, name):
    line = f"check cast/loses_overflow type={name} count=1000 scale=0.7,300"
    assert [r["status"] for r in kzoo.json(line, status=1)] == ["pass", "fail"]


@pytest.mark.parametrize("name", FLOATS)
def test_timed_launches_whose_bits_vary_are_judged(kzoo, name):
    line = f"bench cast/wanders type={name} scale=300 count=1000"
    assert kzoo.one(line)["median_us"] > 0
    assert "during timing, y[" in kzoo.one(f"{line} wanders.slip=8", status=1)["detail"]


def test_storage_is_a_lower_precision_only_where_a_float_is_narrow(kzoo):
    results = kzoo.json("check cast/stored type=f8_e4m3,i8 count=1000 scale=1", status=1)
    assert [r["precision"] for r in results] == ["storage", "f32"]


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("f8_e4m3", -448, 448), ("i8", -128, 127), ("bool", 0, 1)],
)
def test_generated_inputs_stay_in_range(kzoo, name, least, most):
    kzoo.run(f"check cast/cpu type={name} count=5000 --dump out")
    x = dumped(kzoo, "cast/cpu", "x")
    assert (x.min(), x.max()) == (least, most)


def test_random_bools_are_zeros_and_ones(kzoo):
    kzoo.run("check cast/cpu type=bool count=5001 bits=1 --dump out")
    assert set(dumped(kzoo, "cast/cpu", "x").view("u1")) == {0, 1}


@pytest.mark.parametrize("name", TYPES)
def test_every_value_comes_in_and_goes_out_bit_for_bit(kzoo, name):
    x = every_value(TYPES[name])
    header = {"x": tensor(name.upper(), x.shape, 0, x.nbytes)}
    (kzoo.folder / "m.safetensors").write_bytes(safetensors(header, x.tobytes()))
    first = kzoo.one("check cast/cpu --input x=m.safetensors:x --dump out")["params"]
    assert first["type"] == name
    copy = dumped(kzoo, "cast/cpu", "copy")
    assert copy.dtype == ("f4" if name in FLOATS else x.dtype)
    assert np.array_equal(copy, x.astype(copy.dtype), equal_nan=True)
    for option in (inputs(kzoo, x=x), "--input x=out/cast/cpu/copy.npy"):
        assert kzoo.one(f"check cast/cpu {option}")["params"] == first


@pytest.mark.parametrize("name", FLOATS)
def test_wider_files_are_rounded_once(kzoo, name):
    values = every_value(FLOATS[name]).astype("f8")
    values = np.unique(values[np.isfinite(values)])
    ties = (values[:-1] + values[1:]) / 2
    x = np.concatenate([np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf), ties])
    kzoo.run(f"check cast/cpu type={name} {inputs(kzoo, x=x)} --dump out")
    want = np.concatenate([values[:-1], values[1:], ties.astype(FLOATS[name]).astype("f8")])
    assert np.array_equal(dumped(kzoo, "cast/cpu", "x"), want)


@pytest.mark.parametrize(
    ("name", "x", "words"),
    [
        ("f8_e4m3", np.array([464, 465.0]), "x[1] is 465, which f8_e4m3 cannot hold"),
        ("f8_e4m3", np.array([np.inf]), "x[0] is inf, which f8_e4m3 cannot hold"),
        ("f8_e5m2", np.array([np.inf, 61440]), "x[1] is 61440, which f8_e5m2 cannot hold"),
        ("i8", np.array([-128, 127, 128]), "x[2] is 128, which i8 cannot hold"),
        ("bool", np.array([1, 2], "u1").view("?"), "x[1] is 2, which bool cannot hold"),
        ("i8", np.zeros(2, ml_dtypes.int4), "could be any of ml_dtypes' one-byte types"),
    ],
)
def test_values_that_do_not_fit_are_refused(kzoo, name, x, words):
    assert words in refusal(kzoo, f"check cast/cpu type={name} {inputs(kzoo, x=x)}")


IN_PYTHON = {
    "numpy": """
        def scaled(t):
            y = t.x.astype("f4") * np.float32(t.scale)
            return (y if "f8" in t.type else np.rint(y)).astype(t.y.dtype)
        duplicate = np.copy
        """,
    "torch": """
        def scaled(t):
            y = t.x.float() * t.scale
            return (y if "f8" in t.type else y.round()).to(t.y.dtype)
        def duplicate(x):
            return x.clone()
        """,
}
VARIANTS = """
        @kzoo.variant("cast", arrays="{0}")
        def returns(t):
            return dict(y=scaled(t), copy=duplicate(t.x))
        @kzoo.variant("cast", arrays="{0}")
        def writes(t):
            t.y[...], t.copy[...] = scaled(t), t.x
        @kzoo.variant("cast", arrays="{0}")
        def forgets(t):
            t.y[1:], t.copy[...] = scaled(t)[1:], t.x
"""


@pytest.mark.parametrize("library", ["numpy", pytest.param("torch", marks=needs("torch"))])
def test_variants_in_python(kzoo, library):
    script(host_sanitized(kzoo), IN_PYTHON[library] + VARIANTS.format(library))
    line = f"check cast/returns cast/writes cast/forgets type={ALL} count=1000 --load mine.py"
    results = kzoo.json(line, status=1)
    assert {(r["variant"], r["params"]["type"], r["status"]) for r in results} == {
        (variant, name, "fail" if variant == "forgets" else "pass")
        for variant in ("returns", "writes", "forgets")
        for name in TYPES
    }
