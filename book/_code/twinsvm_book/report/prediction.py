"""Read a prediction file with the schema of the training table, and predict its rows."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from twinsvm.datasets import read_features
from twinsvm.datasets._columns import is_case_sensitive, normalize_spelling
from twinsvm_book.report.name_matching import resolve_name
from twinsvm_book.report.table import LabelledTable, call_reader, get_text_columns


class PredictionInput(NamedTuple):
    """The feature columns of a prediction file, its other columns, and diagnostics."""

    source: str
    X: pd.DataFrame
    other_columns: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    outlier_columns: list[str]  # per row, the columns with an outlier or unseen category


def read_prediction_input(
    path: Any, training: LabelledTable, options: Any = None
) -> PredictionInput:
    """Read `path`, matching columns and categories to `training` in any order and letter case.

    Numbers and missing values are parsed with the formats of the training file.
    """
    source, categorical_columns = Path(str(path)).name, get_text_columns(training.X)

    def read_with_training_formats(path: str, text: Any = (), **options: Any) -> pd.DataFrame:
        requested_text = [text] if isinstance(text, str) else text
        requested_text = [
            name
            for name in requested_text
            if normalize_spelling(name) != normalize_spelling(training.y.name)
        ]
        # A categorical column may contain only digits in this file.
        formats = training.formats | {"text": categorical_columns}
        return read_features(path, text=requested_text, **{"formats": formats} | options)

    table = call_reader(read_with_training_formats, path, options)
    notes, table.attrs = list(table.attrs["notes"]), {}
    if "Read LIBSVM." in notes:  # the format omits trailing all-zero columns
        table = table.assign(**dict.fromkeys(training.X.columns.difference(table.columns), 0))
    has_no_header = any(note.startswith("Found no header") for note in notes)
    if has_no_header and training.columns not in (list(table), [*table, training.y.name]):
        raise ValueError(
            f"{source} has no header, so its columns must match those of {training.source}, "
            "which must also have no header. Only a label in the last column may be omitted."
        )
    matched_columns = [
        resolve_name(name, table, source) if name not in table else name for name in training.X
    ]
    X = table[matched_columns].set_axis(training.X.columns, axis=1)
    warnings, outlier_columns = [], [list[str]() for _ in range(len(X))]
    for name, training_values in training.X.items():
        if name in categorical_columns:
            X[name] = _normalize_categories(X[name], training_values)
            is_outlier = X[name].notna() & ~X[name].isin(training_values)
            description = "a category that training never saw"
        else:
            numbers = pd.to_numeric(X[name], errors="coerce")
            if len(non_numeric := X[name][numbers.isna()].dropna()):
                raise ValueError(
                    f"{source}: {name!r} must be numeric; got {non_numeric.iloc[0]!r}."
                )
            X[name], is_outlier = numbers, _find_outliers(numbers, training_values)
            value_range = f"{training_values.min():g} to {training_values.max():g}"
            description = f"far from the training values ({value_range}; check the unit)"
        if len(rows := np.flatnonzero(is_outlier)):
            examples = ", ".join(f"row {row + 1} ({X[name].iloc[row]})" for row in rows[:5])
            warnings.append(
                f"In {source}, “{name}” is {description} in {len(rows):,} of {len(X):,} rows: "
                f"{examples}{', …' if len(rows) > 5 else '.'} Do not trust those predictions."
            )
        for row in rows:
            outlier_columns[row].append(name)
    outlier_names = list(map("; ".join, outlier_columns))
    used_columns = [
        name
        for name, feature in zip(matched_columns, X, strict=True)
        if feature not in training.possible_identifiers
    ]
    return PredictionInput(
        source, X, table.drop(columns=used_columns), notes, warnings, outlier_names
    )


def predict_table(
    pipeline: Pipeline, prediction_input: PredictionInput, training: LabelledTable
) -> pd.DataFrame:
    """Return each row's number, predicted class and probabilities, then its unused columns."""
    probabilities = dict(
        zip(pipeline.classes_, pipeline.predict_proba(prediction_input.X).T, strict=True)
    )
    table = pd.DataFrame(
        {
            "row": range(1, len(prediction_input.X) + 1),
            f"predicted {training.y.name}": pipeline.predict(prediction_input.X),
        }
        | {
            f"probability of {label}": probabilities[label]
            for label in [training.positive, *probabilities]
        }
        | {"unlike the training rows in": prediction_input.outlier_columns}
    )
    other_columns = prediction_input.other_columns.reset_index(
        drop=isinstance(prediction_input.other_columns.index, pd.RangeIndex)
    )
    other_columns = other_columns.rename(columns={name: f"{name} (in the file)" for name in table})
    return table.join(other_columns.convert_dtypes())  # integers with missing values stay integers


def _normalize_categories(column: pd.Series, training_values: pd.Series) -> pd.Series:
    categories = set(training_values.dropna())
    by_key = {normalize_spelling(value): value for value in sorted(categories)}
    replacements = {
        v: by_key.get(normalize_spelling(v), v) for v in set(column.dropna()) - categories
    }
    return column.map(
        lambda v: (
            v
            if v not in replacements or is_case_sensitive([v, replacements[v]])
            else replacements[v]
        )
    )


def _find_outliers(column: pd.Series, training_values: pd.Series) -> pd.Series:
    """Flag values far outside the training range, as from a wrong unit or decimal point."""
    minimum, p01, q1, q3, p99, maximum = training_values.quantile([0, 0.01, 0.25, 0.75, 0.99, 1])
    margin = (q3 - q1 or maximum - minimum) / 2
    lower_bound = max(minimum - margin, minimum / 2) if minimum > 0 else minimum - margin
    is_out_of_range = (column < lower_bound) | (column > maximum + margin)
    # Outliers in the training data widen the range and would mask a shift of the whole column.
    is_in_tail = (column < p01) | (column > p99)
    return is_out_of_range | (is_in_tail & (is_in_tail.sum() > max(4, column.count() / 2)))
