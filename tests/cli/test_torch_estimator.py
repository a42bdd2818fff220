"""kzoo.torch.Booster among scikit-learn's tools, and on arrays and data frames."""

import pytest
from torching import assert_same, kt, torch

np = pytest.importorskip("numpy")
datasets, ensemble, selection, sparse = map(
    pytest.importorskip,
    ["sklearn.datasets", "sklearn.ensemble", "sklearn.model_selection", "scipy.sparse"],
)

X, Y = datasets.load_iris(return_X_y=True)  # sorted by class
NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]


def fitted(x, y, **settings):
    return kt.Booster(3, 3, **settings).fit(x, y)


@pytest.fixture
def frame():
    return pytest.importorskip("pandas").DataFrame(X, columns=["a", "b", "c", "größe"])


@pytest.mark.parametrize(
    "y", [Y, NAMES, Y == 2, (Y == 2) * 1.0, torch.tensor(Y)], ids=lambda y: str(y.dtype)
)
def test_classes_get_stratified_folds(y):
    got, wanted = (
        selection.cross_val_score(kt.Booster(3, 3), X, y, cv=cv)
        for cv in (3, selection.StratifiedKFold(3))
    )
    assert got.tolist() == wanted.tolist() and got.min() > 0.85


@pytest.mark.parametrize(("y", "objective"), [(X[:, 0], None), (Y, "reg:squarederror")])
def test_a_regression_gets_plain_folds(y, objective):
    got, wanted = (
        selection.cross_val_score(kt.Booster(3, objective=objective), X, y, cv=cv, scoring="r2")
        for cv in (2, selection.KFold(2))
    )
    assert_same(got, wanted)
    assert np.isfinite(got).all() and not hasattr(fitted(X, X[:, 0]), "predict_proba")


def test_scikit_learn_takes_it_for_its_own():
    grid, y = {"gamma": [1e30, 0]}, np.where(Y == 0, "yes", "no")
    search = selection.GridSearchCV(kt.Booster(3), grid, cv=2, scoring="roc_auc")
    assert selection.cross_val_score(search, X, y, cv=3, scoring="roc_auc").min() > 0.9
    best = search.fit(X, y).best_estimator_
    assert best.gamma == 0 and best.score(X, y) > 0.9
    assert set(best.predict(X.tolist())) == {"yes", "no"}
    vote = ensemble.VotingClassifier([("only", kt.Booster(3, 3))], voting="soft").fit(X, NAMES)
    assert vote.predict(X).tolist() == fitted(X, NAMES).predict(X).tolist()


def test_a_score_takes_weights_and_any_tensor():
    booster = fitted(X, Y)
    is_right = booster.predict(X) == Y
    assert booster.score(X, Y, sample_weight=~is_right) == 0 < booster.score(X, Y) < 1
    y = torch.tensor(Y == 0).bfloat16().requires_grad_()
    assert fitted(X, y).score(X, y) == 1


def test_labels_count_as_what_they_are_however_they_are_held():
    for y in Y, X[:, 0]:
        wanted = fitted(X, y).predict(X).tolist()
        for held in y.astype(object), y[:, None], torch.tensor(y[:, None]), y.tolist():
            assert fitted(X, held).predict(X).tolist() == wanted
        swapped = y.astype(y.dtype.newbyteorder())
        assert fitted(X, swapped).predict(torch.tensor(X)).tolist() == wanted
    boxed = Y.astype(object)
    boxed[7] = torch.nan
    with pytest.raises(ValueError, match=r"y\[7\] is nan"):
        fitted(X, boxed)


def test_many_classes_need_only_be_asked_for():
    x, y = X[:21], np.arange(21)
    assert len(kt.Booster(1, 1, objective="multi:softprob").fit(x, y).classes_) == 21
    assert len(kt.Booster(1, 1).fit(x, y.astype(str)).classes_) == 21


def assert_missing_above_five(x):
    holes = np.where(X > 5, np.nan, X)
    assert_same(fitted(x, Y).predict_proba(x), fitted(holes, Y).predict_proba(holes))


def test_what_is_masked_is_missing():
    assert_missing_above_five(np.ma.masked_array(X, X > 5))


def test_what_a_data_frame_lacks_is_missing(frame):
    assert_missing_above_five(frame.convert_dtypes().mask(frame > 5))


def test_what_is_no_table_of_numbers_is_named(frame):
    with pytest.raises(TypeError, match=r"X must hold real numbers: .*'setosa'"):
        fitted(frame.assign(name=NAMES), Y)
    with pytest.raises(TypeError, match="X is sparse"):
        fitted(sparse.csr_matrix(X), Y)


def test_a_data_frame_must_keep_the_order_of_its_columns(frame):
    booster, numbered = fitted(frame, Y), type(frame)(X)
    assert booster.feature_names_in_.tolist() == list(frame)
    for same in frame, numbered:
        assert_same(booster.predict_proba(same), booster.predict_proba(X))
    with pytest.raises(ValueError, match="X has the column 'c' where it had 'b'"):
        booster.predict(frame.iloc[:, [0, 2, 1, 3]])
    with pytest.raises(ValueError, match="X has the column 2 where it had 1"):
        fitted(numbered, Y).predict(numbered[[0, 2, 1, 3]])


def test_xgboost_learns_the_columns_names_if_it_can_take_them(frame, tmp_path):
    xgboost = pytest.importorskip("xgboost")

    def exported(x):
        fitted(x, Y).save_model(tmp_path / "model.json")
        return xgboost.Booster({"nthread": 1}, model_file=tmp_path / "model.json")

    wanted = fitted(X, Y).predict_proba(X)
    torch.testing.assert_close(exported(frame).inplace_predict(frame), wanted)
    with pytest.raises(ValueError, match="feature_names mismatch"):
        exported(frame).inplace_predict(frame.iloc[:, ::-1])
    assert exported(frame.rename(columns={"a": "a<1"})).feature_names is None
