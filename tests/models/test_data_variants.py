"""Seeded property test: defaults stay close to SVC on duplicated, reordered, noisy or wide data."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from samples import MODELS
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import resample

from twinsvm import TSVMCV

CLASS_SIZES = [(40, 40), (150, 150), (200, 40), (60, 40, 20), (8,) * 8]
N_FEATURES = [4, 12, 600]


def lose_labels(X, y, seed):
    """Relabel 20% of class 1 as class 0."""
    return X, np.where((y == 1) & (np.random.default_rng(seed).random(len(y)) < 0.2), 0, y)


def interleave_classes(X, y, seed):
    order = np.argsort(np.concatenate([np.arange(count) for count in np.bincount(y)]), stable=True)
    return X[order], y[order]


VARIANTS = {
    "sorted by class": lambda X, y, seed: (X, y),
    "periodic": interleave_classes,
    "tripled": lambda X, y, seed: (np.repeat(X, 3, axis=0), np.repeat(y, 3)),
    "bootstrap": lambda X, y, seed: resample(X, y, stratify=y, random_state=seed),
    "oversampled": lambda X, y, seed: RandomOverSampler(random_state=seed).fit_resample(X, y),
    "SMOTE": lambda X, y, seed: SMOTE(random_state=seed).fit_resample(X, y),
    "one-way noise": lose_labels,
}


def make_random_case(variant, seed):
    """Return standardised Gaussian classes, sorted by class and then altered by `variant`."""
    rng = np.random.default_rng([seed, *variant.encode()])
    class_sizes = CLASS_SIZES[seed % len(CLASS_SIZES)]
    n_classes, n_features = len(class_sizes), rng.choice(N_FEATURES)
    centers = rng.normal(size=(n_classes, n_features)) * max(4 / np.sqrt(n_features), 0.35)
    y, y_test = np.repeat(range(n_classes), class_sizes), np.arange(400) % n_classes
    X, X_test = (centers[each] + rng.normal(size=(len(each), n_features)) for each in (y, y_test))
    scaler = StandardScaler().fit(X)
    return VARIANTS[variant](scaler.transform(X), y, seed), (scaler.transform(X_test), y_test)


def fit_and_score(model, train, test):
    return 100 * balanced_accuracy_score(test[1], model.fit(*train).predict(test[0]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_defaults_are_within_ten_points_of_svc(variant):
    deficits = {}
    for seed in range(10):
        case = make_random_case(variant, seed)
        baseline_score = fit_and_score(SVC(), *case)
        for Model in *MODELS, TSVMCV:
            deficits[Model.__name__, seed] = baseline_score - fit_and_score(Model(), *case)
    assert {case: deficit for case, deficit in deficits.items() if deficit > 10} == {}
