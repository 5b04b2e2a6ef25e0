import functools

import numpy as np
import pytest
from matplotlib.figure import Figure

from examples import kdr_regression, nca_encoder, neighborhoods


def scores(draw):
    """The number that ends each title."""
    figure = Figure()
    draw(figure)
    return np.array([float(axes.get_title().split()[-1]) for axes in figure.axes if axes.get_title()])


def test_the_learned_neighbourhoods_are_purer():
    before, *after = scores(neighborhoods.draw)
    assert min(after) > before + 0.15


def test_kdr_finds_what_pca_misses():
    pca, kdr = scores(functools.partial(kdr_regression.draw, n_rows=200))
    assert pca > 60
    assert kdr < 10


def test_the_encoder_beats_its_start():
    before, after = scores(functools.partial(nca_encoder.draw, n_steps=150))
    assert after == pytest.approx(1, abs=0.15)
    assert after > before + 0.3
