"""The report notebook, run with the documented papermill command."""

import subprocess
import sys
from pathlib import Path

import joblib
import nbformat
import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from twinsvm.datasets import read_features

NOTEBOOK = Path(__file__).parents[2] / "book/experiments/your_data.ipynb"
LABELS = ["$5 to $10", "<i>well</i>", "=1+1"]
MARKUP_COLUMN_NAME = r"<u>**cost**</u> $x$ \(y\)"


def run_papermill(directory, **parameters):
    options = [part for name, value in parameters.items() for part in ("-p", name, value)]
    command = [sys.executable, "-m", "papermill", NOTEBOOK, "report.ipynb", *options]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, encoding="utf-8")


def test_workbook_with_markup_produces_escaped_report_and_files(tmp_path, table):
    class_indices = pd.qcut(table.marker + table.index % 2 / 2, [0, 0.4, 0.8, 1], labels=False)
    table = table.rename(columns={"marker": MARKUP_COLUMN_NAME}).drop(columns="diagnosis")
    table["bed"], table["2024"] = table.index // 2, np.array(LABELS)[class_indices]
    table["seen"] = pd.date_range("2024-01-01", periods=90)
    with pd.ExcelWriter(tmp_path / "patients.xlsx") as writer:
        table.to_excel(writer, index=False)
        for cell in writer.book.active["E"]:
            cell.data_type = "s"
    new_table = table[["bed", "ward", "weight", MARKUP_COLUMN_NAME]].assign(
        ward=table.ward.replace("South", "East")
    )
    new_table.to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "out/run-1").mkdir(parents=True)

    files = {"path": "patients.xlsx", "predict_path": "new.csv", "output_dir": "out"}
    process = run_papermill(
        tmp_path, **files, target="2024", groups="bed", folds="2", sensitivity="0.9"
    )
    assert process.returncode == 0, process.stderr

    cells = nbformat.read(tmp_path / "report.ipynb", as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert all(output.output_type != "stream" for output in outputs)
    page = BeautifulSoup("".join(o.data.get("text/html", "") for o in outputs), "html.parser")
    for text in [
        *LABELS,
        MARKUP_COLUMN_NAME,
        "“seen” holds dates",
        "45 groups",
        "(East)",
        "run-2",
        "find 90%",
    ]:
        assert text in page.text
    assert not page.select("i, u")
    # MathJax needs both delimiters in one text node.
    assert all(len(text_node) == 1 for text_node in page.strings if {"$", "\\"} & set(text_node))

    assert not any((tmp_path / "out/run-1").iterdir())
    directory = tmp_path / "out/run-2"
    scores = pd.read_csv(directory / "scores.csv")
    assert (len(scores), scores.chosen.sum()) == (2 * scores.model.nunique(), 2)
    assert scores.notna().all(axis=None)
    assert scores.AUC.min() > 0.7
    saved = pd.read_csv(directory / "predictions.csv")
    assert saved.bed.tolist() == new_table.bed.tolist()
    assert set(saved["predicted 2024"]) == {*LABELS[:2], "'=1+1"}
    pipeline = joblib.load(directory / "pipeline.joblib")
    rows = read_features(tmp_path / "new.csv", formats=pipeline.formats_)
    probabilities = saved[[f"probability of {label}" for label in pipeline.classes_]]
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(rows))
    predicted = pipeline.predict(rows)
    assert saved["predicted 2024"].str.removeprefix("'").tolist() == predicted.tolist()


def test_invalid_cells_are_all_reported_before_output_is_created(tmp_path, table, write_table):
    write_table(table)
    write_table("marker,weight,ward\n" + "1,70,7\n" * 3 + "<2,70,7\n1,haemolysed,7\n", "new.csv")
    process = run_papermill(tmp_path, path="table.csv", predict_path="new.csv")
    assert process.returncode == 1
    before_traceback = process.stderr.partition("Traceback")[0]
    assert "The report stopped. new.csv: line 5, column 'marker': '<2'" in before_traceback
    assert "line 6, column 'weight': 'haemolysed'" in before_traceback
    assert "read_new_rows" not in process.stderr
    assert not (tmp_path / "twinsvm-results").exists()
