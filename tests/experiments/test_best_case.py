"""The best case enlarges the grids of the papers' models and their baselines equally."""

from sklearn.model_selection import ParameterGrid

from twinsvm import IFUTSVMID
from twinsvm.datasets import load
from twinsvm_book.best_case import FULL_BASIS, FullBasis, plan_best_case_cells


def test_baselines_have_equal_grid_sizes():
    cells = {(cell.model, cell.kernel): cell for cell in plan_best_case_cells()}
    grid_sizes = {key: len(ParameterGrid(dict(cell.grid))) for key, cell in cells.items()}
    assert grid_sizes == {
        **{(model, "linear"): 36 for model in ("GBTSVM", "TSVM", "SVM")},
        **{(model, "rbf"): 144 for model in ("GBTSVM", "TSVM", "SVM")},
        (FULL_BASIS, "rbf"): 24,
    }


def test_full_basis_contains_every_sample():
    X, y = load("glass4")
    assert len(FullBasis(n_landmarks=None).fit(X, y).landmarks_) == len(y)
    assert len(IFUTSVMID(n_landmarks=None).fit(X, y).landmarks_) == 2 * (y > 0).sum()
