"""Every solver reaches the optimum of the primal problem, or warns with a valid duality gap."""

import numpy as np
import pytest
from primal import (
    ConeProblem,
    append_ones,
    build_primal_problems,
    compute_centroid_distances,
    compute_point_features,
    compute_rbf_kernel,
    compute_suboptimality,
    get_planes,
    make_twin_problem,
)
from samples import (
    MODELS,
    TWIN_MODELS,
    load_standardised,
    make_blobs_dataset,
    parametrize_kernels,
    parametrize_models,
)
from sklearn.exceptions import ConvergenceWarning

from twinsvm import GBSVM, GBTSVM, IFUTSVMID, LSGBTSVM, TSVM, UTSVM

pytestmark = pytest.mark.filterwarnings("error")

# The values differ, so that swapping two parameters changes the solution.
DISTINCT_PARAMS = {
    "C": (0.7, 2.0),
    "ridge": (0.4, 0.9),
    "C_universum": 0.5,
    "epsilon": 0.65,
    "gamma": 0.2,
    "min_balls": 20,
    "purity": 0.9,
}
MODEL_SOLVER_PAIRS = [(Model, solver) for Model in MODELS for solver in ("auto", "cvxopt")]


def make_model(Model, **params):
    """Construct `Model` from the entries of `params` that it accepts."""
    if Model is GBSVM:
        params["C"] = np.max(params["C"])
    return Model(**{name: params[name] for name in Model().get_params() if name in params})


def assert_optimal(model, *data, atol=2e-3):
    for problem, u in zip(build_primal_problems(model, *data), get_planes(model), strict=True):
        optimum = problem.solve()
        assert np.abs(optimum[:-1]).max() > 10 * atol
        assert problem.compute_objective(u) == pytest.approx(
            problem.compute_objective(optimum), rel=1.1e-6
        )
        np.testing.assert_allclose(u, optimum, atol=atol)


@parametrize_kernels
@pytest.mark.parametrize("class_sizes", [(14, 36), (27, 23)])
@pytest.mark.parametrize(
    ("Model", "solver"), [*MODEL_SOLVER_PAIRS, (LSGBTSVM, "sor"), (TSVM, "clarabel")]
)
def test_solver_reaches_optimum(Model, solver, class_sizes, kernel):
    X, y = make_blobs_dataset(class_sizes)
    model = make_model(Model, **DISTINCT_PARAMS, kernel=kernel, solver=solver, max_iter=10**5).fit(
        X, y
    )
    assert_optimal(model, X, y)


@parametrize_kernels
@pytest.mark.parametrize(("Model", "solver"), [*MODEL_SOLVER_PAIRS, (LSGBTSVM, "sor")])
def test_solver_reaches_optimum_on_weighted_high_dimensional_data(Model, solver, kernel):
    X, y = make_blobs_dataset((9, 15), n_features=60, separation=6)
    weights = np.random.default_rng(0).uniform(0.3, 3, len(y))
    params = DISTINCT_PARAMS | {"gamma": 0.01, "ball_weight": "size", "max_iter": 10**5}
    model = make_model(Model, **params, kernel=kernel, solver=solver).fit(X, y, weights)
    assert_optimal(model, X, y, weights, atol=1e-3)


@parametrize_models
def test_working_set_solver_reaches_optimum(Model):
    X, y = make_blobs_dataset((900, 1300), n_features=2, separation=1.5)
    model = make_model(Model, **DISTINCT_PARAMS | {"min_balls": 1800}, kernel="linear").fit(X, y)
    assert_optimal(model, X, y)


@parametrize_kernels
def test_particle_swarm_reaches_optimum_on_few_balls(kernel):
    X, y = make_blobs_dataset(separation=4)
    model = GBSVM(C=1, kernel=kernel, gamma=0.05, min_balls=4, solver="pso", tol=1e-3).fit(X, y)
    (problem,), (u,) = build_primal_problems(model, X, y), get_planes(model)
    optimum = problem.solve()
    # The swarm optimises the dual; the primal error is about the square root of the dual error.
    dual = problem.compute_objective(u) * (1 - model.duality_gap_[0])
    assert dual == pytest.approx(problem.compute_objective(optimum), rel=1e-6)
    np.testing.assert_allclose(u, optimum, atol=2e-3)
    assert np.abs(optimum[:-1]).max() > 0.1


@parametrize_kernels
@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("Model", [TSVM, UTSVM, IFUTSVMID])
def test_predict_returns_class_of_nearest_plane(Model, normalize, kernel):
    (X, y), (X_test, _) = make_blobs_dataset(), make_blobs_dataset((200, 200), seed=1)
    model = make_model(Model, **DISTINCT_PARAMS, kernel=kernel, normalize=normalize).fit(X, y)
    values = compute_point_features(model, X_test) @ get_planes(model).T
    distances = np.abs(values) / (np.linalg.norm(model.coef_, axis=1) if normalize else 1)
    np.testing.assert_allclose(model.plane_values(X_test), values, atol=1e-10)
    np.testing.assert_array_equal(model.predict(X_test), distances.argmin(axis=1))


@pytest.mark.parametrize("Model", [GBSVM, GBTSVM, LSGBTSVM])
def test_kernel_balls_match_exact_feature_space_balls(Model):
    (X, y), (X_test, _) = make_blobs_dataset((40, 50)), make_blobs_dataset(seed=1)
    params = {"C": 5, "ridge": 0.1, "gamma": 0.5, "purity": 1, "min_balls": 65}
    model = make_model(Model, **params, n_landmarks=None).fit(X, y)
    # The mapped samples are linearly independent, so each centre identifies its members.
    coordinates = compute_rbf_kernel(X, model.landmarks_, 0.5) @ model.projection_
    coefficients = model.balls_.centers @ np.linalg.inv(coordinates)
    members = [np.flatnonzero(ball_coefficients > 1e-3) for ball_coefficients in coefficients]
    assert sorted(np.concatenate(members)) == list(range(len(y)))

    # The reference solution uses only the kernel matrix.
    K = compute_rbf_kernel(X, X, 0.5)
    W = np.array([np.isin(np.arange(len(y)), indices) / len(indices) for indices in members])
    r = np.array([compute_centroid_distances(K, indices)[indices].mean() for indices in members])
    is_class_zero = W @ y == 0
    L, V = np.linalg.eigh(W @ K @ W.T)
    centers, mapped = V * np.sqrt(L), compute_rbf_kernel(X_test, X, 0.5) @ W.T @ V / np.sqrt(L)
    if Model is GBSVM:
        problems = [
            ConeProblem(centers, np.where(is_class_zero, -1.0, 1.0), r, np.full(len(r), 5.0))
        ]
    else:
        E, F = append_ones(centers[is_class_zero]), append_ones(centers[~is_class_zero])
        problems = [
            make_twin_problem(E, 0.1, (-F, 1 + r[~is_class_zero], 5)),
            make_twin_problem(F, 0.1, (E, 1 + r[is_class_zero], 5)),
        ]
    u = np.array([problem.solve() for problem in problems])

    assert np.count_nonzero(r > 0.1) > 5
    assert np.abs(u[:, :-1]).max() > 0.1
    np.testing.assert_allclose(model.balls_.radii, r, atol=1e-7)
    np.testing.assert_allclose(model.plane_values(X_test), append_ones(mapped) @ u.T, atol=1e-4)
    norms = np.linalg.norm(u[:, :-1], axis=1)
    np.testing.assert_allclose(np.linalg.norm(model.coef_, axis=1), norms, rtol=1e-4)


def sample_paper_params(rng):
    C, ridge = 10.0 ** rng.integers(-5, 6, (2, 2))
    return {
        "C": tuple(C),
        "ridge": tuple(ridge),
        "C_universum": 10.0 ** rng.integers(-5, 6),
        "epsilon": rng.choice([0.1, 0.3, 0.5, 0.6]),
        "kernel": rng.choice(["linear", "rbf", "rbf"]),
        "gamma": 0.5 / 4.0 ** rng.integers(-5, 6),
        "n_landmarks": None,
        "purity": rng.choice([1, 0.91, 0.79]),
        "min_balls": 2,
        "min_ball_size": rng.choice([1, 2]),
    }


@parametrize_models
@pytest.mark.parametrize("dataset_name", ["haberman", "heart-statlog", "ecoli3", "monks-2"])
def test_duality_gap_converges_over_paper_parameter_ranges(Model, dataset_name):
    X, y = load_standardised(dataset_name, 150)
    rng = np.random.default_rng(list(f"{Model.__name__} {dataset_name}".encode()))
    for _ in range(25):
        model = make_model(Model, **sample_paper_params(rng)).fit(X, y)
        assert 0 <= model.duality_gap_.max() + 1e-12 <= 1e-6, model


@parametrize_models
def test_objective_matches_clarabel_over_paper_parameter_ranges(Model):
    X, y = load_standardised("heart-statlog", 40)
    rng = np.random.default_rng(MODELS.index(Model))
    for _ in range(12):
        model = make_model(Model, **sample_paper_params(rng)).fit(X, y)
        for problem, u in zip(build_primal_problems(model, X, y), get_planes(model), strict=True):
            assert compute_suboptimality(problem, u) < 1.1e-6, model


@pytest.mark.parametrize(
    ("Model", "solver"), [*((Model, "auto") for Model in MODELS), (LSGBTSVM, "sor"), (GBSVM, "pso")]
)
def test_reaching_max_iter_warns_with_gap_that_bounds_suboptimality(Model, solver):
    X, y = make_blobs_dataset(separation=1)
    model = make_model(
        Model, **DISTINCT_PARAMS | {"C": 50}, kernel="linear", solver=solver, max_iter=1
    )
    with pytest.warns(ConvergenceWarning) as recorded_warnings:
        model.fit(X, y)
    assert f"gap of {model.duality_gap_.max():.1e}" in str(recorded_warnings[0].message)
    assert recorded_warnings[0].filename == __file__
    errors = list(
        map(
            compute_suboptimality,
            build_primal_problems(model, X, y),
            get_planes(model),
            strict=True,
        )
    )
    assert max(errors) > 1e-6
    assert np.all(errors <= model.duality_gap_ + 1e-9)


@pytest.mark.parametrize("Model", TWIN_MODELS)
@pytest.mark.parametrize("C", [1e-5, 1e5])
def test_cvxopt_matches_default_solver_at_extreme_costs(Model, C):
    X, y = make_blobs_dataset()
    default_model, cvxopt_model = (
        make_model(
            Model,
            **DISTINCT_PARAMS | {"C": C, "C_universum": C},
            kernel="linear",
            solver=name,
            tol=tol,
        )
        for name, tol in (("auto", 1e-6), ("cvxopt", 1e-4))
    )
    expected = get_planes(default_model.fit(X, y))
    np.testing.assert_allclose(
        get_planes(cvxopt_model.fit(X, y)), expected, atol=1e-3 * expected.max()
    )


@parametrize_kernels
def test_limiting_cases_reduce_to_simpler_model(kernel):
    X, y = make_blobs_dataset()
    common_params = {"C": 1.0, "ridge": 0.2, "kernel": kernel}
    expected = TSVM(**common_params).fit(X, y).decision_function(X)
    zero_cost_utsvm = UTSVM(**common_params, C_universum=0).fit(X, y)
    np.testing.assert_allclose(zero_cost_utsvm.decision_function(X), expected, atol=1e-6)
    gbtsvm, lsgbtsvm = (
        Model(**common_params, min_balls=9).fit(X, y) for Model in (GBTSVM, LSGBTSVM)
    )
    np.testing.assert_array_equal(get_planes(gbtsvm), get_planes(lsgbtsvm))


def test_singleton_balls_reduce_to_tsvm():
    X, y = make_blobs_dataset()
    common_params = {"C": 1.0, "ridge": 0.2, "kernel": "linear"}
    tsvm, gbtsvm = (
        TSVM(**common_params).fit(X, y),
        GBTSVM(**common_params, min_balls=len(y)).fit(X, y),
    )
    np.testing.assert_allclose(get_planes(gbtsvm), get_planes(tsvm), atol=1e-6)
