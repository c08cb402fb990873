"""The book's toy problems, whose solutions are known to six decimals."""

import numpy as np
import pytest
from primal import ConeProblem, build_primal_problems, get_planes

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, LSGBTSVM, UTSVM
from twinsvm.balls import Balls

pytestmark = pytest.mark.filterwarnings("error")

CENTERS = np.array([[0.0, 0], [1, 1], [2, 1], [3, 0], [4, 2], [1, -1]])
RADII = np.array([0.5, 0.2, 0.3, 0.4, 0.1, 0.6])
SIGNS = np.repeat([1, -1], 3)

POINTS = np.array([[0.0, 0], [1, 1], [3, 0], [4, 2], [2, -1], [5, 1]])
LABELS = np.array([1, 1, -1, -1, -1, -1])
UNIVERSUM = np.array([[1, 0.5], [2.5, 0.5]])
TOY_U_PARAMS = {"C": 1, "C_universum": 1, "epsilon": 0.3, "ridge": 0.1, "kernel": "linear"}


def approximate_to_six_decimals(values):
    return pytest.approx(np.array(values), abs=2e-6)


@pytest.fixture
def toy_g_fitter(monkeypatch):
    """A function that fits a linear model to toy G's fixed balls, bypassing ball generation."""

    def fit_model(model, radii=RADII):
        ones = np.ones(6)
        balls = Balls(CENTERS, radii, (SIGNS + 1) // 2, ones.astype(int), ones, ones)
        monkeypatch.setattr("twinsvm.models.granular.cover_with_balls", lambda *_: balls)
        return model.set_params(kernel="linear").fit(CENTERS, SIGNS)

    return fit_model


@pytest.mark.parametrize(
    ("Model", "solver"),
    [(GBTSVM, "auto"), (GBTSVM, "cvxopt"), *((LSGBTSVM, s) for s in ("auto", "cvxopt", "sor"))],
)
def test_toy_g_twin_planes_match_reference(toy_g_fitter, Model, solver):
    model = toy_g_fitter(Model(C=1, ridge=0.1, solver=solver, tol=1e-8, max_iter=5000))
    u2, u1 = get_planes(model)
    assert u1 == approximate_to_six_decimals([-0.722569, 0.889236, 0.011806])
    assert u2 == approximate_to_six_decimals([-0.773253, 0.839421, 2.007086])


def test_toy_g_plane_is_independent_of_radii_at_small_cost(toy_g_fitter):
    for radii in (RADII, 0 * RADII):
        u1 = get_planes(toy_g_fitter(GBTSVM(C=0.001, ridge=0.1), radii))[1]
        assert 1000 * u1 == approximate_to_six_decimals([-7.936032, 11.589205, -0.764618])


# The swarm optimises the dual; the primal error is about the square root of the dual error.
@pytest.mark.parametrize(("solver", "tol"), [("auto", 1e-8), ("cvxopt", 1e-8), ("pso", 1e-3)])
def test_toy_g_gbsvm_plane_matches_reference(toy_g_fitter, solver, tol):
    model = toy_g_fitter(GBSVM(C=1, solver=solver, tol=tol))
    (u,) = get_planes(model)
    primal = ConeProblem(CENTERS, SIGNS, RADII, np.ones(6)).compute_objective(u)
    assert u == pytest.approx([-1.022793, 0.697057, 1.573283], abs=max(2e-4, 2 * tol))
    assert primal * (1 - model.duality_gap_[0]) == approximate_to_six_decimals(3.554224)


@pytest.mark.parametrize("solver", ["auto", "cvxopt", "pso"])
def test_toy_g_with_large_radii_gives_constant_model(toy_g_fitter, solver):
    (u,) = get_planes(toy_g_fitter(GBSVM(C=1, solver=solver), 4 * RADII))
    assert not u[:-1].any()
    assert ConeProblem(CENTERS, SIGNS, 4 * RADII, np.ones(6)).compute_objective(
        u
    ) == approximate_to_six_decimals(6)


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_toy_u_ifutsvm_planes_match_reference(monkeypatch, solver):
    monkeypatch.setattr(IFUTSVMID, "trust", lambda self, task, rows: np.ones(len(rows)))
    fits = (
        IFUTSVMID(**TOY_U_PARAMS, solver=solver, random_state=seed).fit(
            POINTS, LABELS, universum=UNIVERSUM
        )
        for seed in range(200)
    )
    model = next(m for m in fits if [*m.majority_sample_, *m.universum_sample_] == [2, 3, 1])
    u2, u1 = get_planes(model)
    assert u1 == approximate_to_six_decimals([-0.4, 0.2, 0.2])
    assert u2 == approximate_to_six_decimals([-0.318751, 0.261811, 1.204608])


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_toy_u_utsvm_plane_matches_reference(solver):
    model = UTSVM(**TOY_U_PARAMS, solver=solver).fit(POINTS, LABELS, universum=UNIVERSUM)
    u2 = get_planes(model)[0]
    assert u2 == approximate_to_six_decimals([-0.327225, 0.327225, 1.0])
    assert build_primal_problems(model, POINTS, LABELS)[0].compute_objective(
        u2
    ) == approximate_to_six_decimals(0.304843)
