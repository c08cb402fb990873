"""Which changes invalidate a stored row."""

import sys
from dataclasses import replace

import pytest
from sklearn.naive_bayes import GaussianNB

from twinsvm.experiments import compare, load_results, plan, provenance, run
from twinsvm.experiments.provenance import ALGORITHM_VERSIONS, UNKNOWN, compute_code_digest
from twinsvm_book.ablations import NoRadii
from twinsvm_book.gaps import ChosenOnTestRows

MODULE_SOURCE = """
from twinsvm import TSVM

class Constant(TSVM):
    def predict(self, X):
        from my_helper import LABEL
        return [LABEL] * len(X)
"""
# Written by version 0.2.0. Version 0.1.0 wrote no code digest after the settings digest.
RELEASED_TABLE = (
    "study,protocol,dataset,printed_name,kernel,noise_pct,split,model,accuracy,"
    "balanced_accuracy,majority_rate,tp,fn,fp,tn,parameters,tuned_on,cv_score,duality_gap,"
    "search_gap,n_landmarks,n_balls,seconds,error,fingerprint,format\n"
    'gbtsvm,fair,wpbc,,rbf,0,0,TSVM,76.2712,69.6825,76.2712,8,6,8,37,"{""C"":0.3,'
    '""gamma"":0.007575757575757576}",accuracy,78.5185,2.1e-10,7.6e-10,,,1.326,,'
    "fbda7e1531cf-12b17e90,1\n"
    'gbtsvm,fair,wpbc,,rbf,0,1,TSVM,74.5763,53.8095,76.2712,2,12,3,42,"{""C"":10.0,'
    '""gamma"":0.007575757575757576}",accuracy,79.2593,2.3e-10,9.1e-10,,,0.354,,'
    "fccfec1a6c4e-12b17e90,1\n"
)


def plan_cell(model):
    return plan("gbtsvm", "fair", datasets="wpbc", models=model, kernel="rbf", noise=0)[0]


@pytest.fixture
def user_directory(tmp_path, monkeypatch):
    (tmp_path / "my_model.py").write_text(MODULE_SOURCE)
    (tmp_path / "my_helper.py").write_text("LABEL = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(provenance, "_initial_digests", {})
    yield tmp_path
    for name in ("my_model", "my_helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("Cell", {"TSVM", "GBTSVM", "LS-GBTSVM", "NoRadii", "subclass", "SVC", "GaussianNB"}),
        ("engine", {"TSVM", "GBTSVM", "LS-GBTSVM", "NoRadii", "subclass"}),
        ("GBTSVM", {"GBTSVM", "LS-GBTSVM", "NoRadii"}),
        ("NoRadii", {"NoRadii"}),
        ("ChosenOnTestRows", {"subclass"}),
        ("sklearn", {"TSVM", "GBTSVM", "LS-GBTSVM", "NoRadii", "subclass", "SVC", "GaussianNB"}),
        ("SVC", {"SVC"}),
        ("UTSVM", set()),
    ],
)
def test_raised_version_invalidates_only_dependent_cells(monkeypatch, entry, expected):
    cells = {name: plan_cell(name) for name in ("TSVM", "GBTSVM", "LS-GBTSVM", "SVC")}
    cells["NoRadii"] = replace(cells["GBTSVM"], estimator=NoRadii)
    cells["GaussianNB"] = plan_cell(GaussianNB)
    cells["subclass"] = ChosenOnTestRows(**vars(cells["TSVM"]))
    before = {name: compute_code_digest(cell.components) for name, cell in cells.items()}
    monkeypatch.setitem(ALGORITHM_VERSIONS, entry, ALGORITHM_VERSIONS.get(entry, 1) + 1)
    after = {name: compute_code_digest(cell.components) for name, cell in cells.items()}
    assert {name for name in cells if before[name] != after[name]} == expected


def test_digest_of_versioned_classes_reads_no_source(monkeypatch):
    monkeypatch.delattr(provenance, "_find_source_files")
    cell = replace(plan_cell("GBTSVM"), estimator=NoRadii)
    assert compute_code_digest(cell.components) != UNKNOWN


def test_cell_subclass_shares_neither_row_nor_search():
    cell = plan_cell("TSVM")
    subclass_cell = ChosenOnTestRows(**vars(cell))
    assert subclass_cell.search_fingerprint != cell.search_fingerprint
    assert subclass_cell.fingerprint != cell.fingerprint


def test_user_row_is_reused_until_source_or_parent_changes(user_directory, monkeypatch, capsys):
    def run_comparison(restart=True):
        """Return the number of computed cells and of true positives."""
        if restart:
            provenance._initial_digests.clear()
            sys.modules.pop("my_helper", None)
        output = user_directory / "output"
        rows = compare("wpbc", "my_model:Constant", kernel="linear", splits=1, output=output)
        return int(capsys.readouterr().out.split()[0]), rows.tp[0]

    assert [run_comparison(), run_comparison()] == [(1, 14), (0, 14)]
    (user_directory / "my_helper.py").write_text("LABEL = -1")
    # Without a restart, the imported module can be the old or the new source.
    assert run_comparison(restart=False)[0] == run_comparison(restart=False)[0] == 1
    assert [run_comparison(), run_comparison()] == [(1, 0), (0, 0)]
    (user_directory / "my_model.py").write_text(MODULE_SOURCE + "# edited")
    assert [run_comparison(), run_comparison()] == [(1, 0), (0, 0)]
    monkeypatch.setitem(ALGORITHM_VERSIONS, "TSVM", ALGORITHM_VERSIONS["TSVM"] + 1)
    assert [run_comparison(), run_comparison()] == [(1, 0), (0, 0)]


def test_notebook_class_has_unknown_digest(monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    notebook_class = type("Model", (GaussianNB,), {"__module__": "__main__"})
    assert compute_code_digest([notebook_class]) == UNKNOWN


@pytest.mark.parametrize("code_digest", ["", "-12b17e90"], ids=["0.1.0", "0.2.0"])
def test_released_table_loads_and_is_recomputed(tmp_path, capsys, code_digest):
    (tmp_path / "gbtsvm_fair.csv").write_text(RELEASED_TABLE.replace("-12b17e90", code_digest))
    released = load_results(directory=tmp_path)
    assert released["split"].tolist() == [0, 1]
    run([plan_cell("TSVM")], tmp_path)
    assert capsys.readouterr().out.startswith("1 of 1 cells")
    updated = load_results(directory=tmp_path)
    assert (updated["fingerprint"] == released["fingerprint"]).tolist() == [False, True]
    assert updated["parameters"].equals(released["parameters"])
    assert updated.iloc[1].equals(released.iloc[1])
