"""The authors' best case under `fair`: their models and the baselines with larger grids."""

from dataclasses import replace

import numpy as np

from twinsvm import IFUTSVMID
from twinsvm.experiments import MODELS, Cell, plan
from twinsvm.experiments.models import Grid
from twinsvm.extend import Classes, Task
from twinsvm.utils.arrays import Ints

TABLE = "best_case"
FULL_BASIS = "IFUTSVM-ID (full basis)"


def _make_cost_grid(min_cost: float, max_cost: float) -> list[float]:
    return [float(f"{cost:.3g}") for cost in np.geomspace(min_cost, max_cost, 36)]


# Each grid has 36 points, and the Gaussian kernel crosses it with four values of gamma.
GRIDS: dict[str, dict[str, Grid]] = {
    "GBTSVM": {
        "fair": {
            "C": (0.1, 1.0),
            "ridge": (0.001, 0.05, 1.0),
            "purity": (0.8, 0.9, 1.0),
            "min_ball_size": (1, 2),
        }
    },
    "TSVM": {
        "fair": {"C": (0.01, 0.1, 0.3, 1.0, 3.0, 10.0), "ridge": (0.001, 0.01, 0.05, 0.3, 1.0, 3.0)}
    },
    "SVM": {
        "fair": {"C": _make_cost_grid(0.1, 300)},
        "fair linear": {"C": _make_cost_grid(0.001, 100)},
    },
}


class FullBasis(IFUTSVMID):
    """Every training row is in the kernel's basis, as P2 prints it (E12)."""

    def points(self, task: Task, basis: Ints | None = None) -> Classes:
        return super().points(task)


def plan_best_case_cells() -> list[Cell]:
    """List the cells. `FullBasis` keeps the usual grid, so its baselines are in `ifutsvm_fair`."""
    tuned = [replace(MODELS[name], grids=grids) for name, grids in GRIDS.items()]
    full_basis = replace(MODELS["IFUTSVM-ID"], name=FULL_BASIS, estimator=FullBasis)
    return [
        *plan("gbtsvm", "fair", models=tuned, table=TABLE),
        *plan("ifutsvm", "fair", models=full_basis, table=TABLE),
    ]
