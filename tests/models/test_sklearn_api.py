"""The estimators follow scikit-learn's API, alone and inside its meta-estimators."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from samples import ESTIMATORS, make_blobs_dataset, parametrize_models
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from twinsvm import TSVMCV


def get_expected_failed_checks(estimator):
    return {
        "check_sample_weight_equivalence_on_dense_data": (
            "A weight of 2 is not a repeated sample: gamma='scale', the minority, the landmarks, "
            "the universum, the fuzzy scores, leave-one-out and ball sizes use sample counts."
        )
    }


@parametrize_with_checks(
    [Estimator() for Estimator in (*ESTIMATORS, TSVMCV)],
    expected_failed_checks=get_expected_failed_checks,
    xfail_strict=True,
)
def test_estimator_passes_sklearn_check(estimator, check):
    check(estimator)


@parametrize_models
def test_grid_search_over_pipeline_selects_best_gamma(Model):
    X, y = make_blobs_dataset((30, 50), separation=3)
    pipeline, param_name = (
        make_pipeline(StandardScaler(), Model()),
        f"{Model.__name__.lower()}__gamma",
    )
    search = GridSearchCV(pipeline, {param_name: [1e4, 0.2]}, cv=2).fit(X * [1, 1e3, 1e-3], y)
    assert search.best_params_ == {param_name: 0.2}
    assert search.best_score_ > 0.85


@parametrize_models
def test_calibrated_probabilities_have_high_auc(Model):
    (X, y), (X_test, y_test) = make_blobs_dataset((30, 50)), make_blobs_dataset((100, 100), seed=1)
    probabilities = CalibratedClassifierCV(Model(), cv=2).fit(X, y).predict_proba(X_test)
    assert roc_auc_score(y_test, probabilities[:, 1]) > 0.9


@parametrize_models
def test_tuned_threshold_classifier_is_accurate(Model):
    (X, y), (X_test, y_test) = (
        make_blobs_dataset((20, 80), separation=2.5),
        make_blobs_dataset((100, 100), separation=2.5, seed=1),
    )
    tuned = TunedThresholdClassifierCV(Model(), cv=2, thresholds=10).fit(X, y)
    assert tuned.score(X_test, y_test) > 0.8


@pytest.mark.parametrize("Estimator", [*ESTIMATORS, TSVMCV])
def test_parameters_and_fitted_attributes_are_documented(Estimator):
    docstring = inspect.getdoc(Estimator)
    assert set(re.findall(r"^(\w+) : ", docstring, re.M)) == set(Estimator().get_params())
    assert "See above." not in docstring
    api_reference = (Path(__file__).parents[2] / "book/reference/api.md").read_text(
        encoding="utf-8"
    )
    attributes = {
        *vars(Estimator().fit(*make_blobs_dataset())),
        *vars(Estimator().fit(*make_blobs_dataset((9, 9, 9)))),
    }
    public = {name for name in attributes if name.endswith("_") and not name.startswith("_")}
    undocumented = {name for name in public if f"`{name}`" not in api_reference}
    assert undocumented <= {"n_features_in_", "plane_norms_"}


@pytest.mark.parametrize("Estimator", ESTIMATORS)
def test_mutating_inputs_after_fit_does_not_change_predictions(Estimator):
    X, y = make_blobs_dataset()
    for kernel in ("linear", "rbf"):
        X_copy, weights = X.copy(), np.ones(len(y))
        model = Estimator(kernel=kernel, n_landmarks=None).fit(X_copy, y, weights)
        expected = model.decision_function(X)
        X_copy[:] = weights[:] = np.nan
        np.testing.assert_array_equal(model.decision_function(X), expected)
