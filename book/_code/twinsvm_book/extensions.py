"""Two studies that go beyond the papers: balls weighted by size, and the choice of universum.

Each is designed on every other dataset of its paper, and reported on the rest, under the "fair"
protocol.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.neighbors import KDTree

from twinsvm import IFUTSVMID, UTSVM
from twinsvm.experiments.cells import Cell
from twinsvm.experiments.models import MODELS, Model
from twinsvm.experiments.studies import get_results, plan
from twinsvm.universum import average_pairs
from twinsvm.utils.arrays import Floats, Mask

N_NEIGHBORS = 20
OVERSAMPLING_FACTOR = 4


def average_neighbours(X: Floats, minority: Mask, count: int, rng: np.random.Generator) -> Floats:
    """Return midpoints of a random minority sample and one of its nearest majority samples."""
    X_minority, X_majority = X[minority], X[~minority]
    n_neighbors = min(N_NEIGHBORS, len(X_majority))
    nearest = KDTree(X_majority).query(X_minority, n_neighbors, return_distance=False)
    minority_indices = rng.integers(len(X_minority), size=count)
    majority_indices = nearest[minority_indices, rng.integers(n_neighbors, size=count)]
    return (X_minority[minority_indices] + X_majority[majority_indices]) / 2


def screen_midpoints(X: Floats, minority: Mask, count: int, rng: np.random.Generator) -> Floats:
    """Return the `count` random midpoints that are most nearly equidistant from the classes."""
    candidates = average_pairs(X, minority, OVERSAMPLING_FACTOR * count, rng)
    distances = [KDTree(X[mask]).query(candidates)[0][:, 0] for mask in (minority, ~minority)]
    asymmetry = np.arctan2(*distances) - np.pi / 4
    # Many midpoints are equidistant from both classes. Round, so that they tie exactly.
    return candidates[np.sort(np.abs(asymmetry).round(9).argsort(stable=True)[:count])]


class NeighbourUTSVM(UTSVM):
    draw_universum = staticmethod(average_neighbours)


class ScreenedUTSVM(UTSVM):
    draw_universum = staticmethod(screen_midpoints)


class NeighbourIFUTSVMID(IFUTSVMID):
    draw_universum = staticmethod(average_neighbours)


class ScreenedIFUTSVMID(IFUTSVMID):
    draw_universum = staticmethod(screen_midpoints)


def _make_universum_variants(name: str, neighbours: type, screened: type) -> list[Model]:
    model = MODELS[name]
    no_universum = model.variant(f"{name} (none)", C_universum=0.0)
    if len(model.grids["fair"]["C_universum"]) > 1:  # keep the grid size by searching more C
        no_universum = replace(
            no_universum,
            grids={"fair": {**no_universum.grids["fair"], **MODELS["TSVM"].grids["fair"]}},
        )
    return [
        replace(model, name=f"{name} (neighbours)", estimator=neighbours),
        replace(model, name=f"{name} (screened)", estimator=screened),
        no_universum,
    ]


WEIGHTED = replace(
    MODELS["GBTSVM"].variant(
        "Weighted GBTSVM", ball_weight="size", purity=0.8, min_balls="sqrt", min_ball_size=1
    ),
    grids={"fair": {"C": (0.03, 0.1, 0.3), "ridge": (0.1, 1.0)}},
)
_DESIGN_VARIANTS = [
    WEIGHTED.variant("purity 0.7", purity=0.7),
    WEIGHTED.variant("purity 0.9", purity=0.9),
    WEIGHTED.variant("no minimum of balls", min_balls=2),
    WEIGHTED.variant("single points dropped", min_ball_size=2),
    WEIGHTED.variant("rule without norms", normalize=False),
    WEIGHTED.variant("classes balanced", class_weight="balanced"),
    replace(WEIGHTED, name="grid of LS-GBTSVM", grids=MODELS["LS-GBTSVM"].grids),
]
_CONTROLS = [
    WEIGHTED.variant("Equal votes", ball_weight="uniform"),
    WEIGHTED.variant("No balls", min_balls=10**9),
]
_UNIVERSUM_VARIANTS = [
    *_make_universum_variants("UTSVM", NeighbourUTSVM, ScreenedUTSVM),
    *_make_universum_variants("IFUTSVM-ID", NeighbourIFUTSVMID, ScreenedIFUTSVMID),
]
_SVCS = ("SVC", "SVC (class-weighted)")
_P2_MODELS = ("UTSVM", "IFUTSVM-ID", "SVC (class-weighted)")


class Stage(NamedTuple):
    """New `models` and the study's `baselines`, on one half of its datasets."""

    study: str
    held_out: bool
    noise: tuple[int, ...]
    models: Sequence[Model]
    baselines: Sequence[str]

    def list_datasets(self) -> list[str]:
        """List every second dataset in order of name, from index 1 if `held_out` and else 0."""
        names = {cell.dataset for cell in plan(self.study, "fair", models="SVC", noise=0)}
        return sorted(names)[self.held_out :: 2]

    def get_selection(self) -> dict[str, Any]:
        filters = {"study": self.study, "protocol": "fair", "kernel": "rbf"}
        return filters | {"datasets": self.list_datasets(), "noise": self.noise}


# The key is also the name of the stage's result table.
STAGES = {
    "weighted_design": Stage("gbtsvm", False, (20,), [WEIGHTED, *_DESIGN_VARIANTS], _SVCS),
    "weighted_report": Stage(
        "gbtsvm", True, (0, 10, 20), [WEIGHTED, *_CONTROLS], ("GBTSVM", "TSVM", *_SVCS)
    ),
    "universum_design": Stage("ifutsvm", False, (0,), _UNIVERSUM_VARIANTS, _P2_MODELS),
    "universum_report": Stage("ifutsvm", True, (0,), _UNIVERSUM_VARIANTS, _P2_MODELS),
}


def plan_stage_cells(name: str) -> list[Cell]:
    """List the cells of the stage's new models."""
    return plan(**STAGES[name].get_selection(), models=STAGES[name].models, table=name)


def get_stage_results(name: str, **run_options: Any) -> pd.DataFrame:
    """Return the rows of the stage's new models, then the stored rows of its baselines.

    `run_options` are passed to `get_results` for the new models, and can recompute them.
    """
    stage = STAGES[name]
    selection = stage.get_selection()
    model_rows = get_results(**selection, models=stage.models, table=name, **run_options)
    baseline_rows = get_results(**selection, models=stage.baselines)
    return pd.concat([model_rows, baseline_rows], ignore_index=True)
