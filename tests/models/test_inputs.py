"""Valid inputs are accepted and not mutated; invalid inputs raise descriptive errors."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from samples import TWIN_MODELS, make_blobs_dataset, parametrize_kernels, parametrize_models
from scipy import sparse
from sklearn.exceptions import NotFittedError

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, LSGBTSVM, TSVM, UTSVM

pytestmark = pytest.mark.filterwarnings("error")

X, y = make_blobs_dataset((20, 40), separation=4)
STRING_LABELS = np.array(["ill", "well"])[y]
LABELS = {
    "signs": 2 * y - 1,
    "bool": y > 0,
    "integer-valued floats": 3.0 * y + 2,
    "beyond float precision": y + 2**60,
    "list of strings": STRING_LABELS.tolist(),
    "digit strings": y.astype(str),
    "object strings": STRING_LABELS.astype(object),
    "object numbers": y.astype(object),
    "pandas strings": pd.Series(STRING_LABELS, dtype="string"),
    "pandas categories": pd.Series(pd.Categorical(STRING_LABELS, ["well", "unused", "ill"])),
    "pandas integers": pd.Series(y + 2**60, dtype="Int64"),
    "pandas bool": pd.Series(y > 0, dtype="boolean"),
}


def make_read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


@parametrize_models
@pytest.mark.parametrize("label_type", LABELS)
def test_predict_preserves_label_values_and_type(Model, label_type):
    labels = LABELS[label_type]
    label_by_index = dict(zip(y, np.asarray(labels).tolist(), strict=True))
    expected = [label_by_index[index] for index in Model().fit(X, y).predict(X)]
    predicted = Model().fit(X, labels).predict(X).tolist()
    assert predicted == expected
    assert type(predicted[0]) is type(expected[0])


@parametrize_models
@parametrize_kernels
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        partial(np.asarray, dtype=np.int8),
        partial(np.asarray, dtype=np.float32),
        partial(pd.DataFrame, columns=list("abc"), index=range(len(y), 0, -1)),
        lambda features: np.repeat(features, 2, axis=1)[:, ::2],
        make_read_only,
    ],
)
def test_decision_function_is_independent_of_container_and_dtype(Model, kernel, convert):
    X_integer = np.round(15 * X)
    expected = Model(kernel=kernel).fit(X_integer, y).decision_function(X_integer)
    actual = Model(kernel=kernel).fit(convert(X_integer), y).decision_function(convert(X_integer))
    np.testing.assert_allclose(actual, expected, atol=1e-10)


@parametrize_models
@parametrize_kernels
def test_fit_and_predict_do_not_mutate_inputs(Model, kernel):
    originals = {"X": X, "y": y, "sample_weight": np.linspace(1, 2, len(y))}
    originals |= {"universum": X[:5] + 1} if Model in (UTSVM, IFUTSVMID) else {}
    copies = {name: array.copy() for name, array in originals.items()}
    Model(kernel=kernel, class_weight="balanced").fit(**copies).predict(copies["X"])
    for name, array in originals.items():
        np.testing.assert_array_equal(copies[name], array)


@parametrize_models
def test_reordered_columns_raise(Model):
    features, labels = make_blobs_dataset((9, 9, 9))
    frame = pd.DataFrame(features, columns=list("abc"))
    model = Model().fit(frame, labels)
    for fitted in (model, model.estimators_[0]):
        with pytest.raises(ValueError, match="same order"):
            fitted.predict(frame[["b", "a", "c"]])


EDGE_CASES = {
    "repeated rows": (np.tile(X, (5, 1)), np.tile(y, 5)),
    "identical rows with different labels": (np.vstack([X, X[:4]]), np.append(y, 1 - y[:4])),
    "constant columns": (np.column_stack([X, np.zeros(60), np.full(60, 7)]), y),
    "repeated columns": (np.tile(X, 4), y),
    "one column": (X[:, :1] - X[:, 1:2], y),
    "more features than rows": make_blobs_dataset((20, 40), n_features=500, separation=15),
    "balanced classes": make_blobs_dataset((30, 30), separation=4),
    "features around 1e8": (X + 1e8, y),
    "features of magnitude 1e8": (X * 1e8, y),
    "features of magnitude 1e-8": (X * 1e-8, y),
    "mixed feature scales": (X * [1e8, 1, 1e-8], y),
    "outlier": (np.vstack([X, [1e6, -1e6, 1e6]]), np.append(y, 0)),
    "mislabelled outlier": (np.vstack([X, [1e6, -1e6, 1e6]]), np.append(y, 1)),
    **{f"minority size {n}": make_blobs_dataset((n, 40), separation=6) for n in (1, 2, 3)},
}
# In these cases the optimum itself may have low accuracy, as SVC's does: a linear model's C, ridge
# and radii are scale-dependent, and its slack is unbounded.
LOW_ACCURACY_CASES = {
    "linear": {"features of magnitude 1e-8", "mislabelled outlier"},
    "rbf": set(),
}


@parametrize_models
@parametrize_kernels
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_data_gives_finite_scores_and_high_recall(Model, kernel, case):
    features, labels = EDGE_CASES[case]
    model = Model(kernel=kernel).fit(features, labels)
    scores = model.decision_function(features)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(model.predict(features), scores > 0)
    if case not in LOW_ACCURACY_CASES[kernel]:
        assert min(np.mean((scores > 0)[labels == k] == k) for k in (0, 1)) >= 0.75


@parametrize_models
@pytest.mark.parametrize("magnitude", [1e5, 1e8])
def test_linear_fit_converges_with_outlier(Model, magnitude):
    for seed in range(12):
        features, labels = make_blobs_dataset(seed=seed)
        features, labels = (
            np.vstack([features, [magnitude, -magnitude, magnitude]]),
            np.append(labels, seed % 2),
        )
        assert Model(kernel="linear").fit(features, labels).duality_gap_.max() <= 1e-6


@parametrize_models
@parametrize_kernels
@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (np.ones((9, 2)), np.arange(9) < 3),
        (np.tile(X[:5], (2, 1)), np.arange(10) < 5),
        (np.tile(X[:5], (3, 1)), np.arange(15) < 5),
    ],
)
def test_identical_class_distributions_give_finite_scores(Model, kernel, features, labels):
    assert np.isfinite(Model(kernel=kernel).fit(features, labels).decision_function(features)).all()


@parametrize_models
@parametrize_kernels
def test_one_sample_per_class_is_classified_correctly(Model, kernel):
    features = [[-1.0, -1], [1, 1]]
    assert Model(kernel=kernel).fit(features, ["a", "b"]).predict(features).tolist() == ["a", "b"]


def inject_value(array, value):
    array = np.array(array, dtype=object if isinstance(array[0], str) else float)
    array.flat[3] = value
    return array


@parametrize_models
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": inject_value(X, np.nan)}, "X contains NaN"),
        ({"X": inject_value(X, np.inf)}, "infinity"),
        ({"X": X * 1e200}, "X contains a value of magnitude .*e\\+200"),
        ({"X": X[:, 0]}, "2D array"),
        ({"X": X[1:]}, "inconsistent numbers of samples"),
        ({"y": np.zeros(60)}, "got 1 class"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": inject_value(y, np.nan)}, "y contains NaN"),
        ({"y": inject_value(STRING_LABELS, None)}, "no label missing; got NoneType, str"),
        ({"y": inject_value(STRING_LABELS, np.nan).tolist()}, "no label missing"),
        ({"y": pd.Series(inject_value(STRING_LABELS, None), dtype="string")}, "no label missing"),
        ({"y": inject_value(STRING_LABELS, 1)}, "all strings or all numbers"),
        ({"sample_weight": y}, r"positive weight; got 1 class: \[1\]"),
        ({"sample_weight": 0 * y}, "all 60 values are zero"),
        ({"sample_weight": y - 0.5}, "Negative values .* sample_weight"),
        ({"sample_weight": inject_value(y + 1, np.nan)}, "sample_weight contains NaN"),
        ({"sample_weight": y + 1e300}, "sample_weight contains a value of magnitude .*e\\+300"),
        ({"sample_weight": [1, 2]}, r"sample_weight has shape \(2,\)"),
        ({"sample_weight": 2}, r"sample_weight has shape \(\)"),
    ],
)
def test_invalid_data_raises(Model, overrides, message):
    with pytest.raises(ValueError, match=message):
        Model().fit(**{"X": X, "y": y} | overrides)


def test_sparse_input_error_suggests_toarray():
    with pytest.raises(TypeError, match="toarray"):
        TSVM().fit(sparse.csr_array(X), y)


INVALID_VALUES = {
    "C": [0, -1, np.nan, np.inf, "1", True, None, (1, 2, 3), (1, -1)],
    "C_universum": [-1, (1, 1)],
    "ball_weight": ["mass"],
    "center": ["yes", 1],
    "threshold": ["best", np.nan],
    "class_weight": ["even", {0: -1}, [1, 2]],
    "epsilon": [-0.1, 1.1],
    "gamma": [0, "big", None],
    "kernel": ["poly", None],
    "max_iter": [0, 2.5, 10**30],
    "min_ball_size": [0, 1.5],
    "min_balls": [0, "many", None, 10**30],
    "n_landmarks": [0, 0.5, "all"],
    "normalize": ["no", 1],
    "purity": [0.4, 90],
    "random_state": [-1, 0.5, "seed"],
    "ridge": [0, (1,)],
    "solver": ["newton", None],
    "tol": [0],
}


@parametrize_models
def test_invalid_parameter_error_names_parameter(Model):
    for name in Model().get_params():
        for value in INVALID_VALUES[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter of {Model.__name__} must"):
                Model(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GBSVM(C=(1, 2)), "must be a positive number"),
        (GBSVM(solver="sor"), "'auto', 'pso', 'cvxopt'"),
        (GBTSVM(solver="sor"), "must be one of 'auto', .*'cvxopt'"),
        (LSGBTSVM(solver="pso"), "must be one of 'auto', 'sor'"),
        (TSVM(class_weight={"ill": 2}), r"names \['ill'\], but the classes are \[0, 1\]"),
    ],
)
def test_parameter_incompatible_with_model_or_data_raises(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("Model", TWIN_MODELS)
def test_per_plane_parameters_and_values_raise_for_multiclass(Model):
    features, labels = make_blobs_dataset((9, 9, 9))
    for name in ("C", "ridge"):
        with pytest.raises(ValueError, match=f"{name} must be one number"):
            Model(**{name: (1, 2)}).fit(features, labels)
    with pytest.raises(ValueError, match="estimators_"):
        Model().fit(features, labels).plane_values(features)


@pytest.mark.parametrize("Model", [UTSVM, IFUTSVMID])
@pytest.mark.parametrize("universum", [X[:, :2], X[0], X[:0], inject_value(X, np.nan), X * 1e200])
def test_invalid_universum_raises(Model, universum):
    with pytest.raises(ValueError, match="^universum "):
        Model().fit(X, y, universum=universum)


@parametrize_models
def test_failed_fit_preserves_estimator_state(Model):
    model = Model()
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.fit(X, y).decision_function(X)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X[:, :2], 0 * y)
    np.testing.assert_array_equal(model.decision_function(X), expected)


@parametrize_models
def test_refit_removes_stale_attributes(Model):
    model = Model().fit(pd.DataFrame(X, columns=list("abc")), np.arange(60) % 3)
    assert vars(model.fit(X, y)).keys() == vars(Model().fit(X, y)).keys()


def test_class_weight_keys_that_look_like_integers_stay_strings():
    X, y = make_blobs_dataset()
    by_class = TSVM(class_weight={"0": 5.0}).fit(X, y.astype(str))
    by_sample = TSVM().fit(X, y, np.where(y == 0, 5.0, 1.0))
    np.testing.assert_array_equal(by_class.coef_, by_sample.coef_)
