"""Convergence at the ill-conditioned end of the papers' grids: large C and gamma, small ridge."""

from dataclasses import replace

import pytest
from sklearn.preprocessing import scale

from twinsvm import UTSVM
from twinsvm.datasets import load
from twinsvm.experiments import plan
from twinsvm.experiments.fitting import compute_rows


@pytest.mark.parametrize(
    ("name", "gamma"), [("yeast5", 0.5), ("yeast-2_vs_4", 2), ("abalone9-18", 32), ("ecoli2", 128)]
)
@pytest.mark.parametrize("universum_cost", [1e4, 1e5])
def test_utsvm_converges_at_large_cost_and_small_ridge(name, gamma, universum_cost):
    X, y = load(name)
    model = UTSVM(C=1e5, C_universum=universum_cost, ridge=1e-5, gamma=gamma, n_landmarks=96)
    assert model.fit(scale(X), y).duality_gap_.max() <= 1e-6


def test_gbsvm_converges_with_large_feature_space_radii():
    (cell,) = plan(
        "gbtsvm", "paper", datasets="vehicle1", models="GBSVM (exact)", kernel="rbf", noise=0
    )
    (row,) = compute_rows([replace(cell, grid={**cell.grid, "C": [1e5]})])
    assert float(row["search_gap"]) <= 1e-6
