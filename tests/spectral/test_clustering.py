import jax
import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from dimred import DimredWarning, graph, spectral_clustering
from tests.oracles import normal

SHAPES = {
    "moons": lambda seed: datasets.make_moons(1000, noise=0.05, random_state=seed),
    "rings": lambda seed: datasets.make_circles(1000, noise=0.05, factor=0.5, random_state=seed),
}
HALVES = np.arange(60) % 2
BLOBS = normal(60, 2) + 8 * np.float32(HALVES[:, None])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("shape", SHAPES)
def test_moons_and_rings_without_error(shape, scale):
    for seed in range(3):
        (x, y), (new, truth) = SHAPES[shape](seed), SHAPES[shape](seed + 10)
        fit = spectral_clustering(scale * x, 2)
        assert adjusted_rand_score(y, fit.labels) == 1
        assert adjusted_rand_score(np.r_[y, truth], np.r_[fit.labels, fit.predict(scale * new)]) > 0.99


def test_digits():
    x, y = datasets.load_digits(return_X_y=True)
    assert adjusted_rand_score(y, spectral_clustering(x, 10).labels) >= 0.74


@pytest.mark.parametrize("options", [{"rounding": "argmax"}, {}, {"normalize": True}])
def test_every_rounding_finds_four_blocks_every_time(options):
    blocks = np.arange(40) % 4
    noise = np.random.default_rng(0).uniform(size=(100, 40, 40))
    w = (noise + noise.transpose(0, 2, 1)) * np.where(blocks[:, None] == blocks, 1, 0.05)
    labels = jax.vmap(lambda w: spectral_clustering(graph.from_matrix(w), 4, **options).labels)(w)
    assert all(adjusted_rand_score(blocks, each) == 1 for each in np.asarray(labels))


def test_large_units():
    assert adjusted_rand_score(HALVES, spectral_clustering(100 * BLOBS, 2).labels) == 1


@pytest.mark.parametrize("method", ["dense", "iterative"])
@pytest.mark.parametrize(
    "extra", [BLOBS[[0] * 20], BLOBS[[12] * 20], BLOBS[:1] + 1e3], ids=["repeats", "outer repeats", "far row"]
)
def test_a_degenerate_local_scale(extra, method):
    fit = spectral_clustering(np.r_[BLOBS, extra], 2, method=method)
    assert np.isfinite(fit.graph.weights).all()
    assert (graph.degrees(fit.graph) > 0).all()
    assert adjusted_rand_score(HALVES, fit.labels[:60]) == 1


def test_components_are_clusters_and_too_many_are_reported():
    y = np.repeat([0, 1, 2], [20, 60, 40])
    x = normal(120, 2) + 100 * np.float32(y[:, None])
    fit = spectral_clustering(x, 3)
    assert adjusted_rand_score(y, fit.labels) == 1
    assert not fit.eigenvalues.any()
    with pytest.warns(DimredWarning, match="3 connected components, more than the 2"):
        assert adjusted_rand_score(y == 1, spectral_clustering(x, 2).labels) == 1
