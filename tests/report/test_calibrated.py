"""The report's logistic regression behaves identically in every supported scikit-learn version."""

import pickle
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from twinsvm.engine.calibrated import CalibratedDecision, PortableLogisticRegression


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("C", [0.03, 3.0, 30.0])
def test_probabilities_match_logistic_regression(C, class_weight, n_classes):
    X, y = make_classification(
        200, 5, n_informative=3, n_classes=n_classes, weights=[0.2] * n_classes, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # 1.10 deprecates C
        expected = LogisticRegression(C=C, class_weight=class_weight).fit(X, y)
    model = PortableLogisticRegression(C, class_weight).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-10)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_unversioned_file_is_migrated_with_its_parameters():
    _, cases = joblib.load(Path(__file__).with_name("saved") / "0.2.0.joblib")
    estimator = cases[0][0][-1].estimator
    assert isinstance(estimator, PortableLogisticRegression)
    assert estimator.get_params() == {"C": 1.0, "class_weight": "balanced", "max_iter": 1000}


def test_current_format_is_not_migrated():
    model = CalibratedDecision(LogisticRegression(fit_intercept=False), positive=1)
    assert pickle.loads(pickle.dumps(model)).estimator.get_params() == model.estimator.get_params()
