"""Time and memory measurement, and the train-test splits that the benchmarks use."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any, NamedTuple

from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from twinsvm.datasets import load, make_ndc
from twinsvm.utils.arrays import Floats, Ints

ResultRow = dict[str, Any]

_MAX_REPEATS = 15
_MAX_TEST_ROWS = 100_000


class BenchmarkConfig(NamedTuple):
    """The maximum training rows, the seconds allowed per fit of the scaling study, and a seed."""

    max_rows: int = 5_000_000
    budget: float = 30.0
    seed: int = 1


class Split(NamedTuple):
    """Standardised training and test rows."""

    name: str
    X: Floats
    y: Ints
    X_test: Floats
    y_test: Ints


def _standardise_split(name: str, X: Floats, X_test: Floats, y: Ints, y_test: Ints) -> Split:
    scaler = StandardScaler(copy=False).fit(X)
    return Split(name, scaler.transform(X), y, scaler.transform(X_test), y_test)


def load_bundled_split(name: str, config: BenchmarkConfig) -> Split:
    """Return a stratified 70:30 split of a bundled dataset."""
    X, y = load(name)
    size = min(int(0.7 * len(y)), config.max_rows)
    parts = train_test_split(X, y, train_size=size, stratify=y, random_state=config.seed)
    return _standardise_split(name, *parts)


def make_ndc_split(n_rows: int, config: BenchmarkConfig) -> Split:
    """Generate NDC data with `n_rows` training rows, capped at `config.max_rows`."""
    n_rows = min(n_rows, config.max_rows)
    X, y = make_ndc(n_rows + min(_MAX_TEST_ROWS, config.max_rows), random_state=config.seed)
    return _standardise_split("NDC", X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:])


def time_actions(
    actions: Sequence[Callable[[], Any]], min_seconds: float = 1.0
) -> list[tuple[float, Any]]:
    """Time `actions` in round-robin order; return each one's median seconds and last result.

    An action repeats until its total time reaches `min_seconds`, at most `_MAX_REPEATS` times.
    """
    times: list[list[float]] = [[] for _ in actions]
    results: list[Any] = [None] * len(actions)
    for _ in range(_MAX_REPEATS):
        for index, action in enumerate(actions):
            if sum(times[index]) < min_seconds:
                start_time = time.perf_counter()
                results[index] = action()
                times[index].append(time.perf_counter() - start_time)
    return list(zip(map(median, times), results, strict=True))


def measure_peak_megabytes(action: Callable[[], Any]) -> float:
    """Return the peak memory that `action` allocates through Python, NumPy and numba."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
