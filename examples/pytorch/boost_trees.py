"""Trains boosted trees on the Wisconsin breast cancer data, and has XGBoost load the model.

python boost_trees.py
"""

from __future__ import annotations

import argparse

import kzoo.torch
import torch
import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split


def main(words: list[str] | None = None) -> tuple[float, float]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--out", default="booster.json")
    options = parser.parse_args(words)
    data = load_breast_cancer(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(*data, random_state=0)

    booster = kzoo.torch.Booster(n_estimators=100, max_depth=4, device=options.device)
    accuracy = booster.fit(x_train, y_train).score(x_test, y_test)
    booster.save_model(options.out)

    theirs = xgboost.Booster(model_file=options.out).predict(xgboost.DMatrix(x_test))
    apart = float(abs(booster.predict_proba(x_test)[:, 1] - theirs).max())
    print(f"{accuracy:.1%} of the {len(y_test)} held-out rows are right")
    print(f"XGBoost's probabilities from {options.out} differ by at most {apart:.1e}")
    return accuracy, apart


if __name__ == "__main__":
    main()
