"""The papers' published results, with the column names of `load_results`."""

import pandas as pd

from twinsvm.datasets import canonical_name
from twinsvm.datasets._paths import DATA

_DIRECTORY = DATA / "published"
_TABLE_LABELS = {
    "gbtsvm_linear": {"study": "gbtsvm", "table": "S.III", "kernel": "linear"},
    "gbtsvm_gaussian": {"study": "gbtsvm", "table": "S.IV", "kernel": "rbf"},
    "ifutsvm_keel": {"study": "ifutsvm", "table": "S.II", "kernel": "rbf"},
    "ifutsvm_noise": {"study": "ifutsvm", "table": "S.I", "kernel": "rbf"},
}
_LABELS = ["study", "protocol", "table", "dataset", "printed_name", "kernel", "noise_pct", "model"]


def load_published() -> pd.DataFrame:
    """Return every accuracy in the papers' per-dataset tables, one per row, in printed order.

    The columns `study`, `dataset`, `kernel`, `noise_pct`, `model` and `accuracy` are as in
    `load_results`; `protocol` is "printed" and `split` is 0. `table`, `printed_name`,
    `stated_rows` and `stated_cols` are the paper's. Some datasets appear in a table under several
    names, and `duplicate` is true for all but the first. The parameters keep the papers' symbols
    (`d1`, `d2`, `d3`, `c`, `c_u`, `epsilon`, `c1`, `c2`, `r`, `sigma`), with NaN for none.
    """
    tables = [load_published_table(name).assign(**values) for name, values in _TABLE_LABELS.items()]
    rows = pd.concat(tables, ignore_index=True).assign(protocol="printed", split=0)
    rows["duplicate"] = rows.duplicated(["table", "dataset", "noise_pct", "model"])
    return rows[_LABELS + [column for column in rows if column not in _LABELS]]


def load_published_table(name: str) -> pd.DataFrame:
    """Return one file of ``data/published``, such as "gbtsvm_summary" or "friedman".

    The Gaussian kernel is called "rbf". Except for NDC, `dataset` holds the canonical name and
    `printed_name` the paper's.
    """
    available = sorted(path.stem for path in _DIRECTORY.glob("*.csv"))
    if name not in available:
        raise ValueError(f"Unknown published table {name!r}. Choose from: {', '.join(available)}.")
    table = pd.read_csv(_DIRECTORY / f"{name}.csv")
    if "dataset" in table and name != "gbtsvm_ndc":
        table["printed_name"] = table["dataset"]
        table["dataset"] = table["dataset"].map(canonical_name)
    return table.replace({"kernel": {"gaussian": "rbf"}})
