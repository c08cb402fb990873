"""The reduction of a plane problem to a hinge problem, and the recovery of the plane."""

import numpy as np
import pytest
from primal import compute_suboptimality
from samples import make_plane_and_primal

from twinsvm.solvers.factorization import factorize_plane
from twinsvm.solvers.problem import Hinge, Plane, Rows


def solve_plane(plane, factored=None):
    factored = factored or factorize_plane(plane)
    m, c = plane.stack_margins(), plane.stack_costs()
    return factored.solve(m, c, 1e-6)


@pytest.mark.parametrize(("n_proximal", "n_features"), [(20, 3), (1, 3), (5, 90), (9000, 3)])
def test_plane_matches_clarabel(n_proximal, n_features):
    plane, primal = make_plane_and_primal(n_proximal, n_features)
    fit = solve_plane(plane)
    assert fit.gap <= 1e-6
    np.testing.assert_allclose(fit.u, primal.solve(), atol=1e-5)


def test_reused_factorisation_matches_new_factorisation():
    plane, _ = make_plane_and_primal()
    factored = factorize_plane(plane)
    for cost, margin in [(1, 1), (1e4, 1), (1e-4, 1), (1, 0.2), (0, 1), (1, 1), (30, 2)]:
        hinge = plane.hinges[0]._replace(cost=cost, margin=margin)
        changed = plane._replace(hinges=(hinge, plane.hinges[1]))
        np.testing.assert_allclose(
            solve_plane(changed, factored).u, solve_plane(changed).u, atol=1e-5
        )


def test_small_ridge_regularises_duplicate_large_columns():
    # The columns are identical, so only the ridge makes the coefficients unique.
    x = 1e8 * np.array([[0.1], [-0.2], [0.3], [2], [3]])
    features, ones = np.hstack([x, x]), np.ones(5)
    proximal, opposite = (Rows(features, np.array(i), ones[i]) for i in ([0, 1, 2], [3, 4]))
    duplicated_fit, single_fit = (
        solve_plane(Plane(a, 1e-3, (Hinge(-1, b, 1.0, 1.0),)))
        for a, b in [
            (proximal, opposite),
            [Rows(x, r.index, r.weights) for r in (proximal, opposite)],
        ]
    )
    np.testing.assert_allclose(features @ duplicated_fit.u[:2], x @ single_fit.u[:1], atol=1e-5)


def test_constant_optimum_has_exactly_zero_coefficient():
    # The opposite class lies on both sides, so at a high cost only f = -1 meets every margin.
    features = np.array([[0.1], [-0.3], [-2], [3]])
    proximal, opposite = (Rows(features, np.array(i), np.ones(2)) for i in ([0, 1], [2, 3]))
    fit = solve_plane(Plane(proximal, 0.1, (Hinge(-1, opposite, 1.0, 100.0),)))
    assert fit.u[0] == 0
    assert fit.u[1] == pytest.approx(-1)


@pytest.mark.parametrize("ridge", [1e-5, 1e5])
def test_extreme_ridge_reaches_optimum(ridge):
    plane, primal = make_plane_and_primal(2, 6)
    u = solve_plane(plane._replace(ridge=ridge)).u
    assert abs(compute_suboptimality(primal._replace(ridge=ridge), u)) < 1e-6
