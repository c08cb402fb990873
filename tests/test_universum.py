"""Universum points are midpoints of one point from each class."""

import numpy as np
import pytest
from samples import make_blobs_dataset
from scipy.spatial.distance import cdist

from twinsvm import IFUTSVMID, UTSVM
from twinsvm.universum import make_universum

X, y = make_blobs_dataset((3, 5))


def compute_midpoint_distances(points):
    return cdist(points, [(a + b) / 2 for a in X[y == 0] for b in X[y == 1]])


def test_points_are_uniformly_sampled_midpoints():
    distances = compute_midpoint_distances(make_universum(X, y, 3000))
    assert not distances.min(axis=1).any()
    assert np.count_nonzero(distances == 0, axis=0) == pytest.approx([200] * 15, abs=50)


@pytest.mark.parametrize(
    ("class_sizes", "expected_count"), [((5, 30), 25), ((30, 5), 25), ((9, 9), 5), ((9, 11), 5)]
)
def test_default_count_is_class_size_difference_or_half_minority(class_sizes, expected_count):
    assert len(make_universum(*make_blobs_dataset(class_sizes))) == expected_count
    assert len(UTSVM().fit(*make_blobs_dataset(class_sizes)).universum_) == expected_count


def test_sample_depends_on_random_state_and_not_on_label_values():
    np.testing.assert_array_equal(make_universum(X, y, 9), make_universum(X, 1 - y, 9))
    assert not np.array_equal(make_universum(X, y, 9), make_universum(X, y, 9, random_state=1))


@pytest.mark.parametrize("Model", [UTSVM, IFUTSVMID])
def test_model_samples_midpoints_or_copies_given_universum(Model):
    assert not compute_midpoint_distances(Model().fit(X, y).universum_).min(axis=1).any()
    universum = X[:4] + 1
    stored = Model().fit(X, y, universum=universum).universum_
    np.testing.assert_array_equal(stored, universum)
    assert not np.shares_memory(stored, universum)


@pytest.mark.parametrize(
    "invalid_params", [{"n_points": -1}, {"n_points": 2.5}, {"random_state": "a"}]
)
def test_invalid_parameter_raises(invalid_params):
    with pytest.raises(ValueError, match=f"'{min(invalid_params)}' parameter of make_universum"):
        make_universum(X, y, **invalid_params)
