from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from matplotlib.colors import same_color, to_rgb
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from twinsvm import plots

X = np.array([[0.0, 0.0], [4.0, 1.0], [2.0, 3.0]])
COEFFICIENT = st.integers(-50, 50)


@pytest.fixture
def ax():
    ax = Figure().subplots()
    plots.draw_points(ax, X, [-1, 1, 1])
    return ax


def test_points_are_split_by_class_on_labelled_axes(ax):
    negative, positive = ax.collections
    np.testing.assert_array_equal(negative.get_offsets(), X[:1])
    np.testing.assert_array_equal(positive.get_offsets(), X[1:])
    assert same_color(positive.get_facecolor()[0], plots.POSITIVE)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$x_1$", "$x_2$")


def test_three_columns_raise_value_error(ax):
    with pytest.raises(ValueError, match=r"X must have shape \(n_samples, 2\); got \(2, 3\)"):
        plots.draw_universum(ax, np.ones((2, 3)))


def test_axis_limits_include_every_ball(ax):
    plots.draw_balls(ax, [[0, 0], [9, 0]], [1, 5], [0, 1])
    assert [ball.radius for ball in ax.patches] == [1, 5]
    assert same_color(ax.patches[0].get_edgecolor(), plots.NEGATIVE)
    assert ax.get_xlim()[1] >= 14


@settings(max_examples=20, deadline=None, derandomize=True)
@given(w=st.tuples(COEFFICIENT, COEFFICIENT), b=COEFFICIENT, level=COEFFICIENT)
def test_line_satisfies_its_equation_and_keeps_axis_limits(w, b, level):
    assume(any(w))
    ax = Figure().subplots()
    plots.draw_line(ax, w, b, level)
    endpoints = np.array([ax.lines[0].get_xy1(), ax.lines[0].get_xy2()])
    np.testing.assert_allclose(endpoints @ w + b, level, atol=1e-9)
    assert ax.axis() == (0, 1, 0, 1)


def test_zero_normal_draws_no_line(ax):
    plots.draw_line(ax, [0, 0], 1)
    assert not ax.lines


def test_regions_meet_at_the_boundary(ax):
    plots.draw_regions(ax, SimpleNamespace(decision_function=lambda X: X[:, 0] - 1))
    filled_regions, boundary = ax.collections[2:]
    assert [path.contains_point((3, 1)) for path in filled_regions.get_paths()] == [False, True]
    np.testing.assert_allclose(boundary.get_paths()[0].vertices[:, 0], 1)


def test_surfaces_use_class_colours(ax):
    plots.draw_surfaces(ax, SimpleNamespace(plane_values=lambda X: X - [1, 2]))
    negative, positive = ax.collections[2:]
    np.testing.assert_allclose(negative.get_paths()[0].vertices[:, 0], 1)
    np.testing.assert_allclose(positive.get_paths()[0].vertices[:, 1], 2)
    assert same_color(positive.get_edgecolor()[0], plots.POSITIVE)


def test_model_colour_ignores_solver_suffix():
    assert plots.get_model_colour("GBSVM (PSO)") == plots.MODEL_COLOURS["GBSVM"]
    assert plots.get_model_colour("unknown model") == plots.NEUTRAL


def test_models_in_one_figure_have_distinct_colours():
    baselines = ["UTSVM", "RUTSVM-CIL", "IF-USVM", "IFW-LSTSVM", "CGFTSVM-ID"]
    names = ["IFUTSVM-ID", *baselines, "SVC", "SMOTE + SVC", "Gradient boosting"]
    assert pdist([to_rgb(plots.get_model_colour(name)) for name in names]).min() > 0.25
