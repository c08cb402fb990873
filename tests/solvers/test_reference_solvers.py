"""The papers' reference solvers: the dense duals and successive over-relaxation (SOR)."""

import numpy as np
import pytest
import qpsolvers
from samples import make_plane_and_primal

from twinsvm.solvers.factorization import factorize_plane
from twinsvm.solvers.reference_solvers import InverseFreeDual, solve_dual

SOLVERS = {
    "dual": lambda *problem: solve_dual(*problem, "cvxopt"),
    "inverse-free dual": lambda *problem: InverseFreeDual(*problem).solve_by_qp("cvxopt"),
    "SOR": lambda *problem: InverseFreeDual(*problem).solve_by_sor(1e-9, 10**5),
}


@pytest.fixture
def problem():
    plane, primal = make_plane_and_primal()
    return factorize_plane(plane), primal


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("costs", [1e-5, 1, np.arange(22) % 2])
def test_solver_matches_clarabel(problem, solver, costs):
    factored, primal = problem
    primal = primal._replace(c=primal.c * costs)
    fit = factored.recover_plane(primal.m, primal.c, SOLVERS[solver](factored, primal.m, primal.c))
    expected = primal.solve()
    assert fit.gap <= 1e-6
    np.testing.assert_allclose(fit.u, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("solver", SOLVERS)
def test_zero_costs_give_zero_plane(problem, solver):
    factored, primal = problem
    assert not SOLVERS[solver](factored, primal.m, 0 * primal.c).v.any()


def test_sor_matches_published_update_rule(problem):
    factored, (H, ridge, A, m, c) = problem
    S, n = np.vstack([H, A]), len(H)
    P = S @ S.T + ridge * np.diag(np.arange(len(S)) < n)
    g, z = np.append(np.zeros(n), ridge * m), np.zeros(len(S))
    for j in 7 * list(range(len(z))):
        z[j] -= (P[j] @ z - g[j]) / P[j, j]
        z[n:] = z[n:].clip(0, c)
    solution = InverseFreeDual(factored, m, c).solve_by_sor(1e-12, max_sweeps=7)
    assert solution.n_iter == 7
    np.testing.assert_allclose(factored.recover_plane(m, c, solution).u, z @ S / ridge)


@pytest.mark.parametrize("outcome", [ArithmeticError(), ValueError("Rank(A) < p"), None, np.nan])
def test_qp_backend_failure_raises_and_suggests_auto_solver(problem, monkeypatch, outcome):
    def simulate_failure(qp, *_, **__):
        if isinstance(outcome, Exception):
            raise outcome
        return qpsolvers.Solution(qp, x=outcome and np.full(len(qp.q), outcome))

    monkeypatch.setattr(qpsolvers, "solve_problem", simulate_failure)
    factored, primal = problem
    with pytest.raises(ValueError, match="solver='cvxopt' failed.* Use solver='auto'"):
        solve_dual(factored, primal.m, primal.c, "cvxopt")
