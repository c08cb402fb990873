"""Quantities derived from result rows."""

import pandas as pd
from scipy import stats


def compute_ci_half_width(values: pd.Series) -> float:
    """Return the half-width of the 95% t confidence interval for the mean of `values`."""
    return stats.t.isf(0.025, len(values) - 1) * values.sem()


def is_constant_classifier(rows: pd.DataFrame) -> pd.Series:
    """Return, for each result row, whether the model predicted one class for every test sample."""
    return ((rows["tp"] + rows["fp"] == 0) | (rows["tn"] + rows["fn"] == 0)).astype(bool)


def compute_class_recalls(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `sensitivity` and `specificity` of each result row, in percent."""
    tp, fn, fp, tn = (rows[count].astype(float) for count in ("tp", "fn", "fp", "tn"))
    return pd.DataFrame({"sensitivity": 100 * tp / (tp + fn), "specificity": 100 * tn / (tn + fp)})
