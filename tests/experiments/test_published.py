"""The printed numbers, against cells read from the papers."""

import pytest

from twinsvm.datasets import catalogue
from twinsvm.experiments.published import load_published, load_published_table

ROWS = load_published()


def test_each_table_has_its_cells_and_distinct_datasets():
    tables = ROWS.groupby(["study", "table", "kernel"])
    counts = tables.agg({"accuracy": "count", "printed_name": "nunique", "dataset": "nunique"})
    assert counts.T.to_dict("list") == {
        ("gbtsvm", "S.III", "linear"): [1080, 36, 33],
        ("gbtsvm", "S.IV", "rbf"): [1080, 36, 33],
        ("ifutsvm", "S.I", "rbf"): [120, 5, 4],
        ("ifutsvm", "S.II", "rbf"): [276, 46, 44],
    }
    assert set(ROWS.dataset) <= set(catalogue().index)


@pytest.mark.parametrize(
    ("cell", "printed"),
    [
        (("S.III", 5, "LS-GBTSVM (SOR)"), {"accuracy": 87.98, "d1": 1e-5, "d3": 1e-3}),
        (("S.IV", 0, "GBTSVM"), {"accuracy": 87.98, "d1": 0.1, "d2": 1, "sigma": 32}),
        (("S.I", 5, "IFW-LSTSVM"), {"accuracy": 85.51, "c1": 0.01, "c2": 0.01, "r": 2, "sigma": 4}),
        (
            ("S.II", 0, "IFUTSVM-ID"),
            {"accuracy": 86.47, "c": 1e-4, "c_u": 0.1, "epsilon": 0.3, "sigma": 2},
        ),
    ],
)
def test_cell_contains_only_printed_values(cell, printed):
    row = ROWS[ROWS.printed_name == "aus"].set_index(["table", "noise_pct", "model"]).loc[cell]
    assert row["dataset"] == "australian"
    values = ["accuracy", "d1", "d2", "d3", "c", "c_u", "epsilon", "c1", "c2", "r", "sigma"]
    assert row[values].dropna().to_dict() == printed


def test_only_later_names_of_a_dataset_are_duplicates():
    duplicate_names = {"checkerboard_Data", "haberman", "haberman_survival", "ecoli01vs5"}
    assert ROWS.duplicate.tolist() == ROWS.printed_name.isin(duplicate_names).tolist()


def test_other_tables_use_canonical_names():
    assert set(load_published_table("gbtsvm_summary").kernel) == {"linear", "rbf"}
    counts = load_published_table("gbtsvm_ball_counts").query("printed_name == 'chess_krvkp'")
    assert set(counts.dataset) == {"chess-kr-vs-kp"}
    assert load_published_table("gbtsvm_ndc").dataset[0] == "NDC-10k"


def test_unknown_table_error_lists_available_tables():
    with pytest.raises(ValueError, match="'adni'.*ifutsvm_adni"):
        load_published_table("adni")
