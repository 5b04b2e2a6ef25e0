import jax
import numpy as np
import pytest

import dimred
from dimred import losses, nn
from dimred.losses._costs import as_cost
from dimred.nn._parametric import SampledTSNE
from tests.nn.common import ANNEALED, KEY, ROWS, digits
from tests.oracles import conditionals, map_cost


def test_a_linear_encoder_on_fishers_loss_finds_the_discriminant():
    y = (ROWS[:, 0] + ROWS[:, 3] > 0).astype(int)
    terms = {"fisher": (1.0, nn.OnCodes(losses.fisher))}
    options = {"hidden": (), "optimizer": ANNEALED, "epochs": 400, "batch_size": 200, "patience": None}
    fit = nn.train_encoder(KEY, ROWS, 1, terms, y=y, validation=(ROWS, y), **options)
    assert abs(np.corrcoef(fit.transform(ROWS)[:, 0], dimred.lda(ROWS, y).transform(ROWS)[:, 0])[0, 1]) > 0.9999
    assert float(fit.history["validation"].min()) == pytest.approx(
        float(losses.fisher(fit.transform(ROWS), y)), rel=1e-4
    )


def test_a_loss_on_a_graph_is_taken_on_the_batch():
    graph, rows = dimred.graph.knn_graph(ROWS, 5), np.arange(0, 200, 2)
    for loss in (losses.spectral, losses.tsne):
        term = jax.jit(
            lambda rows, loss=loss: nn.OnCodes(loss, graph)(nn.Context(codes=ROWS[: len(rows), :2], indices=rows))
        )
        dense = np.asarray(graph.to_dense())
        expected = loss(ROWS[:100, :2], dimred.graph.from_matrix(dense[rows][:, rows]))
        assert float(term(rows)) == pytest.approx(float(expected), rel=1e-4)
    assert term(np.array([0, np.flatnonzero(dense[0] == 0)[-1]])) == 0

    with pytest.raises(ValueError, match="needs a graph"):
        nn.OnCodes(losses.tsne)
    with pytest.raises(ValueError, match="made for 200 training rows, but `x` has 50"):
        nn.train_encoder(KEY, ROWS[:50], 2, {"smooth": (1.0, nn.OnCodes("spectral", graph))}, hidden=())


def test_the_sampled_cost_estimates_the_whole_one():
    z, p = jax.numpy.asarray(3 * ROWS[:, :2]), conditionals(ROWS, 10)
    term = SampledTSNE(dimred.graph.perplexity_graph(ROWS, 10.0), as_cost("tsne", 1, z.dtype), 1.0, 0.0)

    def estimate(key):
        rows = jax.random.choice(jax.random.fold_in(key, 1), 200, (50,), replace=False)
        return term(nn.Context(key=key, codes=z[rows], indices=rows, encode=lambda x: x, rows_at=lambda at: z[at]))

    joint = (p + p.T)[p + p.T > 0] / 400
    expected = map_cost("tsne", z, p)[0] - (joint * np.log(joint)).sum()
    assert float(jax.jit(jax.vmap(estimate))(jax.random.split(KEY, 2000)).mean()) == pytest.approx(expected, abs=0.02)


def test_parametric_tsne_maps_new_digits():
    x, y = digits()
    fit = nn.parametric_tsne(KEY, x[:600], hidden=(64, 64), epochs=400)
    assert float(fit.kl) == pytest.approx(map_cost("tsne", fit.embedding, conditionals(x[:600], 30, 90))[0], rel=0.01)
    assert fit.kl < 0.7
    assert (
        dimred.quality.knn_accuracy(fit.embedding, y[:600], queries=fit.transform(x[600:]), query_labels=y[600:]) > 0.85
    )
    assert fit.resume(x[:600], 200).kl < fit.kl


@pytest.mark.parametrize("name", ["nca", "lmnn", "kdr"])
def test_a_loss_on_labels_leaves_out_unlabelled_rows(name):
    x, y = ROWS[:40], np.arange(40) % 2
    context = nn.Context(x=x, codes=x[:, :2], y=y, labeled=np.arange(40) < 30, n_classes=2)
    targets = (losses.target_neighbors(x[:30], y[:30]),) if name == "lmnn" else ()
    expected = getattr(losses, name)(x[:30, :2], y[:30], *targets)
    assert float(jax.jit(lambda: nn.OnCodes(name)(context))()) == pytest.approx(float(expected), rel=1e-3)
