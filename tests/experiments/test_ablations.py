"""The ablated models solve the modified problems, and their stored rows are current."""

import random

import numpy as np
import pandas as pd
import pytest
from experiments.test_stored_results import find_unstored_keys
from primal import build_primal_problems, compute_suboptimality, get_planes
from samples import make_blobs_dataset, parametrize_kernels

from twinsvm import GBTSVM, IFUTSVMID, TSVM
from twinsvm.experiments import load_results, store
from twinsvm.experiments.cells import KEY
from twinsvm.experiments.fitting import compute_rows
from twinsvm_book import ablations
from twinsvm_book.ablations import (
    CHANGES,
    TABLE,
    make_variant,
    pair_with_controls,
    plan_ablation_cells,
)

SETTINGS = {"C": 1.0, "ridge": 0.1, "gamma": 0.3}


def solves_modified_problem(model, parent, X, y, modify):
    """Return whether the planes are optimal for `parent`'s problems only after `modify`."""
    reference = parent(**model.get_params())
    reference.__dict__.update(vars(model.fit(X, y)))
    pairs = list(zip(build_primal_problems(reference, X, y), get_planes(model), strict=True))
    modified_excess = max(compute_suboptimality(modify(problem), u) for problem, u in pairs)
    return (
        modified_excess
        < 1e-5
        < 1e-3
        < max(compute_suboptimality(problem, u) for problem, u in pairs)
    )


@parametrize_kernels
def test_no_radii_uses_unit_margins(kernel):
    model = ablations.NoRadii(kernel=kernel, min_balls=8, **SETTINGS)
    assert solves_modified_problem(
        model,
        GBTSVM,
        *make_blobs_dataset(),
        lambda problem: problem._replace(m=np.ones_like(problem.m)),
    )


@parametrize_kernels
def test_no_own_class_drops_proximal_term(kernel):
    model = ablations.NoOwnClass(kernel=kernel, min_balls=8, **SETTINGS)
    assert solves_modified_problem(
        model, GBTSVM, *make_blobs_dataset(), lambda problem: problem._replace(H=0 * problem.H)
    )


@parametrize_kernels
def test_no_scores_uses_uniform_costs(kernel):
    model = ablations.CHANGES["no scores"]["estimator"](kernel=kernel, C_universum=1.0, **SETTINGS)
    assert solves_modified_problem(
        model,
        IFUTSVMID,
        *make_blobs_dataset(),
        lambda problem: problem._replace(c=np.ones_like(problem.c)),
    )


def test_no_undersampling_uses_every_majority_sample():
    X, y = make_blobs_dataset()
    model = ablations.NoUndersampling().fit(X, y)
    assert model.majority_sample_.tolist() == np.flatnonzero(y == 1).tolist()
    assert len(model.landmarks_) == len(X)


@parametrize_kernels
def test_removing_all_components_equals_tsvm(kernel):
    X, y = make_blobs_dataset()
    spec = make_variant("IFUTSVM-ID", "none of the three")
    assert all("C_universum" not in grid for grid in spec.grids.values())
    model = spec.estimator(**{**spec.settings, **SETTINGS}, kernel=kernel).fit(X, y)
    expected = TSVM(kernel=kernel, **SETTINGS).fit(X, y).plane_values(X)
    np.testing.assert_allclose(model.plane_values(X), expected, atol=1e-3)


def make_two_split_rows():
    cell = dict.fromkeys(KEY, "x")
    scores = [("A", 0, 80), ("A: less", 1, 75), ("A", 1, 70), ("A: less", 0, 78)]
    return pd.DataFrame(
        cell | {"model": model, "split": split, "accuracy": score, "balanced_accuracy": score / 2}
        for model, split, score in scores
    )


def test_row_is_paired_with_control_on_same_split():
    rows = pair_with_controls(make_two_split_rows())
    assert rows["change"].tolist() == ["none", "less", "none", "less"]
    assert rows["accuracy_gain"].tolist() == [0, 5, 0, -2]
    assert rows["balanced_accuracy_gain"].tolist() == [0, 2.5, 0, -1]


def test_missing_control_row_raises():
    with pytest.raises(ValueError, match="1 rows have no control row"):
        pair_with_controls(make_two_split_rows()[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["radii"], "Unknown ablation 'radii'.*balls"), (["released", "pima"], "do not use pima")],
)
def test_invalid_selection_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_ablation_cells(*arguments)


@pytest.fixture(scope="module")
def cells():
    return plan_ablation_cells()


@pytest.fixture(scope="module")
def stored():
    return store.read_rows(store.STORED, TABLE)


def test_stored_rows_match_planned_cells(cells, stored):
    assert find_unstored_keys(cells)[:5] == []
    assert len(stored) == len(cells)


@pytest.mark.parametrize("change", CHANGES)
def test_row_that_differs_from_control_is_reproduced(cells, stored, change):
    def get_correct_counts(row):
        return np.array([int(row["tp"]), int(row["tn"])])

    def differs_from_control(cell):
        control = stored[*cell.key[:-1], cell.model.partition(": ")[0]]
        return np.abs(get_correct_counts(stored[cell.key]) - get_correct_counts(control)).sum() > 2

    candidates = [
        cell for cell in cells if cell.model.endswith(f": {change}") and differs_from_control(cell)
    ]
    random.Random(change).shuffle(candidates)
    cell = min(candidates, key=lambda cell: (cell.protocol == "paper", len(cell.data.y) // 300))
    # Floating-point differences between CPUs may change one prediction.
    assert (
        np.abs(
            get_correct_counts(compute_rows([cell])[0]) - get_correct_counts(stored[cell.key])
        ).sum()
        <= 1
    ), cell.key


def test_control_rows_equal_main_study_rows():
    shared_rows = load_results(TABLE).merge(load_results(), on=[*KEY, "fingerprint"])
    assert len(shared_rows) > 1000
    assert (shared_rows["accuracy_x"] == shared_rows["accuracy_y"]).all()
