"""A model saved by any release loads and reproduces its stored predictions."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
from samples import ESTIMATORS, MODELS, make_blobs_dataset
from save_models import SAVED_MODELS_DIRECTORY, generate_fitted_cases
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from twinsvm import GBTSVM, TSVM, TSVMCV
from twinsvm.engine import estimator

# The only package modules that a pickle may reference. A class may move out of one of them only if
# that module re-exports it.
STABLE_MODULES = {
    "twinsvm.balls",
    "twinsvm.kernels",
    "twinsvm.baselines.least_squares",
    "twinsvm.baselines.one_plane",
    "twinsvm.baselines.two_planes",
    "twinsvm.models.granular",
    "twinsvm.models.imbalanced",
    "twinsvm.models.tsvm",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("Estimator", [*ESTIMATORS, TSVMCV])
def test_stored_model_reproduces_stored_predictions(Estimator):
    paths = list(SAVED_MODELS_DIRECTORY.glob(f"*/{Estimator.__name__}.joblib"))
    assert paths
    for model, X, scores, predictions in (case for path in paths for case in joblib.load(path)):
        assert type(model) is Estimator
        assert model.get_params().keys() == Estimator().get_params().keys()
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)
        np.testing.assert_array_equal(model.predict(X), predictions)


@pytest.mark.parametrize("Estimator", ESTIMATORS)
def test_pickle_references_only_stable_classes_and_numpy(Estimator):
    references = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith("numpy"):
                references.add((module, name))
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(list(generate_fitted_cases(Estimator))))).load()
    assert {name for _, name in references} - {"Balls", "FeatureMap"} == {Estimator.__name__}
    assert {module for module, _ in references} <= STABLE_MODULES


@pytest.mark.parametrize("Estimator", ESTIMATORS)
def test_memory_mapped_model_reproduces_scores(Estimator, tmp_path):
    joblib.dump(list(generate_fitted_cases(Estimator)), tmp_path / "models")
    for model, X, scores, _ in joblib.load(tmp_path / "models", mmap_mode="r"):
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-12)


def dump_and_load(model):
    buffer = io.BytesIO()
    joblib.dump(model, buffer)
    return buffer.tell(), joblib.load(io.BytesIO(buffer.getvalue()))


@pytest.fixture(scope="module")
def svc_size():
    """The size in bytes of a saved SVC fitted on the first 1,200 digits."""
    X, y = load_digits(return_X_y=True)
    return dump_and_load(SVC().fit(X[:1200], y[:1200]))[0]


@pytest.mark.parametrize("Model", [*MODELS, TSVMCV])
def test_ten_class_model_round_trips_within_size_limit(Model, svc_size):
    X, y = load_digits(return_X_y=True)
    model = Model().fit(X[:1200], y[:1200])
    size, loaded = dump_and_load(model)
    assert size <= max(3e6, 3 * svc_size)
    np.testing.assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-9)


def test_pickle_keeps_small_balls_attribute_and_omits_large_one():
    small, large = (GBTSVM().fit(*make_blobs_dataset((n, n), n_features=8)) for n in (30, 1500))
    np.testing.assert_equal(dump_and_load(small)[1].balls_, small.balls_)
    loaded = dump_and_load(large)[1]
    assert len(large.balls_.radii) > 100
    with pytest.raises(AttributeError, match="balls_ was left out when this model was saved"):
        _ = loaded.balls_
    assert len(loaded.fit(*make_blobs_dataset()).balls_.radii) > 1


@pytest.mark.parametrize("copy_model", [copy.copy, copy.deepcopy])
def test_copy_keeps_large_diagnostics(copy_model):
    model = GBTSVM().fit(*make_blobs_dataset((1500, 1500), n_features=8))
    assert not hasattr(dump_and_load(model)[1], "balls_")
    np.testing.assert_equal(copy_model(model).balls_, model.balls_)
    assert (copy_model(model).coef_ is model.coef_) == (copy_model is copy.copy)


@pytest.mark.parametrize("Model", [TSVM, TSVMCV])
def test_newer_pickle_format_raises(Model, monkeypatch):
    model, version = Model().fit(*make_blobs_dataset()), estimator.PICKLE_FORMAT_VERSION
    assert vars(pickle.loads(pickle.dumps(model))).keys() == vars(model).keys()
    with monkeypatch.context() as patch:
        patch.setattr(estimator, "PICKLE_FORMAT_VERSION", version + 1)
        pickled = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"saved in format {version + 1}.* Upgrade twinsvm"):
        pickle.loads(pickled)
