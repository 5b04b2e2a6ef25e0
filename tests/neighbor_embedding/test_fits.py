import jax
import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_digits, make_blobs
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score

import dimred
from dimred import losses, neighbor_embedding, quality, tsne
from dimred.graph import from_matrix, perplexity_graph
from dimred.neighbor_embedding import _run, _schedule
from dimred.pairwise import knn
from tests.oracles import conditionals, map_cost, normal

DIGITS, LABELS = load_digits(return_X_y=True)
FEW = DIGITS[:200]


def test_digits_by_default():
    fit = tsne(DIGITS)
    assert fit.ok
    assert fit.kl == pytest.approx(map_cost("tsne", fit.embedding, conditionals(DIGITS, 30, 90))[0], abs=2e-3)
    assert fit.kl < 0.756  # openTSNE's
    assert quality.neighbor_recall(DIGITS, fit.embedding) > 0.58


@pytest.mark.parametrize(("shifts", "n_starts"), [((0,), 8), ((-1, 0, 1), 3)])
def test_unfolding_roughly_costs_no_quality(monkeypatch, shifts, n_starts):
    # Shifted copies make a large map of many clusters. One descent's cost varies by 0.2% with the rounding alone.
    x = np.vstack([np.roll(DIGITS.reshape(-1, 8, 8), shift, 2).reshape(-1, 64) for shift in shifts])

    def mean_cost():
        return np.mean([tsne(x, key=jax.random.key(seed)).kl for seed in range(n_starts)])

    rough = mean_cost()
    monkeypatch.setattr(_schedule, "_DETAIL", {np.inf: (1.0, 1.0)})
    jax.clear_caches()
    plain = mean_cost()
    jax.clear_caches()
    assert rough != plain
    assert rough < 1.01 * plain


def test_a_small_map_is_as_good_as_scikit_learns_exact_one():
    assert tsne(FEW).kl < 1.02 * TSNE(method="exact", random_state=0).fit(FEW).kl_divergence_


def test_no_collapse_under_exaggeration():
    fit = tsne(normal(100, 10))
    assert len(np.unique(fit.embedding, axis=0)) == 100
    assert fit.embedding.std() > 1
    assert fit.kl <= 0.63


@pytest.mark.parametrize("n", [1000, 4000])
def test_forty_clusters_come_out_in_one_piece_each(n):
    x, y = make_blobs(n, 20, centers=40, center_box=(-30, 30), random_state=1)
    pieces = AgglomerativeClustering(40, linkage="single").fit_predict(tsne(x).embedding)
    assert adjusted_rand_score(y, pieces) == 1


@pytest.mark.parametrize("name", ["sne", "symmetric_sne"])
def test_gaussian_maps_settle_on_either_route(name):
    exact, grid = (getattr(dimred, name)(DIGITS[:600], method=method) for method in ("exact", "grid"))
    value, gradient, _ = map_cost(name, exact.embedding, conditionals(DIGITS[:600], 30, 90))
    assert exact.kl == pytest.approx(value, rel=1e-3)
    assert 600 * np.abs(gradient).mean() < 0.01
    assert grid.kl == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize(("n_axes", "method", "least"), [(1, "grid", 0.93), (1, "exact", 0.93), (3, "auto", 0.97)])
def test_other_dimensions(n_axes, method, least):
    fit = tsne(DIGITS[:600], n_axes, method=method)
    assert fit.embedding.shape == (600, n_axes)
    assert quality.knn_accuracy(fit.embedding, LABELS[:600], 3) > least


def test_clusters_in_three_dimensions_are_as_good_on_the_grid():
    x = make_blobs(1200, 20, centers=12, center_box=(-30, 30), random_state=1)[0]
    fit = tsne(x, 3, method="grid")
    assert fit.kl == pytest.approx(map_cost("tsne", fit.embedding, conditionals(x, 30, 90))[0], abs=2e-3)
    assert fit.kl < 1.02 * tsne(x, 3, method="exact").kl


def test_the_whole_large_fit_is_traceable():
    x, y = make_blobs(8000, 10, centers=8, random_state=0)
    fit = jax.jit(tsne)(x)
    assert fit.status == dimred.Status.APPROXIMATE
    assert fit.kl == pytest.approx(float(losses.tsne(fit.embedding, fit.graph, method="exact")), abs=1e-3)
    assert fit.kl == pytest.approx(float(tsne(x).kl), rel=0.01)
    assert quality.knn_accuracy(fit.embedding, y) > 0.99


def test_kl_is_the_true_cost_while_still_exaggerating_and_resume_goes_on():
    stopped = tsne(FEW, early_steps=250, n_steps=52)
    assert stopped.n_steps == 52
    assert stopped.kl == pytest.approx(map_cost("tsne", stopped.embedding, conditionals(FEW, 30))[0], rel=1e-4)
    np.testing.assert_array_equal(stopped.resume(0).embedding, stopped.embedding)
    resumed = stopped.resume(500)
    assert resumed.n_steps == 552
    assert resumed.kl < 0.35 < stopped.kl
    assert resumed.residual < 0.05 < stopped.residual
    assert resumed.resume(100, exaggeration=2).embedding.std() < resumed.embedding.std()


def test_rows_neighbours_distances_and_graphs_give_one_map():
    x, key = normal(100, 4), jax.random.key(1)
    expected = tsne(x, init=key, n_steps=5).embedding
    joint = conditionals(x, 30) + conditionals(x, 30).T
    for data in (knn(x, 99), perplexity_graph(x), from_matrix(joint), from_matrix(scipy.sparse.csr_array(joint))):
        np.testing.assert_allclose(tsne(data, init=key, n_steps=5).embedding, expected, atol=1e-3 * expected.std())
    actual = tsne(cdist(x, x), metric="precomputed", init=key, n_steps=5).embedding
    np.testing.assert_allclose(actual, expected, atol=1e-3 * expected.std())


def test_a_sweep_of_continuous_options_is_one_vmap():
    def fit(perplexity, dof):
        return tsne(FEW, perplexity=perplexity, n_neighbors=60, dof=dof)

    batch = jax.vmap(fit)(np.float32([5, 20]), np.float32([0.6, 2]))
    for z, kl, perplexity, dof in zip(batch.embedding, batch.kl, (5, 20), (0.6, 2), strict=True):
        assert kl == pytest.approx(
            float(losses.tsne(z, perplexity_graph(FEW, perplexity, n_neighbors=60), dof=dof)), rel=1e-3
        )
        assert quality.knn_accuracy(z, LABELS[:200], 3) > 0.95


def test_new_values_of_options_do_not_compile_again(caplog):
    tsne(FEW, perplexity=10, dof=2, exaggeration=1.5, learning_rate=100, n_steps=20)
    with jax.log_compiles():
        tsne(FEW, perplexity=12.5, dof=0.7, exaggeration=2, learning_rate=50.0, n_steps=33)
    assert "Compiling" not in caplog.text


def test_the_halves_of_a_very_wide_map_move_as_they_do_in_a_narrow_one():
    fit = tsne(np.vstack([FEW[:100], FEW[100:] + 1000]), perplexity=10, n_steps=200)
    moves = []
    for gap in (256, 16384):
        z = fit.embedding.at[100:, 0].add(gap)
        moved = np.asarray(fit.replace(embedding=z).resume(3).embedding - z)
        moves.append(moved - moved.mean(0))
    assert np.linalg.norm(moves[1] - moves[0]) < 0.1 * np.linalg.norm(moves[0])


def test_starts():
    codes = np.asarray(dimred.pca(FEW, 2).transform(FEW))
    expected = 1e-4 * codes / codes[:, 0].std()
    for init in (None, "pca", 1e3 * codes + 50):
        np.testing.assert_allclose(neighbor_embedding.start(FEW, init=init).embedding, expected, atol=5e-6)
    assert tsne(FEW[:, 20:21] + normal(200, 1)).embedding.std(0).min() > 0.1


def test_a_fit_without_rows_starts_from_the_eigenmap():
    graph = perplexity_graph(FEW)
    codes = np.asarray(dimred.laplacian_eigenmaps(graph).embedding)
    codes = codes - codes.mean(0)
    expected = 1e-4 * codes / codes.std(0).max()
    for data, init in ((knn(FEW, 199), None), (graph, None), (FEW, "spectral")):
        np.testing.assert_allclose(tsne(data, init=init, n_steps=0).embedding, expected, atol=5e-6)
    assert tsne(graph).kl < 0.35
    assert neighbor_embedding.start(FEW, init="spectral").embedding.std(0).max() == pytest.approx(1e-4)


def test_a_loop_over_the_public_step_makes_a_map():
    graph, state = perplexity_graph(FEW), neighbor_embedding.start(FEW)
    exaggerations = np.float32([12] * 100 + [1] * 400)
    state, _ = jax.lax.scan(
        lambda s, e: (neighbor_embedding.step(s, graph, exaggeration=e), None), state, exaggerations
    )
    assert state.n_steps == 500
    assert losses.tsne(state.embedding, graph) < 0.35


def test_a_map_can_sit_beside_a_gradient():
    def loss(x):
        fit = tsne(x, perplexity=5, n_steps=20)
        return losses.tsne(jax.lax.stop_gradient(fit.embedding), fit.graph), fit.embedding

    gradient, _ = jax.grad(loss, has_aux=True)(normal(30, 3))
    assert np.isfinite(gradient).all()
    assert gradient.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perplexity": None}, "`perplexity` is 30, but must be at least 1 and below 19"),
        ({"perplexity": (2, np.nan)}, "`perplexity` is nan"),
        ({"n_neighbors": 4}, r"below 4 \(`n_neighbors`\)"),
        ({"n_neighbors": 20}, "`n_neighbors` is 20, but can be at most 19"),
        ({"n_components": 0}, "`n_components` must be at least 1"),
        ({"n_components": 21}, "`n_components` is 21, but can be at most"),
        ({"init": "best"}, "`init` must be"),
        ({"init": np.zeros((20, 3))}, r"`init` must have shape \(20, 2\)"),
        ({"init": np.full((20, 2), np.nan)}, "`init` contains NaN"),
        ({"learning_rate": -1}, "`learning_rate` must be positive"),
        ({"exaggeration": 0}, "`exaggeration` must be positive"),
        ({"dof": 0}, "`dof` must be positive"),
        ({"n_steps": 1.5}, "`n_steps` must be a whole number"),
        ({"method": "tree"}, "`method` must be one of"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tsne(normal(20, 3), **{"perplexity": 5, **options})


def test_options_that_do_not_fit_the_data_are_named():
    x = normal(20, 3)
    with pytest.raises(ValueError, match="do not apply"):
        tsne(perplexity_graph(x, 5), perplexity=5)
    with pytest.raises(ValueError, match="needs rows"):
        tsne(knn(x, 10), perplexity=5, init="pca")
    with pytest.raises(ValueError, match="neighbours of queries"):
        tsne(knn(x, 10, queries=x), perplexity=5)


def test_the_order_of_a_large_map_is_undone(monkeypatch):
    x = normal(77, 3)
    options = {"perplexity": 5, "init": x[:, :2], "fixed": np.arange(77) < 9, "n_steps": 3}
    expected = tsne(x, **options)
    monkeypatch.setattr(_run, "_CACHED_ROWS", 0)
    jax.clear_caches()
    reordered = tsne(x, **options)
    np.testing.assert_allclose(reordered.embedding, expected.embedding, atol=1e-3)
    np.testing.assert_allclose(reordered.kl, expected.kl, rtol=1e-4)
