"""The twin support vector machine."""

from collections.abc import Sequence

from twinsvm.engine.twin_planes import TwinClassifier
from twinsvm.solvers.problem import Hinge, Plane, Rows
from twinsvm.utils.parameters import estimator


@estimator
class TSVM(TwinClassifier):
    """Twin SVM: each class gets a plane that passes close to it and clear of the other.

    A point takes the class of the nearer plane. Where an SVM solves one problem over all
    points, this solves two smaller ones. Features are not scaled; do that in a pipeline.
    """

    def planes(self, rows: Sequence[Rows]) -> tuple[Plane, Plane]:
        plus, minus = rows
        C, ridge = self.per_plane(self.C_), self.per_plane(self.ridge_)
        return (
            Plane(plus, ridge[0], (Hinge(-1, minus, margin=1.0, cost=C[0]),)),
            Plane(minus, ridge[1], (Hinge(+1, plus, margin=1.0, cost=C[1]),)),
        )
