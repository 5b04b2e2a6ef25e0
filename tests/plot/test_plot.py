import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dimred
from dimred import plot
from tests.oracles import normal

X = normal(40, 16)
AWKWARD = ["$5 to $10", r"$\nothing{$", "_hidden", "50%"]


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize("names", ["on", "beside"])
def test_labels_stay_text(ax, names):
    assert plot.embedding(X, AWKWARD * 10, names=names, ax=ax) is ax
    texts = ax.texts if names == "on" else ax.get_legend().get_texts()
    assert [text.get_text() for text in texts] == sorted(AWKWARD)
    assert not any(text.get_parse_math() for text in texts)


def test_each_point_keeps_its_colour(ax):
    values = pd.Series(np.r_[np.nan, 1.7e9 + np.arange(39.0)], name=AWKWARD[1])
    (dots,) = plot.embedding(np.c_[np.arange(40), X[:, 0]], values=values, cmap="gray", ax=ax).collections
    shades = dots.get_facecolors()[np.argsort(dots.get_offsets()[:, 0]), 0]
    np.testing.assert_allclose(shades, np.r_[0.8, np.linspace(0, 1, 39)], atol=0.01)


def test_many_points_are_binned_in_their_own_places(ax):
    z = np.random.default_rng(0).uniform(size=(100_000, 2))
    (image,) = plot.embedding(z, np.where(z[:, 1] > 0.5, "up", "down"), ax=ax).images
    pixels = np.asarray(image.get_array())
    lower, upper = (half[half[..., 3] > 0, :3].mean(0) for half in (pixels[:100], pixels[-100:]))
    assert image.origin == "lower"
    assert lower[2] > lower[0]  # blue, the colour of the first class
    assert upper[0] > upper[2]
    np.testing.assert_allclose(image.get_extent(), [0, 1, 0, 1], atol=0.01)


def test_ellipses_have_the_axes_of_the_noise(ax):
    found = dimred.sensitivity.propagate(lambda x: x, [[1.0, 2.0]], covariance=[[5.0, 4.0], [4.0, 5.0]])
    (drawn,) = plot.ellipses(found, deviations=1, ax=ax).collections
    np.testing.assert_allclose(
        [drawn.get_widths(), drawn.get_heights(), drawn.get_angles() % 180], [[6], [2], [45]], 1e-5
    )


def test_a_cumulative_spectrum_counts_the_dropped_variance(ax):
    (line,) = plot.spectrum(dimred.pca(X, 3), cumulative=True, ax=ax).lines
    values = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    np.testing.assert_allclose(line.get_ydata(), values[:3].cumsum() / values.sum(), rtol=1e-4)


def test_held_out_curves_go_with_their_terms(ax):
    curves = {"loss": [3, 2], "validation": [4, 3], AWKWARD[1]: [2, 1], "_b": [1, 1], "validation/_b": [5, np.nan]}
    plot.history(curves, ax=ax)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == ["loss", "loss, held out", AWKWARD[1], "_b", "_b, held out"]
    assert [line.get_ydata()[0] for line in ax.lines] == [3, 4, 2, 1, 5]


def test_a_full_pca_restores_the_first_row(ax):
    picture = plot.reconstructions({AWKWARD[1]: dimred.pca(X)}, X, n=3, ax=ax).images[0].get_array()
    assert picture.shape == (10, 15, 3)
    np.testing.assert_allclose(picture[:5], picture[5:], atol=1e-4)
    np.testing.assert_allclose(picture[:4, :4, 0].ravel(), (X[:3].max() - X[0]) / np.ptp(X[:3]), atol=1e-5)


def test_the_first_code_rises_to_the_right_and_the_second_upwards(ax):
    x = X[:, :4] * [9, 3, 0, 0]
    ink = 1 - plot.latent_grid(dimred.pca(x, 2), x, n=4, ax=ax).images[0].get_array()[..., 0]
    assert (np.diff(ink[0, ::3]) > 0).all()
    assert (np.diff(ink[::3, 1]) < 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: plot.embedding(dimred.pca(X, 3), ax=ax), "has no `embedding`"),
        (lambda ax: plot.embedding(X * np.nan, ax=ax), "NaN"),
        (lambda ax: plot.embedding(X, [1, 2], ax=ax), "one label a row"),
        (lambda ax: plot.images([X[:, :15]], ax=ax), "Give their `shape`"),
        (lambda ax: plot.history({"loss": [1]}, ["kl"], ax=ax), "has only"),
    ],
)
def test_bad_input_is_named(call, message, ax):
    with pytest.raises(ValueError, match=message):
        call(ax)
