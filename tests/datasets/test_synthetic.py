import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from twinsvm.datasets import flip_labels, make_crossplane, make_ndc, make_ringnorm
from twinsvm.datasets._synthetic import _draw_ndc_clusters

GENERATORS = {make_ndc: 32, make_crossplane: 2, make_ringnorm: 20}
fast_settings = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(("make_dataset", "n_features"), GENERATORS.items())
def test_generators_are_seeded_and_shuffled(make_dataset, n_features):
    X, y = make_dataset(501, random_state=0)
    assert (X.shape, X.dtype, y.dtype) == ((501, n_features), np.float64, np.int64)
    assert X.flags.c_contiguous
    assert set(y) == {-1, 1}
    assert abs(np.corrcoef(y[:-1], y[1:])[0, 1]) < 0.15
    assert_array_equal(X, make_dataset(501, random_state=0)[0])
    assert not np.array_equal(X, make_dataset(501, random_state=1)[0])


@pytest.mark.parametrize("make_dataset", GENERATORS)
@pytest.mark.parametrize("n_samples", [1, -5, 1e4])
def test_generators_reject_invalid_n_samples(make_dataset, n_samples):
    with pytest.raises(ValueError, match=f"n_samples must be .*{n_samples}"):
        make_dataset(n_samples)


@fast_settings
@given(seed=seeds, n_samples=st.integers(2, 9000))
def test_small_ndc_sample_is_prefix_of_large_sample(seed, n_samples):
    X, y = make_ndc(n_samples, random_state=seed)
    X_large, y_large = make_ndc(10_000, random_state=seed)
    assert_array_equal(X, X_large[:n_samples])
    assert_array_equal(y, y_large[:n_samples])
    assert_array_equal(X, np.rint(X))


def test_ndc_geometry_has_the_stated_ranges():
    centres, factors, proportions, _ = _draw_ndc_clusters(np.random.default_rng(0), 200)
    assert_array_equal(np.unique(centres), np.arange(-50, 51))
    assert_allclose([factors.min(), factors.mean(), factors.max()], [0, 10, 20], atol=0.05)
    assert proportions.sum() == pytest.approx(1)


@fast_settings
@given(seed=seeds)
def test_ndc_geometry_always_has_both_classes(seed):
    # With two clusters, about half of all planes leave both on one side.
    assert set(_draw_ndc_clusters(np.random.default_rng(seed), 2)[3]) == {-1, 1}


@pytest.mark.parametrize("label", [-1, 1])
def test_ndc_classes_have_the_moments_of_their_mixtures(label):
    X, y = make_ndc(100_000, random_state=3)
    centres, factors, proportions, labels = _draw_ndc_clusters(
        np.random.default_rng(3).spawn(1)[0], 20
    )
    weights = np.where(labels == label, proportions, 0)
    assert np.mean(y == label) == pytest.approx(weights.sum(), abs=0.01)
    weights /= weights.sum()
    mean = weights @ centres
    within = np.einsum("k,kij,kil->jl", weights, factors, factors)
    between = np.cov(centres.T, aweights=weights, bias=True)
    assert_allclose(X[y == label].mean(axis=0), mean, atol=1.5)
    assert_allclose(np.cov(X[y == label].T), within + between, atol=150)


def test_ndc_peak_memory_is_near_result_size():
    tracemalloc.start()
    X, y = make_ndc(200_000, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes < peak < 1.1 * (X.nbytes + y.nbytes)


def test_crossplane_classes_lie_along_crossing_lines():
    X, y = make_crossplane(4000, noise=0.1, random_state=0)
    for label in (-1, 1):
        x1, x2 = X[y == label].T
        assert len(x1) == 2000
        assert_allclose(np.polyfit(x1, x2, 1), [label, 0], atol=0.02)
        assert np.std(x2 - label * x1) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("noise", [-0.1, np.nan, np.inf])
def test_crossplane_rejects_invalid_noise(noise):
    with pytest.raises(ValueError, match="noise must be"):
        make_crossplane(10, noise=noise)


def test_ringnorm_has_the_stated_moments():
    X, y = make_ringnorm(40_000, random_state=0)
    assert_allclose(X[y == 1].mean(axis=0), 0, atol=0.06)
    assert_allclose(np.cov(X[y == 1].T), 4 * np.eye(20), atol=0.16)
    assert_allclose(X[y == -1].mean(axis=0), 0.4472, atol=0.03)
    assert_allclose(np.cov(X[y == -1].T), np.eye(20), atol=0.04)


@fast_settings
@given(sizes=st.tuples(st.integers(1, 60), st.integers(1, 60)), share=st.floats(0, 1), seed=seeds)
def test_flip_labels_flips_given_fraction_of_each_class(sizes, share, seed):
    y = np.repeat([-1, 1], sizes)
    is_flipped = flip_labels(y, share, random_state=seed) != y
    assert_array_equal(y, np.repeat([-1, 1], sizes))
    for label, size in zip([-1, 1], sizes, strict=True):
        assert abs(is_flipped[y == label].sum() - share * size) <= 0.5
    assert is_flipped[flip_labels(y, share / 2, random_state=seed) != y].all()


def test_flip_labels_preserves_label_type():
    assert flip_labels(["ill", "healthy", "ill"], 1).tolist() == ["healthy", "ill", "healthy"]
    assert flip_labels([True, False], 0).tolist() == [True, False]


def test_flip_labels_depends_on_seed():
    y = np.repeat([0, 1], 50)
    assert any(flip_labels(y, 0.2, random_state=0) != flip_labels(y, 0.2, random_state=1))


@pytest.mark.parametrize(
    ("y", "share", "message"),
    [
        ([0, 1], 5, "from 0 to 1"),
        ([0, 1], np.nan, "from 0 to 1"),
        ([0, 0], 0.1, "two classes"),
        ([0, 1, 2], 0.1, "two classes"),
        ([0, np.nan], 0.1, "missing"),
        ([[0, 1]], 0.1, "one-dimensional"),
    ],
)
def test_flip_labels_rejects_invalid_input(y, share, message):
    with pytest.raises(ValueError, match=message):
        flip_labels(y, share)
