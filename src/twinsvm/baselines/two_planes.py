"""The baselines in the common form: RUTSVM-CIL, CGFTSVM-ID and the pinball twin SVM."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from twinsvm.engine.task import Task
from twinsvm.engine.twin_planes import TwinClassifier
from twinsvm.kernels import FeatureMap
from twinsvm.models.imbalanced import RebalancingClassifier, ScoredClassifier
from twinsvm.models.tsvm import TSVM
from twinsvm.scores import FuzzyScores
from twinsvm.solvers.problem import Hinge, Plane, PlaneFit, Rows
from twinsvm.utils.arrays import Floats
from twinsvm.utils.parameters import POSITIVE, Cost, Parameter, between, estimator


@estimator
class RUTSVMCIL(RebalancingClassifier):
    """Reduced universum twin SVM for class imbalance: IFUTSVM-ID with every score equal to 1."""


class ScoredRows(NamedTuple):
    """Both classes, and the majority's fuzzy scores."""

    plus: Rows
    minus: Rows
    scores: FuzzyScores


@estimator
class CGFTSVMID(ScoredClassifier, TwinClassifier):
    """Class probability and generalised bell fuzzy twin SVM for imbalanced data.

    TSVM with a lower cost for each majority point. The cost falls with the imbalance, with the
    point's fraction of minority neighbours, and along a bell about the majority's centre. `C` and
    `ridge` are the C2 and C1 of its authors' code.
    """

    r: Annotated[
        float,
        Parameter(POSITIVE, "The bell's width, over the majority's radius.", planes_only=True),
    ] = 1.0
    C: Cost = 1.0

    def rows(self, task: Task) -> ScoredRows:
        plus, minus = self.points(task)
        return ScoredRows(plus, minus, self._compute_scores(task, minus.index))

    def planes(self, rows: ScoredRows) -> tuple[Plane, Plane]:
        plus, minus, scores = rows
        d, rho = scores.distances, scores.opposition
        a = self.r * d.max() or 1.0
        with np.errstate(over="ignore"):  # far outside the bell, the weight is 0
            bell = len(plus) / len(minus) * (1 - rho) / (1 + (d / a) ** (2 * a))
        C, ridge = self.per_plane(self.C_), self.per_plane(self.ridge_)
        return (
            Plane(plus, ridge[0], (Hinge(-1, minus.weighted(bell), margin=1.0, cost=C[0]),)),
            Plane(minus, ridge[1], (Hinge(+1, plus, margin=1.0, cost=C[1]),)),
        )

    def _assign_planes(self, task: Task, rows: ScoredRows, fits: list[PlaneFit]) -> None:
        super()._assign_planes(task, rows, fits)
        w, feature_map = self.coef_, rows.plus.feature_map
        Kw = w @ task.get_or_compute(_map_landmarks, feature_map) if self.kernel == "rbf" else w
        self.plane_norms_ = np.sqrt(np.maximum(np.vecdot(w, Kw), 0))

    def _get_plane_norms(self) -> Floats:
        """Return the norm of each w in the kernel's space, sqrt(w' k(D, D) w)."""
        return self.plane_norms_


def _map_landmarks(task: Task, feature_map: FeatureMap) -> Floats:
    return feature_map.transform(np.asarray(feature_map.landmarks))


@estimator
class PinTSVM(TSVM):
    """Pinball twin SVM: TSVM in which a point also pays for lying beyond its margin."""

    tau: Annotated[
        float,
        Parameter(
            between(0, 1), "The cost of an excess, over that of a shortfall.", planes_only=True
        ),
    ] = 0.3

    def planes(self, rows: Sequence[Rows]) -> tuple[Plane, Plane]:
        plus, minus = (p.add_hinge(p.hinges[0].reflect(self.tau)) for p in super().planes(rows))
        return plus, minus
