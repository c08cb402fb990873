"""The fitted attributes of a plane model: how they predict, and how they are pickled."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from twinsvm.engine.estimator import BaseClassifier
from twinsvm.engine.one_vs_one import LandmarkPool, count_votes
from twinsvm.kernels import FeatureMap
from twinsvm.solvers.problem import PlaneFit
from twinsvm.utils.arrays import Floats, Ints
from twinsvm.utils.threads import limit_blas_threads
from twinsvm.utils.validation import validate_prediction_data

# Prediction does not use these, so a pickle omits them if they are large.
DIAGNOSTICS = ("balls_", "projection_", "universum_", "majority_sample_", "universum_sample_")
MAX_PICKLED_DIAGNOSTIC_BYTES = 1_000_000

_MAX_SCORES_PER_BLOCK = 1 << 21
_TINY = np.finfo(float).tiny
_RENAMED_IN_FORMAT_1 = {
    "_folded": "_projected_coef_",
    "_space": "_shared_map_",
    "_columns": "_landmark_indices_",
    "_unsaved": "_omitted_attributes_",
}


class PlanePredictor(BaseClassifier, ABC):
    """Planes for two classes, or one such estimator for each pair of classes."""

    kernel: str
    classes_: NDArray[Any]
    minority_index_: int
    estimators_: list[Self]

    @abstractmethod
    def _apply_decision_rule(self, values: Floats) -> Floats:
        """Convert the planes' values to a score that is positive for `classes_[1]`."""

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score each row: positive for `classes_[1]`, or one column per class if there are more."""
        with limit_blas_threads():
            return self._compute_decision(validate_prediction_data(self, X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each row."""
        indices = select_class_indices(self.decision_function(X))
        return self.classes_[indices]

    def plane_values(self, X: ArrayLike) -> Floats:
        """Return f(x) = w'x + b in the feature space, one column per row of `coef_`."""
        with limit_blas_threads():
            samples = validate_prediction_data(self, X)
            if len(self.classes_) > 2:
                raise ValueError(
                    f"plane_values needs two classes; this model has {len(self.classes_)}. "
                    "Call it on one of `estimators_`."
                )
            return self._evaluate_planes(samples)

    def _assign_coefficients(self, feature_map: FeatureMap, fits: Sequence[PlaneFit]) -> None:
        u = np.array([fit.u for fit in fits])
        self.coef_, self.intercept_ = u[:, :-1], u[:, -1]
        self.duality_gap_ = np.array([fit.gap for fit in fits])
        self.n_iter_ = max(1, *(fit.n_iter for fit in fits))
        self.landmarks_, self.gamma_ = feature_map.landmarks, feature_map.gamma
        self.projection_ = feature_map.projection
        self._project_coefficients()

    def _assign_estimators(self, estimators: list[Self], pool: LandmarkPool) -> None:
        """Store the estimators of all pairs of classes, whose landmarks are in `pool`."""
        self.estimators_, self.gamma_ = estimators, estimators[0].gamma_
        self.duality_gap_ = np.concatenate([pair.duality_gap_ for pair in estimators])
        self.n_iter_ = max(pair.n_iter_ for pair in estimators)
        self._shared_map_ = FeatureMap(pool.to_matrix(), self.gamma_, kernel=self.kernel)
        for pair in estimators:
            pair._shared_map_ = self._shared_map_

    def _project_coefficients(self) -> None:
        """Express the planes on k(x, landmarks), so that prediction needs no projection."""
        projection = self.projection_
        self._projected_coef_ = None if projection is None else self.coef_ @ projection.T

    def _get_kernel_coef(self) -> Floats:
        return self.coef_ if self._projected_coef_ is None else self._projected_coef_

    def _evaluate_planes(self, X: Floats) -> Floats:
        feature_map = FeatureMap(self.landmarks_, self.gamma_, kernel=self.kernel)
        return feature_map.multiply_kernel(X, self._get_kernel_coef()) + self.intercept_

    def _score_plane_values(self, values: Floats) -> Floats:
        scores = self._apply_decision_rule(values)
        # A tie goes to the minority, and the sign of the score must agree with the prediction.
        return np.where(scores == 0, _TINY if self.minority_index_ else -_TINY, scores)

    def _compute_decision(self, X: Floats) -> Floats:
        if len(self.classes_) == 2:
            return self._score_plane_values(self._evaluate_planes(X))
        blocks = self._iter_pair_scores(X)
        return np.vstack([count_votes(scores, len(self.classes_)) for scores in blocks])

    def _iter_pair_scores(self, X: Floats) -> Iterator[Floats]:
        """For each block of X, yield an array with one row of scores per pair of classes."""
        if len(self.classes_) == 2:
            yield self._compute_decision(X)[None]
            return
        coef, pairs = self._stack_coefficients(), self.estimators_
        step = _MAX_SCORES_PER_BLOCK // len(pairs) + 1
        for start in range(0, len(X), step):
            products = self._shared_map_.multiply_kernel(X[start : start + step], coef)
            by_pair = zip(pairs, np.split(products, len(pairs), axis=1), strict=True)
            yield np.array([pair._score_plane_values(wx + pair.intercept_) for pair, wx in by_pair])

    def _stack_coefficients(self) -> Any:
        """Return all pairs' planes as the rows of one matrix, on the shared features."""
        coefs = [pair._get_kernel_coef() for pair in self.estimators_]
        if self._shared_map_.landmarks is None:
            return np.vstack(coefs)
        columns = [pair._landmark_indices_ for pair in self.estimators_ for _ in pair.intercept_]
        indptr = np.cumsum([0, *map(len, columns)])
        return sparse.csr_array((np.concatenate(coefs, axis=None), np.concatenate(columns), indptr))

    def _get_pair_estimators(self) -> list[Self]:
        return vars(self).get("estimators_", [self])

    def __getattr__(self, name: str) -> Any:
        state = vars(self)
        if name == "landmarks_" and "_shared_map_" in state:
            shared = self._shared_map_.landmarks
            return None if shared is None else shared[state.get("_landmark_indices_", slice(None))]
        if name in state.get("_omitted_attributes_", ()):
            raise AttributeError(
                f"{name} was left out when this model was saved, because the diagnostics of its "
                f"fit exceeded {MAX_PICKLED_DIAGNOSTIC_BYTES:,} bytes. Save it separately, or "
                "fit again."
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _get_diagnostics(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in DIAGNOSTICS if vars(self).get(name) is not None}

    def _copy_without_diagnostics(self) -> Self:
        model = self._copy_with({"_omitted_attributes_": list(self._get_diagnostics())})
        for name in model._omitted_attributes_:
            delattr(model, name)
        return model

    def __getstate__(self) -> dict[str, Any]:
        pairs, model = self._get_pair_estimators(), self
        values = (value for pair in pairs for value in pair._get_diagnostics().values())
        if sum(map(_count_bytes, values)) > MAX_PICKLED_DIAGNOSTIC_BYTES:
            stripped = [pair._copy_without_diagnostics() for pair in pairs]
            model = stripped[0] if len(pairs) == 1 else self._copy_with({"estimators_": stripped})
        return BaseClassifier.__getstate__(model)

    def _migrate_state(self, version: int) -> None:
        if version >= 1:
            return
        state = self.__dict__
        for old_name, name in _RENAMED_IN_FORMAT_1.items():
            if old_name in state:
                state[name] = state.pop(old_name)
        # Release 0.1.0 lacks two parameters, the projected coefficients and the shared landmarks.
        for name, value in (("center", False), ("threshold", 0.0)):
            if hasattr(type(self), name):
                state.setdefault(name, value)
        if "coef_" in state and "_projected_coef_" not in state:
            self._project_coefficients()
        if "estimators_" in state and "_shared_map_" not in state:
            pool = LandmarkPool()
            for pair in self.estimators_:
                pool.collect_landmarks(pair)
            self._assign_estimators(self.estimators_, pool)


def _count_bytes(value: Any) -> int:
    return sum(map(_count_bytes, value)) if isinstance(value, tuple) else np.asarray(value).nbytes


def select_class_indices(decision: Floats) -> Ints:
    """Return the index into `classes_` that each row of a decision function predicts."""
    return (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)
