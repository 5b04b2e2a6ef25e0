"""SNE, symmetric SNE and t-SNE: affinities, a start and a descent."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import as_array, as_count, as_option, column_names
from dimred.graph import Graph, perplexity_graph
from dimred.graph._data import require_no_search
from dimred.graph._perplexity import DEFAULT_PERPLEXITY
from dimred.graph._source import Source, source_of
from dimred.losses._costs import as_cost
from dimred.neighbor_embedding._embedding import Embedding, embed
from dimred.neighbor_embedding._polish import require_polishable
from dimred.neighbor_embedding._run import Settings
from dimred.neighbor_embedding._schedule import Schedule, default_steps
from dimred.neighbor_embedding._start import as_free, is_map, start, start_in_place, starts_spectrally
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric, as_searchable


def tsne(
    data: Any,
    n_components: int = 2,
    *,
    perplexity: Any = None,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    init: Any = None,
    converge: bool = False,
    ridge: Any = 1e-5,
    fixed: Any = None,
    dof: Any = 1.0,
    exaggeration: Any = 1.0,
    early_exaggeration: Any = 12.0,
    early_steps: int | None = None,
    n_steps: int | None = None,
    learning_rate: Any = None,
    method: str = "auto",
    key: Array | None = None,
) -> Embedding:
    """t-SNE: the map z that minimises KL(P‖Q), with q_ij ∝ (1 + ‖z_i − z_j‖²/ν)^(−(ν+1)/2).

    P is the joint form of `graph.perplexity_graph`. In up to three dimensions, time and memory are close to linear in
    the number of rows; in more, time is quadratic. The whole fit works under `jit` and `vmap`. The method is that of
    van der Maaten and Hinton (2008).

    Args:
        data: n×p rows, their `pairwise.Neighbors`, or a `Graph` of affinities.
        n_components: The dimension of the map.
        perplexity: The effective number of neighbours, 30 by default, or a tuple of them.
        n_neighbors: The neighbours of each row, as for `graph.perplexity_graph`.
        metric: As for `pairwise.knn`.
        init: `"pca"`, the default for rows; `"spectral"`, the default otherwise; a key, for a random start; or an
            n×d array, which is centred and scaled down. To go on from a map as it is, use `resume`.
        converge: Whether to go on to a stationary point, for at most 10,000 rows. The map and `kl` are then
            differentiable in the data, the affinities, the perplexity, `dof` and `exaggeration`. An array as `init` is
            only polished: the map stays in its basin and its frame.
        ridge: With `converge`, the weight of the map's variance over n in the cost. Without it many maps would expand
            for ever. The default moves one that would not by about a part in 10,000.
        fixed: A mask of the rows that stay where the array `init` puts them. The others start there too.
        dof: ν. Below 1 the tails are heavier and the clusters finer. In three dimensions 2 keeps more neighbours.
        exaggeration: A factor on the attraction after the early phase. Above 1 it draws clusters tighter.
        early_exaggeration: That factor at first; it fades to `exaggeration` over the last 40% of the early steps.
        early_steps: The length of the early phase: 100, or half of `n_steps` if that is less.
        n_steps: All steps, the early ones included: by default 120 more from 5,000 rows up, and up to 500 for fewer.
        learning_rate: The step on a quarter of the gradient; by default it follows n over the exaggeration.
        method: How the repulsion is summed: `"exact"`, `"grid"`, or `"auto"` for the grid above 1,000 rows
            (4,000 in three dimensions).
        key: For the approximate search and the start; a fixed draw by default.

    >>> import jax
    >>> tsne(jax.random.normal(jax.random.key(0), (60, 5)), perplexity=10).embedding.shape
    (60, 2)
    """
    return _embed("tsne", **locals())


def symmetric_sne(
    data: Any,
    n_components: int = 2,
    *,
    perplexity: Any = None,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    init: Any = None,
    converge: bool = False,
    ridge: Any = 1e-5,
    fixed: Any = None,
    exaggeration: Any = 1.0,
    early_exaggeration: Any = 4.0,
    early_steps: int | None = None,
    n_steps: int | None = None,
    learning_rate: Any = None,
    method: str = "auto",
    key: Array | None = None,
) -> Embedding:
    """Symmetric SNE: `tsne` with the Gaussian kernel, q_ij ∝ exp(−‖z_i − z_j‖²). The arguments are the same."""
    return _embed("symmetric_sne", **locals())


def sne(
    data: Any,
    n_components: int = 2,
    *,
    perplexity: Any = None,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    init: Any = None,
    converge: bool = False,
    ridge: Any = 1e-5,
    fixed: Any = None,
    exaggeration: Any = 1.0,
    early_exaggeration: Any = 4.0,
    early_steps: int | None = None,
    n_steps: int | None = None,
    learning_rate: Any = None,
    method: str = "auto",
    key: Array | None = None,
) -> Embedding:
    """SNE: the map that minimises the mean of KL(P_i‖Q_i), with q(j|i) ∝ exp(−‖z_i − z_j‖²).

    The arguments are those of `tsne`. The method is that of Hinton and Roweis (2002).
    """
    return _embed("sne", **locals())


def _embed(
    name: str,
    *,
    data: Any,
    n_components: int,
    perplexity: Any,
    n_neighbors: int | None,
    metric: Metric,
    init: Any,
    converge: bool,
    ridge: Any,
    fixed: Any,
    method: str,
    key: Array | None,
    dof: Any = 1.0,
    **timing: Any,
) -> Embedding:
    names, source, free = column_names(data), Source(), as_free(fixed, init)
    if isinstance(data, Graph | Neighbors):
        data._require_single(name)
    else:
        data = as_searchable("data", data, metric)
    if isinstance(data, Graph):
        require_no_search(metric, perplexity=perplexity, n_neighbors=n_neighbors)
    if converge:
        require_polishable(data.n_nodes if isinstance(data, Graph) else len(getattr(data, "indices", data)))

    # The spectral start is taken from the affinities. Any other comes first, so that a wrong one is refused at once.
    state, warm = None, converge and is_map(init)
    if warm or free is not None:
        state = start_in_place(data, n_components, init, metric, None if warm else free, key)
    elif not starts_spectrally(data, init, metric):
        state = start(data, n_components, init=init, metric=metric, key=key)
    graph = data
    if not isinstance(data, Graph):
        perplexity = DEFAULT_PERPLEXITY if perplexity is None else perplexity
        graph = perplexity_graph(data, perplexity, n_neighbors=n_neighbors, metric=metric, key=key)
        source = source_of(data, metric, graph.indices.shape[1], names)
        perplexity = as_array("perplexity", perplexity, graph.weights.dtype)
    state = state or start(graph, n_components, key=key)
    dtype = state.embedding.dtype
    schedule = _schedule(graph.n_nodes, dtype, **timing)
    settings = Settings(as_cost(name, dof, dtype), schedule, as_option("ridge", ridge, dtype), free, method)
    return embed(state, graph, settings, source, perplexity, converge, warm)


def _schedule(
    n_rows: int,
    dtype: Any,
    exaggeration: Any,
    early_exaggeration: Any,
    learning_rate: Any,
    early_steps: int | None,
    n_steps: int | None,
) -> Schedule:
    early, late = default_steps(n_rows)
    n_steps = None if n_steps is None else as_count("n_steps", n_steps, least=0)
    if early_steps is not None:
        early = as_count("early_steps", early_steps, least=0)
    elif n_steps is not None:
        early = min(early, n_steps // 2)
    return Schedule(
        as_option("early_exaggeration", early_exaggeration, dtype),
        as_option("exaggeration", exaggeration, dtype),
        None if learning_rate is None else as_option("learning_rate", learning_rate, dtype),
        jnp.int32(early),
        jnp.int32(early + late if n_steps is None else n_steps),
    )
