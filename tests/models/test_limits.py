"""Code paths with quadratic memory reject large inputs early; the others use bounded memory."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from samples import make_blobs_dataset, parametrize_models

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, LSGBTSVM, TSVM, UTSVM, kernels, scores
from twinsvm.baselines import CGFTSVMID, IFUSVM, IFWLSTSVM
from twinsvm.solvers import particle_swarm, reference_solvers
from twinsvm.utils import validation


@pytest.fixture
def kernel_evaluation_guard(monkeypatch):
    def fail_test(*_):
        pytest.fail("The kernel was evaluated before the size check raised.")

    monkeypatch.setattr("twinsvm.kernels.FeatureMap.transform", fail_test)
    monkeypatch.setattr("twinsvm.scores.map_row_blocks", fail_test)


@parametrize_models
@pytest.mark.usefixtures("kernel_evaluation_guard")
@pytest.mark.parametrize(("class_size", "n_landmarks"), [(5001, None), (50_000, 6001)])
def test_oversized_kernel_raises_before_evaluation(Model, class_size, n_landmarks):
    with pytest.raises(ValueError, match="Set n_landmarks to at most .* or use kernel='linear'"):
        Model(n_landmarks=n_landmarks).fit(*make_blobs_dataset((class_size, class_size)))


@pytest.mark.usefixtures("kernel_evaluation_guard")
@pytest.mark.parametrize("Model", [TSVM, UTSVM, IFUTSVMID])
def test_oversized_dual_raises_before_kernel_evaluation(Model):
    with pytest.raises(
        ValueError, match="8,001 variables; the maximum is 8,000. Use solver='auto'"
    ):
        Model(solver="cvxopt").fit(*make_blobs_dataset((50, 8001)))


@pytest.mark.parametrize(
    ("Model", "class_sizes"),
    [(GBSVM, (4000, 4001)), (GBTSVM, (9, 8001)), (LSGBTSVM, (4000, 4001)), (UTSVM, (9, 4100))],
)
def test_dual_size_limit_counts_balls_and_universum_points(Model, class_sizes):
    model = Model(kernel="linear", solver="cvxopt")
    model.set_params(**{} if Model is UTSVM else {"min_balls": sum(class_sizes)})
    with pytest.raises(ValueError, match="the maximum is 8,000"):
        model.fit(*make_blobs_dataset(class_sizes))


def test_small_dual_is_solved_despite_large_sample_count():
    X, y = make_blobs_dataset((20, 12_000), separation=8)
    assert GBTSVM(kernel="linear", solver="cvxopt", min_balls=20).fit(X, y).score(X, y) > 0.95
    model = IFUTSVMID(kernel="linear", solver="cvxopt").fit(X, y, universum=X[:9] + 2)
    assert model.duality_gap_.max() <= 1e-6


@pytest.mark.usefixtures("kernel_evaluation_guard")
@pytest.mark.parametrize("Estimator", [IFUTSVMID, IFUSVM, IFWLSTSVM, CGFTSVMID])
def test_too_many_samples_for_fuzzy_scores_raises_before_evaluation(Estimator):
    with pytest.raises(ValueError, match="limited to 250,000 rows.* Fit on a sample"):
        Estimator().fit(*make_blobs_dataset((1, 250_000)))


def test_too_many_classes_raises():
    with pytest.raises(ValueError, match="1,001 classes"):
        TSVM().fit(np.ones((1001, 2)), np.arange(1001))


def test_api_reference_lists_size_limits():
    api_reference = (Path(__file__).parents[2] / "book/reference/api.md").read_text(
        encoding="utf-8"
    )
    limits = {
        "classes": validation.MAX_CLASSES,
        "landmarks": kernels.MAX_LANDMARKS,
        "kernel values": kernels.MAX_KERNEL_VALUES,
        "variables": reference_solvers.MAX_DUAL_VARIABLES,
        "rows": scores.MAX_SCORED_ROWS,
        "balls": particle_swarm.MAX_BALLS,
    }
    assert not [unit for unit, limit in limits.items() if f" {limit:,} {unit}" not in api_reference]


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_multiclass_peak_memory_is_below_twice_binary_peak():
    X, y = make_blobs_dataset([1000] * 6, n_features=6)
    model = TSVM(n_landmarks=64)
    model.fit(X[:99], y[:99])  # JIT warm-up
    binary_peak = measure_peak_bytes(lambda: model.fit(X[y < 2], y[y < 2]))
    assert measure_peak_bytes(lambda: model.fit(X, y)) < 2 * binary_peak


def test_predict_peak_memory_is_below_full_kernel_size():
    model, (X_test, _) = (
        TSVM(n_landmarks=200).fit(*make_blobs_dataset((100, 100))),
        make_blobs_dataset((25_000, 25_000)),
    )
    assert measure_peak_bytes(lambda: model.predict(X_test)) < len(X_test) * 200 * 8 / 5
