"""Granular balls: closed-form cases, and invariants of any partition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import deterministic_settings, lattice_datasets, make_blobs_dataset
from scipy.spatial.distance import cdist

from twinsvm.balls import granular_balls, splitting_rounds


def tabulate_balls(balls):
    """Return (centre, radius, label, size) for each one-dimensional ball, sorted by centre."""
    return np.array(sorted(zip(balls.centers[:, 0], *balls[1:4], strict=True)))


def make_column(*values):
    return np.array(values, dtype=float)[:, None]


def test_two_clusters_give_expected_balls():
    balls = granular_balls(make_column(0, 1, 5, 20, 22), ["b", "b", "b", "a", "a"])
    np.testing.assert_allclose(tabulate_balls(balls), [[2, 2, 1, 3], [21, 1, 0, 2]])


def test_sample_weight_determines_center_radius_label_and_purity():
    X, y = make_column(0, 4, 4, 50, 99), [0, 1, 1, 1, 1]
    balls = granular_balls(X, y, purity=0.75, sample_weight=[6, 1, 1, 1, 0])
    np.testing.assert_allclose(tabulate_balls(balls), [[1, 1.5, 0, 3], [50, 0, 1, 1]])
    assert sorted(zip(balls.weights, balls.purities, strict=True)) == [(1, 1), (8, 0.75)]


@pytest.mark.parametrize("purity", [1, 0.8])
def test_ball_statistics_match_members_and_meet_purity(purity):
    X, y = make_blobs_dataset((40, 60), separation=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    # A one-hot column of 1e-9 per sample identifies each centre's members at negligible distance.
    X_tagged = np.hstack([X, 1e-9 * np.eye(len(y))])
    balls = granular_balls(X_tagged, y, purity=purity, sample_weight=weights)
    members = balls.centers[:, 3:] > 1e-13
    assert (members.sum(axis=0) == 1).all()
    for mask, center, radius, label, size, weight, ball_purity in zip(members, *balls, strict=True):
        member_weights = weights[mask]
        assert (size, weight) == pytest.approx((mask.sum(), member_weights.sum()))
        assert center[:3] == pytest.approx(np.average(X[mask], 0, member_weights))
        assert radius == pytest.approx(
            np.average(cdist(X[mask], [center[:3]])[:, 0], 0, member_weights)
        )
        assert (
            purity <= ball_purity == pytest.approx(np.average(y[mask] == label, 0, member_weights))
        )


def test_split_is_fixed_point_of_two_means():
    X, y = make_blobs_dataset((40, 60), separation=3)
    balls = granular_balls(X, y, purity=0.5)
    nearest = cdist(X, balls.centers).argmin(axis=1)
    np.testing.assert_allclose(balls.centers, [X[nearest == k].mean(axis=0) for k in (0, 1)])


@deterministic_settings
@given(lattice_datasets(), st.sampled_from([0.5, 0.75, 1]), st.integers(1, 20))
def test_any_dataset_gives_min_balls_and_both_classes(dataset, purity, min_balls):
    X, y = dataset
    balls = granular_balls(X, y, purity=purity, min_balls=min_balls)
    assert set(balls.labels) == {0, 1}
    assert len(balls.radii) >= min(min_balls, len(np.unique(X, axis=0)))
    if purity == 1:  # with purity < 1, a split forced by min_balls may give a less pure child
        assert not balls.radii[balls.purities < 1].any()
    swapped = granular_balls(X, 1 - y, purity=purity, min_balls=min_balls)
    np.testing.assert_equal(tuple(swapped._replace(labels=1 - swapped.labels)), tuple(balls))


def test_large_dataset_is_partitioned_exactly():
    X, y = make_blobs_dataset((6000, 14_000), n_features=40, separation=4)
    balls = granular_balls(X, y)
    assert (balls.purities == 1).all()
    for label in (0, 1):
        has_label = balls.labels == label
        np.testing.assert_allclose(
            balls.sizes[has_label] @ balls.centers[has_label], X[y == label].sum(axis=0)
        )


def test_single_distinct_sample_among_duplicates_gets_separate_ball():
    is_distinct = np.arange(5000) == 1
    np.testing.assert_allclose(
        tabulate_balls(granular_balls(make_column(*is_distinct), is_distinct)),
        [[0, 0, 0, 4999], [1, 0, 1, 1]],
    )


def test_duplicate_points_are_not_split_and_tie_takes_minority_label():
    balls = granular_balls(make_column(0, 0, 9, 9), [0, 1, 1, 1])
    np.testing.assert_allclose(tabulate_balls(balls), [[0, 0, 0, 2], [9, 0, 1, 2]])


def test_ball_at_purity_threshold_is_not_split():
    X, y = make_column(*np.linspace(0, 1, 40), 99), np.isin(np.arange(41), [5, 20, 30, 40])
    assert sorted(granular_balls(X, y, purity=0.925).sizes) == [1, 40]
    assert granular_balls(X, y, purity=0.926).sizes.max() < 40


def test_small_balls_are_dropped_unless_class_becomes_empty():
    X = make_column(0, 1, 2, 30, 100, 101)
    dropped = granular_balls(X, [0, 0, 0, 1, 1, 1], min_ball_size=2)
    np.testing.assert_allclose(tabulate_balls(dropped)[:, 0], [1, 100.5])
    kept = granular_balls(X, [0, 0, 0, 1, 0, 0], min_ball_size=2)
    np.testing.assert_allclose(tabulate_balls(kept)[:, 0], [1, 30, 100.5])


def test_min_balls_auto_limits_radius_to_tenth_of_data_radius():
    X, y = make_blobs_dataset((300, 300), n_features=2, separation=9)
    data_radius = np.linalg.norm(X - X.mean(axis=0), axis=1).mean()
    assert data_radius / 20 < granular_balls(X, y, min_balls="auto").radii.max() <= data_radius / 10


def test_min_balls_sqrt_gives_eight_times_sqrt_n_samples():
    assert (
        len(granular_balls(*make_blobs_dataset((200, 200), separation=9), min_balls="sqrt").radii)
        == 160
    )


def test_splitting_rounds_run_from_one_ball_to_final_partition():
    X, y = make_blobs_dataset()
    rounds = list(splitting_rounds(X, y))
    assert rounds[0].sizes.tolist() == [len(y)]
    for before, after in zip(rounds, rounds[1:], strict=False):
        assert len(after.sizes) == len(before.sizes) + np.count_nonzero(before.purities < 1)
    np.testing.assert_equal(tuple(rounds[-1]), tuple(granular_balls(X, y)))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": [0, 1, 2]}, "exactly two classes; got 3"),
        ({"sample_weight": [0, 1, 1]}, "got 1"),
        ({"X": make_column(0, np.nan, 1)}, "NaN"),
        ({"X": make_column(0, 1e200, 1)}, "X contains a value of magnitude"),
        ({"purity": 95}, "'purity' parameter of granular_balls"),
    ],
)
def test_invalid_input_raises(overrides, message):
    with pytest.raises(ValueError, match=message):
        granular_balls(**{"X": make_column(0, 1, 2), "y": [0, 1, 1]} | overrides)
