"""The stored results are complete, and equal to what the current code computes."""

import json
import random
from collections import defaultdict
from dataclasses import replace

import pandas as pd
import pytest
from planned_cells import get_main_cells, get_side_cells
from sklearn.model_selection import ParameterGrid

from twinsvm.experiments import MODELS, Cell, fitting, store
from twinsvm.experiments.protocols import TABLES
from twinsvm.experiments.provenance import ALGORITHM_VERSIONS, get_package
from twinsvm.experiments.runner import find_pending_cells
from twinsvm.experiments.studies import BALANCED_TABLE
from twinsvm_book.ablations import NoRadii

# A group is sampled from its small datasets, or else from its smallest one up to MAX_ROWS.
SMALL_ROWS, MAX_ROWS = 270, 700
MAX_CANDIDATES = 121
# On another processor, rounding can change one prediction in the test set or in a fold.
COUNT_TOLERANCE, CV_SCORE_TOLERANCE = 1, 1.5
# The book's estimators differ little from their parents, so they need more cells per group.
BOOK_SAMPLE_SIZE = 16
MAIN_TABLES = {*TABLES, BALANCED_TABLE}
UNSTORED_CLASSES = {model.estimator.__name__ for model in MODELS.values() if not model.studies}
STORED_CLASSES = sorted(
    {*ALGORITHM_VERSIONS, *(model.estimator.__name__ for model in MODELS.values())}
    - {"Cell", "engine", "sklearn", *UNSTORED_CLASSES}
)


def find_differences(cell, stored, repeat_search=True):
    """List the mismatches of a refit at the stored parameters, and of a small search."""
    fixed_grid = {name: [value] for name, value in json.loads(stored["parameters"]).items()}
    (row,) = fitting.compute_rows([replace(cell, grid=fixed_grid)])
    if "error" in row:
        return [row["error"]]
    mismatches = []
    if sum(abs(row[count] - int(stored[count])) for count in ("tp", "tn")) > COUNT_TOLERANCE:
        mismatches.append(f"{cell.key}: accuracy {row['accuracy']}, stored {stored['accuracy']}")
    if repeat_search and 1 < len(ParameterGrid(dict(cell.grid))) <= MAX_CANDIDATES:
        # With one finalist, the slow solver has no effect on cv_score.
        search_cell = cell if cell.n_finalists > 1 else replace(cell, refit_settings={})
        (row,) = fitting.compute_rows([search_cell])
        if "error" in row:
            return [*mismatches, row["error"]]
        if abs(float(row["cv_score"]) - float(stored["cv_score"])) > CV_SCORE_TOLERANCE:
            mismatches.append(f"{cell.key}: cv_score {row['cv_score']}, not {stored['cv_score']}")
    return mismatches


def find_unstored_keys(cells):
    """List the keys of the cells that a run in the stored directory would compute."""
    return [cell.key for cell in find_pending_cells(cells, store.find_rows(cells, store.STORED))]


def is_informative_row(row):
    """Exclude constant predictions, and kernels so narrow that rounding decides the prediction."""
    predicts_both = int(row["tp"]) + int(row["fp"]) and int(row["tn"]) + int(row["fn"])
    return bool(predicts_both) and json.loads(row["parameters"]).get("gamma", 0) <= 0.5


def get_class(cell):
    """Return the cell's own class if it is a subclass of `Cell`, and otherwise its estimator's."""
    return cell.estimator if type(cell) is Cell else type(cell)


def find_first_difference(samples):
    return next((text for sample in samples for text in find_differences(*sample)), None)


@pytest.fixture(scope="module")
def stored_rows():
    cells = get_main_cells() + get_side_cells()
    return dict(zip(cells, store.find_rows(cells, store.STORED), strict=True))


@pytest.fixture(scope="module")
def samples(stored_rows):
    """Arguments for `find_differences` by class name, from every table, kernel and scaler."""
    groups = defaultdict(list)
    for cell in stored_rows:
        if len(cell.data.y) <= MAX_ROWS:
            model = cell.model if cell.table in MAIN_TABLES else cell.estimator
            options = cell.kernel, cell.scaler, cell.settings.get("n_landmarks")
            groups[get_class(cell), cell.table, model, options].append(cell)
    samples, searches = defaultdict(list), set()
    for (cls, *_), cells in groups.items():
        random.Random(cells[0].model).shuffle(cells)
        cells.sort(key=lambda cell: not is_informative_row(stored_rows[cell]))
        cells.sort(key=lambda cell: max(len(cell.data.y), SMALL_ROWS))
        count = BOOK_SAMPLE_SIZE if get_package(cells[0].estimator) == "twinsvm_book" else 1
        for cell in cells[:count]:
            search = cls, cell.protocol, cell.kernel, cell.oversample, cell.n_finalists
            is_new_search = cell.table in MAIN_TABLES and search not in searches
            searches.add(search)
            repeat_search = is_new_search or type(cell) is not Cell
            samples[cls.__name__].append((cell, stored_rows[cell], repeat_search))
    return samples


def test_every_cell_is_stored_with_current_fingerprint():
    assert find_unstored_keys(get_main_cells() + get_side_cells())[:5] == []


def test_tables_contain_only_planned_cells(stored_rows):
    paths = list(store.STORED.glob("*.csv"))
    assert {cell.table for cell in stored_rows} == {path.stem for path in paths}
    assert sum(len(path.read_bytes().splitlines()) - 1 for path in paths) == len(stored_rows)


def test_every_stored_class_is_versioned_and_sampled(stored_rows, samples):
    assert {get_class(cell).__name__ for cell in stored_rows} == set(samples) == {*STORED_CLASSES}


def test_rows_with_equal_fingerprints_have_equal_scores(stored_rows):
    rows = pd.DataFrame(list(stored_rows.values()))
    duplicates = rows[rows["fingerprint"].duplicated(keep=False)].groupby("fingerprint")
    assert duplicates.ngroups > 1000
    assert duplicates[["tp", "tn", "parameters"]].nunique().max(axis=None) == 1


@pytest.mark.parametrize("name", STORED_CLASSES)
def test_recomputed_sample_matches_stored_rows(samples, name):
    assert find_first_difference(samples[name]) is None, (
        "The algorithm changed. Raise its entry in ALGORITHM_VERSIONS and recompute the tables."
    )


@pytest.mark.parametrize("name", STORED_CLASSES)
def test_sample_detects_changed_split(samples, monkeypatch, name):
    monkeypatch.setattr(fitting, "compute_train_size", lambda n_rows: int(0.6 * n_rows))
    refits = [(cell, row, False) for cell, row, _ in samples[name]]
    assert "accuracy" in find_first_difference(refits)


def test_sample_detects_removal_of_each_book_class_override(samples, monkeypatch):
    classes = {get_class(cell) for group in samples.values() for cell, *_ in group}
    for cls in (cls for cls in classes if get_package(cls) == "twinsvm_book"):
        with monkeypatch.context() as patch:
            for name in [name for name in vars(cls) if not name.startswith("_")]:
                patch.delattr(cls, name)
            assert find_first_difference(samples[cls.__name__]), cls


def test_sample_detects_changed_model(samples):
    mutated = [(replace(cell, estimator=NoRadii), row, False) for cell, row, _ in samples["GBTSVM"]]
    assert "accuracy" in find_first_difference(mutated)


def test_refit_and_search_each_detect_missing_scaler(stored_rows):
    key = ("gbtsvm", "fair", "heart-statlog", "", "rbf", "0", "0", "GBTSVM")
    cell = next(cell for cell in get_main_cells() if cell.key == key)
    assert find_differences(cell, stored_rows[cell]) == []
    assert len(find_differences(replace(cell, scaler=None), stored_rows[cell])) == 2
