"""The baselines whose planes solve linear systems: LS-TSVM and IFW-LSTSVM."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from sklearn.neighbors import NearestNeighbors

from twinsvm.engine.task import Task
from twinsvm.engine.twin_planes import NearerPlaneClassifier, TwinProblems
from twinsvm.models.imbalanced import ScoredClassifier
from twinsvm.models.tsvm import TSVM
from twinsvm.solvers.factorization import FactoredPlane, Subspace
from twinsvm.solvers.problem import PlaneFit, Rows
from twinsvm.utils.arrays import Floats
from twinsvm.utils.parameters import POSITIVE, Parameter, estimator

N_NEIGHBOURS = 5


@estimator
class LSTSVM(TwinProblems):
    """Least squares twin SVM: TSVM with a squared loss in place of the hinge.

    A point pays C / 2 times its squared shortfall or excess. The planes solve linear systems, so
    `duality_gap_` is 0. At `C=1` they are parallel but for the ridge, so avoid that value.
    """

    planes = TSVM.planes

    def solve(self, plane: FactoredPlane, m: Floats, c: Floats) -> PlaneFit:
        # The minimum of |v|^2 + |sqrt(c) (m - Zv)|^2, through the singular values of sqrt(c) Z.
        left, values, right = np.linalg.svd(np.sqrt(c)[:, None] * plane.Z, full_matrices=False)
        v = (np.sqrt(c) * m) @ left * (values / (1 + values**2)) @ right
        return PlaneFit(plane.unwhiten(v), gap=0.0, n_iter=1)


def _compute_neighbor_distances(X: Floats) -> Floats:
    """Return each point's squared distances to its nearest neighbours, divided by their mean."""
    if len(X) == 1:
        return np.zeros((1, 1))
    search = NearestNeighbors(n_neighbors=min(N_NEIGHBOURS, len(X) - 1), algorithm="kd_tree")
    squares = search.fit(X).kneighbors()[0] ** 2
    return squares / (squares.mean() or 1.0)


def _build_weighted_system(rows: Floats, weights: Floats, target: float) -> Floats:
    """Return weighted rows with `target` as a last column, reduced by QR if they are many."""
    rows = np.sqrt(weights)[:, None] * np.column_stack([rows, np.full(len(rows), target)])
    return np.asarray(np.linalg.qr(rows, "r")) if len(rows) > rows.shape[1] else rows


class _Spectrum:
    """The majority's term |Pu - p|^2, in its eigenbasis."""

    def __init__(self, system: Floats) -> None:
        left, values, self.eigenvectors = np.linalg.svd(system[:, :-1])
        self.eigenvalues, self.moments = np.zeros((2, len(self.eigenvectors)))
        self.eigenvalues[: len(values)] = values**2
        self.moments[: len(values)] = values * (system[:, -1] @ left)[: len(values)]


class _LeastSquaresSystem:
    """min a |Pu - p|^2 + b |Qu - q|^2 + ridge |u|^2,  for any a, b and ridge.

    In the majority's eigenbasis, all but the minority's term is diagonal, and P'P is never formed.
    What remains is a system in the minority's rows or, if those are many, in the columns.
    """

    def __init__(self, majority: _Spectrum, minority: Floats) -> None:
        self.majority = majority
        self.Q = minority[:, :-1] @ majority.eigenvectors.T
        self.q = minority[:, -1]
        is_tall = len(self.Q) > 0.7 * len(majority.eigenvectors)
        self.normal = (self.Q.T @ self.Q, self.q @ self.Q) if is_tall else None

    def solve(self, a: float, b: float, ridge: float) -> Floats:
        diagonal = (a * self.majority.eigenvalues + ridge) / b
        moments = a / b * self.majority.moments
        u = None
        if self.normal is not None:
            u = _solve_if_well_conditioned(
                self.normal[0].copy().T, diagonal, moments + self.normal[1]
            )
        if u is None:
            u = self._solve_dual(diagonal, moments)
        return u @ self.majority.eigenvectors

    def _solve_dual(self, diagonal: Floats, moments: Floats) -> Floats:
        scale = diagonal**-0.5
        Z, v = self.Q * scale, moments * scale
        residual = self.q - Z @ v
        z = _solve_if_well_conditioned(blas.dsyrk(1.0, Z.T, trans=1), 1.0, residual)
        if z is not None:
            return scale * (v + z @ Z)
        left, values, right = np.linalg.svd(Z, full_matrices=False)
        return scale * (v + (residual @ left * values / (values**2 + 1)) @ right)


def _solve_if_well_conditioned(
    gram: Floats, diagonal: Floats | float, rhs: Floats
) -> Floats | None:
    """Solve (gram + diagonal) x = rhs, or return None if it is ill-conditioned."""
    entries = gram.T.ravel()[:: len(gram) + 1]
    entries += diagonal
    min_pivots = np.sqrt(1e-7 * entries)
    R, x, info = lapack.dposv(gram, rhs, overwrite_a=True)
    return None if info or (R.diagonal() < min_pivots).any() else x


class LeastSquaresRows(NamedTuple):
    """Both classes, and a memoised function from `r` to the systems of the two planes."""

    plus: Rows
    minus: Rows
    subspace: Subspace
    build_systems: Callable[[float], tuple[_LeastSquaresSystem, _LeastSquaresSystem]]


@estimator
class IFWLSTSVM(ScoredClassifier, NearerPlaneClassifier):
    """Intuitionistic fuzzy weighted least squares twin SVM: a loose reconstruction.

    Each plane passes close to its own class, above all where that is dense, and one unit from
    the other, whose squared errors are weighted by the squared fuzzy scores. `C` and `ridge` are
    the published C1 and C2. The planes solve linear systems, so `duality_gap_` is 0.
    """

    r: Annotated[
        float, Parameter(POSITIVE, "Larger evens out the density weights.", planes_only=True)
    ] = 1.0

    def rows(self, task: Task) -> LeastSquaresRows:
        plus, minus = classes = self.points(task)
        subspace = Subspace(classes, self._get_origin(task))
        E, F = (subspace.project_matrix(rows.to_matrix(origin=subspace.origin)) for rows in classes)
        costs = task.weights * self._compute_scores(task, np.arange(len(task.X))).scores ** 2
        far_plus = _build_weighted_system(E, costs[plus.index], +1)
        far_minus = _Spectrum(_build_weighted_system(F, costs[minus.index], -1))
        distances = task.get_or_compute(_compute_class_neighbor_distances)

        @cache
        def build_systems(r: float) -> tuple[_LeastSquaresSystem, _LeastSquaresSystem]:
            near_plus, near_minus = (
                _build_weighted_system(X, rows.weights * np.exp(-squares / r).mean(axis=1), 0)
                for X, rows, squares in zip((E, F), classes, distances, strict=True)
            )
            first = _LeastSquaresSystem(far_minus, near_plus)
            return first, _LeastSquaresSystem(_Spectrum(near_minus), far_plus)

        return LeastSquaresRows(plus, minus, subspace, build_systems)

    def _solve_planes(self, task: Task, rows: LeastSquaresRows) -> list[PlaneFit]:
        self._resolve_auto_parameters(task, rows)
        first, second = rows.build_systems(self.r)
        C, ridge = self.per_plane(self.C_), self.per_plane(self.ridge_)
        planes = first.solve(C[0], 1.0, ridge[0]), second.solve(1.0, C[1], ridge[1])
        return [PlaneFit(rows.subspace.restore_plane(u), gap=0.0, n_iter=1) for u in planes]


def _compute_class_neighbor_distances(task: Task) -> list[Floats]:
    return [_compute_neighbor_distances(task.X[rows]) for rows in task.class_rows]
