"""Parametric t-SNE."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, as_count, as_option, checked, inherited, non_finite, positive
from dimred.graph import Graph, perplexity_graph
from dimred.graph._perplexity import DEFAULT_PERPLEXITY
from dimred.losses._costs import Cost, as_cost
from dimred.losses._exact_repulsion import log_normalizer
from dimred.losses._sne import tsne
from dimred.nn._context import Context, Penalty, as_penalties
from dimred.nn._data import Data, as_data_source
from dimred.nn._dense import flatten
from dimred.nn._fitting import begin
from dimred.nn._model import Model, as_encoder
from dimred.nn._objective import Objective
from dimred.nn._results import TrainedEncoder
from dimred.nn._samples import Rows
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric

_HIDDEN = (128, 128, 128)
_LEARNING_RATE = 3e-3
_STEPS, _EARLY_STEPS = 5000, 200


class SampledTSNE(Penalty):
    """The t-SNE cost of all rows, −∑ p log k + log Z, estimated from a batch and one neighbour of each of its rows.

    The cost of the batch's own subgraph would hold almost no edges once n is far above the batch size.
    """

    graph: Graph
    cost: Cost
    exaggeration: Any
    early_epochs: Any

    @property
    def n_rows(self) -> int:
        """The nodes of the graph."""
        return self.graph.n_nodes

    def faults(self, context: Context) -> Faults:
        """Check the graph and the options."""
        return [*inherited("x", self.graph), *self.cost.faults(), *positive(early_exaggeration=self.exaggeration)]

    def __call__(self, context: Context) -> Array:
        """The estimate."""
        rows, codes = context.indices, context.codes
        cumulative = jnp.cumsum(self.graph.weights[rows], axis=1)
        levels = jax.random.uniform(context.key, (len(rows), 1), cumulative.dtype) * cumulative[:, -1:]
        partners = self.graph.indices[rows, (cumulative < levels).sum(1)]
        squares = ((codes - context.need("encode")(context.need("rows_at")(partners))) ** 2).sum(1)
        early = jnp.where(context.epoch < self.early_epochs, self.exaggeration, 1)
        n, size = self.graph.n_nodes, len(rows)
        pairs = log_normalizer(codes, self.cost, jnp.ones_like(squares)) + jnp.log(n / size * (n - 1) / (size - 1))
        return pairs - early * self.cost.log_kernel(squares).mean()


class ParametricTSNE(TrainedEncoder):
    """An encoder trained on the t-SNE cost. `transform` maps new rows in one pass, and is smooth in them.

    Attributes:
        embedding: The codes of the training rows.
        kl: The cost of `embedding`, as from `losses.tsne`. The history's estimate leaves out the entropy of P.
    """

    embedding: Any = None
    kl: Any = None

    def _advanced(self, data: Data, held_out: Rows | None, epochs: int) -> Self:
        _require_in_memory(data)
        fit = super(ParametricTSNE, self.replace(embedding=None, kl=None))._advanced(data, held_out, epochs)
        term: Any = fit.trainer.objective.penalties["tsne"][1]
        embedding = fit.transform(data.rows.x)
        dof = 1.0 if term.cost.dof is None else term.cost.dof
        return fit.replace(embedding=embedding, kl=tsne(embedding, term.graph, dof=dof))


def parametric_tsne(
    key: Array,
    x: Any,
    n_components: int = 2,
    *,
    perplexity: Any = DEFAULT_PERPLEXITY,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    neighbors: Neighbors | None = None,
    dof: Any = 1.0,
    early_exaggeration: Any = 4.0,
    encoder: Any = None,
    hidden: Any = None,
    optimizer: Any = None,
    learning_rate: Any = None,
    epochs: int | None = None,
    batch_size: int = 256,
) -> ParametricTSNE:
    """Train an encoder z = f(x) to minimise the cost of `tsne`, as van der Maaten (2009) proposed.

    Each step draws a batch, and one neighbour of each of its rows from p(j|i). The pairs estimate the attraction and
    the batch estimates the normaliser, so the cost is that of all rows and a step's time does not grow with them.
    The arguments not listed here are those of `tsne` and `autoencoder`.

    Args:
        x: n×p rows, or with `encoder` n samples of any shape. They must fit in memory.
        neighbors: The rows' `pairwise.Neighbors`, to use instead of searching `x`.
        early_exaggeration: A factor on the attraction in the first 200 steps.
        hidden: The hidden widths of the default encoder, (128, 128, 128).
        learning_rate: That of the default optimiser, 3e-3.
        epochs: By default enough for 5,000 steps, but from 10 to 1,250.

    >>> x = jax.random.normal(jax.random.key(1), (40, 5))
    >>> parametric_tsne(jax.random.key(0), x, perplexity=5, hidden=(), epochs=2).embedding.shape
    (40, 2)
    """
    n_components, batch_size = as_count("n_components", n_components), as_count("batch_size", batch_size, least=2)
    data = as_data_source(np.asarray(x) if isinstance(x, np.memmap) else x, None, None, flat=encoder is None)
    _require_in_memory(data)
    encoder = as_encoder(encoder, _HIDDEN if hidden is None and encoder is None else hidden, n_components)
    if neighbors is not None and not isinstance(neighbors, Neighbors):
        raise ValueError("`neighbors` must be a `pairwise.Neighbors`, such as `pairwise.knn(x, 90)`.")
    if metric == "precomputed":
        raise ValueError("`x` must hold the samples themselves. Pass distances of your own as `neighbors`.")
    model, dtype = Model(encoder, None, data.schema, n_components), data.schema.dtype
    rows = _finite(flatten(data.rows.x)) if neighbors is None else neighbors
    graph = perplexity_graph(rows, perplexity, n_neighbors=n_neighbors, metric=metric)
    term = SampledTSNE(
        graph.replace(weights=graph.weights.astype(dtype)),
        as_cost("tsne", dof, dtype),
        as_option("early_exaggeration", early_exaggeration, dtype),
        _EARLY_STEPS / -(-data.n_rows // batch_size),
    )
    objective = Objective(model, as_penalties("terms", {"tsne": (1.0, term)}, dtype))
    rate = _LEARNING_RATE if learning_rate is None and optimizer is None else learning_rate
    fit, _, epochs = begin(ParametricTSNE, key, data, objective, optimizer, rate, epochs, batch_size, budget=_STEPS)
    return fit._advanced(data, None, epochs)


def _require_in_memory(data: Data) -> None:
    if not data.in_memory:
        raise ValueError("Parametric t-SNE looks up each row's neighbours, so `x` must be an array in memory.")


@checked()
def _finite(x: Array) -> tuple[Array, Faults]:
    """The search would report bad rows under its own name for them."""
    return x, non_finite(x=x)
