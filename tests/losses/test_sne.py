import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import squareform
from sklearn.manifold._t_sne import _kl_divergence

from dimred import losses
from dimred.graph import from_matrix, perplexity_graph
from dimred.losses import _attraction
from dimred.losses._attraction import affinities, attraction, pull, springs
from dimred.losses._costs import as_cost
from tests.oracles import central_difference, conditionals, map_cost, normal

COSTS = [("sne", {}), ("symmetric_sne", {}), ("tsne", {}), ("tsne", {"dof": 0.5}), ("tsne", {"dof": 3.0})]
each_cost = pytest.mark.parametrize(("name", "options"), COSTS)


def value_and_gradient(name, z, graph, **options):
    return jax.value_and_grad(lambda z: getattr(losses, name)(z, graph, **options))(jnp.asarray(z))


def assert_same(actual, expected, value_error=1e-5, gradient_error=1e-4):
    assert actual[0] == pytest.approx(float(expected[0]), rel=value_error)
    assert np.linalg.norm(actual[1] - expected[1]) <= gradient_error * np.linalg.norm(expected[1])


@each_cost
@pytest.mark.parametrize(("n", "n_axes"), [(50, 1), (901, 2), (50, 12)])
def test_cost_and_gradient_agree_with_their_closed_forms(name, options, n, n_axes):
    x, z = normal(n, 5), normal(n, n_axes, seed=1)
    expected = map_cost(name, z, conditionals(x, 8, 24), **options)
    actual = value_and_gradient(name, z, perplexity_graph(x, 8, n_neighbors=24), **options)
    assert_same(actual, expected)
    np.testing.assert_allclose(actual[1].sum(0), 0, atol=1e-5)
    np.testing.assert_allclose(losses.map_probabilities(z, cost=name, **options), expected[2], rtol=1e-3)


def test_tsne_agrees_with_scikit_learn():
    x, z = normal(60, 5), 3 * normal(60, 2, seed=1)
    p = conditionals(x, 10)
    value, gradient = _kl_divergence(z.ravel().astype(np.float64), squareform((p + p.T) / 120), 1, 60, 2)
    assert_same(value_and_gradient("tsne", z, perplexity_graph(x, 10)), (value, gradient.reshape(60, 2)))


@each_cost
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_symmetric_graph_holds_joint_probabilities(name, options, form):
    z, p = normal(50, 2, seed=1), conditionals(normal(50, 5), 5, 15)
    w = 7 * (p + p.T)
    expected = map_cost(name, z, w / w.sum(1, keepdims=True) if name == "sne" else p, **options)
    assert_same(value_and_gradient(name, z, from_matrix(form(w)), **options), expected)


@pytest.mark.parametrize("name", ["sne", "symmetric_sne", "tsne"])
def test_weights_are_frequencies(name):
    z, w = normal(20, 2), np.abs(normal(20, 20, seed=1))
    w, counts = (w + w.T) * (1 - np.eye(20)), np.arange(20) % 3
    z[counts == 0] = 1e4
    copies, loss = np.arange(20).repeat(counts), getattr(losses, name)
    value, gradient = value_and_gradient(name, z, from_matrix(w), weights=counts)
    assert_same((value, gradient), jax.value_and_grad(lambda z: loss(z[copies], from_matrix(w[copies][:, copies])))(z))


@pytest.mark.parametrize("name", ["sne", "symmetric_sne"])
def test_a_gaussian_cost_does_not_underflow_on_a_wide_map(name):
    x, z = normal(30, 3), 300 * normal(30, 2, seed=1)
    value, gradient = value_and_gradient(name, z, perplexity_graph(x, 5))
    assert 1e4 < value < np.inf
    assert_same((0, gradient), (0, map_cost(name, z, conditionals(x, 5))[1]), gradient_error=1e-3)


@pytest.fixture(scope="module")
def large():
    x = normal(3000, 2) + 5 * np.float32(np.arange(3000)[:, None] % [2, 3])
    return x, perplexity_graph(x + 0.2 * normal(3000, 2, seed=1))


@each_cost
@pytest.mark.parametrize("n_axes", [1, 2])
def test_the_grid_agrees_with_the_exact_sum(name, options, n_axes, large):
    z = large[0][:, :n_axes] * (3 if name == "tsne" else 0.7)
    weights = np.arange(3000) % 3 if n_axes == 1 else None
    grid, exact = (
        value_and_gradient(name, z, large[1], method=m, weights=weights, **options) for m in ("grid", "exact")
    )
    assert grid[0] == pytest.approx(float(exact[0]), abs=1e-3)
    assert 0 < np.linalg.norm(grid[1] - exact[1]) < 0.01 * np.linalg.norm(exact[1])


def test_the_grid_in_three_dimensions(large):
    z = 2 * normal(3000, 3)
    grid, exact = (value_and_gradient("tsne", z, large[1], method=method) for method in ("grid", "exact"))
    assert grid[0] == pytest.approx(float(exact[0]), abs=1e-3)
    assert 0 < np.linalg.norm(grid[1] - exact[1]) < 0.01 * np.linalg.norm(exact[1])


@pytest.mark.parametrize(("name", "distance"), [("tsne", 1e4), ("sne", 30)])
def test_an_outlier_does_not_spoil_the_grid(name, distance, large):
    z = large[0].copy()
    z[0] = distance
    assert_same(*(value_and_gradient(name, z, large[1], method=method) for method in ("grid", "exact")))


def test_gradients_in_the_options_and_the_data(float64):
    x, z = normal(30, 3).astype(np.float64), normal(30, 2, seed=1).astype(np.float64)

    def total(t):
        graph = perplexity_graph(x * (1 + t * x), 5 + t, n_neighbors=29)
        return losses.tsne(z, graph, dof=1 + t, weights=1.5 + t * jnp.arange(30)) + losses.sne(z, graph)

    np.testing.assert_allclose(jax.grad(total)(0.0), central_difference(jax.jit(total), 0.0), rtol=1e-5)


@each_cost
@pytest.mark.parametrize("n_axes", [1, 2, 3])
def test_the_tuned_pull_is_the_gradient_of_the_attraction(name, options, n_axes):
    p, z = conditionals(normal(50, 5), 5, 15), jnp.asarray(normal(50, n_axes))
    cost = as_cost(name, options.get("dof", 1), z.dtype)
    for graph in (perplexity_graph(normal(50, 5), 5, n_neighbors=15), from_matrix(scipy.sparse.csr_array(p + p.T))):
        edges = affinities(graph, cost).edges
        np.testing.assert_allclose(pull(z, springs(edges), cost), jax.grad(attraction)(z, edges, cost), atol=1e-6)


@pytest.mark.parametrize("n_axes", [2, 3])
def test_edges_in_padded_blocks_give_the_same_cost_and_pull(monkeypatch, n_axes):
    monkeypatch.setattr(_attraction, "_CACHED_LISTS", 20)
    monkeypatch.setattr(_attraction, "_BLOCK_LISTS", 7)
    p, z = conditionals(normal(53, 5), 5, 15), jnp.asarray(normal(53, n_axes))
    cost = as_cost("tsne", 1, z.dtype)
    for graph in (perplexity_graph(normal(53, 5), 5, n_neighbors=15), from_matrix(scipy.sparse.csr_array(p + p.T))):
        edges = affinities(graph, cost).edges
        layout = springs(edges)
        assert layout.indices.shape[2] > 1 or jax.default_backend() != "cpu"
        actual = layout.attraction(z, cost), pull(z, layout, cost)
        assert_same(actual, jax.value_and_grad(attraction)(z, edges, cost))


def test_the_gradient_takes_linear_memory():
    n = 50_000
    graph = jax.eval_shape(lambda x: perplexity_graph(x, 3), jax.ShapeDtypeStruct((n, 3), jnp.float32))
    program = jax.jit(jax.grad(losses.tsne)).lower(jax.ShapeDtypeStruct((n, 3), jnp.float32), graph).compile()
    assert program.memory_analysis().temp_size_in_bytes < n * n


def test_bad_arguments_are_named():
    z, graph = normal(20, 2), perplexity_graph(normal(20, 3), 5)
    for call, message in [
        (lambda: losses.tsne(z[:5], graph), "`graph` has 20 nodes, but the map has 5"),
        (lambda: losses.tsne(z, np.eye(20)), "`graph` must be a `Graph`"),
        (lambda: losses.tsne(z, graph, dof=-1), "`dof` must be positive"),
        (lambda: losses.tsne(z, from_matrix(np.eye(20))), "`graph` has no edge"),
        (lambda: losses.tsne(normal(20, 4), graph, method="grid"), "up to three dimensions"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
