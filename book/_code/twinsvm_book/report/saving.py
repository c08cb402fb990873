"""Write results to a new directory, escaping text that a spreadsheet would evaluate."""

import csv
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.pipeline import Pipeline

from twinsvm_book.report.table import get_text_columns

_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)\s*[-=+@'＝＋－＠]|[\t\r\n]")


def save_results(output_dir: Any, pipeline: Pipeline, tables: Mapping[str, pd.DataFrame]) -> Path:
    """Write the pipeline and tables to the first unused `run-N` directory, and return its path."""
    parent = make_output_dir(output_dir)
    for number in count(1):
        directory = parent / f"run-{number}"
        try:
            directory.mkdir()
        except FileExistsError:
            continue
        break
    joblib.dump(pipeline, directory / "pipeline.joblib")
    for name, table in tables.items():
        escaped, text = table.copy(), get_text_columns(table)
        escaped[text] = escaped[text].map(escape_formula)
        escaped.rename(columns=escape_formula).to_csv(
            directory / f"{name}.csv",
            index=False,
            encoding="utf-8-sig",
            quoting=csv.QUOTE_NONNUMERIC,
        )
    return directory


def make_output_dir(output_dir: Any) -> Path:
    """Create `output_dir` if needed. Call it before fitting to detect an invalid path early."""
    directory = Path(str(output_dir)).expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def escape_formula(value: Any) -> Any:
    """Prefix a formula-like string with an apostrophe. Removing one apostrophe restores it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
