"""Save fitted models for models/test_saved.py. Run once per release; keep older directories."""

from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
from samples import ESTIMATORS, make_blobs_dataset

from twinsvm import TSVMCV

SAVED_MODELS_DIRECTORY = Path(__file__).parent / "models/saved"


def generate_fitted_cases(Estimator):
    """Yield (model, X_test, scores, predictions) for a linear, an RBF and a three-class fit."""
    X_test = make_blobs_dataset((4, 4, 4), seed=1)[0]
    for kernel, class_sizes in [("linear", (6, 9)), ("rbf", (9, 6)), ("rbf", (4, 5, 6))]:
        X, y = make_blobs_dataset(class_sizes)
        model = Estimator() if Estimator is TSVMCV else Estimator(kernel=kernel, n_landmarks=6)
        model.fit(X, np.array(["c", "a", "b"])[y])
        yield model, X_test, model.decision_function(X_test), model.predict(X_test)


if __name__ == "__main__":
    output_directory = SAVED_MODELS_DIRECTORY / version("twinsvm")
    output_directory.mkdir(parents=True)
    for Estimator in (*ESTIMATORS, TSVMCV):
        joblib.dump(
            list(generate_fitted_cases(Estimator)),
            output_directory / f"{Estimator.__name__}.joblib",
            compress=9,
        )
