"""PCA of sparse rows and of a memory-mapped file."""

import atexit
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Arrays, Case, ours, peer

_K = 50
_ROWS, _COLUMNS, _DENSITY = 100_000, 20_000, 0.02
_TOPICS = 60
_FILE_BYTES = 8e9


def sparse_rows(topics: int) -> Arrays:
    """Log counts in compressed rows, from clusters that each favour some columns. One cluster has a flat spectrum."""
    random = np.random.default_rng(0)
    rates = random.lognormal(0, 1, _COLUMNS) * random.lognormal(0, 1, (topics, _COLUMNS))
    rates = np.ones_like(rates) if topics == 1 else rates
    sizes = random.multinomial(_ROWS, random.dirichlet(np.full(topics, 3.0)))
    draws = round(_DENSITY * _COLUMNS * (1.01 if topics == 1 else 1.07))  # some columns are drawn twice
    parts = []
    for rate, size in zip(rates, sizes, strict=True):
        urn = np.repeat(np.arange(_COLUMNS, dtype=np.int32), np.ceil(rate / rate.mean() * 100).astype(int))
        parts.append(np.sort(urn[random.integers(0, len(urn), (size, draws), np.int32)]))
    columns = np.vstack(parts)[random.permutation(_ROWS)]
    new = np.diff(columns, prepend=np.int32(-1)) > 0
    values = np.log1p(random.integers(1, 6, new.sum(), np.uint8), dtype=np.float32)
    return {"values": values, "columns": columns[new], "starts": np.r_[0, new.sum(1).cumsum()].astype(np.int32)}


def as_matrix(values: Any, columns: Any, starts: Any) -> dict[str, Any]:
    """The SciPy matrix that both libraries start from."""
    from scipy.sparse import csr_array

    return {"x": csr_array((np.array(values), np.array(columns), np.array(starts)), (_ROWS, _COLUMNS))}


def _sparse_error(**arrays: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    from sklearn.decomposition import PCA

    truth = PCA(_K, tol=1e-3).fit(as_matrix(**arrays)["x"].astype(np.float64)).explained_variance_ * (1 - 1 / _ROWS)
    return lambda values: {"eigenvalue error": np.abs(values / truth - 1).max()}


def write_file() -> Arrays:
    """Write copies of a mixture, each shifted, until the file has 8 GB. Its true eigenvalues follow from the parts."""
    rows = datasets.mixture(20_000, 500)[0]
    shifts = np.random.default_rng(0).standard_normal((round(_FILE_BYTES / rows.nbytes), 500), np.float32)
    with tempfile.NamedTemporaryFile(delete=False) as file:
        atexit.register(os.remove, file.name)
        for shift in shifts:
            file.write((rows + shift).data)
    covariance = np.cov(rows.T, bias=True) + np.cov(shifts.T, bias=True)
    return {
        "path": np.frombuffer(os.fsencode(file.name), np.uint8),
        "truth": np.linalg.eigvalsh(covariance)[: -_K - 1 : -1],
    }


def open_file(path: Any, truth: Any) -> dict[str, Any]:
    """The file as a memory-mapped array."""
    return {"x": np.memmap(np.asarray(path).tobytes().decode(), np.float32, "r").reshape(-1, 500)}


def _file_error(path: np.ndarray, truth: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    return lambda values: {"eigenvalue error": np.abs(values / truth - 1).max()}


def _ours(prepare: Callable[..., dict[str, Any]]) -> Any:
    return ours(lambda dimred, x: dimred.pca(x, _K), lambda fit: fit.eigenvalues, prepare=prepare)


_SPARSE = (
    _ours(as_matrix),
    peer(
        "scikit-learn",
        "sklearn.decomposition",
        lambda module, x: module.PCA(_K).fit(x),
        output=lambda fit: fit.explained_variance_ * (1 - 1 / _ROWS),
        prepare=as_matrix,
    ),
)
_TITLE = "PCA to 50, sparse 100,000 × 20,000"

CASES = [
    Case("sparse-clusters", f"{_TITLE}, clusters", lambda: sparse_rows(_TOPICS), _SPARSE, _sparse_error),
    Case("sparse-noise", f"{_TITLE}, noise", lambda: sparse_rows(1), _SPARSE, _sparse_error),
    Case("stream-8gb", "PCA to 50, file of 4,000,000 × 500", write_file, (_ours(open_file),), _file_error),
]
