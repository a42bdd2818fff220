"""Gradient-boosted trees, with scikit-learn's interface and XGBoost's names for the settings."""

from __future__ import annotations

import dataclasses
import json
import math
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _tables as tables
from ._operators import check_integer, check_real
from ._quantiles import find_cuts
from ._tree_operators import BIN_OP, BINS, MAX_DEPTH, PACK_OP, PREDICT_OP, ROUND_OP, TREE
from ._xgboost import model_json

SQUARED, LOGISTIC, SOFTMAX = OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")
PARTS = (*TREE, "exponents", "bad_row")
MAX_SETTING = 1e30
FEW_CLASSES = 20  # a small table may have this many, however few rows each has
AS_REGRESSION = f"for a regression, give objective={SQUARED!r}"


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
        features = tables.as_floats("X", X, self.device, 2).T.contiguous()
        if features.numel() == 0:
            raise ValueError("X must have at least one row and one column")
        objective, classes, labels = self._read_labels(tables.as_labels(y), features)
        weights = None
        if sample_weight is not None:
            weights = tables.as_rows("sample_weight", sample_weight, features, least=0)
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
        self.n_features_in_, self._classes, self._names = len(cuts), classes, tables.column_names(X)
        return self

    def _check_settings(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1)
        check_integer("max_depth", self.max_depth, 1, MAX_DEPTH)  # to XGBoost, 0 means no limit
        check_integer("max_bin", self.max_bin, 3, BINS)
        for name in "learning_rate", "reg_lambda", "gamma", "min_child_weight":
            check_real(name, getattr(self, name))
            if not 0 <= getattr(self, name) <= MAX_SETTING:
                raise ValueError(f"{name} is {getattr(self, name)}, and must be from 0 to 1e30")
        if self.objective not in (None, *OBJECTIVES):
            raise ValueError(f"objective is {self.objective!r}, and must be one of {OBJECTIVES}")

    def _read_labels(self, y: Any, features: Tensor) -> tuple[str, Any, Tensor]:
        if self.objective == SQUARED or tables.is_floating(y):
            labels = tables.as_rows("y", y, features)
            is_binary = ((labels == 0) | (labels == 1)).all()
            if self.objective == SQUARED or not (self.objective or is_binary):
                return SQUARED, None, labels
            if labels.frac().any():
                raise ValueError(f"y has fractions, and {self.objective} takes classes")
        classes, numbers = tables.number_classes(y)
        labels = tables.as_rows("y", numbers, features)
        are_many = len(classes) > max(FEW_CLASSES, len(labels) / 4)
        if are_many and not self.objective and not isinstance(classes[0], (str, bytes)):
            raise ValueError(
                f"y has {len(classes)} different values in {len(labels)} rows: "
                f"{AS_REGRESSION}, and for classes, objective={SOFTMAX!r}"
            )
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
        features = tables.as_floats("X", X, self.cuts_.device, 2)
        if features.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {features.shape[1]} columns, and must have {len(self.cuts_)}")
        tables.check_names(tables.column_names(X), self._names)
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

    @property
    def predict_proba(self) -> Callable[[Any], Any]:
        """predict_proba(X) is [rows, classes], in the order of `classes_`.

        A regression has no such attribute, since that is how scikit-learn chooses what to call.
        """
        if self._estimator_type == "regressor":
            raise AttributeError("predict_proba needs classes, and this Booster is a regression")

        def predict_proba(X: Any) -> Any:  # scikit-learn reads this name
            scores = self._scores(X)
            if self.objective_ == LOGISTIC:
                return in_form_of(X, torch.cat([-scores, scores], 1).sigmoid())
            return in_form_of(X, scores.softmax(1))

        return predict_proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R² for a regression."""
        from sklearn.metrics import accuracy_score, r2_score

        y, got, weights = map(tables.for_numpy, (y, self.predict(X), sample_weight))
        metric = r2_score if self.objective_ == SQUARED else accuracy_score
        return float(metric(y, got, sample_weight=weights))

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Writes XGBoost's JSON. XGBoost numbers the classes from 0, in the order of `classes_`."""
        self._check_fitted()
        if os.fspath(path).lower().endswith(".ubj"):
            raise ValueError(f"path is {path}, which XGBoost would not read as JSON: use .json")
        text = json.dumps(model_json(self), ensure_ascii=False).encode()  # it decodes no \u
        with open(path, "wb") as file:
            file.write(text)

    # ---- What scikit-learn asks of an estimator ----

    @property
    def _estimator_type(self) -> str:
        """With no objective, it is a classifier until the fit.

        scikit-learn then stratifies its folds if `y` looks like classes, and only then.
        """
        is_regression = getattr(self, "objective_", self.objective) == SQUARED
        return "regressor" if is_regression else "classifier"

    @property
    def classes_(self) -> Any:
        if getattr(self, "_classes", None) is None:
            raise AttributeError(f"this Booster was not fitted to classes; {AS_REGRESSION}")
        return self._classes

    @property
    def feature_names_in_(self) -> Any:
        names = getattr(self, "_names", [])
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError("this Booster was not fitted to columns with names")
        import numpy

        return numpy.array(names, dtype=object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Booster:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"a Booster has no setting {min(unknown)}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True)
        tags = Tags(self._estimator_type, TargetTags(required=True), input_tags=inputs)
        if tags.estimator_type == "regressor":
            tags.regressor_tags = RegressorTags()
        else:
            tags.classifier_tags = ClassifierTags()
        return tags


def in_form_of(X: Any, result: Tensor) -> Any:
    return result if isinstance(X, Tensor) else tables.for_numpy(result)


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
