"""What a fit to a graph keeps in order to find the neighbours of new rows."""

from typing import Any

from jaxtyping import Array

from dimred._core import Fault, Names, Record, Status, as_new_rows, fault, static
from dimred.pairwise import Neighbors
from dimred.pairwise._distances import as_function_of_rows
from dimred.pairwise._knn import Metric, search


class Source(Record):
    """The fitted rows and their metric, if the fit was given rows, and the length of its lists, if it had any."""

    rows: Array | None = None
    function: Any = None
    metric: str = static(default="euclidean")
    n_neighbors: int | None = static(default=None)
    feature_names: Names = static(default=None)

    def neighbors_of(self, data: Any) -> Neighbors:
        """The neighbours of new rows among the fitted ones. The search is exact, so no row affects another."""
        if isinstance(data, Neighbors):
            if data.source == "lists":
                data = Neighbors.from_lists(data.indices, data.distances, queries=True)
            return data.truncate(min(data.indices.shape[1], self.n_neighbors or data.indices.shape[1]))
        if self.rows is None or self.n_neighbors is None:
            raise ValueError(
                "This fit was not given rows, so `data` must be the `Neighbors` of the new rows among its own."
            )
        queries = as_new_rows("data", data, self.rows.shape[1], self.rows.dtype, self.feature_names)
        return search("data", self.rows, self.n_neighbors, queries, self.function or self.metric, "exact")


def source_of(searched: Any, metric: Metric, k: int, names: Names) -> Source:
    """The source for converted rows, or for their neighbours."""
    if isinstance(searched, Neighbors):
        return Source(n_neighbors=k)
    if callable(metric):
        return Source(searched, as_function_of_rows("metric", metric, searched), "function", k, names)
    return Source(searched, None, metric, k, names)


def placement_faults(neighbors: Neighbors, n_fitted: int) -> list[Fault]:
    """Check that each new row has a neighbour among the fitted ones."""
    beyond = f"`data` names rows beyond the {n_fitted} that were fitted."
    alone = "`data` has a row without neighbours, which cannot be placed."
    return [
        fault(Status.INVALID_GRAPH, neighbors.indices >= n_fitted, beyond),
        fault(Status.INVALID_GRAPH, neighbors.distances[:, 0] == float("inf"), alone),
    ]
