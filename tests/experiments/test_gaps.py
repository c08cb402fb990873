"""The intermediate cells apply the change that they name, and their stored rows are current."""

import json

import pytest
from experiments.test_stored_results import find_differences, find_unstored_keys
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from twinsvm.experiments import store
from twinsvm.experiments.fitting import compute_rows, split_rows
from twinsvm.experiments.models import COSTS
from twinsvm.experiments.published import load_published
from twinsvm_book.gaps import TABLE, plan_gap_cells


@pytest.fixture(scope="module")
def cells():
    return plan_gap_cells()


def find_cell(cells, model, kernel="rbf"):
    return next(
        cell for cell in cells if (cell.dataset, cell.model, cell.kernel) == ("wpbc", model, kernel)
    )


def test_stored_rows_are_complete_and_reproduced(cells):
    stored = store.read_rows(store.STORED, TABLE)
    assert not find_unstored_keys(cells)
    assert len(stored) == len(cells)
    for model in ("TSVM: sigma as gamma", "TSVM: width tuned", "SVM: unscaled"):
        cell = find_cell(cells, model)
        assert find_differences(cell, stored[cell.key]) == [], model


def test_selection_on_test_set_gives_best_test_score(cells):
    cell = find_cell(cells, "SVM: chosen on test rows")
    X, y, X_test, y_test = split_rows(cell)
    scaler = StandardScaler().fit(X)
    best_score = max(
        SVC(C=C, gamma=gamma).fit(scaler.transform(X), y).score(scaler.transform(X_test), y_test)
        for C in COSTS
        for gamma in cell.grid["gamma"]
    )
    (row,) = compute_rows([cell])
    assert float(row["accuracy"]) == pytest.approx(100 * best_score, abs=1e-3)


def test_printed_sigma_is_passed_as_gamma(cells):
    printed = load_published().query("table == 'S.IV' and dataset == 'wpbc' and noise_pct == 0")
    (row,) = compute_rows([find_cell(cells, "TSVM: sigma as gamma")])
    assert json.loads(row["parameters"])["gamma"] == printed.sigma[printed.model == "TSVM"].item()
