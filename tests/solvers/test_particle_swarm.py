"""The particle swarm solver against a NumPy reference implementation."""

import numba
import numpy as np
import pytest
from primal import ConeProblem, compute_suboptimality
from samples import make_blobs_dataset
from scipy import stats

from twinsvm.solvers import particle_swarm
from twinsvm.solvers.cone import ConePath


@numba.njit
def draw_uniform_pair(counter):
    return particle_swarm.draw_uniform_pair(counter)


def make_balls(class_sizes):
    X, y = make_blobs_dataset(class_sizes)
    return X, 2.0 * y - 1, np.linspace(0, 0.3, len(y)), np.linspace(0.5, 2, len(y))


def draw_uniform_pairs(first_counter, count):
    return np.array([draw_uniform_pair(first_counter + i) for i in range(count)])


def test_generator_matches_splitmix64():
    high, low = draw_uniform_pair(1)  # SplitMix64's first output for seed 0
    assert (int(high * 2**32) << 32) + int(low * 2**32) == 0xE220A8397B1DCDAF


def test_generator_is_uniform_and_uncorrelated():
    pairs = draw_uniform_pairs(2**61, 20_000)
    assert stats.kstest(pairs.ravel(), "uniform").pvalue > 0.01
    correlations = np.corrcoef(np.hstack([pairs[1:], pairs[:-1]]).T)
    np.testing.assert_allclose(correlations, np.eye(4), atol=0.03)


def test_particle_updates_match_reference_implementation():
    X, y, r, c = make_balls((4, 6))

    def enforce_equality_constraint(z):
        plus, minus = z @ (y > 0), z @ (y < 0)
        class_sums = np.where(y > 0, plus[:, None], minus[:, None])
        return z * np.minimum(plus, minus)[:, None] / class_sums.clip(1e-300)

    def compute_dual(z):
        return z.sum(axis=1) - (np.linalg.norm(z * y @ X, axis=1) - z @ r).clip(0) ** 2 / 2

    rng = np.random.default_rng(0)
    personal_best = z = enforce_equality_constraint(c * rng.random((258, 10)))
    velocity, counter = c * rng.uniform(-1, 1, z.shape), int(rng.integers(2**62))
    initial_best = compute_dual(personal_best).max()
    for step in range(1, 9):
        r1, r2 = draw_uniform_pairs(counter + step * z.size, z.size).T.reshape(2, *z.shape)
        velocity = (
            0.5 * velocity
            + 1.6 * r1 * (personal_best - z)
            + 1.6 * r2 * (personal_best[compute_dual(personal_best).argmax()] - z)
        )
        z = enforce_equality_constraint((z + velocity).clip(0, c))
        personal_best = np.where(
            (compute_dual(z) > compute_dual(personal_best))[:, None], z, personal_best
        )

    fit = particle_swarm.solve_by_swarm(
        ConePath(X, y, r, c).make_problem(1), np.random.default_rng(0), 8
    )
    assert compute_dual(personal_best).max() > 1.01 * initial_best
    dual_value = ConeProblem(X, y, r, c).compute_objective(fit.u) * (1 - fit.gap)
    assert dual_value == pytest.approx(compute_dual(personal_best).max(), rel=1e-10)


def test_converged_swarm_stops_early_at_optimum():
    data = make_balls((2, 2))
    fit = particle_swarm.solve_by_swarm(
        ConePath(*data).make_problem(1), np.random.default_rng(0), particle_swarm.MAX_STEPS
    )
    assert 20 < fit.n_iter < particle_swarm.MAX_STEPS
    assert compute_suboptimality(ConeProblem(*data), fit.u) < 1e-4


def test_gap_of_unconverged_swarm_bounds_suboptimality():
    data = make_balls((40, 60))
    fit = particle_swarm.solve_by_swarm(
        ConePath(*data).make_problem(1), np.random.default_rng(0), 50
    )
    assert 1e-3 < compute_suboptimality(ConeProblem(*data), fit.u) <= fit.gap


def test_too_many_balls_raises(monkeypatch):
    monkeypatch.setattr(particle_swarm, "MAX_BALLS", 9)
    with pytest.raises(ValueError, match="limited to 9 balls; got 10"):
        particle_swarm.solve_by_swarm(
            ConePath(*make_balls((4, 6))).make_problem(1), np.random.default_rng(0), 1
        )
