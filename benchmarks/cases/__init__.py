"""Every case, by name. A new feature adds a module with a list `CASES`; it imports libraries only inside functions."""

from benchmarks.cases import neighbor_embedding, neighbors, pca, projections

CASES = {case.name: case for module in (neighbor_embedding, neighbors, pca, projections) for case in module.CASES}
