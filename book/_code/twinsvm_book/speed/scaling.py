"""Fit time and peak memory as functions of the number of training rows."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from twinsvm import GBTSVM, TSVMCV
from twinsvm.experiments.models import MODELS
from twinsvm_book.speed.timing import (
    BenchmarkConfig,
    ResultRow,
    make_ndc_split,
    measure_peak_megabytes,
    time_actions,
)

SIZES = (10_000, 50_000, 100_000, 300_000, 500_000, 1_000_000, 3_000_000, 5_000_000)
TABLE_V = ("SVM", "GBSVM (PSO)", "TSVM", "GBTSVM", "LS-GBTSVM", "LS-GBTSVM (SOR)")
_MEMORY_PROFILED_MODELS = ("TSVM", "GBTSVM", "LS-GBTSVM", "GBTSVM (defaults)")


def _make_linear_models() -> dict[str, Any]:
    """Build the models of P1's Table V, which sets every d to 1, and two baselines."""
    models: dict[str, Any] = {}
    for name in TABLE_V:
        spec = MODELS[name]
        unit_costs = dict.fromkeys(spec.symbols, 1.0)
        models[name] = spec.estimator(
            kernel="linear", **{**spec.settings, **spec.refit_settings, **unit_costs}
        )
    return models | {"GBTSVM (defaults)": GBTSVM(kernel="linear"), "LinearSVC": LinearSVC()}


def benchmark_scaling(config: BenchmarkConfig) -> Iterator[ResultRow]:
    """Fit NDC data of increasing size. Skip a fit whose extrapolated time exceeds the budget."""
    models, seconds_per_row, warm_up_data = _make_linear_models(), {}, make_ndc_split(500, config)
    for name, model in models.items():
        model.fit(warm_up_data.X, warm_up_data.y)
        seconds_per_row[name] = 0.0
    for n_rows in (size for size in SIZES if size <= config.max_rows):
        data = make_ndc_split(n_rows, config)
        for name, model in models.items():
            row = {"model": name, "rows": n_rows, "budget": config.budget}
            if seconds_per_row[name] * n_rows > config.budget:
                yield row | {"status": "over budget"}
                continue
            fit = partial(model.fit, data.X, data.y)
            ((seconds, _),) = time_actions([fit])
            seconds_per_row[name] = seconds / n_rows
            yield row | {
                "status": "ok",
                "seconds": seconds,
                "accuracy": 100 * model.score(data.X_test, data.y_test),
                "gap": np.max(getattr(model, "duality_gap_", np.nan)),
                "balls": len(model.balls_.radii) if hasattr(model, "balls_") else np.nan,
                "megabytes": measure_peak_megabytes(fit)
                if name in _MEMORY_PROFILED_MODELS
                else np.nan,
                "data_megabytes": data.X.nbytes / 1e6,
            }


def benchmark_large_tuning(config: BenchmarkConfig) -> Iterator[ResultRow]:
    """Measure TSVMCV's time and memory on NDC data larger than any of the real datasets."""
    for n_rows in sorted({min(size, config.max_rows) for size in (50_000, 150_000, 500_000)}):
        data, model = make_ndc_split(n_rows, config), TSVMCV()
        start_time = time.perf_counter()
        megabytes = measure_peak_megabytes(partial(model.fit, data.X, data.y))
        yield {
            "rows": n_rows,
            "seconds": time.perf_counter() - start_time,
            "megabytes": megabytes,
            "landmarks": model.n_landmarks_,
            "accuracy": 100 * model.score(data.X_test, data.y_test),
            "gap": model.duality_gap_.max(),
        }
