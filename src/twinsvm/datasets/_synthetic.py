"""Synthetic problems, and label noise."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from twinsvm.utils.parameters import check_value, whole_number

Seed = int | np.random.Generator | None
Dataset = tuple[NDArray[np.float64], NDArray[np.int64]]

_NDC_FEATURES = 32
_NDC_CLUSTERS = 20
_BLOCK_ROWS = 8192  # Keeps temporaries in cache, and the memory beyond X and y constant.


def make_ndc(n_samples: int, *, random_state: Seed = None) -> Dataset:
    """Draw Musicant's normally distributed clusters: 32 integer features, labels +1 and -1.

    Twenty Gaussian clusters take their labels from the side of a random plane on which their
    centres lie. The clusters overlap, so the classes are not separable.

    The seed alone fixes the clusters, and both classes always have at least one. Rows are
    independent draws, and a smaller sample is a prefix of a larger one with the same seed.
    """
    check_value("n_samples", n_samples, whole_number(2))
    geometry_rng, cluster_rng, noise_rng = np.random.default_rng(random_state).spawn(3)
    centres, factors, proportions, labels = _draw_ndc_clusters(geometry_rng, _NDC_CLUSTERS)
    X = np.empty((n_samples, _NDC_FEATURES))
    y = np.empty(n_samples, dtype=np.int64)
    for start in range(0, n_samples, _BLOCK_ROWS):
        block = X[start : start + _BLOCK_ROWS]
        noise_rng.standard_normal(out=block)
        clusters = cluster_rng.choice(_NDC_CLUSTERS, size=len(block), p=proportions)
        for cluster in range(_NDC_CLUSTERS):
            indices = np.flatnonzero(clusters == cluster)
            block[indices] = block[indices] @ factors[cluster] + centres[cluster]
        np.rint(block, out=block)
        y[start : start + _BLOCK_ROWS] = labels[clusters]
    return X, y


def make_crossplane(n_samples: int, *, noise: float = 0.05, random_state: Seed = None) -> Dataset:
    """Draw points near two crossing lines: x2 = x1 for class +1 and x2 = -x1 for class -1.

    Half the rows go to each class, in random order. x1 is uniform on [-1, 1], and `noise` is the
    standard deviation of the Gaussian error added to x2.
    """
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be a finite number, at least 0; got {noise!r}.")
    rng = np.random.default_rng(random_state)
    y = _draw_balanced_labels(n_samples, rng)
    x1 = rng.uniform(-1, 1, n_samples)
    return np.column_stack([x1, y * x1 + rng.normal(0, noise, n_samples)]), y


def make_ringnorm(n_samples: int, *, random_state: Seed = None) -> Dataset:
    """Draw Breiman's ringnorm problem in 20 dimensions, as DELVE has it.

    Class +1 is N(0, 4I). Class -1 is N(a, I), with every a_i = 2 / sqrt(20). Half the rows go to
    each class, in random order.
    """
    rng = np.random.default_rng(random_state)
    y = _draw_balanced_labels(n_samples, rng)
    X = rng.standard_normal((n_samples, 20))
    X[y == 1] *= 2
    X[y == -1] += 2 / np.sqrt(20)
    return X, y


def flip_labels(y: ArrayLike, share: float, *, random_state: Seed = None) -> NDArray:
    """Return a copy of two-class labels in which `share` of each class has the other label.

    `share` runs from 0 to 1. A class of m rows has `round(share * m)` of them flipped. With the
    same seed, the rows flipped at a smaller `share` are among those flipped at a larger one.
    """
    if not (isinstance(share, Real) and 0 <= share <= 1):
        raise ValueError(f"share must be a number from 0 to 1 (0.05 for 5%); got {share!r}.")
    labels = np.asarray(y)
    if labels.ndim != 1:
        raise ValueError(f"y must be one-dimensional; got shape {labels.shape}.")
    if np.any(labels != labels):
        raise ValueError(f"y must have no missing label; got {np.sum(labels != labels)} NaN.")
    classes = np.unique(labels)
    if len(classes) != 2:
        raise ValueError(f"y must have exactly two classes; got {len(classes)}.")
    rng = np.random.default_rng(random_state)
    flipped = labels.copy()
    for label, other_label in (classes, classes[::-1]):
        indices = rng.permutation(np.flatnonzero(labels == label))
        flipped[indices[: round(share * len(indices))]] = other_label
    return flipped


def _draw_ndc_clusters(
    rng: np.random.Generator, n_clusters: int
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Return each cluster's centre, factor R of its covariance R'R, mixing proportion and label."""
    centres = np.rint(rng.uniform(-50, 50, (n_clusters, _NDC_FEATURES)))
    factors = rng.uniform(0, 20, (n_clusters, _NDC_FEATURES, _NDC_FEATURES))
    weights = rng.uniform(size=n_clusters)
    while True:
        is_positive = centres @ rng.uniform(-2, 2, _NDC_FEATURES) >= rng.uniform(-5, 5)
        if is_positive.any() and not is_positive.all():
            return centres, factors, weights / weights.sum(), np.where(is_positive, 1, -1)


def _draw_balanced_labels(n_samples: int, rng: np.random.Generator) -> NDArray[np.int64]:
    check_value("n_samples", n_samples, whole_number(2))
    return np.where(rng.permutation(n_samples) < n_samples // 2, 1, -1)
