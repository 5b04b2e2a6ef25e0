"""The programs that an accelerator would get: they lower for CUDA and TPU, and their blocks give the same results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dimred
from tests.oracles import nearest, normal
from tests.suite.case import ROWS
from tests.suite.registry import cases, scalar


@pytest.fixture(autouse=True, scope="module")
def _as_on_a_gpu():
    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        yield


def assert_lowers(function, x):
    assert jax.export.export(jax.jit(function), platforms=("cuda", "tpu"))(x).platforms == ("cuda", "tpu")


@cases()
def test_every_function_and_its_gradient(case):
    assert_lowers(case.call if case.derivative == "refused" else jax.value_and_grad(scalar(case)), ROWS)


LARGE = {
    "tsne": lambda x: dimred.tsne(x).transform(x[:1000]),
    "tsne in three dimensions": lambda x: dimred.tsne(x, 3).kl,
    "converged tsne": jax.grad(lambda x: dimred.tsne(x[:2000], converge=True).embedding[0, 0]),
    "eigenmaps": jax.grad(lambda x: dimred.laplacian_eigenmaps(x).eigenvalues[0]),
    "kernel_pca": jax.grad(lambda x: dimred.kernel_pca(x, 2).eigenvalues[0]),
}


@pytest.mark.parametrize("name", LARGE)
def test_the_routes_for_large_data(name):
    assert_lowers(LARGE[name], jax.ShapeDtypeStruct((300_000, 50), jnp.float32))


def test_large_blocks_give_the_same_results():
    x = normal(4500, 4)
    found = dimred.pairwise.knn(x, 20, method="approximate")
    assert np.isclose(found.distances[:200], nearest(x, 21, x[:200])[1][:, 1:], rtol=1e-4).mean() > 0.9
    graph = dimred.graph.perplexity_graph(found, 6).subgraph(np.arange(1200))
    np.testing.assert_allclose(graph @ x[:1200], graph.to_scipy() @ x[:1200], atol=1e-5)
    state = dimred.neighbor_embedding.start(graph, init=jax.random.key(0)).replace(embedding=jnp.asarray(x[:1200, :2]))
    moved = dimred.neighbor_embedding.step(state, graph, learning_rate=5.0).velocity
    np.testing.assert_allclose(moved, -jax.grad(dimred.losses.tsne)(state.embedding, graph), atol=1e-6)
