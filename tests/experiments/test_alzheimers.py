"""The Alzheimer's experiment, on a synthetic table shaped like one from ADNI."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import papermill
import pytest
from experiments.test_stored_results import find_unstored_keys
from sklearn.metrics import precision_score, recall_score

from twinsvm.experiments import store, tuning
from twinsvm.experiments.fitting import compute_rows, split_rows
from twinsvm_book import alzheimers
from twinsvm_book.alzheimers import (
    compute_metrics,
    plan_cohort_cells,
    plan_public_cells,
    read_cohort,
)

CHAPTER = Path(__file__).parents[2] / "book/experiments/alzheimers.ipynb"
SIZES = {"CN": 24, "EMCI": 20, "LMCI": 20, "Dementia": 18, "SMC": 3}
LABELS = {"target": "DX", "mci": "EMCI,LMCI", "ad": "Dementia"}
VOLUMES = ["hippocampus", "ventricles", "cortex"]


@pytest.fixture
def subjects():
    """Shuffled subjects whose volumes and identifiers both correlate with the diagnosis."""
    rng = np.random.default_rng(0)
    stage = np.repeat([0, 1, 1, 2, 0], list(SIZES.values()))
    table = pd.DataFrame(
        1000 * (rng.normal(size=(len(stage), 3)) - stage[:, None]), columns=VOLUMES
    )
    table.loc[5, "cortex"] = np.nan
    identifiers = rng.integers(2, 40, len(stage)).cumsum()
    table = table.assign(
        RID=identifiers,
        PTID=[f"011_S_{number:04}" for number in identifiers],
        DX=np.repeat(list(SIZES), list(SIZES.values())),
        IMAGEUID=7 * identifiers,
        DX_bl=np.repeat(list(SIZES), list(SIZES.values())),
    )
    return table.sample(frac=1, random_state=0)


@pytest.fixture
def cohort_reader(tmp_path):
    def write_and_read(table, **options):
        table.to_csv(tmp_path / "subjects.csv", index=False)
        return read_cohort(tmp_path / "subjects.csv", **LABELS | options)

    return write_and_read


def test_three_tasks_use_only_measurement_columns(subjects, cohort_reader):
    cohort = cohort_reader(subjects)
    assert cohort.features == VOLUMES
    actual = [
        (data.name, data.X.shape, (data.y == impaired).sum()) for data, impaired in cohort.tasks
    ]
    assert actual == [
        ("CN_vs_AD", (42, 3), 18),
        ("CN_vs_MCI", (64, 3), 40),
        ("MCI_vs_AD", (58, 3), 18),
    ]
    for text in ("RID", "PTID", "IMAGEUID", "DX_bl", "“SMC” were left out: 3"):
        assert any(text in note for note in cohort.notes), text


def test_numeric_labels_and_keep_and_drop(subjects, cohort_reader):
    codes = {"CN": 1, "EMCI": 2, "LMCI": 3, "Dementia": 4, "SMC": 0}
    coded = subjects.assign(DX=subjects["DX"].map(codes))
    cohort = cohort_reader(coded, cn=1, mci="2,3", ad=4, keep="imageuid", drop="cortex")
    assert cohort.features == ["hippocampus", "ventricles", "IMAGEUID"]
    assert [len(task.data.y) for task in cohort.tasks] == [42, 64, 58]


def test_target_leakage_in_one_task_warns(subjects, cohort_reader):
    minimums = subjects["DX"].map({"CN": 28, "Dementia": 22}).fillna(24)
    offsets = np.where(minimums == 24, 6, 3) * np.random.default_rng(0).random(len(subjects))
    warnings = cohort_reader(subjects.assign(MMSE=minimums + offsets)).warnings
    assert [text.split(".")[0] for text in warnings if "MMSE" in text] == [
        "“MMSE” alone almost separates CN from AD"
    ]


@pytest.mark.parametrize(
    ("columns", "drop", "message"),
    [
        (["RID"], None, "'RID' has 10 duplicate values"),
        (["PTID"], None, "'PTID' has 10 duplicate values"),
        (["PTID"], "PTID", "'PTID' has 10 duplicate values"),
        ([], None, "rows are duplicates of other rows"),
    ],
)
def test_duplicate_subject_raises(subjects, cohort_reader, columns, drop, message):
    duplicated = pd.concat([subjects, subjects[:10]])[[*VOLUMES, *columns, "DX"]]
    with pytest.raises(ValueError, match=message):
        cohort_reader(duplicated, drop=drop)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "diagnosis"}, "no column 'diagnosis'"),
        ({"ad": "AD"}, "ad, in 'DX': there is no 'AD'.*Dementia"),
        ({"ad": "LMCI"}, "'LMCI' is assigned to both MCI and AD"),
        ({"cn": "SMC"}, "cn='SMC' matches 3 rows"),
        ({"drop": "hipocampus"}, "drop: there is no 'hipocampus'"),
        ({"drop": VOLUMES}, "No numeric column"),
    ],
)
def test_invalid_option_raises(subjects, cohort_reader, options, message):
    with pytest.raises(ValueError, match=message):
        cohort_reader(subjects, **options)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["replay"], "fair, paper"), (["fair", 0], "splits")]
)
def test_invalid_protocol_or_splits_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_cohort_cells(alzheimers.load_public_cohort(), *arguments)


def test_result_table_name_depends_on_data(subjects, cohort_reader):
    first, second = (
        plan_cohort_cells(cohort_reader(table), splits=1)[0] for table in (subjects, subjects[1:])
    )
    assert len({first.table, second.table, alzheimers.TABLE}) == 3


def test_impaired_class_is_positive_when_it_is_the_majority(subjects, cohort_reader):
    cohort = cohort_reader(subjects.assign(hippocampus=0.0))
    cells = [cell for cell in plan_cohort_cells(cohort, splits=1) if cell.model == "IFUTSVM-ID"]
    assert [task.impaired_label for task in cohort.tasks] == [1, -1, 1]
    for cell, task in zip(cells, cohort.tasks, strict=True):
        row = store.to_frame(
            [dict.fromkeys(store.COLUMNS, "") | serialize_row(compute_rows([cell])[0])]
        )
        split = split_rows(cell)
        X, y, X_test, _ = split
        model = tuning.build_pipeline(cell, **json.loads(row["parameters"][0])).fit(X, y)
        is_impaired, predicted = (
            split.y_test == task.impaired_label,
            model.predict(X_test) == task.impaired_label,
        )
        expected = recall_score(is_impaired, predicted), recall_score(~is_impaired, ~predicted)
        actual = (
            compute_metrics(row, cohort)[["sensitivity", "specificity", "precision"]].iloc[0] / 100
        )
        assert actual.tolist() == pytest.approx(
            [*expected, precision_score(is_impaired, predicted)]
        )


def serialize_row(row):
    return {name: "" if value is None else str(value) for name, value in row.items()}


def test_notebook_runs_on_user_table(subjects, tmp_path):
    subjects.assign(**{"<b>site</b>": "north"}).to_csv(tmp_path / "subjects.csv", index=False)
    parameters = LABELS | {"path": "subjects.csv", "splits": 1, "output": "scores"}
    notebook = papermill.execute_notebook(
        CHAPTER, tmp_path / "out.ipynb", parameters, cwd=tmp_path, progress_bar=False
    )
    outputs = [output.get("data", {}) for output in notebook.cells[-1].outputs]
    page = "".join(data.get("text/html", "") for data in outputs)
    for text in ("CN v. AD", "CN v. MCI", "MCI v. AD", "Mean of the tasks", "&lt;b&gt;site"):
        assert text in page
    assert any("image/png" in data for data in outputs)
    (saved,) = (tmp_path / "scores").glob("*.csv")
    rows = pd.read_csv(saved)
    assert len(rows) == 3 * 7
    accuracy = rows.groupby("dataset")["balanced_accuracy"].mean()
    assert accuracy["CN_vs_AD"] > max(85, accuracy["CN_vs_MCI"], accuracy["MCI_vs_AD"])


def test_stored_rows_are_complete_and_reproduced():
    cells, stored = plan_public_cells(), store.read_rows(store.STORED, alzheimers.TABLE)
    assert find_unstored_keys(cells) == []
    assert len(stored) == len(cells)
    for cell in (cell for cell in cells if cell.split == 1):
        (row,) = compute_rows([cell])
        assert sum(abs(row[count] - int(stored[cell.key][count])) for count in ("tp", "tn")) <= 1, (
            cell.key
        )
