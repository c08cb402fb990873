"""The peers of TSVMCV. Their libraries are not dependencies, and are installed manually."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

from twinsvm.utils.arrays import Floats, Ints

SVC_C_VALUES = (0.1, 1.0, 10.0, 100.0)
SVC_GAMMA_MULTIPLIERS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # gamma times the number of features


def make_svc_search(n_features: int, balanced: bool) -> GridSearchCV:
    """Build a five-fold grid search over Intel's multithreaded SVC."""
    from sklearnex.svm import SVC

    return GridSearchCV(
        SVC(class_weight="balanced" if balanced else None),
        {
            "C": SVC_C_VALUES,
            "gamma": [multiplier / n_features for multiplier in SVC_GAMMA_MULTIPLIERS],
        },
        scoring="balanced_accuracy" if balanced else "accuracy",
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )


@contextmanager
def _preserve_cpu_affinity() -> Iterator[None]:
    """Restore the CPU affinity mask, which liquidSVM sets to one core on Linux."""
    if sys.platform != "linux":
        yield
        return
    affinity = os.sched_getaffinity(0)
    try:
        yield
    finally:
        os.sched_setaffinity(0, affinity)


class LiquidSVM(ClassifierMixin, BaseEstimator):
    """liquidSVM 1.0.1 with its own tuning, on two threads. Classes are numbered from 0."""

    def fit(self, X: Floats, y: Ints) -> Self:
        # liquidSVM reads the config variable SO, which Python 3.11 removed.
        settings: dict[str, Any] = sysconfig.get_config_vars()
        settings["SO"] = settings["EXT_SUFFIX"]
        from liquidSVM import mcSVM

        with _preserve_cpu_affinity():
            self.model_ = mcSVM(X, y + 1.0, threads=2)
        return self

    def predict(self, X: Floats) -> Ints:
        # liquidSVM's `predict` fails. `test` requires labels, which do not affect its output.
        with _preserve_cpu_affinity():
            return self.model_.test(X, np.ones(len(X)))[0][:, 0].astype(int) - 1


def make_catboost(**params: Any) -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(verbose=False, allow_writing_files=False, **params)


class CleanlabScores(ClassifierMixin, BaseEstimator):
    """cleanlab's label quality scores, from five-fold probabilities of `estimator`."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Floats, y: Ints) -> Self:
        from cleanlab.rank import get_label_quality_scores

        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        probabilities = cross_val_predict(self.estimator, X, y, cv=folds, method="predict_proba")
        self.label_quality_ = get_label_quality_scores(y, probabilities)
        self.estimator_ = clone(self.estimator).fit(X, y)
        return self

    def predict(self, X: Floats) -> Ints:
        return self.estimator_.predict(X)
