"""GBTSVM with ball_weight="size" approximates TSVM within the bound that its chapter proves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import deterministic_settings, lattice_datasets, make_blobs_dataset
from sklearn.metrics.pairwise import rbf_kernel

from twinsvm import GBTSVM, TSVM
from twinsvm.balls.partition import BallPartition

COMMON_PARAMS = {"C": 0.5, "ridge": 0.2, "tol": 1e-9}


def get_ball_members(X, minority, purity):
    partition = BallPartition(X, minority, np.ones(len(X)))
    partition.split_to_purity(purity, np.inf)
    return [partition.order[start:stop] for start, stop in partition.get_spans()]


@deterministic_settings
@given(seed=st.integers(0, 10**6), purity=st.sampled_from([0.75, 0.85, 1.0]))
def test_suboptimality_is_within_bound(seed, purity):
    X, y = make_blobs_dataset((35, 25), seed=seed)
    model = GBTSVM(kernel="linear", ball_weight="size", purity=purity, min_balls=2, **COMMON_PARAMS)
    balls, members = model.fit(X, y).balls_, get_ball_members(X, y == 1, purity)
    np.testing.assert_allclose([X[indices].mean(axis=0) for indices in members], balls.centers)
    ball_labels = balls.labels.repeat(balls.sizes)[np.concatenate(members).argsort()]
    tsvm = TSVM(kernel="linear", **COMMON_PARAMS).fit(X, ball_labels)

    def compute_objective(fitted):
        f = fitted.plane_values(X)[:, 1] * (1 if fitted.minority_index_ else -1)
        ridge = 0.2 * (fitted.coef_[1] @ fitted.coef_[1] + fitted.intercept_[1] ** 2)
        return (np.sum(f[ball_labels == 1] ** 2) + ridge) / 2 + 0.5 * (
            1 + f[ball_labels == 0]
        ).clip(0).sum()

    coef_norm, is_proximal = np.linalg.norm(model.coef_[1]), balls.labels == 1
    scatter = np.sum(
        [np.sum((X[indices] - X[indices].mean(axis=0)) ** 2) for indices in members] * is_proximal
    )
    bound = (
        coef_norm**2 * scatter / 2
        + 0.5 * (1 + coef_norm / 2) * (balls.sizes * balls.radii)[~is_proximal].sum()
    )
    assert -1e-6 <= compute_objective(model) - compute_objective(tsvm) <= bound


@deterministic_settings
@given(dataset=lattice_datasets())
def test_pure_balls_of_duplicate_points_reduce_to_tsvm(dataset):
    X = np.vstack([dataset[0], np.full((2, dataset[0].shape[1]), [[-3], [3]])])
    y = X[:, 0] > 0
    weighted = GBTSVM(kernel="linear", ball_weight="size", min_balls=len(X), **COMMON_PARAMS).fit(
        X, y
    )
    assert len(weighted.balls_.sizes) == len(np.unique(X, axis=0))
    expected = TSVM(kernel="linear", **COMMON_PARAMS).fit(X, y).plane_values(X)
    np.testing.assert_allclose(weighted.plane_values(X), expected, atol=1e-3)


@pytest.mark.parametrize("gamma", [0.1, 1.0])
def test_singleton_balls_reduce_to_tsvm_in_feature_space(gamma):
    X, y = make_blobs_dataset()
    coordinates = np.linalg.cholesky(rbf_kernel(X, gamma=gamma))
    weighted = GBTSVM(gamma=gamma, ball_weight="size", min_balls=len(X), **COMMON_PARAMS).fit(X, y)
    expected = TSVM(kernel="linear", **COMMON_PARAMS).fit(coordinates, y).plane_values(coordinates)
    np.testing.assert_allclose(weighted.plane_values(X), expected, atol=1e-3)
