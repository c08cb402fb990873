"""Intermediate cells that explain the gap between printed and reproduced scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from twinsvm.experiments import Cell, plan
from twinsvm.experiments.cells import Folds
from twinsvm.experiments.data import TrainTest

TABLE = "gaps"
P1_MODELS = ("SVM", "TSVM", "GBTSVM", "LS-GBTSVM")
P2_MODELS = ("UTSVM", "RUTSVM-CIL", "IF-USVM", "IFW-LSTSVM", "CGFTSVM-ID", "IFUTSVM-ID")


class ChosenOnTestRows(Cell):
    """A cell with deliberate test set leakage: it selects its parameters by test accuracy."""

    def make_folds(self, rows: TrainTest) -> Folds:
        X, y = np.vstack([rows.X, rows.X_test]), np.concatenate([rows.y, rows.y_test])
        train, test = np.split(np.arange(len(y)), [len(rows.y)])
        return Folds(X, y, [(train, test)])


def _generate_variants(replayed: Cell, tuned: Cell) -> Iterator[tuple[str, Cell]]:
    is_p1 = tuned.study == "gbtsvm"
    if tuned.kernel == "rbf":
        sigma = round((2 * replayed.grid["gamma"][0]) ** -0.5, 9)
        yield "sigma as gamma", replace(replayed, grid={**replayed.grid, "gamma": [sigma]})
        yield "width tuned", replace(tuned, grid={**replayed.grid, "gamma": tuned.grid["gamma"]})
        if is_p1 and tuned.model == "SVM":
            yield "unscaled", replace(tuned, scaler=None)
    if is_p1:
        one_fold = replace(tuned, n_folds=1, n_validation_folds=1)
        yield "chosen on test rows", ChosenOnTestRows(**vars(one_fold))


def plan_gap_cells() -> list[Cell]:
    """List each noise-free case, under its first printed name, as "{model}: {change}"."""
    cells = []
    for study, models in {"gbtsvm": P1_MODELS, "ifutsvm": P2_MODELS}.items():
        replays = plan(study, "replay", models=models, noise=0, table=TABLE)
        first_replays = {
            (cell.dataset, cell.kernel, cell.model): cell for cell in reversed(replays)
        }
        for tuned in plan(study, "paper", models=models, noise=0, table=TABLE):
            for change, cell in _generate_variants(
                first_replays[tuned.dataset, tuned.kernel, tuned.model], tuned
            ):
                cells.append(replace(cell, model=f"{cell.model}: {change}"))
    return cells
