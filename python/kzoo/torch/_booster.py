"""Gradient-boosted trees, with scikit-learn's interface and XGBoost's names for the settings."""

from __future__ import annotations

import dataclasses
import json
import math
import os
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from ._operators import check_integer, check_real, check_tensor
from ._quantiles import find_cuts
from ._tree_operators import BIN_OP, BINS, MAX_DEPTH, PACK_OP, PREDICT_OP, ROUND_OP, TREE
from ._xgboost import model_json

SQUARED, LOGISTIC, SOFTMAX = OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")
PARTS = (*TREE, "exponents", "bad_row")
MAX_SETTING = 1e30


def as_array(name: str, values: Any) -> Any:
    import numpy

    try:
        return numpy.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} does not make an array: {error}") from None


def as_floats(name: str, values: Any, device: Any, shape: Any) -> Tensor:
    """A tensor stays where it is. Anything else goes through NumPy, to the device."""
    if not isinstance(values, Tensor):
        import numpy

        array = as_array(name, values)
        try:
            array = array.astype(
                numpy.float32, casting="unsafe" if array.dtype == "O" else "same_kind"
            )
        except (TypeError, ValueError):
            raise TypeError(f"{name} must hold real numbers, not {array.dtype}") from None
        values = torch.from_numpy(array).to(device)
    if values.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    check_tensor(name, values, (values.dtype,), shape)
    return values.detach().float()


def as_rows(name: str, values: Any, features: Tensor, least: float = -math.inf) -> Tensor:
    """One finite number for each row of X."""
    floats = as_floats(name, values, features.device, features.shape[1:])
    check_tensor(name, floats, (torch.float32,), None, features.device)
    good = floats.isfinite() & (floats >= least)
    if not good.all():
        at, rule = int(good.byte().argmin()), "finite" + (" and not negative" if least == 0 else "")
        raise ValueError(f"{name}[{at}] is {floats[at].item()}, and must be {rule}")
    return floats


def is_floating(y: Any) -> bool:
    if isinstance(y, Tensor):
        return bool(y.is_floating_point())
    array = as_array("y", y)
    if array.dtype == "O":  # as a column of a table of mixed types is
        kinds = set(map(type, array.flat))
        are_real = all(issubclass(kind, Real) for kind in kinds)
        return are_real and not all(issubclass(kind, Integral) for kind in kinds)
    return bool(array.dtype.kind == "f")


def number_classes(y: Any) -> tuple[Any, Any]:
    """The classes in order, and the number of each row's class."""
    if isinstance(y, Tensor):
        classes, numbers = y.detach().unique(return_inverse=True)
        return classes, numbers
    import numpy

    try:
        classes, numbers = numpy.unique(y, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"y must hold labels of one type, with none missing: {error}") from None
    return classes, numbers.reshape(numpy.shape(y))


def column_names(X: Any) -> list[str] | None:
    """Those of a data frame. As in scikit-learn, they count only if all are strings."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


@dataclasses.dataclass(eq=False)
class Booster:
    """X is a tensor or an array of [rows, columns], in which NaN is a missing value.

    By default, floats in `y` that are not all 0 or 1 make a regression. Any other holds classes.
    Training runs on `device`, which by default is that of X.
    """

    n_estimators: int = 100
    max_depth: int = 6
    learning_rate: float = 0.3
    reg_lambda: float = 1.0
    gamma: float = 0.0
    min_child_weight: float = 1.0
    max_bin: int = BINS
    objective: str | None = None
    device: torch.device | str | None = None

    # ---- Fitting ----

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Booster:
        self._check_settings()
        if self.device is not None:
            X, y, sample_weight = (
                each.to(self.device) if isinstance(each, Tensor) else each
                for each in (X, y, sample_weight)
            )
        features = as_floats("X", X, self.device, 2).T.contiguous()
        if features.numel() == 0:
            raise ValueError("X must have at least one row and one column")
        objective, classes, labels = self._read_labels(y, features)
        weights = None
        if sample_weight is not None:
            weights = as_rows("sample_weight", sample_weight, features, least=0)
            if not weights.any():
                raise ValueError("sample_weight is all zeros")
        cuts = find_cuts(features, weights, self.max_bin - 1)
        bins = BIN_OP(features, cuts)
        del features
        base_score, start = first_guess(objective, labels, weights)
        outputs = len(classes) if objective == SOFTMAX else 1
        scores = labels.new_full((outputs, len(labels)), start)
        data = bins, PACK_OP(bins)
        grown = [
            tree
            for _ in range(self.n_estimators)
            for tree in self._round(objective, scores, data, labels, weights)
        ]
        trees = {
            name: torch.stack(part).unflatten(0, (-1, outputs))
            for name, part in zip(PARTS, zip(*grown))
        }
        if (row := int(trees.pop("bad_row").max())) >= 0:
            raise ValueError(f"y[{row}] or its weight is so large that its gradient overflows")
        self.objective_, self.base_score_, self.start_ = objective, base_score, start
        self.cuts_, self.trees_, self.depth_ = cuts, trees, self.max_depth
        self.n_features_in_, self._classes, self._names = len(cuts), classes, column_names(X)
        return self

    def _check_settings(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1)
        check_integer("max_depth", self.max_depth, 0, MAX_DEPTH)
        check_integer("max_bin", self.max_bin, 3, BINS)
        for name in "learning_rate", "reg_lambda", "gamma", "min_child_weight":
            check_real(name, getattr(self, name))
            if not 0 <= getattr(self, name) <= MAX_SETTING:
                raise ValueError(f"{name} is {getattr(self, name)}, and must be from 0 to 1e30")
        if self.objective not in (None, *OBJECTIVES):
            raise ValueError(f"objective is {self.objective!r}, and must be one of {OBJECTIVES}")

    def _read_labels(self, y: Any, features: Tensor) -> tuple[str, Any, Tensor]:
        if self.objective == SQUARED or is_floating(y):
            labels = as_rows("y", y, features)
            is_binary = ((labels == 0) | (labels == 1)).all()
            if self.objective == SQUARED or not (self.objective or is_binary):
                return SQUARED, None, labels
        classes, numbers = number_classes(y)
        labels = as_rows("y", numbers, features)
        objective = self.objective or (SOFTMAX if len(classes) > 2 else LOGISTIC)
        if len(classes) < 2 or (objective == LOGISTIC and len(classes) > 2):
            raise ValueError(f"y has {len(classes)} classes, which {objective} cannot learn")
        return objective, classes, labels

    def _round(
        self, objective: str, scores: Tensor, data: Any, labels: Tensor, weights: Tensor | None
    ) -> list[tuple[Tensor, ...]]:
        """Grows a tree for each row of the scores, and adds it to that row."""
        rate, limits = self.learning_rate, (self.reg_lambda, self.gamma, self.min_child_weight)
        if objective != SOFTMAX:
            settings = self.max_depth, objective == LOGISTIC, rate, *limits
            return [ROUND_OP(scores[0], *data, labels, weights, *settings)]
        # A class's gradient under softmax is the logistic one at its log odds. XGBoost doubles the
        # hessians, since all classes move at once, and these settings have the same effect.
        settings = self.max_depth, True, rate / 2, limits[0] / 2, limits[1] * 2, limits[2] / 2
        before = scores.double().softmax(0).logit(1e-15).float()
        after = before.clone()
        trees = [
            ROUND_OP(odds, *data, (labels == number).float(), weights, *settings)
            for number, odds in enumerate(after)
        ]
        scores += after - before
        return trees

    # ---- Predicting. A tensor gives a tensor on its own device, and an array gives an array. ----

    def _scores(self, X: Any) -> Tensor:
        """[rows, outputs]"""
        self._check_fitted()
        features = as_floats("X", X, self.cuts_.device, 2)
        if features.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {features.shape[1]} columns, and must have {len(self.cuts_)}")
        for got, wanted in zip(column_names(X) or (), self._names or ()):
            if got != wanted:
                raise ValueError(f"X has the column {got!r} where it had {wanted!r} in fit")
        bins = BIN_OP(features.T, self.cuts_.to(features.device))
        parts = [self.trees_[name].to(features.device) for name in list(TREE)[:4]]
        scores = [
            PREDICT_OP(bins, [part[:, output] for part in parts], self.depth_, self.start_)
            for output in range(parts[0].shape[1])
        ]
        return torch.stack(scores, 1)

    def _check_fitted(self) -> None:
        if not hasattr(self, "trees_"):
            raise ValueError("this Booster is not fitted yet: call fit first")

    def predict(self, X: Any) -> Any:
        scores = self._scores(X)
        if self.objective_ == SQUARED:
            return in_form_of(X, scores[:, 0])
        numbers = scores.argmax(1) if self.objective_ == SOFTMAX else (scores[:, 0] > 0).long()
        classes = self._classes
        if isinstance(classes, Tensor) or (isinstance(X, Tensor) and classes.dtype.kind in "biuf"):
            return in_form_of(X, torch.as_tensor(classes).to(numbers.device)[numbers])
        return classes[numbers.cpu().numpy()]

    def predict_proba(self, X: Any) -> Any:
        """[rows, classes], in the order of `classes_`."""
        scores = self._scores(X)
        if self.objective_ == SQUARED:
            raise ValueError("predict_proba needs classes, and this Booster is a regression")
        if self.objective_ == LOGISTIC:
            return in_form_of(X, torch.cat([-scores, scores], 1).sigmoid())
        return in_form_of(X, scores.softmax(1))

    def score(self, X: Any, y: Any) -> float:
        """The accuracy, or R² for a regression."""
        from sklearn.metrics import accuracy_score, r2_score

        pair = (each.cpu() if isinstance(each, Tensor) else each for each in (y, self.predict(X)))
        return float((r2_score if self.objective_ == SQUARED else accuracy_score)(*pair))

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Writes XGBoost's JSON. XGBoost numbers the classes from 0, in the order of `classes_`."""
        self._check_fitted()
        text = json.dumps(model_json(self))
        with open(path, "w") as file:
            file.write(text)

    # ---- What scikit-learn asks of an estimator ----

    @property
    def classes_(self) -> Any:
        if getattr(self, "_classes", None) is None:
            raise AttributeError("only a Booster that was fitted to classes has classes_")
        return self._classes

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Booster:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"a Booster has no setting {min(unknown)}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        tags = Tags(None, TargetTags(required=True), input_tags=InputTags(allow_nan=True))
        objective = getattr(self, "objective_", self.objective)
        if objective == SQUARED:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        elif objective:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def in_form_of(X: Any, result: Tensor) -> Any:
    return result if isinstance(X, Tensor) else result.cpu().numpy()


def first_guess(objective: str, labels: Tensor, weights: Tensor | None) -> tuple[float, float]:
    """The labels' mean in float32, as XGBoost stores it, and the score that predicts it."""
    if objective == SOFTMAX:
        return 0.0, 0.0
    shares = torch.ones_like(labels) if weights is None else weights
    mean = (labels.double() * shares).sum() / shares.sum(dtype=torch.float64)
    if objective == SQUARED:
        return float(mean.float()), float(mean.float())
    chance = float(mean.clamp(1e-4, 1 - 1e-4).float())
    return chance, math.log(chance / (1 - chance))
