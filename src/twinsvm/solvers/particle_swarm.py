"""Particle swarm optimisation of GBSVM's dual, with its authors' settings."""

import numpy as np

from twinsvm.solvers.cone import BallProblem
from twinsvm.solvers.free_intercept import balance_multipliers
from twinsvm.solvers.problem import PlaneFit
from twinsvm.utils.arrays import Floats
from twinsvm.utils.compilation import jit_cached, jit_helper

N_PARTICLES, MAX_STEPS = 258, 1050
INERTIA, ATTRACTION = 0.5, 1.6
MAX_BALLS = 200_000


@jit_helper
def draw_uniform_pair(counter: int) -> tuple[float, float]:
    """Two uniform draws from SplitMix64. It has no state, so a loop over it can be vectorised."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(bits >> np.uint64(32)) / 2**32, float(bits & np.uint64(2**32 - 1)) / 2**32


@jit_cached
def _update_particles(
    z: Floats,
    velocity: Floats,
    personal_best: Floats,
    global_best: Floats,
    y: Floats,
    c: Floats,
    counter: int,
) -> None:
    """Move every particle, clip it to the box, and scale down its heavier class."""
    for p in range(len(z)):
        position, speed, best = z[p], velocity[p], personal_best[p]
        plus = minus = 0.0
        for i in range(len(y)):
            first, second = draw_uniform_pair(counter + p * len(y) + i)
            attraction = first * (best[i] - position[i]) + second * (global_best[i] - position[i])
            speed[i] = INERTIA * speed[i] + ATTRACTION * attraction
            position[i] = min(max(position[i] + speed[i], 0.0), c[i])
            plus, minus = plus + position[i] * (y[i] > 0), minus + position[i] * (y[i] < 0)
        ratio = min(plus, minus) / max(plus, minus, 1e-300)
        for i in range(len(y)):
            position[i] *= ratio if y[i] * (plus - minus) > 0 else 1.0


def solve_by_swarm(problem: BallProblem, rng: np.random.Generator, max_steps: int) -> PlaneFit:
    """Search the dual with a swarm. The gap returned says how far from the optimum it ended."""
    y, c = problem.y, problem.c
    if len(y) > MAX_BALLS:
        raise ValueError(
            f"solver='pso' holds {N_PARTICLES} copies of the dual, and is limited to {MAX_BALLS:,} "
            f"balls; got {len(y):,}. Use solver='auto'."
        )
    z = balance_multipliers(c * rng.random((N_PARTICLES, len(y))), y)
    velocity, counter = c * rng.uniform(-1, 1, z.shape), int(rng.integers(2**62))
    personal_best, best_values, n_converged_steps = z.copy(), problem.compute_dual(z), 0
    best_index = int(best_values.argmax())
    for n_iter in range(1, max_steps + 1):
        _update_particles(
            z, velocity, personal_best, personal_best[best_index], y, c, counter + n_iter * z.size
        )
        value = problem.compute_dual(z)
        improved = value > best_values
        personal_best[improved], best_values[improved] = z[improved], value[improved]
        best_index = int(best_values.argmax())
        has_converged = np.ptp(best_values) < 1e-7 * min(abs(best_values[best_index]), 1)
        n_converged_steps = n_converged_steps + 1 if has_converged else 0
        if n_converged_steps > 20:
            break
    best = personal_best[best_index]
    w, is_free = problem.compute_coef(best), (best > 1e-6 * best.max()) & (best < (1 - 1e-6) * c)
    intercepts = problem.compute_margin_intercepts(w)[is_free]
    b = intercepts.mean() if is_free.any() else problem.find_best_intercept(w)
    return problem.certify_plane(w, b, best, n_iter)
