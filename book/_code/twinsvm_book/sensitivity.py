"""The papers' sensitivity figures and ball counts: a row for each point of a sweep."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from sklearn.model_selection import ParameterGrid

from twinsvm.experiments.cells import Cell
from twinsvm.experiments.models import COSTS, Grid, compute_gammas
from twinsvm.experiments.selection import select_names
from twinsvm.experiments.studies import plan

_PURITIES = (1.0, 0.97, 0.94, 0.91, 0.88, 0.85, 0.82, 0.79)
_NUM_VALUES = (2, 3, 4, 5)


class Sweep(NamedTuple):
    """Noise-free cells of a protocol, with their parameters fixed at each point of `axes`."""

    study: str
    protocol: str
    kernel: str
    models: str
    datasets: str
    axes: Grid

    def generate_cells(self, name: str) -> Iterator[Cell]:
        cells = plan(
            self.study,
            self.protocol,
            datasets=self.datasets,
            models=self.models,
            kernel=self.kernel,
            noise=0,
            table=f"{self.study}_sensitivity",
        )
        # A dataset that is printed under several names keeps the cell of the first.
        unique_cells = {(cell.dataset, cell.model): cell for cell in reversed(cells)}
        for cell in reversed(unique_cells.values()):
            for index, point in enumerate(ParameterGrid(dict(self.axes))):
                grid = {**cell.grid, **{axis: [value] for axis, value in point.items()}}
                yield replace(cell, model=f"{cell.model}: {name}: {index}", grid=grid)


def _make_linear_sweep(datasets: str, **axes: Any) -> Sweep:
    return Sweep("gbtsvm", "paper", "linear", "GBTSVM, LS-GBTSVM", datasets, axes)


SWEEPS = {
    "ball counts": _make_linear_sweep(
        "checkerboard_Data, chess_krvkp, mammographic, spambase, tic_tac_toe", purity=_PURITIES[:-1]
    ),
    # `num` counts balls in P1's text, and the points of a ball in its code (E7).
    "fewest balls": _make_linear_sweep("aus, heart-stat", purity=_PURITIES, min_balls=_NUM_VALUES),
    "smallest ball": _make_linear_sweep(
        "aus, heart-stat", purity=_PURITIES, min_ball_size=_NUM_VALUES
    ),
    "width": Sweep(
        "gbtsvm",
        "paper",
        "rbf",
        "GBTSVM",
        "crossplane130, heart-stat, mammographic, mushroom",
        {"purity": _PURITIES, "gamma": compute_gammas(), "C": [1.0]},
    ),
    "costs": _make_linear_sweep(
        "checkerboard_Data, yeast-0-2-5-6_vs_3-7-8-9", C=[(d2, d1) for d1 in COSTS for d2 in COSTS]
    ),
    "cost and tube": Sweep(
        "ifutsvm",
        "replay",
        "rbf",
        "IFUTSVM-ID",
        "abalone9-18, aus, brwisconsin, ecoli-0-1_vs_5",
        {"C": COSTS, "epsilon": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)},
    ),
}


def plan_sweep_cells(sweeps: Any = None) -> list[Cell]:
    """List the cells of the named `sweeps`, which is parsed as in `plan`."""
    return [
        cell
        for name in select_names(sweeps, SWEEPS, "sweep")
        for cell in SWEEPS[name].generate_cells(name)
    ]


def parse_sweep_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `sweep`, and a column for each parameter, to the `rows` of a sweep table."""
    name_parts = rows["model"].str.split(": ", expand=True)
    parameters = pd.DataFrame(map(json.loads, rows["parameters"]))
    return rows.assign(model=name_parts[0], sweep=name_parts[1]).join(parameters)


def pivot_sweep(
    rows: pd.DataFrame, index: str, columns: str, metric: str = "accuracy"
) -> dict[str, pd.DataFrame]:
    """Tabulate `metric` over the parameters `index` and `columns`, for each dataset and model."""
    return {
        f"{dataset}, {model}": group.pivot(index=index, columns=columns, values=metric)
        for (model, dataset), group in rows.groupby(["model", "dataset"])
    }
