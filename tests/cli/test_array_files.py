"""Reading .npy and safetensors files. What kzoo read is seen in its dump."""

import io
import os
import pickle
import resource
import struct
import warnings

import pytest
from arrays import dumped, inputs, normal, np, refusal, safetensors, tensor


def read(kzoo, name, dtype="f32"):
    """The buffer that a matrix becomes, and the notices."""
    line = f"check swiglu_fwd/cpu dtype={dtype} --dump out --input"
    done = kzoo.run(line, f"a={name}")
    return dumped(kzoo, "swiglu_fwd/cpu", "a"), done.stderr


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [
        ("<f4", "C", 1),
        ("<f4", "F", 2),
        (">f4", "C", 3),
        (">f8", "F", 1),
        ("<f8", "C", 2),
        (">f2", "F", 3),
        ("<f2", "C", 1),
        (">i2", "C", 1),
        ("i1", "F", 1),
        ("?", "C", 1),
    ],
)
def test_every_form_of_npy_reads_as_numpy_converts_it(kzoo, dtype, order, version):
    array = np.asarray(20 * normal(131, 257, dtype="f8"), order=order).astype(dtype)
    with open(kzoo.folder / "a.npy", "wb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        np.lib.format.write_array(file, array, (version, 0))
    got, notices = read(kzoo, "a.npy")
    assert np.array_equal(got, array.astype("f4"))
    notice = f"a.npy: rounded {array.size} of {array.size} values from f64 to f32"
    assert notice in notices if "f8" in dtype else "rounded" not in notices


def test_fortran_order_in_three_dimensions(kzoo):
    trains = np.asfortranarray(np.arange(3 * 2 * 5, dtype=">u2").reshape(3, 2, 5))
    kzoo.run(f"check hs_update/cpu d_size=2 {inputs(kzoo, x_pulses=trains)} --dump out")
    assert np.array_equal(dumped(kzoo, "hs_update/cpu", "x_pulses"), trains)


def test_only_values_that_change_count_as_rounded(kzoo):
    array = np.array([[0.5, np.nan, -np.inf, 0.1, 1e-300, 65504]])
    inputs(kzoo, a=array)
    got, notices = read(kzoo, "a.npy", "f16")
    assert np.array_equal(got, array.astype("f2"), equal_nan=True)
    assert "rounded 2 of 6 values from f64 to f16" in notices


@pytest.mark.parametrize(
    ("op", "buffer", "array", "words"),
    [
        ("svd k=1", "a", np.array([[1, 1e300]]), "a[0, 1] is 1e+300, which f32 cannot"),
        ("swiglu dtype=f16", "a", np.array([[7e4]], "f4"), "a[0, 0] is 70000, which f16 cannot"),
        ("tree_pack", "bins", np.array([[1, 2], [256, 3]]), "bins[1, 0] is 256, which u8 cannot"),
        ("tree_leaf_sums", "partition", np.array([0, -1]), "partition[1] is -1, which u32 cannot"),
        ("replay_prioritize", "slots", np.array([1, 2.5]), "slots[1] is 2.5, which i64 cannot"),
        ("replay_prioritize", "slots", np.array([np.nan]), "slots[0] is nan, which i64 cannot"),
    ],
)
def test_values_that_do_not_fit_are_refused(kzoo, op, buffer, array, words):
    assert f"{buffer}.npy: {words}" in refusal(
        kzoo, f"bench {op} {inputs(kzoo, **{buffer: array})}"
    )


def test_words_that_are_only_moved_keep_their_bits(kzoo):
    actions = normal(5, 2)
    kzoo.run(f"check replay_append/cpu capacity=9 {inputs(kzoo, action=actions)} --dump out")
    assert np.array_equal(dumped(kzoo, "replay_append/cpu", "action").view("f4"), actions)


def test_files_of_the_safetensors_package(kzoo):
    package = pytest.importorskip("safetensors.numpy")
    tensors = {f"layer:0.{kind}": normal(3, 5, dtype=kind) for kind in ("f8", "f4", "f2", "i8")}
    package.save_file(tensors, kzoo.folder / "m.safetensors", {"note": 'a "quoted" é'})
    for name, array in tensors.items():
        assert np.array_equal(read(kzoo, f"m.safetensors:{name}")[0], array.astype("f4"))


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("BF16", "bfloat16"), ("F8_E4M3", "float8_e4m3fn"), ("F8_E5M2", "float8_e5m2")],
)
def test_every_value_of_the_types_that_numpy_lacks(kzoo, dtype, name):
    kind = np.dtype(getattr(pytest.importorskip("ml_dtypes"), name))
    array = np.arange(256**kind.itemsize, dtype=f"u{kind.itemsize}").view(kind).reshape(16, -1)
    with np.errstate(invalid="ignore"):
        want = array.astype("f4")
    header = {"w": tensor(dtype, array.shape, 0, array.nbytes)}
    (kzoo.folder / "m.safetensors").write_bytes(safetensors(header, array.tobytes()))
    np.save(kzoo.folder / "a.npy", array)
    for file in ["m.safetensors:w"] + ["a.npy"] * (dtype == "BF16"):
        kzoo.run(f"check svd/cpu k=1 --dump out --input a={file}")
        assert np.array_equal(dumped(kzoo, "svd/cpu", "a"), want, equal_nan=True)


@pytest.mark.parametrize("name", ['it\'s a "file".npy', "x=1:2 $HOME é.bin", "--a.npy"])
def test_any_path_works(kzoo, name):
    array = normal(2, 3)
    with open(kzoo.folder / name, "wb") as file:
        np.save(file, array)
    assert np.array_equal(read(kzoo, name)[0], array)
    weights = array.view("u2")[:, 1::2].copy()
    header = {"a'b\":$.c": tensor("BF16", [2, 3], 0, 12)}
    (kzoo.folder / name).write_bytes(safetensors(header, weights.tobytes()))
    assert np.array_equal(read(kzoo, f"{name}:a'b\":$.c")[0].view("u4") >> 16, weights)


def test_one_tensor_of_a_5_gb_file_takes_its_own_memory(shipped):
    array, gap = normal(1024, 1024), 5 * 10**9
    header = {
        "rest": tensor("U8", [gap], 0, gap),
        "w": tensor("F32", [1024, 1024], gap, gap + array.nbytes),
    }
    with open(shipped.folder / "big.safetensors", "wb") as file:
        file.write(safetensors(header))
        file.seek(gap, os.SEEK_CUR)
        file.write(array.tobytes())
    process = shipped.start("check swiglu_fwd/cpu --dump out --input a=big.safetensors:w")
    _, status, usage = os.wait4(process.pid, 0)
    process.communicate()
    (shipped.folder / "big.safetensors").unlink()
    assert status == 0
    assert np.array_equal(dumped(shipped, "swiglu_fwd/cpu", "a"), array)
    # A child's peak starts at that of the process that forked it.
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert usage.ru_maxrss < max(own, 100_000) + 10_000


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def npy(shape="(2, 2)", descr="'<f4'", rest=""):
    text = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}{rest}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + bytes(64)


GOOD = saved(normal(4, 4))
BAD_NPY = [
    (b"", "the file is empty"),
    (GOOD[:3], "truncated"),
    (GOOD[:40], "truncated: its header claims 118 bytes, and 30 are there"),
    (GOOD[:-1], "truncated: its header calls for 64 bytes of data, and 63 are there"),
    (GOOD.replace(b"\n", b"\r\n"), "its line ends were changed"),
    (saved(np.array([[{}, 1]])), "it holds pickled objects"),
    (pickle.dumps(normal(4, 4)), "this is a pickle"),
    (saved(normal(4, 4), np.savez), "this is a zip archive"),
    (saved(np.zeros((2, 2), "f4,i4")), "it holds records"),
    (saved(np.zeros((2, 2), "c8")), "its type '<c8' is no integer or real"),
    (saved(normal(4)), "its shape is [4], but `a` of svd has rank 2, not 1"),
    (saved(np.float32(1)), "its shape is [], but `a` of svd has rank 2, not 0"),
    (b"1,2\n3,4\n", "not a .npy or safetensors file"),
    (b"\x93NUMPY\4\0" + GOOD[8:], "its .npy version is 4.0"),
    (b"\x93NUMPY\2\0\xff\xff\xff\xff", "its header claims 4294967295 bytes"),
    (npy("(1000000, 1000000)"), "truncated: its header calls for 4000000000000 bytes"),
    (npy(f"({2**32}, {2**32})"), "its header gives a shape that is negative, or past"),
    (npy(f"({10**30}, 0)"), "its header gives a shape that is negative, or past"),
    (npy("(-2, -2)"), "its header gives a shape that is negative"),
    (npy("(2 2)"), "its header is malformed"),
    (npy("(" + "1," * 99 + ")"), "its shape has more than 16 dimensions"),
    (npy(rest=", 'shape': (1,)"), "its header is malformed"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_NPY, ids=range(len(BAD_NPY)))
def test_a_bad_npy_is_refused(kzoo, content, cause):
    (kzoo.folder / "a.npy").write_bytes(content)
    assert f"a.npy: {cause}" in refusal(kzoo, "bench svd k=1 --input a=a.npy")


W = tensor("F32", [2, 2], 0, 16)
BAD_SAFETENSORS = [
    (safetensors({"w": W}, bytes(15)), "truncated"),
    (safetensors({"w": W, "x": tensor("U8", [9], 16, 25)}, bytes(20)), "truncated"),
    (safetensors({"w": W})[:20], "truncated: its header claims"),
    (b"\xff" * 8 + b"{}", "its header claims 18446744073709551615 bytes"),
    (safetensors([W]), "its header is not a JSON object"),
    (safetensors({"w": W}, bytes(16)).replace(b"]", b" "), "its header is not a JSON object"),
    (safetensors({"w": "text"}), "its header gives 'w' no valid shape or data_offsets"),
    (safetensors({"w": tensor("F32", [2, 2], -16, 0)}), "its header gives 'w' no valid"),
    (safetensors({"w": {**W, "shape": [2, 3]}}, bytes(24)), "its header gives 16 bytes to f32"),
    (safetensors({"w": {**W, "shape": [2, 2.5]}}, bytes(16)), "its header gives a shape that"),
    (safetensors({"w": {**W, "dtype": "C64"}}, bytes(16)), "its dtype is 'C64'"),
    (safetensors({"w": W, "x": W}, bytes(16)).replace(b'"x"', b'"w"'), "its header lists the"),
    (safetensors({"__metadata__": {}}), "it holds no tensors"),
    (b"version https://git-lfs.github.com/spec/v1\n", "this is a Git LFS pointer"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_SAFETENSORS, ids=range(len(BAD_SAFETENSORS)))
def test_a_bad_safetensors_file_is_refused(kzoo, content, cause):
    (kzoo.folder / "m.safetensors").write_bytes(content)
    assert f"m.safetensors:w: {cause}" in refusal(kzoo, "bench svd k=1 --input a=m.safetensors:w")


def test_a_missing_tensor_lists_the_nearest(kzoo):
    names = [f"h.{layer}.{part}.weight" for layer in range(12) for part in ("attn", "mlp")]
    (kzoo.folder / "m").write_bytes(safetensors(dict.fromkeys(names, W), bytes(16)))
    said = refusal(kzoo, "check svd --input a=m:h.7.mlp.wieght")
    assert "unknown tensor 'h.7.mlp.wieght'; nearest: h.7.mlp.weight, " in said
    assert "name a tensor after a colon, as in m:h.0.mlp.weight" in refusal(
        kzoo, "check svd --input a=m"
    )


def test_what_is_no_file_is_refused(kzoo):
    os.mkfifo(kzoo.folder / "pipe")
    assert "pipe: not a regular file" in refusal(kzoo, "check svd --input a=pipe")
    assert ".: not a regular file" in refusal(kzoo, "check svd --input a=.")
    assert "no.safetensors:w: No such file" in refusal(kzoo, "check svd --input a=no.safetensors:w")
