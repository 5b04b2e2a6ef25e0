"""Sparse rows on the device, in a form whose product with a block of vectors is all gathers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dimred._core.blocks import block_size
from dimred._core.inputs import as_array
from dimred._core.numerics import UNCHECKED, add_up, take
from dimred._core.results import Record, static

_LONGEST_CHUNK = 16
_LANES = 16


class SparseRows(Record):
    """Each row's entries in one or more chunks of one length, padded with zeros; and the chunks in blocks.

    Attributes:
        values: blocks × chunks × length.
        columns: The column of each value.
        rows: blocks × chunks, the row of each chunk, in order.
    """

    values: Array
    columns: Array
    rows: Array
    n_rows: int = static()

    def __matmul__(self, vectors: Float[Array, "p k"]) -> Float[Array, "n k"]:
        length, k = self.values.shape[2], vectors.shape[1]
        if k > _LANES // 2:  # whole vector registers halve the time
            vectors = jnp.pad(vectors, ((0, 0), (0, -k % _LANES)))

        # The plain `segment_sum(values * vectors[columns], rows)` writes k numbers to memory for every entry.
        @jax.checkpoint
        def chunk_sums(values: Array, columns: Array) -> Array:
            return add_up(values[:, j, None] * take(vectors, columns[:, j]) for j in range(length))

        def step(total: Array, block: tuple[Array, Array, Array]) -> tuple[Array, None]:
            values, columns, rows = block
            return total.at[rows].add(chunk_sums(values, columns), indices_are_sorted=True, **UNCHECKED), None

        zeros = jnp.zeros((self.n_rows, vectors.shape[1]), vectors.dtype)
        return lax.scan(step, zeros, (self.values, self.columns, self.rows))[0][:, :k]


def as_csr(name: str, matrix: Any) -> Any:
    """Check a SciPy matrix, and give it in compressed rows with no entry listed twice. It is never changed."""
    if 0 in matrix.shape:
        raise ValueError(f"`{name}` is empty: its shape is {matrix.shape}.")
    if matrix.ndim != 2:
        raise ValueError(f"`{name}` must be two-dimensional, one sample a row, but has shape {matrix.shape}.")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"`{name}` must hold real numbers, but its type is {matrix.dtype}.")
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_sparse_rows(name: str, matrix: Any, dtype: Any) -> SparseRows:
    """Convert a SciPy matrix in compressed rows."""
    n, counts = matrix.shape[0], np.diff(matrix.indptr)
    length = int(np.clip(1 << int(np.log2(max(matrix.nnz / n / 4, 1))), 2, _LONGEST_CHUNK))
    chunks = np.maximum(1, -(-counts // length))
    n_chunks = int(chunks.sum())
    size = min(block_size(64, 2**17), 1 << (n_chunks - 1).bit_length())
    n_blocks = -(-n_chunks // size)
    n_blocks += -n_blocks % (1 << max(n_blocks.bit_length() - 5, 0))  # so that similar batches share a program
    chunks[-1] += n_blocks * size - n_chunks
    is_entry = np.repeat(np.tile([True, False], n), np.stack([counts, chunks * length - counts], 1).ravel())

    def padded(entries: np.ndarray, dtype: Any) -> np.ndarray:
        slots = np.zeros(len(is_entry), dtype)
        slots[is_entry] = entries[: matrix.nnz]
        return slots.reshape(n_blocks, size, length)

    rows = np.repeat(np.arange(n, dtype=np.int32), chunks).reshape(n_blocks, size)
    values = as_array(name, padded(matrix.data, matrix.dtype), dtype)
    return SparseRows(values, jax.device_put(padded(matrix.indices, np.int32)), jax.device_put(rows), n)
