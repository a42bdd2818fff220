"""Models trained through libkzoo's C interface are as good as XGBoost's on the same bins."""

import ctypes
from ctypes import c_double, c_int, c_int64, c_size_t, c_void_p

import pytest

from harness import BUILD

np = pytest.importorskip("numpy")
datasets = pytest.importorskip("sklearn.datasets")
threadpoolctl = pytest.importorskip("threadpoolctl")
xgboost = pytest.importorskip("xgboost")

ROUNDS, BIN_COUNT, KZ_I32 = 100, 256, 6
OBJECTIVES = {"squared": "reg:squarederror", "logistic": "binary:logistic"}
DEFAULTS = {"max_depth": 6, "lambda": 1, "gamma": 0, "min_child_weight": 1, "eta": 0.1}


def struct(*values):
    """One that starts with its size. An array is a pointer, and a plain integer has 64 bits."""

    def field(value):
        if isinstance(value, np.ndarray):
            return c_void_p(value.ctypes.data)
        plain = {int: c_int64, float: c_double, type(None): c_void_p}
        return plain.get(type(value), lambda same: same)(value)

    fields = [c_size_t(), *map(field, values)]
    names = [(f"field{i}", type(each)) for i, each in enumerate(fields)]
    made = type("Struct", (ctypes.Structure,), {"_fields_": names})(*fields)
    made.field0 = ctypes.sizeof(made)
    return ctypes.byref(made)


class Library:
    def __init__(self):
        self.functions = ctypes.CDLL(str(BUILD / "lib/libkzoo.so"))
        self.functions.kz_message.restype = ctypes.c_char_p

    def call(self, op, *values):
        args, needed = struct(*values), c_int64()
        cpu = [c_int(0), c_int(0), c_int(1), None, None, None]
        self.functions.kz_dispatch_workspace(op.encode(), args, struct(*cpu), ctypes.byref(needed))
        workspace = np.empty(needed.value + 256, np.uint8)
        context = struct(*cpu, workspace[-workspace.ctypes.data % 256 :], needed)
        assert getattr(self.functions, f"kz_{op}")(args, context) == 0, self.functions.kz_message()

    def bins(self, features, cuts):
        columns = np.ascontiguousarray(features.T, np.float32)
        bins = np.empty(columns.shape, np.uint8)
        self.call("tree_bin", *features.shape, BIN_COUNT, columns, cuts, bins)
        return bins

    def boost(self, loss, bins, labels, weights, start, settings, new_bins):
        """Gives the scores of the new rows."""
        (columns, rows), new_rows, depth = bins.shape, new_bins.shape[1], settings["max_depth"]
        packed = np.empty((rows, 16 if columns <= 16 else -(-columns // 32) * 32), np.uint8)
        self.call("tree_pack", rows, columns, bins, packed)
        nodes = 2 ** (depth + 1) - 1
        parts = [(1, "u4"), (8, "u4"), (2, "u4"), (1, "f4"), (1, "f8"), (2, "i8")]
        tree = [np.empty((nodes, width), kind) for width, kind in parts]
        scores, new_scores = (np.full(count, start, np.float32) for count in (rows, new_rows))
        numbers = [float(settings[name]) for name in ("lambda", "gamma", "min_child_weight", "eta")]
        args = [c_int(KZ_I32), c_int(loss == "logistic"), rows, columns, BIN_COUNT, bins, packed]
        args += [depth, *numbers, labels, weights, scores, *tree]
        args += [np.empty(2, np.int32), np.empty(1, np.int64)]
        for _ in range(ROUNDS):
            self.call("tree_round", *args)
            self.call("tree_add", new_rows, columns, nodes, depth, new_bins, *tree[:4], new_scores)
        return new_scores


def quantile_cuts(features):
    cuts = np.full((features.shape[1], BIN_COUNT - 2), np.inf, np.float32)
    for column, values in zip(cuts, features.T.astype(np.float32)):
        found = np.unique(np.nanquantile(values, np.arange(255) / 255, method="lower"))[1:]
        column[: len(found)] = found
    return cuts


def xgboost_scores(loss, bins, labels, weights, start, settings, new_bins):
    def matrix(of, **more):
        margin = np.full(of.shape[1], start)
        return xgboost.DMatrix(of.T, missing=BIN_COUNT - 1, base_margin=margin, nthread=1, **more)

    params = {**settings, "objective": OBJECTIVES[loss], "max_bin": 1024, "nthread": 1}
    model = xgboost.train(params, matrix(bins, label=labels, weight=weights), ROUNDS)
    return model.predict(matrix(new_bins), output_margin=True)


def losses(loss, scores, labels):
    scores = scores.astype(np.float64)
    return (
        np.logaddexp(0, scores) - labels * scores if loss == "logistic" else (scores - labels) ** 2
    )


def generated():
    """Some values are missing at random, and others because they are large."""
    random = np.random.default_rng(1)
    x = random.normal(size=(200_000, 10))
    signal = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + random.logistic(size=len(x)) / 2
    x[random.random(x.shape) < 0.15] = np.nan
    x[x[:, 0] > 1, 0] = np.nan
    return x, signal > 0


SETS = {
    "breast_cancer": (lambda: datasets.load_breast_cancer(return_X_y=True), "logistic", 3),
    "diabetes": (lambda: datasets.load_diabetes(return_X_y=True), "squared", 3),
    "generated": (generated, "logistic", 1),
}
PENALISED = {"max_depth": 4, "lambda": 5, "gamma": 0.5, "min_child_weight": 3}


@pytest.mark.parametrize(
    ("name", "settings", "weighted"),
    [*((name, {}, False) for name in SETS), ("breast_cancer", PENALISED, True)],
)
def test_the_held_out_loss_is_within_one_percent_of_xgboosts(name, settings, weighted):
    load, loss, folds = SETS[name]
    features, labels = load()
    labels, library, found = labels.astype(np.float32), Library(), []
    for fold in range(folds):
        held = np.arange(len(labels)) % 3 == fold
        cuts = quantile_cuts(features[~held])
        bins, new_bins = (library.bins(features[part], cuts) for part in (~held, held))
        weights = np.linspace(0, 2, bins.shape[1], dtype=np.float32) if weighted else None
        start = float(labels[~held].mean()) if loss == "squared" else 0.0
        task = (loss, bins, labels[~held], weights, start, {**DEFAULTS, **settings}, new_bins)
        with threadpoolctl.threadpool_limits(1):
            all_scores = library.boost(*task), xgboost_scores(*task), np.full(held.sum(), start)
        found.append([losses(loss, scores, labels[held]).mean() for scores in all_scores])
    ours, theirs, untrained = np.mean(found, axis=0)
    print(f"{name}: {ours:.5f} against {theirs:.5f}")
    assert ours == pytest.approx(theirs, rel=0.01) and ours < 0.75 * untrained
