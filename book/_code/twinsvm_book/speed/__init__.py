"""Benchmarks against peer libraries. Run `python -m twinsvm_book.speed` on an idle machine."""

import os
import platform
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from twinsvm.datasets._paths import DATA
from twinsvm_book.speed import paired, real_data, scaling
from twinsvm_book.speed.timing import BenchmarkConfig, ResultRow

STORED_RESULTS_DIRECTORY = DATA / "results" / "speed"

PARTS: dict[str, Any] = {
    **real_data.BENCHMARKS,
    "many_rows": scaling.benchmark_large_tuning,
    "cvxopt": paired.benchmark_cvxopt,
    "linear_svc": paired.benchmark_linear_svc,
    "search": paired.benchmark_grid_search,
    "start_up": paired.benchmark_start_up,
    "other": paired.benchmark_other_tasks,
    "scaling": scaling.benchmark_scaling,
    "gbtsvm": paired.benchmark_gbtsvm,
}


def describe_machine() -> str:
    """Describe the CPU count, BLAS kernels and library versions of this process."""
    blas = " and ".join(sorted({lib.get("architecture", "") for lib in threadpool_info()} - {""}))
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    cores = f"{os.process_cpu_count()} {platform.machine()} cores"
    return f"{cores}, {blas} BLAS kernels, Python {platform.python_version()}, {versions}"


def run_benchmarks(
    parts: Iterable[str], output_directory: str | os.PathLike[str], config: BenchmarkConfig
) -> None:
    """Run each part and save its CSV file in `output_directory`. Real-data benchmarks resume."""
    parts = list(parts)
    for part in parts:
        if part not in PARTS:
            raise ValueError(f"Unknown part {part!r}. Choose from: {', '.join(PARTS)}.")
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    for part in parts:
        benchmark = PARTS[part]
        checkpoint = Path(output_directory, f"{part}.seed-{config.seed}.unfinished")
        resumes = isinstance(benchmark, real_data.Benchmark) and checkpoint.exists()
        rows: list[ResultRow] = pd.read_csv(checkpoint).to_dict("records") if resumes else []
        # PSO and SOR do not converge; the results record their duality gaps.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for row in benchmark(config, tuple(rows)) if resumes else benchmark(config):
                rows.append(row | {"machine": describe_machine()})
                pd.DataFrame(rows).to_csv(checkpoint, index=False, float_format="%.6g")
        checkpoint.replace(Path(output_directory, f"{part}.csv"))


def load_timings(
    part: str, directory: str | os.PathLike[str] = STORED_RESULTS_DIRECTORY
) -> pd.DataFrame:
    """Read one part's table."""
    return pd.read_csv(Path(directory, f"{part}.csv"))
