import numpy as np
import pandas as pd
import pytest

from twinsvm_book.report import comparison, tuning


@pytest.fixture
def table():
    """Ninety rows, a third of them ill, with missing values in a numeric and a text column."""
    rng = np.random.default_rng(0)
    ill = rng.permutation(90) < 30
    return pd.DataFrame(
        {
            "marker": rng.normal(1.5 * ill).round(4),
            "weight": np.where(rng.random(90) < 0.1, np.nan, rng.normal(70, 9, 90).round(2)),
            "ward": pd.Series(rng.choice(["North", "South", "7"], 90)).mask(rng.random(90) < 0.1),
            "diagnosis": np.where(ill, "ill", "well"),
        }
    )


@pytest.fixture
def write_table(tmp_path):
    def write_file(content, name="table.csv", **options):
        text = content if isinstance(content, str) else content.to_csv(index=False, **options)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


@pytest.fixture
def single_permutation(monkeypatch):
    """Permute each column once, in tests that do not depend on accurate importances."""
    monkeypatch.setattr(comparison, "MAX_PERMUTATION_REPEATS", 1)


@pytest.fixture
def two_inner_folds(monkeypatch):
    """Halve the inner fits, in tests that do not depend on accurate tuning or calibration."""
    monkeypatch.setattr(tuning, "INNER_FOLDS", 2)
