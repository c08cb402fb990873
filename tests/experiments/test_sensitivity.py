"""The stored sweeps are complete, agree with the main study, and are reproduced."""

import random

import pytest
from experiments.test_stored_results import find_differences, find_unstored_keys, is_informative_row

from twinsvm.experiments import load_results, store
from twinsvm_book.sensitivity import SWEEPS, parse_sweep_rows, plan_sweep_cells


def test_stored_rows_match_planned_cells():
    cells = plan_sweep_cells()
    assert not find_unstored_keys(cells)
    assert len(load_results(["gbtsvm_sensitivity", "ifutsvm_sensitivity"])) == len(cells)


@pytest.mark.parametrize("name", SWEEPS)
def test_sampled_row_is_reproduced(name):
    cells = [cell for cell in plan_sweep_cells(name) if len(cell.data.y) <= 700]
    random.Random(name).shuffle(cells)
    stored = store.read_rows(store.STORED, cells[0].table)
    cell = next(cell for cell in cells if is_informative_row(stored[cell.key]))
    assert find_differences(cell, stored[cell.key]) == [], cell.key


def test_purity_one_equals_main_study():
    sweep_rows = parse_sweep_rows(load_results("gbtsvm_sensitivity")).query(
        "sweep == 'ball counts' and purity == 1"
    )
    study_rows = load_results("gbtsvm_paper").query("kernel == 'linear' and noise_pct == 0")
    shared_rows = sweep_rows.merge(study_rows, on=["dataset", "model"])
    assert len(shared_rows) == 10
    assert shared_rows.accuracy_x.tolist() == shared_rows.accuracy_y.tolist()
    assert shared_rows.n_balls_x.tolist() == shared_rows.n_balls_y.tolist()


def test_unknown_sweep_error_lists_valid_names():
    with pytest.raises(ValueError, match=r"Unknown sweep 'purity'.*ball counts"):
        plan_sweep_cells("purity")
