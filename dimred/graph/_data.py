"""From the argument `data`, which is rows or their neighbours, to neighbours."""

from typing import Any

from jaxtyping import Array

from dimred._core import Fault, Status, fault
from dimred.graph._graph import Graph
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric, as_searchable, search


def as_searched(data: Any, metric: Metric) -> tuple[Any, int, str]:
    """Converted rows or cleaned neighbours, the most neighbours that they can give, and the reason in words."""
    if isinstance(data, Graph):
        raise ValueError("`data` is a `Graph`, which holds affinities already. Pass rows or `Neighbors`.")
    if not isinstance(data, Neighbors):
        rows = as_searchable("data", data, metric)
        return rows, len(rows) - 1, "the other rows of `data`"
    data._require_single("fit")
    if data.source == "queries":
        raise ValueError("`data` holds the neighbours of queries, but those of the rows among themselves are needed.")
    if metric != "euclidean":
        raise ValueError("`metric` has no effect when `data` is `Neighbors`, whose distances are used as they are.")
    data = data.cleaned()
    return data, data.indices.shape[1], "the length of the lists in `data`"


def nearest(data: Any, k: int, metric: Metric, key: Array | None) -> Neighbors:
    """The k nearest neighbours of each row, for `data` from `as_searched`."""
    return data.truncate(k) if isinstance(data, Neighbors) else search("data", data, k, None, metric, "auto", key)


def require_no_search(metric: Metric, **options: Any) -> None:
    """Refuse the options that build a graph, for a fit that was given one."""
    if metric != "euclidean" or any(value is not None for value in options.values()):
        names = ", ".join(f"`{name}`" for name in options)
        raise ValueError(f"`data` is a `Graph`, which holds affinities: {names} and `metric` do not apply.")


def coincident(neighbors: Neighbors) -> Fault:
    """Check that some neighbours are apart."""
    return fault(Status.NO_VARIANCE, ~neighbors.distances.any(), "`data` has no variance: all its neighbours coincide.")
