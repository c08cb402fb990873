"""TSVMCV on resampled, grouped, reordered, many-class and mislabelled data."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from samples import load_standardised, make_blobs_dataset
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils import compute_sample_weight, resample

from twinsvm import TSVMCV
from twinsvm.datasets import flip_labels

pytestmark = pytest.mark.filterwarnings("error", "ignore:The number of unique classes")


def split_dataset(X, y, seed, **options):
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed, **options)
    return X, y, X_test, y_test


def compute_mean_deficit(splits):
    """Return SVC's mean balanced accuracy minus TSVMCV's, in points."""
    scores = [
        [balanced_accuracy_score(y_test, M().fit(X, y).predict(X_test)) for M in (SVC, TSVMCV)]
        for X, y, X_test, y_test in splits
    ]
    return 100 * np.subtract(*np.mean(scores, axis=0))


def make_shifted_classes(class_sizes, separation, seed):
    X, y = make_blobs_dataset(class_sizes, 5, 0.0, seed)
    X[:, 0] += separation * y
    return X, y


def add_jittered_copies(X, y, seed):
    copies = np.repeat(X, 4, axis=0)
    return copies + 0.05 * np.random.default_rng(seed).normal(size=copies.shape), np.repeat(y, 4)


RESAMPLERS = {
    "oversampled": lambda X, y, seed: RandomOverSampler(random_state=seed).fit_resample(X, y),
    "bootstrap": lambda X, y, seed: resample(X, y, random_state=seed),
    "doubled": lambda X, y, seed: (np.vstack([X, X]), np.tile(y, 2)),
    "jittered": add_jittered_copies,
    "SMOTE": lambda X, y, seed: SMOTE(random_state=seed).fit_resample(X, y),
}


@pytest.mark.parametrize(
    ("resampler", "name", "max_deficit"),
    [
        ("oversampled", "ecoli3", 5),
        ("bootstrap", "pima", 3),
        ("doubled", "yeast3", 3),
        ("jittered", "pima", 3),
        ("SMOTE", "ecoli3", 10),
    ],
)
def test_resampled_data_is_close_to_svc(resampler, name, max_deficit):
    splits = []
    for seed in range(4):
        X, y, *test = split_dataset(*load_standardised(name, 600), seed, test_size=0.4)
        splits.append((*RESAMPLERS[resampler](X, y, seed), *test))
    assert compute_mean_deficit(splits) < max_deficit


def test_confusable_classes_do_not_harm_the_others():
    X, y = load_digits(return_X_y=True)
    X, y, X_test, y_test = split_dataset(scale(X), y, 0, train_size=700)
    y = np.where(y == 8, np.random.default_rng(0).choice([8, 10, 11], len(y)), y)
    assert TSVMCV().fit(X, y).score(X_test[y_test != 8], y_test[y_test != 8]) > 0.95


@pytest.mark.parametrize("rows_per_class", [2, 3])
def test_few_rows_per_digit_are_close_to_svc(rows_per_class):
    X, y = load_digits(return_X_y=True)
    splits = [split_dataset(scale(X), y, seed, train_size=10 * rows_per_class) for seed in range(4)]
    assert compute_mean_deficit(splits) < 5


def test_fifty_classes_of_three_rows_are_close_to_svc():
    rng = np.random.default_rng(0)
    y = np.repeat(range(50), 13)
    X = 1.5 * rng.normal(size=(50, 10))[y] + rng.normal(size=(len(y), 10))
    assert compute_mean_deficit([split_dataset(X, y, 0, train_size=150)]) < 10


@pytest.mark.parametrize("class_sizes", [(60, 60), (30, 40, 50)])
@pytest.mark.parametrize("decimals", [0, 8], ids=["discrete", "continuous"])
@pytest.mark.parametrize("has_groups", [False, True])
def test_row_order_does_not_change_result(class_sizes, decimals, has_groups):
    X, y = resample(*make_blobs_dataset(class_sizes), random_state=0)
    rng, X = np.random.default_rng(0), X.round(decimals)
    columns = [X, y, rng.integers(1, 4, 120), *([rng.integers(30, size=120)] * has_groups)]
    order = rng.permutation(120)
    expected, actual = TSVMCV().fit(*columns), TSVMCV().fit(*(column[order] for column in columns))
    np.testing.assert_array_equal(actual.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_allclose(np.sort(actual.label_quality_), np.sort(expected.label_quality_))
    if decimals:
        np.testing.assert_array_equal(actual.label_quality_, expected.label_quality_[order])


def test_periodic_labels_give_confident_probabilities():
    y = np.tile([1, 0, 0], 7000)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 2 * y[:, None]
    probabilities = TSVMCV(max_landmarks=50).fit(X, y).predict_proba(X)[:, 1]
    assert probabilities.min() < 0.02
    assert probabilities.max() > 0.98


def test_repeated_discrete_rows_are_learnt():
    X = np.random.default_rng(0).integers(2, size=(400, 3))
    y = X.sum(axis=1) % 2
    model = TSVMCV().fit(X, flip_labels(y, 0.1, random_state=0))
    assert model.score(X, y) == 1
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.9, abs=0.04)


def test_groups_prevent_confidence_in_labels_that_only_identify_a_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(80), 15)
    X = rng.normal(size=(80, 8))[groups] + 0.3 * rng.normal(size=(len(groups), 8))
    y, is_train = groups % 2, groups < 40
    grouped, ungrouped = (
        log_loss(
            y[~is_train],
            TSVMCV().fit(X[is_train], y[is_train], groups=g).predict_proba(X[~is_train]),
        )
        for g in (groups[is_train].astype(str), None)
    )
    assert grouped < np.log(2) + 0.05
    assert ungrouped > grouped + 0.2


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0, 1], r"groups has shape \(2,\), but X has 50 rows"),
        ([np.nan] + [1.0] * 49, "groups has 1 missing"),
        ([None] + ["a"] * 49, "groups must be all strings or all numbers"),
        (["a"] * 50, r"at least two distinct values; got \['a'\]"),
    ],
)
def test_invalid_groups_raise(groups, message):
    with pytest.raises(ValueError, match=message):
        TSVMCV().fit(*make_blobs_dataset(), groups=groups)


def test_noise_estimate_is_independent_of_class_weights():
    X, y, X_test, y_test = split_dataset(*load_standardised("shuttle-c0-vs-c4"), 0, test_size=0.4)
    y = flip_labels(y, 0.1, random_state=0)
    unweighted = TSVMCV().fit(X, y)
    assert unweighted.noise_ == pytest.approx(0.1, abs=0.02)
    balanced = TSVMCV(class_weight="balanced").fit(X, y)
    assert f1_score(y_test, balanced.predict(X_test)) > 0.95
    for model in balanced, TSVMCV().fit(X, y, compute_sample_weight("balanced", y)):
        assert model.noise_ == pytest.approx(unweighted.noise_, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_balanced_model_finds_rare_class_under_heavy_noise(seed):
    (X, y), test = (make_shifted_classes(n, 4, seed + n[1]) for n in [(950, 50), (500, 500)])
    model = TSVMCV(class_weight="balanced").fit(X, flip_labels(y, 0.2, random_state=seed))
    assert model.score(*test) > 0.94


@pytest.mark.parametrize("seed", range(3))
def test_one_way_noise_is_attributed_to_its_class(seed):
    (X, y), test = (make_shifted_classes((300, 300), 4, seed + offset) for offset in (0, 9))
    y_noisy = y * (np.random.default_rng(seed + 20).random(600) > 0.3)
    model = TSVMCV().fit(X, y_noisy)
    np.testing.assert_allclose(model.class_noise_, [0, 0.3], atol=0.07)
    assert model.noise_ == pytest.approx(np.mean(y != y_noisy), abs=0.04)
    assert model.score(*test) > 0.95
    assert average_precision_score(y != y_noisy, -model.label_quality_) > 0.9


@pytest.mark.parametrize(("class_sizes", "separation"), [((270, 30), 1.5), ((150, 150), 0)])
def test_overlap_is_not_reported_as_noise(class_sizes, separation):
    datasets = (make_shifted_classes(class_sizes, separation, seed) for seed in range(20))
    noise_rates = [TSVMCV().fit(*dataset).noise_ for dataset in datasets]
    assert np.median(noise_rates) < 0.01
    assert np.count_nonzero(np.greater(noise_rates, 0.05)) <= 2


def test_label_quality_follows_given_rows_and_is_calibrated():
    X, y = make_blobs_dataset((200, 250, 300), separation=3)
    rng = np.random.default_rng(1)
    y_noisy = (y + (rng.random(750) < 0.2) * rng.integers(1, 3, 750)) % 3
    weights = np.arange(750) % 50 > 0
    quality = TSVMCV().fit(X, y_noisy, weights).label_quality_
    np.testing.assert_array_equal(np.isnan(quality), ~weights)
    quality, is_correct = quality[weights], (y == y_noisy)[weights]
    assert average_precision_score(~is_correct, -quality) > 0.9
    for rows in quality < 0.5, quality >= 0.5:
        assert quality[rows].mean() == pytest.approx(is_correct[rows].mean(), abs=0.08)


def test_feature_scales_select_relevant_features():
    X = np.random.default_rng(0).normal(size=(1600, 20))
    y = X[:, 3] * X[:, 7] + 0.5 * X[:, 3] > 0
    model = TSVMCV().fit(X[:600], y[:600])
    assert set(model.feature_scales_.argsort()[-2:]) == {3, 7}
    assert model.score(X[600:], y[600:]) > SVC().fit(X[:600], y[:600]).score(X[600:], y[600:]) + 0.1


def test_far_outlier_and_constant_column_are_harmless():
    (X, y), (X_test, y_test) = (make_shifted_classes((80, 80), 4, seed) for seed in (0, 1))
    X[:, 4] = X_test[:, 4] = 2000
    X[0, 1], X[1, 2] = 1e30, -1e6
    assert TSVMCV().fit(X, y).score(X_test, y_test) > 0.94
