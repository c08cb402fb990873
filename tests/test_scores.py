"""The fuzzy scores against a toy problem and a reference that uses the full kernel matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from primal import compute_rbf_kernel, compute_reference_scores
from samples import deterministic_settings, lattice_datasets, make_blobs_dataset

from twinsvm.scores import fuzzy_scores

TOY_S = np.array([[0, 1, 2, 3.5, 3, 5, 6, 7]]).T, np.repeat([1, -1], 4)


def test_toy_s_scores_match_reference():
    result = fuzzy_scores(*TOY_S, gamma=1 / 8)
    expected = [0.146084, 0.528288, 0.663915, 0, 0, 0.652804, 0.543206, 0.246062]
    assert result.alpha == pytest.approx(0.804050, abs=1e-6)
    assert result.opposition == pytest.approx([0, 0, 1 / 4, 1 / 2, 2 / 3, 1 / 3, 0, 0])
    assert result.scores == pytest.approx(expected, abs=1e-6)


def test_large_gamma_gives_near_zero_scores():
    assert fuzzy_scores(*TOY_S, gamma=2.0**9).scores == pytest.approx([0.000115] * 8, abs=1e-6)


@pytest.mark.parametrize(
    ("class_sizes", "gamma"),
    [((300, 1100), 0.3), *(((30, 50), gamma) for gamma in (None, 2.0**-11, 0.3, 8))],
)
def test_all_fields_match_reference_implementation(class_sizes, gamma):
    X, y = make_blobs_dataset(class_sizes)
    expected = compute_reference_scores(
        X @ X.T if gamma is None else compute_rbf_kernel(X, X, gamma), y
    )
    for actual, reference in zip(fuzzy_scores(X, y, gamma=gamma), expected, strict=True):
        np.testing.assert_allclose(actual, reference, atol=1e-8)


def test_point_at_distance_alpha_is_neighbour():
    result = fuzzy_scores([[-1], [1], [2], [4]], [0, 0, 1, 1])
    assert (result.alpha, *result.opposition) == (1, 0, 0.5, 0.5, 0)


@deterministic_settings
@given(lattice_datasets(), st.sampled_from([None, 0.1, 10]))
def test_scores_are_bounded_and_invariant_to_relabelling_order_and_translation(dataset, gamma):
    X, y = dataset
    result = fuzzy_scores(X, y, gamma=gamma)
    assert np.all((result.scores >= 0) & (result.scores <= 1))
    assert np.all(result.membership + result.non_membership <= 1)
    transformed = fuzzy_scores(X[::-1] + 1024, 1 - y[::-1], gamma=gamma)
    np.testing.assert_allclose(transformed.scores[::-1], result.scores, atol=1e-6)


@pytest.mark.parametrize("gamma", [0, -1, np.inf, np.nan])
def test_invalid_gamma_raises(gamma):
    with pytest.raises(ValueError, match="gamma"):
        fuzzy_scores(*TOY_S, gamma=gamma)
