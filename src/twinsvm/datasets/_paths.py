"""The path of the bundled data."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel has the data inside the package; a checkout has it in the repository root.
DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parents[1] / "data"
