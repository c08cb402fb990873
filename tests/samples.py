"""The estimators under test, and small seeded data for them."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from primal import append_ones, make_twin_problem
from sklearn.preprocessing import scale

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, LSGBTSVM, TSVM, UTSVM, baselines
from twinsvm.datasets import load
from twinsvm.solvers.problem import Hinge, Plane, Rows

TWIN_MODELS = [TSVM, GBTSVM, LSGBTSVM, UTSVM, IFUTSVMID]
MODELS = [GBSVM, *TWIN_MODELS]
ESTIMATORS = MODELS + [getattr(baselines, name) for name in baselines.__all__]

parametrize_models = pytest.mark.parametrize("Model", MODELS)
parametrize_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])
deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def make_blobs_dataset(class_sizes=(14, 36), n_features=3, separation=2.0, seed=0):
    """Return shuffled unit-variance Gaussian classes.

    Class k has `class_sizes[k]` samples, and its mean is `separation` along axis k.
    """
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    means = separation * np.eye(len(class_sizes), n_features)
    return rng.normal(size=(len(y), n_features)) + means[y], y


@st.composite
def lattice_datasets(draw):
    """Draw a small binary dataset on an integer lattice, with many ties and duplicates."""
    n_samples, n_features = draw(st.integers(2, 16)), draw(st.integers(1, 4))
    X = draw(arrays(float, (n_samples, n_features), elements=st.integers(-2, 2), fill=st.nothing()))
    y = draw(st.lists(st.integers(0, 1), min_size=n_samples - 2, max_size=n_samples - 2))
    return X, np.array(draw(st.permutations([0, 1, *y])))


def load_standardised(name, n_samples=None):
    """Load a bundled dataset, or a seeded subsample, scaled to mean 0 and variance 1."""
    X, y = load(name)
    indices = np.sort(np.random.default_rng(0).permutation(len(y))[:n_samples])
    return scale(X[indices]), y[indices]


def make_plane_and_primal(n_proximal=20, n_features=3):
    """Return a `Plane` with weights, radii and two hinges, and the equivalent `TwinProblem`."""
    rng = np.random.default_rng(0)
    X, y = make_blobs_dataset((n_proximal, 15, 7), n_features)
    weights, radii = rng.uniform(0.5, 2, len(y)), rng.uniform(0, 0.5, 15)
    proximal, opposite, universum = (np.flatnonzero(y == k) for k in range(3))
    hinges = (
        Hinge(-1, Rows(X, opposite, weights[opposite], radii), margin=1.0, cost=2.0),
        Hinge(+1, Rows(X, universum, weights[universum]), margin=-0.2, cost=0.5),
    )
    rows = append_ones(X)
    return Plane(Rows(X, proximal, weights[proximal]), 0.7, hinges), make_twin_problem(
        np.sqrt(weights[proximal, None]) * rows[proximal],
        0.7,
        (-rows[opposite], 1 + radii, 2 * weights[opposite]),
        (rows[universum], -0.2, 0.5 * weights[universum]),
    )
