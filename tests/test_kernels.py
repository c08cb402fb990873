"""The RBF kernel and its feature maps, against direct pairwise distances."""

import numpy as np
import pytest
from primal import compute_rbf_kernel
from samples import make_blobs_dataset

from twinsvm.kernels import FeatureMap, build_nystroem_map, check_kernel_size, choose_landmark_count

X = make_blobs_dataset((1500, 1500))[0]
LANDMARKS = X[:50]


@pytest.mark.parametrize("gamma", [2.0**-11, 0.5, 2.0**9])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_kernel_values_match_reference_at_extreme_gamma_and_offset(gamma, offset):
    values = FeatureMap(LANDMARKS + offset, gamma).transform(X + offset)
    np.testing.assert_allclose(
        values, compute_rbf_kernel(X + offset, LANDMARKS + offset, gamma), atol=1e-10
    )
    assert values.max() <= 1
    assert not ((values != 0) & (values < 1e-150)).any()  # products would be subnormal


def test_outlier_landmark_does_not_reduce_precision():
    landmarks = np.vstack([[1e9, -1e9, 1e9], LANDMARKS])
    values = FeatureMap(landmarks, 0.5).transform(X)
    np.testing.assert_allclose(values, compute_rbf_kernel(X, landmarks, 0.5), atol=1e-12)


@pytest.mark.parametrize("gamma", [2.0**-11, 0.5, 2.0**9])
def test_coordinate_inner_products_reproduce_kernel(gamma):
    feature_map = build_nystroem_map(LANDMARKS, gamma)
    products = feature_map.transform(X) @ feature_map.transform(LANDMARKS).T
    np.testing.assert_allclose(products, compute_rbf_kernel(X, LANDMARKS, gamma), atol=1e-6)


def test_duplicate_landmarks_add_no_coordinates():
    assert build_nystroem_map(np.tile(X[:7], (3, 1)), 0.5).transform(X).shape == (len(X), 7)


@pytest.mark.parametrize(
    "feature_map", [FeatureMap(), FeatureMap(LANDMARKS, 0.5), build_nystroem_map(LANDMARKS, 0.5)]
)
def test_apply_equals_transform_then_multiply(feature_map):
    mapped = feature_map.transform(X)
    coef = np.random.default_rng(0).normal(size=(2, mapped.shape[1]))
    kernel_coef = coef if feature_map.projection is None else coef @ feature_map.projection.T
    np.testing.assert_allclose(
        feature_map.multiply_kernel(X, kernel_coef), mapped @ coef.T, atol=1e-10
    )


@pytest.mark.parametrize("n_rows", [10, 10**4, 10**6, 4 * 10**6])
def test_size_check_accepts_automatic_landmark_count_and_rejects_oversized(n_rows):
    check_kernel_size(n_rows, choose_landmark_count(n_rows, n_rows // 2, 200, 2))
    with pytest.raises(ValueError, match="exceeds the limit"):
        check_kernel_size(n_rows, 10_001)
