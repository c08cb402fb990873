"""Balls, a universum and a loss combine in one model, or the combination is rejected."""

from itertools import permutations

import numpy as np
import pytest
from primal import append_ones, compute_rbf_kernel, get_planes, make_twin_problem
from samples import make_blobs_dataset, parametrize_kernels
from sklearn.model_selection import GridSearchCV

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, TSVM, UTSVM, PathSearchCV
from twinsvm.balls import Balls
from twinsvm.baselines import CGFTSVMID, IFWLSTSVM, LSTSVM, SVM, PinTSVM
from twinsvm.extend import estimator

PARAMS = {"C": 0.7, "ridge": 0.2, "C_universum": 2.0, "epsilon": 0.9, "tol": 1e-9}


def combine_models(*bases):
    return estimator(type("Combined", bases, {}))


def solve_reference_planes(model, tau):
    """Solve both primals with Clarabel, from the model's balls and universum."""
    balls, U = model.balls_, model.universum_
    if model.kernel == "rbf":
        U = compute_rbf_kernel(U, model.landmarks_, model.gamma_) @ model.projection_
    centers, U = append_ones(balls.centers), append_ones(U)
    for label in (0, 1):
        side = -1 if label == model.minority_index_ else +1
        near, far = balls.labels == label, balls.labels != label
        A, m, c = side * centers[far], 1 + balls.radii[far], PARAMS["C"] * balls.weights[far]
        blocks = [(A, m, c), (-side * U, PARAMS["epsilon"] - 1, PARAMS["C_universum"])]
        blocks += [(-A, -m, tau * c)] if tau else []
        H = np.sqrt(balls.weights[near, None]) * centers[near]
        yield make_twin_problem(H, PARAMS["ridge"], *blocks).solve()


@parametrize_kernels
@pytest.mark.parametrize(
    "bases",
    [*permutations([GBTSVM, UTSVM]), (PinTSVM, GBTSVM, UTSVM), (GBTSVM, PinTSVM, UTSVM)],
    ids=lambda bases: "-".join(base.__name__ for base in bases),
)
def test_combined_model_solves_combined_primal(bases, kernel):
    X, y = make_blobs_dataset((60, 110))
    model = combine_models(*bases)(kernel=kernel, n_landmarks=12, **PARAMS).fit(X, y)
    assert model.balls_.radii.max() > 0.1
    expected = list(solve_reference_planes(model, getattr(model, "tau", 0)))
    np.testing.assert_allclose(get_planes(model), expected, atol=1e-4)
    without_universum = model.set_params(C_universum=0).fit(X, y)
    assert np.abs(get_planes(without_universum) - np.array(expected)).max() > 0.01


def test_search_of_combined_model_shares_work_and_matches_grid_search():
    model = combine_models(PinTSVM, GBTSVM, UTSVM)(**PARAMS)
    grid, data = {"tau": [0, 0.5], "purity": [0.7, 1], "C": [0.1, 2]}, make_blobs_dataset((40, 70))
    actual, expected = (
        Search(model, grid, cv=2, scoring="roc_auc").fit(*data).cv_results_
        for Search in (PathSearchCV, GridSearchCV)
    )
    assert actual["max_duality_gap"].max() < 1e-9
    np.testing.assert_allclose(actual["mean_test_score"], expected["mean_test_score"])


@pytest.mark.parametrize(
    "bases",
    [
        *permutations([GBTSVM, IFUTSVMID]),
        *permutations([GBSVM, UTSVM]),
        *permutations([UTSVM, CGFTSVMID]),
        *permutations([GBTSVM, SVM]),
        *permutations([GBTSVM, IFWLSTSVM]),
        (GBTSVM, LSTSVM),
        (UTSVM, PinTSVM),
    ],
    ids=lambda bases: "-".join(base.__name__ for base in bases),
)
def test_combination_that_would_ignore_a_step_raises(bases):
    with pytest.raises(TypeError, match="Combined inherits '\\w+' from both .* would ignore"):
        combine_models(*bases)


def test_conflict_is_resolved_by_defining_the_method():
    @estimator
    class SquaredLossOnBalls(GBTSVM, LSTSVM):
        solve = LSTSVM.solve

    model = SquaredLossOnBalls().fit(*make_blobs_dataset())
    assert len(model.balls_.radii) > 2
    assert not model.duality_gap_.any()


@pytest.mark.parametrize("Model", [GBTSVM, GBSVM])
@pytest.mark.parametrize(("kept_label", "missing_class"), [(0, "rare"), (1, "common")])
def test_cover_without_a_class_raises(Model, kept_label, missing_class):
    class OneClassCover(Model):
        def cover(self, X, minority, weights):
            balls = super().cover(X, minority, weights)
            return Balls._make(field[balls.labels == kept_label] for field in balls)

    X, y = make_blobs_dataset((14, 36))
    with pytest.raises(ValueError, match=f"OneClassCover.cover .* class '{missing_class}'"):
        OneClassCover().fit(X, np.array(["rare", "common"])[y])


def test_parameter_with_trailing_underscore_survives_fit():
    @estimator
    class ScaledTSVM(TSVM):
        lambda_: float = 1.0

        def rows(self, task):
            plus, minus = self.points(task)
            return plus.weighted(self.lambda_), minus

    X, y = make_blobs_dataset()
    model = ScaledTSVM(lambda_=9.0).fit(X, y)
    assert model.get_params()["lambda_"] == 9.0
    assert np.abs(model.coef_ - ScaledTSVM().fit(X, y).coef_).max() > 0.01
