"""The models' problems as the book states them, solved by Clarabel. No package code is used."""

from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def compute_rbf_kernel(X, Z, gamma):
    return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))


def append_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def _solve_slack_program(P, A, m, c, cone_size=0):
    """min 1/2 x'Px + c'slack  with  Ax + slack >= m,  slack >= 0  and x[:cone_size] in a cone."""
    n_constraints, n_variables = A.shape
    slack = sparse.eye(n_constraints)
    constraints = sparse.bmat(
        [[A, slack], [None, slack], [sparse.eye(cone_size, n_variables), None]]
    )
    cones = [clarabel.NonnegativeConeT(2 * n_constraints)]
    cones += [clarabel.SecondOrderConeT(cone_size)] if cone_size else []
    options = clarabel.DefaultSettings()
    options.verbose, options.max_threads = False, 1
    options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-11
    solver = clarabel.DefaultSolver(
        sparse.block_diag([np.triu(P), sparse.csc_matrix((n_constraints, n_constraints))], "csc"),
        np.append(np.zeros(n_variables), c),
        -constraints.tocsc(),
        np.append(-m, np.zeros(n_constraints + cone_size)),
        cones,
        options,
    )
    return np.array(solver.solve().x[:n_variables])


class TwinProblem(NamedTuple):
    """min 1/2 |Hu|^2 + ridge/2 |u|^2 + sum_i c_i (m_i - a_i'u)+."""

    H: np.ndarray
    ridge: float
    A: np.ndarray
    m: np.ndarray
    c: np.ndarray

    def compute_objective(self, u):
        loss = self.c @ np.maximum(self.m - self.A @ u, 0)
        return (np.sum((self.H @ u) ** 2) + self.ridge * u @ u) / 2 + loss

    def solve(self):
        M = self.H.T @ self.H + self.ridge * np.eye(self.A.shape[1])
        return _solve_slack_program(M, self.A, self.m, self.c)


class ConeProblem(NamedTuple):
    """min 1/2 |w|^2 + sum_i c_i (1 + r_i |w| - y_i (w'x_i + b))+,  with u = (w, b)."""

    X: np.ndarray
    y: np.ndarray
    r: np.ndarray
    c: np.ndarray

    def compute_objective(self, u):
        norm = np.linalg.norm(u[:-1])
        violations = 1 + self.r * norm - self.y * (append_ones(self.X) @ u)
        return norm**2 / 2 + self.c @ np.maximum(violations, 0)

    def solve(self):
        A = np.column_stack([-self.r, self.y[:, None] * append_ones(self.X)])
        P = np.diag([0.0, *np.ones(self.X.shape[1]), 0.0])
        return _solve_slack_program(P, A, np.ones(len(A)), self.c, cone_size=len(P) - 1)[1:]


def make_twin_problem(H, ridge, *blocks):
    """Stack blocks of (rows, margins, costs); margins and costs may be scalars."""
    m, c = (np.concatenate([np.full(len(b[0]), b[k], float) for b in blocks]) for k in (1, 2))
    return TwinProblem(H, ridge, np.vstack([block[0] for block in blocks]), m, c)


def make_free_intercept_problem(X, y, m, c):
    """Return the primal of SVM and IF-USVM, whose intercept b is not regularised.

    min 1/2 |w|^2 + sum_i c_i (m_i - y_i (w'x_i + b))+,  with u = (w, b).
    """
    return TwinProblem(np.eye(X.shape[1], X.shape[1] + 1), 0.0, y[:, None] * append_ones(X), m, c)


def compute_reference_scores(K, y):
    """Compute the intuitionistic fuzzy scores per sample from the full kernel matrix `K`."""
    d, mu = np.zeros((2, len(y)))
    for label in set(y):
        S = y == label
        squared_distances = K.diagonal()[S] - 2 * K[S][:, S].mean(axis=1) + K[S][:, S].mean()
        d[S] = np.sqrt(np.maximum(squared_distances, 0))
        mu[S] = 1 - d[S] / (d[S].max() + 1e-4)
    pairwise_distances = np.sqrt(np.maximum(K.diagonal() + K.diagonal()[:, None] - 2 * K, 0))
    rho = np.array(
        [
            np.mean(y[row <= d.max()] != row_label)
            for row, row_label in zip(pairwise_distances, y, strict=True)
        ]
    )
    nu = (1 - mu) * rho
    scores = [
        m if n == 0 else 0 if m <= n else (1 - n) / (2 - m - n) for m, n in zip(mu, nu, strict=True)
    ]
    return np.array(scores), mu, nu, rho, d, d.max()


def compute_centroid_distances(K, indices):
    squared_distances = (
        K.diagonal() - 2 * K[:, indices].mean(axis=1) + K[np.ix_(indices, indices)].mean()
    )
    return np.sqrt(np.maximum(squared_distances, 0))


def compute_point_features(model, X):
    """Return the features of a model fitted on points, with a column of ones for the intercept."""
    return append_ones(
        X if model.kernel == "linear" else compute_rbf_kernel(X, model.landmarks_, model.gamma_)
    )


def get_planes(model):
    return np.column_stack([model.coef_, model.intercept_])


def build_primal_problems(model, X, y, weights=None):
    """Return a fitted model's primal problems, in the order of `coef_`.

    The hyperparameters, random samples and balls are read from `model`; its planes are not.
    """
    class_name, labels = type(model).__name__, np.searchsorted(model.classes_, y)
    weights = np.ones(len(y)) if weights is None else weights
    # The papers' class +1 is the minority; on a tie, it is the class of the first sample.
    minority_label = min(labels[0], 1 - labels[0], key=np.bincount(labels).item)
    if "GB" in class_name:
        balls, has_named_min_balls = model.balls_, isinstance(model.min_balls, str)
        weight_by_size = {"auto": has_named_min_balls, "size": True, "uniform": False}
        rows, radii, labels = append_ones(balls.centers), balls.radii, balls.labels
        weights = balls.weights / (1 if weight_by_size[model.ball_weight] else balls.sizes)
    else:
        rows, radii = compute_point_features(model, X), np.zeros(len(y))
    if class_name == "GBSVM":
        return [ConeProblem(balls.centers, 2.0 * labels - 1, radii, model.C * weights)]

    minority = np.flatnonzero(labels == minority_label)
    majority = np.flatnonzero(labels != minority_label)
    (c1, c2), (ridge1, ridge2) = (
        np.full(2, v)[[minority_label, 1 - minority_label]] for v in (model.C_, model.ridge_)
    )
    constrained, costs = majority, weights
    if class_name == "IFUTSVMID":
        K = X @ X.T if model.kernel == "linear" else compute_rbf_kernel(X, X, model.gamma_)
        constrained, costs = model.majority_sample_, weights * compute_reference_scores(K, y)[0]
    minority_blocks = [(-rows[constrained], 1 + radii[constrained], c1 * costs[constrained])]
    majority_blocks = [(rows[minority], 1 + radii[minority], c2 * costs[minority])]
    if class_name in ("UTSVM", "IFUTSVMID"):
        U = compute_point_features(model, model.universum_)
        eps, cu = model.epsilon, model.C_universum
        if class_name == "UTSVM":
            minority_blocks.append((U, eps - 1, cu))
            majority_blocks.append((-U, eps - 1, cu))
        else:
            minority_blocks.append((U[model.universum_sample_], eps - 1, cu))
            majority_blocks.append((U[: len(majority) - len(minority)], 1 - eps, cu))
    H = np.sqrt(weights)[:, None] * rows
    problems = [
        make_twin_problem(H[minority], ridge1, *minority_blocks),
        make_twin_problem(H[majority], ridge2, *majority_blocks),
    ]
    return problems[::-1] if minority_label else problems


def compute_suboptimality(problem, u):
    """Return (objective at `u` - Clarabel's optimum) / objective at `u`."""
    return 1 - problem.compute_objective(problem.solve()) / problem.compute_objective(u)
