"""The studies beyond the papers: their universum generators, grid sizes and stored rows."""

import numpy as np
import pytest
from experiments.test_stored_results import find_differences, find_unstored_keys, is_informative_row
from hypothesis import given
from samples import deterministic_settings, lattice_datasets, make_blobs_dataset
from scipy.spatial.distance import cdist
from sklearn.model_selection import ParameterGrid

from twinsvm import IFUTSVMID, UTSVM
from twinsvm.experiments import plan, store
from twinsvm.universum import average_pairs
from twinsvm_book import extensions
from twinsvm_book.extensions import (
    STAGES,
    average_neighbours,
    get_stage_results,
    plan_stage_cells,
    screen_midpoints,
)

each_stage = pytest.mark.parametrize("name", STAGES)


def make_rng():
    return np.random.default_rng([0, *b"universum"])


def test_average_neighbours_uses_exactly_the_twenty_nearest():
    X, y = make_blobs_dataset((3, 40))
    X_minority, X_majority = X[y == 0], X[y == 1]
    nearest = cdist(X_minority, X_majority).argsort(axis=1)[:, :20]
    expected = ((X_minority[:, None] + X_majority[nearest]) / 2).reshape(60, -1)
    matches = cdist(average_neighbours(X, y == 0, 1000, make_rng()), expected) == 0
    assert matches.any(axis=1).all()
    assert matches.any(axis=0).all()


def test_screening_selects_midpoints_between_classes():
    # The midpoints are -0.5, 3, 3.5 and 7, and the gap between the classes is from 1 to 5.
    X, minority = np.array([[-6.0], [1], [5], [13]]), np.array([True, True, False, False])
    candidates, selected = (
        average_pairs(X, minority, 400, make_rng()),
        screen_midpoints(X, minority, 100, make_rng()),
    )
    assert np.sum(selected == 3) == min(np.sum(candidates == 3), 100)
    assert set(selected.ravel()) <= {3, 3.5}


@pytest.mark.parametrize("generator", [average_neighbours, screen_midpoints])
@deterministic_settings
@given(table=lattice_datasets())
def test_generated_points_are_between_class_midpoints(generator, table):
    X, y = table
    points = generator(X, y == 1, 7, make_rng())
    midpoints = [(a + b) / 2 for a in X[y == 0] for b in X[y == 1]]
    assert len(points) == 7
    assert not cdist(points, midpoints).min(axis=1).any()


@pytest.mark.parametrize(
    ("Model", "generator"),
    [
        (UTSVM, average_pairs),
        (IFUTSVMID, average_pairs),
        (extensions.NeighbourUTSVM, average_neighbours),
        (extensions.NeighbourIFUTSVMID, average_neighbours),
        (extensions.ScreenedUTSVM, screen_midpoints),
        (extensions.ScreenedIFUTSVMID, screen_midpoints),
    ],
)
def test_model_uses_its_universum_generator(Model, generator):
    X, y = make_blobs_dataset((10, 50))
    np.testing.assert_array_equal(
        Model().fit(X, y).universum_, generator(X, y == 0, 40, make_rng())
    )


@pytest.mark.parametrize(("topic", "count"), [("weighted", 31), ("universum", 44)])
def test_design_and_report_datasets_are_disjoint(topic, count):
    design, report = (STAGES[f"{topic}_{stage}"].list_datasets() for stage in ("design", "report"))
    assert len({*design, *report}) == len(design) + len(report) == count
    assert design == sorted(design + report)[::2]


@each_stage
def test_models_and_baselines_have_equal_grid_sizes(name):
    baseline_cells = plan(**STAGES[name].get_selection(), models=STAGES[name].baselines)
    assert {
        len(ParameterGrid(dict(cell.grid))) for cell in plan_stage_cells(name) + baseline_cells
    } == {24}


@each_stage
def test_stored_rows_are_complete_and_reproduced(name):
    cells, stored = plan_stage_cells(name), store.read_rows(store.STORED, name)
    assert not find_unstored_keys(cells)
    assert len(stored) == len(cells)
    for model in STAGES[name].models:
        candidates = (
            cell for cell in cells if cell.model == model.name and len(cell.data.y) <= 310
        )
        cell = next(cell for cell in candidates if is_informative_row(stored[cell.key]))
        assert find_differences(cell, stored[cell.key]) == [], cell.key


@each_stage
def test_models_and_baselines_share_test_sets(name):
    rows, stage = get_stage_results(name), STAGES[name]
    splits = rows.assign(minority=rows.tp + rows.fn).groupby(["dataset", "noise_pct", "split"])
    assert (splits.size() == len(stage.models) + len(stage.baselines)).all()
    assert (splits.minority.nunique() == 1).all()
