"""User-defined estimators that use only the documented extension API."""

from itertools import combinations
from typing import Annotated

import numpy as np
import pytest
from primal import (
    ConeProblem,
    build_primal_problems,
    compute_point_features,
    compute_rbf_kernel,
    compute_suboptimality,
    get_planes,
    make_twin_problem,
)
from samples import make_blobs_dataset, parametrize_kernels
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from twinsvm import GBSVM, GBTSVM, TSVM, PathSearchCV
from twinsvm.balls import Balls
from twinsvm.baselines import LSTSVM, PinTSVM
from twinsvm.extend import (
    POSITIVE,
    Hinge,
    Parameter,
    Plane,
    PlaneFit,
    TwinClassifier,
    TwinProblems,
    estimator,
)


def make_planes(model, rows, margin=1.0):
    plus, minus = rows
    C, ridge = model.per_plane(model.C_), model.per_plane(model.ridge_)
    return (
        Plane(plus, ridge[0], (Hinge(-1, minus, margin, C[0]),)),
        Plane(minus, ridge[1], (Hinge(+1, plus, margin, C[1]),)),
    )


@estimator
class SquaredLossTSVM(TwinProblems):
    """A squared loss, with a declared parameter."""

    margin: Annotated[float, Parameter(POSITIVE, "The target.", planes_only=True)] = 1.0

    def planes(self, rows):
        return make_planes(self, rows, self.margin)

    def solve(self, plane, m, c):
        Z = plane.Z
        v = np.linalg.solve(np.eye(Z.shape[1]) + (Z.T * c) @ Z, Z.T @ (c * m))
        return PlaneFit(plane.unwhiten(v), gap=0.0, n_iter=1)


def make_consecutive_balls(X, minority, weights, size):
    """Return one ball per `size` consecutive samples of each class."""
    balls = []
    for label in (0, 1):
        class_indices = np.flatnonzero(minority == label)
        for indices in np.split(class_indices, range(size, len(class_indices), size)):
            center = X[indices].mean(axis=0)
            radius = np.linalg.norm(X[indices] - center, axis=1).mean()
            balls.append((center, radius, label, len(indices), weights[indices].sum(), 1.0))
    return Balls(*map(np.array, zip(*balls, strict=True)))


@estimator
class CustomBallsGBTSVM(GBTSVM):
    size: int = 2

    def cover(self, X, minority, weights):
        return make_consecutive_balls(X, minority, weights, self.size)


@estimator
class SubsampledTSVM(TwinClassifier):
    """Keeps every `step`-th majority row. `step` has no `Parameter` annotation for the search."""

    step: int = 1

    def rows(self, task):
        plus, minus = self.points(task)
        return plus, minus.part(slice(None, None, self.step))

    def planes(self, rows):
        return make_planes(self, rows)


class CustomInitTSVM(TSVM):
    """A subclass with an explicit __init__ and no decorator."""

    def __init__(self, boost=1.0, C=0.5, kernel="rbf", tol=1e-6):
        super().__init__(C=C, kernel=kernel, tol=tol)
        self.boost = boost

    def rows(self, task):
        plus, minus = self.points(task)
        return plus.weighted(self.boost), minus


GRIDS = {
    SquaredLossTSVM: {"margin": [0.5, 2.0]},
    CustomBallsGBTSVM: {"size": [1, 4]},
    SubsampledTSVM: {"step": [1, 3]},
    CustomInitTSVM: {"boost": [0.2, 5.0]},
}
parametrize_custom_models = pytest.mark.parametrize("Model", GRIDS)


@parametrize_custom_models
def test_invalid_input_raises(Model):
    X, y = make_blobs_dataset()
    with pytest.raises(NotFittedError):
        Model().predict(X)
    with pytest.raises(ValueError, match="NaN"):
        Model().fit(np.where(X > 2, np.nan, X), y)
    with pytest.raises(ValueError, match="class"):
        Model().fit(X, np.zeros(len(y)))
    with pytest.raises(ValueError, match=f"'C' parameter of {Model.__name__}"):
        Model(C=-1).fit(X, y)
    with pytest.raises(ValueError, match="2 features"):
        Model().fit(X, y).predict(X[:, :2])


def test_declared_parameter_is_validated_and_documented():
    with pytest.raises(
        ValueError, match="'margin' parameter of SquaredLossTSVM must be a positive"
    ):
        SquaredLossTSVM(margin=0).fit(*make_blobs_dataset())
    assert "margin : a positive number, default=1.0\n    The target." in SquaredLossTSVM.__doc__


@parametrize_custom_models
def test_rbf_kernel_separates_circles_and_linear_kernel_does_not(Model):
    X, y = make_circles(120, noise=0.05, factor=0.3, random_state=0)
    test = make_circles(200, noise=0.05, factor=0.3, random_state=1)
    assert Model(kernel="rbf").fit(X, y).score(*test) > 0.97
    assert Model(kernel="linear").fit(X, y).score(*test) < 0.9


@parametrize_custom_models
@parametrize_kernels
def test_multiclass_fit_uses_one_vs_one(Model, kernel):
    X, y = make_blobs_dataset((14, 20, 26), separation=6)
    X_test, y_test = make_blobs_dataset((30, 30, 30), separation=6, seed=1)
    class_names = np.array(["ash", "elm", "oak"])
    model = Model(kernel=kernel).fit(X, class_names[y])
    assert model.score(X_test, class_names[y_test]) > 0.95
    assert [tuple(pair.classes_) for pair in model.estimators_] == list(
        combinations(class_names, 2)
    )


@parametrize_custom_models
@parametrize_kernels
@pytest.mark.parametrize("class_sizes", [(24, 42), (18, 24, 27)])
def test_path_search_matches_grid_search(Model, kernel, class_sizes):
    X, y = make_blobs_dataset(class_sizes, separation=1.2)
    model = Model(kernel=kernel) if Model is SquaredLossTSVM else Model(kernel=kernel, tol=1e-10)
    grid = GRIDS[Model] | {"C": [0.05, 2.0]}

    def compute_mean_squared_decision(fitted, X, y):
        """Return a score that, unlike accuracy, varies continuously with the planes."""
        return np.mean(fitted.decision_function(X) ** 2)

    path_search, grid_search = (
        Search(model, grid, scoring=compute_mean_squared_decision, cv=2, error_score="raise").fit(
            X, y
        )
        for Search in (PathSearchCV, GridSearchCV)
    )
    assert "max_duality_gap" in path_search.cv_results_  # no fallback to GridSearchCV
    expected = grid_search.cv_results_["mean_test_score"]
    assert np.diff(np.sort(expected)).min() > 1e-5  # the candidates' scores are distinct
    np.testing.assert_allclose(
        path_search.cv_results_["mean_test_score"], expected, rtol=0, atol=5e-6
    )
    assert path_search.best_params_ == grid_search.best_params_
    np.testing.assert_array_equal(path_search.predict(X), grid_search.predict(X))


def test_path_search_builds_custom_balls_once_per_fold_and_size():
    recorded_sizes = []

    class RecordingGBTSVM(CustomBallsGBTSVM):
        def cover(self, X, minority, weights):
            recorded_sizes.append(self.size)
            return super().cover(X, minority, weights)

    grid = {"size": [2, 3], "C": [0.1, 1.0], "ridge": [0.1, 1.0]}
    PathSearchCV(RecordingGBTSVM(), grid, cv=3, refit=False).fit(*make_blobs_dataset())
    assert sorted(recorded_sizes) == [2, 2, 2, 3, 3, 3]


def test_subclass_keeps_custom_init_and_docstring():
    assert clone(CustomInitTSVM(boost=3.0)).get_params() == {
        "boost": 3.0,
        "C": 0.5,
        "kernel": "rbf",
        "tol": 1e-6,
    }
    assert CustomInitTSVM.__doc__ == "A subclass with an explicit __init__ and no decorator."


@parametrize_kernels
def test_gbtsvm_is_optimal_on_custom_balls(kernel):
    class TripletGBTSVM(CustomBallsGBTSVM):  # build_primal_problems dispatches on the class name
        pass

    X, y = make_blobs_dataset((12, 30))
    model = TripletGBTSVM(size=3, kernel=kernel, n_landmarks=None).fit(X, y)
    K = X @ X.T if kernel == "linear" else compute_rbf_kernel(X, X, model.gamma_)
    members = np.concatenate([np.flatnonzero(y == 1), np.flatnonzero(y == 0)]).reshape(-1, 3)
    W = np.eye(len(y))[members].mean(axis=1)
    centers = model.balls_.centers
    np.testing.assert_allclose(centers @ centers.T, W @ K @ W.T, atol=1e-6)
    np.testing.assert_array_equal(model.balls_.labels, y[members[:, 0]])
    for problem, u in zip(build_primal_problems(model, X, y), get_planes(model), strict=True):
        assert abs(compute_suboptimality(problem, u)) < 1e-5


def test_gbsvm_is_optimal_on_custom_balls():
    class PairGBSVM(GBSVM):
        def cover(self, X, minority, weights):
            return make_consecutive_balls(X, minority, weights, 2)

    X, y = make_blobs_dataset(separation=4)
    model = PairGBSVM(C=1.0, kernel="linear", min_balls=2).fit(X, y)
    centers, radii, labels, *_ = make_consecutive_balls(X, y == 1, np.ones(len(y)), 2)
    problem = ConeProblem(centers, 2.0 * labels - 1, radii, np.ones(len(radii)))
    assert np.linalg.norm(model.coef_) > 0.1
    assert abs(compute_suboptimality(problem, get_planes(model)[0])) < 1e-5


COSTS, RIDGES = (0.4, 1.5), (0.3, 0.05)


def generate_fitted_planes(model, class_sizes):
    """Fit with sample weights and per-plane C and ridge; yield (u, H, ridge, A, c) per plane."""
    X, y = make_blobs_dataset(class_sizes, separation=1.5)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model.set_params(C=COSTS, ridge=RIDGES).fit(X, y, weights)
    rows = compute_point_features(model, X)
    for k, u in enumerate(get_planes(model)):
        side = -1 if class_sizes[k] == min(class_sizes) else +1
        H = np.sqrt(weights[y == k, None]) * rows[y == k]
        yield u, H, RIDGES[k], side * rows[y != k], COSTS[k] * weights[y != k]


parametrize_minority_class = pytest.mark.parametrize("class_sizes", [(14, 36), (36, 14)])


@pytest.mark.parametrize("Model", [LSTSVM, SquaredLossTSVM])
@parametrize_kernels
@parametrize_minority_class
def test_least_squares_planes_solve_primal_problems(Model, kernel, class_sizes):
    for u, H, ridge, A, c in generate_fitted_planes(Model(kernel=kernel), class_sizes):
        stacked = np.vstack([H, np.sqrt(ridge) * np.eye(len(u)), np.sqrt(c)[:, None] * A])
        targets = np.append(np.zeros(len(H) + len(u)), np.sqrt(c))
        np.testing.assert_allclose(u, np.linalg.lstsq(stacked, targets)[0], atol=1e-8)


@pytest.mark.parametrize("tau", [0.0, 0.3, 1.0])
@parametrize_kernels
@parametrize_minority_class
def test_pinball_planes_solve_primal_problems(tau, kernel, class_sizes):
    for u, H, ridge, A, c in generate_fitted_planes(
        PinTSVM(tau=tau, kernel=kernel, tol=1e-9), class_sizes
    ):
        blocks = [(A, 1, c), (-A, -1, tau * c)] if tau else [(A, 1, c)]
        problem, g = make_twin_problem(H, ridge, *blocks), 1 - A @ u
        pinball_objective = (np.sum((H @ u) ** 2) + ridge * u @ u) / 2 + c @ np.maximum(g, -tau * g)
        assert problem.compute_objective(u) == pytest.approx(pinball_objective)
        np.testing.assert_allclose(u, problem.solve(), atol=1e-4)
        is_hinge_plane = np.allclose(u, make_twin_problem(H, ridge, blocks[0]).solve(), atol=1e-4)
        assert is_hinge_plane == (tau == 0)
