"""Decide whether the code that computed a stored row is equivalent to the current code."""

import ast
import hashlib
import sys
from collections.abc import Collection
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

from twinsvm.experiments.warning_filters import suppress_warnings

# Raise a version whenever a change can alter a score. A class is identified by its name and also
# depends on its base classes' entries. test_stored_results.py fails if a raise is missing.
ALGORITHM_VERSIONS = {
    "Cell": 1,  # the protocol: splitting, label noise, imputation, SMOTE, search and scoring
    "ChosenOnTestRows": 1,
    "sklearn": 1,  # every scikit-learn class; add an entry such as "SVC" to raise only one
    "engine": 1,  # what all twinsvm models share: the base estimator, kernels and solvers
    "SVM": 1,
    "GBSVM": 1,
    "TSVM": 1,
    "GBTSVM": 1,
    "LSGBTSVM": 1,
    "UTSVM": 1,
    "RUTSVMCIL": 1,
    "IFUSVM": 1,
    "IFWLSTSVM": 1,
    "CGFTSVMID": 1,
    "IFUTSVMID": 1,
    "LSTSVM": 1,
    "PinTSVM": 1,
    "TSVMCV": 2,
    "NoRadii": 1,
    "NoOwnClass": 1,
    "NoUndersampling": 1,
    "NoScoresOrUndersampling": 1,
    "FullBasis": 1,
    "NeighbourUTSVM": 1,
    "ScreenedUTSVM": 1,
    "NeighbourIFUTSVMID": 1,
    "ScreenedIFUTSVMID": 1,
}
VERSIONED_PACKAGES = {"twinsvm", "twinsvm_book", "sklearn"}
UNKNOWN = "unknown"
_UNHASHED_PACKAGES = {*VERSIONED_PACKAGES, "imblearn", "numpy", "scipy"}
_initial_digests: dict[frozenset[str], str] = {}


def compute_code_digest(components: Collection[Any]) -> str:
    """Hash the algorithm versions of these classes and functions, and the source of user code.

    Return `UNKNOWN` for user code that has no source file, or whose source changed while this
    process ran, because the imported code may then differ from the file.
    """
    bases = {base for item in components for base in getattr(item, "__mro__", [item])}
    names = {base.__name__ for base in bases} | {get_package(base) for base in bases}
    if any(get_package(base) == "twinsvm" and base.__name__ != "Cell" for base in bases):
        names.add("engine")
    packages = frozenset(map(get_package, components)) - _UNHASHED_PACKAGES
    if "__main__" in packages and not _find_source_files("__main__"):
        return UNKNOWN
    source = _read_user_source(packages)
    source_digest = hashlib.sha256(source).hexdigest()
    if _initial_digests.setdefault(packages, source_digest) != source_digest:
        return UNKNOWN
    # User code can call any model, so it depends on every entry. Version 1 is omitted, so that a
    # new entry or base class invalidates nothing.
    raised = [
        (name, version)
        for name, version in sorted(ALGORITHM_VERSIONS.items())
        if version > 1 and (packages or name in names)
    ]
    return hashlib.sha256(repr(raised).encode() + source).hexdigest()[:8]


def get_package(component: Any) -> str:
    """Return the top-level package or module that defines a class or function."""
    return component.__module__.partition(".")[0]


def _read_user_source(packages: frozenset[str]) -> bytes:
    """Concatenate the source of `packages` and of their transitive imports, except libraries."""
    sources: dict[str, bytes] = {}
    queue = set(packages)
    while queue:
        name = queue.pop()
        files = _find_source_files(name)
        is_library = any({"site-packages", "dist-packages"} & set(file.parts) for file in files)
        contents = [] if is_library and name not in packages else [f.read_bytes() for f in files]
        sources[name] = b"".join(contents)
        if not is_library:
            queue.update(*map(_parse_imports, contents))
            queue -= sources.keys()
    return b"".join(sources[name] for name in sorted(sources))


def _find_source_files(name: str) -> list[Path]:
    """Return the files of a top-level module or package."""
    if name in sys.modules and not hasattr(sys.modules[name], "__path__"):
        file = getattr(sys.modules[name], "__file__", None)
        return [Path(file)] if file and Path(file).is_file() else []
    spec = util.find_spec(name)
    if spec is None:
        return []
    if directories := spec.submodule_search_locations:
        return [file for path in directories for file in sorted(Path(path).rglob("*.py"))]
    return [Path(str(spec.origin))] if spec.has_location else []


@cache
def _parse_imports(source: bytes) -> set[str]:
    try:
        with suppress_warnings():
            nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:  # an extension module, or a file that cannot be imported
        return set()
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names} - _UNHASHED_PACKAGES - sys.stdlib_module_names
