"""Parametric t-SNE."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, as_count, as_option, positive
from dimred.graph import Graph, perplexity_graph
from dimred.graph._perplexity import DEFAULT_PERPLEXITY
from dimred.losses._costs import Cost, as_cost
from dimred.losses._exact_repulsion import log_normalizer
from dimred.losses._sne import tsne
from dimred.nn._context import Context, Penalty
from dimred.nn._data import Data, as_data_source
from dimred.nn._dense import flatten
from dimred.nn._fitting import begin
from dimred.nn._model import Model, as_encoder
from dimred.nn._objective import Objective
from dimred.nn._results import TrainedEncoder
from dimred.nn._samples import Rows
from dimred.nn._supervised import training_graph_faults


class SampledTSNE(Penalty):
    """The t-SNE cost of all rows, −∑ p log k + log Z, estimated from a batch and one neighbour of each of its rows.

    The cost of the batch's own subgraph would hold almost no edges once n is far above the batch size.
    """

    graph: Graph
    cost: Cost
    exaggeration: Any
    early_epochs: Any

    def faults(self, context: Context) -> Faults:
        """Check the graph and the options."""
        return [*training_graph_faults(self.graph, context), *self.cost.faults(), *positive(early_exaggeration=self.exaggeration)]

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
