"""kzoo.torch.Booster, against XGBoost where that is installed."""

import json
import pickle

import pytest
from kzoo.torch._quantiles import find_cuts
from torching import (
    assert_same,
    capture,
    compiled,
    kt,
    on_each_device,
    opcheck,
    randn,
    scattered,
    torch,
)

LABELS = {
    "reg:squarederror": lambda signal: signal + 100,
    "binary:logistic": lambda signal: (signal > 0.5).float(),
    "multi:softprob": lambda signal: (signal > 0).long() + (signal > 1),
}


def data(objective="binary:logistic", rows=2000, seed=0, device="cpu"):
    """That a value is missing tells much of the label. One column is constant."""
    x, noise = randn(rows, 5, seed=seed), randn(rows, seed=seed + 100)
    x[:, 3], gone = 1, x[:, 4] > 0.7
    signal = x[:, 0] + (x[:, 1] > 0) * x[:, 2] + 2 * gone + 0.3 * noise
    x[:, 4] = noise.roll(1).masked_fill(gone, torch.nan)
    return x.to(device), LABELS[objective](signal).to(device)


def outputs(booster, x):
    return (
        booster.predict(x) if booster.objective_ == "reg:squarederror" else booster.predict_proba(x)
    )


@pytest.mark.parametrize("objective", LABELS)
def test_xgboost_predicts_the_same_and_learns_no_better(objective, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    (x, y), (new_x, new_y) = data(objective), data(objective, 4000, seed=1)
    weights = randn(2000, seed=2).abs()
    booster = kt.Booster(30, 4).fit(x, y, weights)
    booster.save_model(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert booster.objective_ == objective

    largest = torch.finfo(torch.float32).max
    tried = torch.cat([x, booster.cuts_.T, torch.tensor([[largest], [-largest]]).expand(2, 5)])
    loaded = xgboost.Booster({"nthread": 1}, model_file=tmp_path / "model.json")
    theirs = torch.from_numpy(loaded.inplace_predict(tried.numpy()))
    ours = outputs(booster, tried)
    torch.testing.assert_close(ours[:, 1] if objective == "binary:logistic" else ours, theirs)

    classes = {"num_class": 3} if objective == "multi:softprob" else {}
    settings = {"objective": objective, "max_depth": 4, "nthread": 1, **classes}
    peer = xgboost.train(
        settings, xgboost.DMatrix(x.numpy(), y.numpy(), weight=weights.numpy()), 30
    )
    held_out = xgboost.DMatrix(new_x.numpy(), new_y.numpy())
    mine, peers = (float(each.eval(held_out).split(":")[1]) for each in (loaded, peer))
    assert mine < 1.05 * peers


@pytest.mark.gpu
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_a_gpu_grows_the_same_trees(objective):
    x, y = data(objective, 300_000)
    on_cpu, on_gpu = (kt.Booster(3, device=device).fit(x, y) for device in ("cpu", "cuda"))
    assert on_gpu.cuts_.is_cuda
    assert_same((on_gpu.cuts_, on_gpu.trees_), (on_cpu.cuts_, on_cpu.trees_))
    torch.testing.assert_close(outputs(on_gpu, x.cuda()).cpu(), outputs(on_gpu, x))


@on_each_device
def test_classes_keep_their_values_and_layouts_do_not_matter(device):
    x, y = data("multi:softprob", 500, device=device)
    booster = kt.Booster(10).fit(scattered(x.double()), scattered(y * 10 - 5))
    assert booster.classes_.tolist() == [-5, 5, 15]
    assert (booster.predict(x) == y * 10 - 5).float().mean() > 0.95
    assert_same(pickle.loads(pickle.dumps(booster)).predict_proba(x), booster.predict_proba(x))
    assert booster.predict_proba(x[:0]).shape == (0, 3)


@on_each_device
def test_cuts(device):
    few = torch.zeros(5000)
    few[:3] = torch.tensor([-torch.inf, 1, 2])
    even = torch.arange(5000.0)
    columns = torch.stack([few, even, even.where(even < 1000, torch.nan), even * torch.nan])
    cuts = find_cuts(columns.to(device), None, 10).cpu()
    assert cuts.isfinite().all() and (cuts.diff() >= 0).all()
    assert [each.unique().tolist() for each in cuts[:3]] == [
        [0, 1, 2],
        list(range(500, 5000, 500)),
        list(range(100, 1000, 100)),
    ]
    weights = torch.tensor([1.0, 0, 4, 0, 0]).repeat_interleave(1000).to(device)
    assert find_cuts(even[None].to(device), weights, 5).unique().tolist() == [
        2000,
        2250,
        2500,
        2750,
    ]
    many = find_cuts(torch.arange(1e6, device=device)[None], None, 4).unique().tolist()
    assert many == pytest.approx([250_000, 500_000, 750_000], abs=10)


def test_one_row_and_trees_with_no_split():
    assert kt.Booster(2).fit(torch.ones(1, 1), torch.tensor([3.5])).predict(torch.ones(1, 1)) == 3.5
    x, y = data("reg:squarederror", 100)
    torch.testing.assert_close(kt.Booster(2, gamma=1e30).fit(x, y).predict(x), y.mean().expand(100))


@on_each_device
def test_opcheck_compile_and_autocast(device):
    x, y = data(rows=200, device=device)
    booster = kt.Booster(2, 2).fit(x, y)
    bins = torch.ops.kzoo.tree_bin(x.T, booster.cuts_)
    opcheck("tree_bin", x.T.nan_to_num(), booster.cuts_)
    opcheck("tree_pack", bins)
    packed = torch.ops.kzoo.tree_pack(bins)
    opcheck("tree_round", y * 0, bins, packed, y, None, 2, True, 0.3, 1.0, 0.0, 1.0)
    opcheck("tree_predict", bins, [part[:, 0] for part in booster.trees_.values()][:4], 2, 0.0)
    torch.testing.assert_close(compiled(booster.predict_proba)(x), booster.predict_proba(x))
    with torch.autocast(device, torch.bfloat16):
        assert_same(kt.Booster(2, 2).fit(x, y).trees_, booster.trees_)


@on_each_device
def test_a_tree_with_wild_indices_stays_in_bounds(device):
    x, y = data(rows=200, device=device)
    booster = kt.Booster(2, 2).fit(x, y)
    booster.trees_["children"].fill_(2**30)
    booster.trees_["split_columns"].fill_(-7)
    last = booster.start_ + booster.trees_["node_values"][..., -1].sum()
    torch.testing.assert_close(booster.predict_proba(x)[:, 1], last.sigmoid().expand(200))


@pytest.mark.gpu
def test_a_graph_of_a_round_and_a_prediction():
    x, y = data(device="cuda")
    booster = kt.Booster(3, 4).fit(x, y)
    bins = torch.ops.kzoo.tree_bin(x.T, booster.cuts_)
    scores, packed = torch.full_like(y, booster.start_), torch.ops.kzoo.tree_pack(bins)

    def both():
        torch.ops.kzoo.tree_round(scores, bins, packed, y, None, 4, True, 0.3, 1.0, 0.0, 1.0)
        return booster.predict_proba(x)

    graph, chances = capture(both)
    for _ in range(3):
        graph.replay()
    assert_same(scores.sigmoid(), chances[:, 1])


X, Y = data(rows=20)
N = torch.arange(20)
BAD = N == 7


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kt.Booster().fit(X[0], Y), ValueError, "X has 1 dimensions"),
        (lambda: kt.Booster().fit(X[:0], Y[:0]), ValueError, "X must have at least one"),
        (lambda: kt.Booster().fit([["a"]], Y), TypeError, "X must hold real numbers"),
        (lambda: kt.Booster().fit([[1, 2], [3]], Y), ValueError, "X does not make an array"),
        (lambda: kt.Booster().fit(X[:3], ["a", None, "b"]), TypeError, "y must hold labels"),
        (lambda: kt.Booster().fit(X, Y[1:]), ValueError, "y has the shape"),
        (lambda: kt.Booster().fit(X, Y.to("meta")), ValueError, "y is on meta"),
        (lambda: kt.Booster().fit(X, Y.where(~BAD, torch.nan)), ValueError, r"y\[7\] is nan"),
        (lambda: kt.Booster().fit(X, Y, 1 - 2.0 * BAD), ValueError, r"sample_weight\[7\] is -1"),
        (lambda: kt.Booster().fit(X, Y, Y * 0), ValueError, "sample_weight is all zeros"),
        (lambda: kt.Booster(1).fit(X, 1e30 * BAD, Y + 1e30), ValueError, "overflows"),
        (lambda: kt.Booster().fit(X, Y * 0), ValueError, "y has 1 classes"),
        (lambda: kt.Booster(objective="binary:logistic").fit(X, N), ValueError, "20 classes"),
        (lambda: kt.Booster(objective="binary:logistic").fit(X, Y / 2), ValueError, "fractions"),
        (lambda: kt.Booster().fit(X.repeat(2, 1), torch.arange(40)), ValueError, "40 different"),
        (lambda: kt.Booster().fit(X[:3], ["a", torch.nan, "b"]), TypeError, "y must hold labels"),
        (lambda: kt.Booster().fit(X, None), TypeError, "y must be a tensor or an array"),
        (lambda: kt.Booster(max_depth=0).fit(X, Y), ValueError, "max_depth is 0"),
        (lambda: kt.Booster(1).fit(X, Y).save_model("/none/m.ubj"), ValueError, "use .json"),
        (lambda: kt.Booster(objective="rank").fit(X, Y), ValueError, "objective is 'rank'"),
        (lambda: kt.Booster(max_depth=17).fit(X, Y), ValueError, "max_depth is 17"),
        (lambda: kt.Booster(reg_lambda=-1).fit(X, Y), ValueError, "reg_lambda is -1"),
        (lambda: kt.Booster(gamma=None).fit(X, Y), TypeError, "gamma must be a real number"),
        (lambda: kt.Booster().predict(X), ValueError, "not fitted"),
        (lambda: kt.Booster(1).fit(X, Y).predict(X[:, 1:]), ValueError, "X has 4 columns"),
        (lambda: kt.Booster(1).fit(X, Y + 0.5).predict_proba(X), AttributeError, "a regression"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
