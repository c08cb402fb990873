"""Ablations: the studies' cells with one change each, paired with the unchanged control."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from twinsvm import GBTSVM, IFUTSVMID
from twinsvm.baselines import RUTSVMCIL
from twinsvm.datasets import canonical_name
from twinsvm.experiments.cells import KEY, Cell
from twinsvm.experiments.models import MODELS, Model
from twinsvm.experiments.protocols import PROTOCOLS
from twinsvm.experiments.selection import as_list, select_names
from twinsvm.experiments.studies import plan
from twinsvm.extend import Classes, Plane, Rows, Task
from twinsvm.utils.arrays import Ints

TABLE = "ablations"


class NoRadii(GBTSVM):
    """TSVM on the centres of the balls."""

    def rows(self, task: Task) -> Classes:
        return Classes(*(replace(balls, radii=0.0) for balls in super().rows(task)))


class NoOwnClass(GBTSVM):
    """H = 0, as in the released LS-GBTSVM: the objective has no proximal term."""

    def planes(self, rows: Sequence[Rows]) -> tuple[Plane, Plane]:
        plus, minus = (
            plane._replace(near=plane.near.weighted(0.0)) for plane in super().planes(rows)
        )
        return plus, minus


class NoUndersampling(IFUTSVMID):
    """Every majority sample constrains the minority's plane and is in the kernel basis."""

    def majority_sample(self, task: Task) -> Ints:
        return task.class_rows[1]


class NoScoresOrUndersampling(RUTSVMCIL):
    """With `C_universum=0`, this is TSVM."""

    def majority_sample(self, task: Task) -> Ints:
        return task.class_rows[1]


_DEMO_BALLS = {"purity": 0.925, "min_ball_size": 4}

CHANGES: dict[str, dict[str, Any]] = {
    "unscaled": {"scaler": None},
    "min-max": {"scaler": MinMaxScaler},
    "undivided rule": {"normalize": False},
    "ridge 1e-5": {"ridge": 1e-5},
    "all balls": {"min_ball_size": 1},
    "balls of 4 or more": {"min_ball_size": 4},
    "no radii": {"estimator": NoRadii},
    "demo's balls": _DEMO_BALLS,
    "demo's balls and rule": {**_DEMO_BALLS, "normalize": False},
    "H = 0": {"estimator": NoOwnClass},
    "H = 0 and rule": {"estimator": NoOwnClass, "normalize": False},
    "H = 0 and demo's balls and rule": {"estimator": NoOwnClass, **_DEMO_BALLS, "normalize": False},
    "no scores": {"estimator": RUTSVMCIL},
    "no universum": {"C_universum": 0.0},
    "no undersampling": {"estimator": NoUndersampling},
    "none of the three": {"estimator": NoScoresOrUndersampling, "C_universum": 0.0},
    "128 landmarks": {"n_landmarks": 128},
    "256 landmarks": {"n_landmarks": 256},
    "exact kernel": {"n_landmarks": None},
}


def make_variant(model: str, change: str) -> Model:
    """Return the study's `model` with `CHANGES[change]` applied, named "{model}: {change}"."""
    settings = dict(CHANGES[change])
    components = {name: settings.pop(name) for name in ("estimator", "scaler") if name in settings}
    return replace(MODELS[model].variant(f"{model}: {change}", **settings), **components)


class AblationRun(NamedTuple):
    """`models` under one protocol, unchanged and with each of `changes`. Lists are comma-separated.

    The default is all of the study's datasets, kernels and splits, without label noise.
    """

    study: str
    protocol: str
    models: str
    changes: str = ""
    kernel: str | None = None
    noise: str = "0"
    datasets: str | None = None
    splits: tuple[int, ...] = ()

    def generate_cells(self) -> Iterator[Cell]:
        names, n_splits = as_list(self.models), PROTOCOLS[self.protocol].n_splits
        changes = as_list(self.changes) if self.changes else []
        models = [*names, *(make_variant(name, change) for name in names for change in changes)]
        splits = self.splits or range(n_splits)
        for seed in splits[::n_splits]:
            cells = plan(
                self.study,
                self.protocol,
                datasets=self.datasets,
                models=models,
                kernel=self.kernel,
                noise=self.noise,
                seed=seed,
                table=TABLE,
            )
            yield from (cell for cell in cells if cell.split in splits)


_P1_TWIN_MODELS = "TSVM, GBTSVM, LS-GBTSVM"
_P2_MODELS = "UTSVM, RUTSVM-CIL, IF-USVM, IFW-LSTSVM, CGFTSVM-ID, IFUTSVM-ID"
_SCALINGS = "unscaled, min-max"
_BALL_CHANGES = "all balls, balls of 4 or more, no radii"
_DEMO_CHANGES = "undivided rule, demo's balls, demo's balls and rule"
_H_ZERO = "H = 0, H = 0 and rule, H = 0 and demo's balls and rule"
_COMPONENTS = "no scores, no universum, no undersampling, none of the three"
_LANDMARK_LIMITS = "128 landmarks, 256 landmarks"
_LIMITS_AND_EXACT = f"{_LANDMARK_LIMITS}, exact kernel"
_MEDIUM_DATASETS = "australian, monks-3, tic-tac-toe, vehicle1, vehicle2, yeast-0-2-5-6_vs_3-7-8-9"
_MEDIUM_P2_DATASETS = _MEDIUM_DATASETS.replace(" tic-tac-toe,", "")
_LARGE_DATASETS = "chess-kr-vs-kp, spambase"

ABLATIONS = {
    "split": [
        AblationRun("gbtsvm", "replay", f"SVM, {_P1_TWIN_MODELS}", splits=(0, 1)),
        AblationRun("ifutsvm", "replay", _P2_MODELS, splits=(0, 1)),
    ],
    "scaling": [
        AblationRun("gbtsvm", "replay", f"SVM, {_P1_TWIN_MODELS}", _SCALINGS),
        AblationRun("ifutsvm", "replay", _P2_MODELS, _SCALINGS),
        AblationRun("gbtsvm", "fair", "TSVM, GBTSVM", _SCALINGS, "linear"),
    ],
    "rule": [
        AblationRun("gbtsvm", "replay", _P1_TWIN_MODELS, "undivided rule"),
        AblationRun("gbtsvm", "replay", "TSVM, GBTSVM", "ridge 1e-5"),
        AblationRun("ifutsvm", "replay", "UTSVM, IFUTSVM-ID", "undivided rule"),
        AblationRun("gbtsvm", "fair", _P1_TWIN_MODELS, "undivided rule", "linear"),
    ],
    "balls": [
        AblationRun("gbtsvm", "replay", "GBTSVM, LS-GBTSVM", _BALL_CHANGES),
        AblationRun("gbtsvm", "fair", "GBTSVM", "all balls, no radii", noise="0, 20"),
    ],
    "released": [
        AblationRun("gbtsvm", "replay", "GBTSVM, LS-GBTSVM", _DEMO_CHANGES, "linear"),
        AblationRun("gbtsvm", "replay", "LS-GBTSVM", _H_ZERO, "linear"),
        AblationRun("gbtsvm", "fair", "LS-GBTSVM", "H = 0, H = 0 and rule", "linear"),
    ],
    "parts": [
        AblationRun("ifutsvm", "replay", "IFUTSVM-ID", _COMPONENTS),
        AblationRun("ifutsvm", "fair", "IFUTSVM-ID", _COMPONENTS, noise="0, 20"),
    ],
    "landmarks": [
        AblationRun(
            "gbtsvm", "fair", "TSVM, GBTSVM", _LANDMARK_LIMITS, "rbf", datasets=_MEDIUM_DATASETS
        ),
        AblationRun(
            "ifutsvm", "fair", "UTSVM, IFUTSVM-ID", _LANDMARK_LIMITS, datasets=_MEDIUM_P2_DATASETS
        ),
        AblationRun(
            "gbtsvm",
            "fair",
            "TSVM, GBTSVM",
            _LIMITS_AND_EXACT,
            "rbf",
            datasets=_LARGE_DATASETS,
            splits=(0,),
        ),
    ],
}


def plan_ablation_cells(ablations: Any = None, datasets: Any = None) -> list[Cell]:
    """List the cells of the named `ablations` on `datasets`. Both are parsed as in `plan`."""
    runs = (
        run for name in select_names(ablations, ABLATIONS, "ablation") for run in ABLATIONS[name]
    )
    cells = list({cell.key: cell for run in runs for cell in run.generate_cells()}.values())
    if datasets is not None:
        requested = set(map(canonical_name, as_list(datasets)))
        if unused := requested - {cell.dataset for cell in cells}:
            raise ValueError(
                f"datasets: the selected ablations do not use {', '.join(sorted(unused))}."
            )
        cells = [cell for cell in cells if cell.dataset in requested]
    return cells


def pair_with_controls(rows: pd.DataFrame) -> pd.DataFrame:
    """Split `model` into `model` and `change`, and add each score's gain over its control.

    A control row has `change="none"`. The new columns are `accuracy_gain` and
    `balanced_accuracy_gain`.
    """
    name_parts = rows["model"].str.partition(": ")
    rows = rows.assign(model=name_parts[0], change=name_parts[2].replace("", "none"))
    metrics = ["accuracy", "balanced_accuracy"]
    controls = rows[rows["change"] == "none"].set_index(list(KEY))[metrics]
    control_scores = rows[list(KEY)].join(controls, on=list(KEY), validate="many_to_one")[metrics]
    if n_unpaired := control_scores["accuracy"].isna().sum():
        raise ValueError(f"{n_unpaired} rows have no control row with change='none'.")
    return rows.join((rows[metrics] - control_scores).add_suffix("_gain"))
