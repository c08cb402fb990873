"""Input validation, shared by the estimators and by the functions that work without one."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_X_y, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from twinsvm.utils.arrays import Floats, Ints, Mask

MAX_CLASSES = 1000


class LabeledData(NamedTuple):
    """Validated samples of positive weight, with their labels, weights and sorted classes."""

    X: Floats
    y: NDArray[Any]
    weights: Floats
    classes: NDArray[Any]
    is_used: Mask
    """For each sample as given, whether it has positive weight and so is in X."""


def _check_label_types(y: Any, name: str = "y") -> Any:
    """Reject missing or mixed labels, and convert an object array of numbers to a numeric one."""
    labels = np.asarray(y)
    if labels.ndim == 0:
        return y  # for example None, for which scikit-learn has its own message
    if labels.dtype.kind not in "OU":
        return labels
    values = np.asarray(y, dtype=object)  # as a string, NaN would become the class "nan"
    types = set(map(type, values.flat))
    if all(issubclass(label_type, str) for label_type in types):
        return labels
    if all(issubclass(label_type, Real | np.bool_) for label_type in types):
        return np.array(values.tolist())
    names = ", ".join(sorted(label_type.__name__ for label_type in types))
    raise ValueError(
        f"{name} must be all strings or all numbers, with no label missing; got {names}."
    )


def _has_safe_magnitude(X: Floats) -> bool:
    values = X.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(values @ values < 1e120)


def check_magnitude(X: Floats, name: str = "X") -> Floats:
    """Reject values whose products would overflow."""
    if not _has_safe_magnitude(X):
        raise ValueError(
            f"{name} contains a value of magnitude {np.abs(X).max():.1e}; products of values "
            "above about 1e60 overflow. Scale it."
        )
    return X


def _is_valid_matrix(X: Any) -> bool:
    """Whether X can skip scikit-learn's validation, which takes longer than a small fit."""
    is_matrix = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
    return is_matrix and _has_safe_magnitude(X)


def _check_sample_weight(sample_weight: ArrayLike | None, n_samples: int) -> Floats:
    """Return one finite, non-negative weight per sample, in a new array."""
    if sample_weight is None:
        return np.ones(n_samples)
    if (shape := np.asarray(sample_weight).shape) != (n_samples,):
        raise ValueError(f"sample_weight has shape {shape}, but X has {n_samples} rows.")
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.min() < 0:
        raise ValueError(
            f"Negative values in data passed to sample_weight: the minimum is {weights.min():g}. "
            "Use 0 to ignore a row."
        )
    if not weights.any():
        raise ValueError(
            f"sample_weight must contain a positive weight; all {n_samples} values are zero."
        )
    return check_magnitude(weights, "sample_weight")


def _drop_zero_weights(X: Floats, y: NDArray[Any], weights: Floats) -> LabeledData:
    is_used = weights > 0
    if not is_used.all():
        X, y, weights = X[is_used], y[is_used], weights[is_used]
    return LabeledData(X, y, weights, np.unique(y), is_used)


def _apply_class_weight(
    class_weight: Mapping[Any, float] | str, y: NDArray[Any], weights: Floats
) -> None:
    """Multiply `weights` in place by the weight of each sample's class."""
    nonzero = weights > 0
    classes, indices = np.unique(y[nonzero], return_inverse=True)
    if isinstance(class_weight, str):
        factors = compute_class_weight(
            "balanced", classes=np.arange(len(classes)), y=indices, sample_weight=weights[nonzero]
        )
    else:
        # compute_class_weight would look up the label "1" as the integer 1. A fold may lack a
        # class, so an unknown key is an error only if some class has no key.
        labels = np.unique(y).tolist()
        unknown_keys = [key for key in class_weight if key not in labels]
        if unknown_keys and not all(label in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown_keys}, but the classes are {labels}.")
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()])
    weights[nonzero] *= factors[indices]


def validate_training_data(
    estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None
) -> LabeledData:
    """Validate the arguments of `fit`, apply `class_weight`, and set `n_features_in_`."""
    has_integer_labels = type(y) is np.ndarray and y.dtype.kind in "biu"
    if has_integer_labels and _is_valid_matrix(X) and y.shape == X.shape[:1]:
        estimator.n_features_in_, X = X.shape[1], np.ascontiguousarray(X)
    else:
        X, y = validate_data(estimator, X, _check_label_types(y), dtype=np.float64, order="C")
        check_magnitude(X)
        check_classification_targets(y)
    weights = _check_sample_weight(sample_weight, len(X))
    if estimator.class_weight is not None:
        _apply_class_weight(estimator.class_weight, y, weights)
    data = _drop_zero_weights(X, y, weights)
    if len(data.classes) < 2:
        raise ValueError(
            "y must contain at least two classes with positive weight; "
            f"got {len(data.classes)} class: {data.classes.tolist()}."
        )
    if len(data.classes) > MAX_CLASSES:
        raise ValueError(
            f"y contains {len(data.classes):,} classes; the maximum is {MAX_CLASSES:,}, because "
            "each pair needs a model. Check that y is not a measurement or an identifier."
        )
    return data


def validate_groups(groups: ArrayLike | None, is_used: Mask) -> Ints | None:
    """Return the index of each used sample's group among the distinct groups."""
    if groups is None:
        return None
    labels = np.asarray(_check_label_types(groups, "groups"))
    if labels.shape != is_used.shape:
        raise ValueError(f"groups has shape {labels.shape}, but X has {len(is_used)} rows.")
    if n_missing := np.count_nonzero(labels != labels):
        raise ValueError(f"groups has {n_missing} missing values. Give each row a group.")
    names, indices = np.unique(labels[is_used], return_inverse=True)
    if len(names) < 2:
        raise ValueError(f"groups must have at least two distinct values; got {names.tolist()}.")
    return indices


def validate_prediction_data(estimator: Any, X: Any) -> Floats:
    """Validate X against the features that the estimator was fitted on."""
    attributes = vars(estimator)
    has_names = "feature_names_in_" in attributes
    if not has_names and _is_valid_matrix(X) and X.shape[1] == attributes.get("n_features_in_"):
        return X
    check_is_fitted(estimator)
    return check_magnitude(validate_data(estimator, X, dtype=np.float64, reset=False))


def find_minority(is_second_class: Mask) -> tuple[Mask, int]:
    """Return the mask of the smaller of two classes, and its index, 0 or 1.

    A tie goes to the class of the first sample, so that the result is independent of the labels.
    """
    excess = 2 * np.count_nonzero(is_second_class) - len(is_second_class)
    index = int(excess < 0 or (excess == 0 and is_second_class[0]))
    return is_second_class == index, index


def validate_binary_data(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> tuple[Floats, Mask, Floats, int]:
    """Return the samples of positive weight, their minority mask and weights, and its index."""
    points, labels = check_X_y(X, _check_label_types(y), dtype=np.float64, order="C")
    check_magnitude(points)
    data = _drop_zero_weights(points, labels, _check_sample_weight(sample_weight, len(points)))
    if len(data.classes) != 2:
        raise ValueError(f"y must contain exactly two classes; got {len(data.classes)}.")
    minority, minority_index = find_minority(data.y == data.classes[1])
    return data.X, minority, data.weights, minority_index
