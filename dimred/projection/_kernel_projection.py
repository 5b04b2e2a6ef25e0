"""What the kernel fits share: the map to codes, and its preparation."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Result,
    Status,
    as_count,
    as_new_rows,
    checked,
    fault,
    fixed_at_zero,
    inherited,
    map_blocks,
    map_shards,
    matmul,
    non_finite,
    or_ones,
    static,
    weight_faults,
)
from dimred.kernels import Kernel
from dimred.kernels._gram import kernel_faults, unbounded
from dimred.linalg._eigenpairs import signs

DEFAULT_LANDMARKS = 2000
PER_ROW = ("embedding", "coefficients", "reference")  # the fields that stay sharded if they are as long as the rows


class KernelProjection(Result):
    """A map z(x) = ∑_i k(x, x_i) α_i − offset, over the fitted rows or over landmarks among them.

    Attributes:
        embedding: The n×d codes of the fitted rows. In each column the first of the largest entries is positive.
        eigenvalues: One for each component.
        coefficients: The α_i, as rows.
        kernel: The kernel, with its bandwidth resolved.
        method: The route that was taken.
        offset: What centres the codes.
        reference: The x_i; for a precomputed kernel, their row numbers.
        feature_names: The columns of the frame that was fitted, or `None`.
    """

    embedding: Array
    eigenvalues: Array
    coefficients: Array
    kernel: Kernel
    method: str = static()
    offset: Array = dataclasses.field(repr=False)
    reference: Array = dataclasses.field(repr=False)
    n_columns: int = static(repr=False)
    feature_names: Names = static(repr=False)

    def transform(self, x: Any) -> Array:
        """The codes of the rows `x`; for a precomputed kernel, of their kernel values against the fitted rows."""
        self._require_single("transform")
        return _transform(self, self._new_rows(x))

    def _new_rows(self, x: Any) -> Array:
        return as_new_rows("x", x, self.n_columns, self.embedding.dtype, self.feature_names)

    def _encode(self, x: Array) -> Array:
        return self.kernel.times(x, self.reference, self.coefficients) - self.offset[None]


class Sample(Result):
    """Checked rows, their weights and their resolved kernel."""

    x: Array
    counts: Array
    kernel: Kernel
    feature_names: Names = static()

    @property
    def shares(self) -> Array:
        """The weights, summing to 1."""
        return self.counts / self.counts.sum()

    def features(self, reference: Array, function: Any, *shared: Array) -> Array:
        """`function(values, *shared)` of each block of rows' kernel values against `reference`."""
        size = max(1024, self.kernel.block_rows(reference)) if len(self.x) > len(reference) else len(self.x)

        def local(x: Array, kernel: Kernel, reference: Array, *shared: Array) -> Array:
            return map_blocks(lambda rows: function(kernel.matrix(rows, reference), *shared), x, size)

        return map_shards(local, self.x, self.kernel, reference, *shared)


@checked("names", per_row=("x", "counts"), brief=True)
def sample(x: Array, kernel: Kernel, weights: Array | None, names: Names) -> tuple[Sample, Faults]:
    """Check the data, and resolve the kernel on it."""
    counts = fixed_at_zero(or_ones(weights, x))  # the fits work with the roots of the weights
    faults = [*kernel_faults(kernel, "x", x), *weight_faults(weights)]
    return Sample(x, counts, kernel.for_centering(x, counts), names), faults


def projection(
    data: Sample, reference: Array, coefficients: Array, eigenvalues: Array, method: str
) -> tuple[KernelProjection, Faults]:
    """The fit with these coefficients, its codes centred and their signs fixed."""
    if method == "iterative":
        codes = data.kernel.gram_times(data.x, coefficients)
    else:
        codes = data.kernel.times(data.x, reference, coefficients)
    offset = matmul(data.shares, codes)
    codes -= offset[None]
    flips = signs(jnp.where(data.counts[:, None] > 0, codes, 0))
    fit = KernelProjection(
        embedding=codes * flips[None],
        eigenvalues=eigenvalues,
        coefficients=coefficients * flips[None],
        kernel=data.kernel,
        method=method,
        offset=offset * flips,
        reference=reference,
        n_columns=data.x.shape[1],
        feature_names=data.feature_names,
    )
    return fit, [*inherited("x", data), fault(Status.APPROXIMATE, method == "nystrom")]


def route(method: str, n_landmarks: int | None, n_rows: int, exact: str) -> tuple[str, int]:
    """Resolve `method`, whose automatic choice without landmarks is `exact`, and the number of reference rows."""
    if n_landmarks is not None and method not in ("auto", "nystrom"):
        raise ValueError(f'`n_landmarks` belongs to `method="nystrom"`, but `method` is {method!r}.')
    if method == "auto":
        method = exact if n_landmarks is None else "nystrom"
    if method != "nystrom":
        return method, n_rows
    return method, min(
        n_rows, DEFAULT_LANDMARKS if n_landmarks is None else as_count("n_landmarks", n_landmarks, least=2)
    )


@checked(per_row=True)
def _transform(fit: KernelProjection, x: Array) -> tuple[Array, Faults]:
    codes = fit._encode(x)
    return codes, [*inherited("fit", fit), *non_finite(x=x), *unbounded("kernel", codes)]
