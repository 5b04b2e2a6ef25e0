"""The kernels. Each is a pytree, so its parameters can be traced and have gradients."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    as_count,
    as_option,
    batch_max,
    block_size,
    map_blocks,
    matmul,
    mesh_of,
    pair_shards,
    positive,
    safe_divide,
    safe_sqrt,
    static,
    take_rows,
)
from dimred.kernels._subset import median_distance
from dimred.pairwise._distances import NARROW, careful_sq_distances, typical_row

_TILE = 768  # rows
_QUICK_NORMS = 200  # squared bandwidths, within which ‖u‖² + ‖v‖² − 2uᵀv leaves the kernel five digits


class Kernel(Record):
    """The base of the kernels. Any function of two rows serves as a kernel too."""

    def matrix(self, x: Array, y: Array) -> Array:
        """k(x_i, y_j), for `y` made by `reference`."""
        raise NotImplementedError

    def reference(self, x: Array, chosen: Array | None = None) -> Array:
        """What `matrix` needs in order to compare other rows with `x`, or with the `chosen` rows of it."""
        return x if chosen is None else take_rows(x, chosen)

    def times(self, x: Array, y: Array, vectors: Float[Array, "m k"]) -> Float[Array, "n k"]:
        """`matrix(x, y) @ vectors`, a block of rows at a time."""

        def local(x: Array, others: tuple[Array, Array], kernel: Kernel) -> Array:
            y, vectors = others
            return map_blocks(lambda rows: matmul(kernel.matrix(rows, y), vectors), x, kernel.block_rows(y))

        return pair_shards(local, x, (y, vectors), self)

    def gram_times(self, x: Array, vectors: Float[Array, "n k"]) -> Float[Array, "n k"]:
        """`times(x, reference(x), vectors)`, but each tile above the diagonal also serves as the one below it."""
        n, reference = len(x), self.reference(x)
        count = -(-n // min(_TILE, self.block_rows(reference[:_TILE])))
        if count == 1 or mesh_of(x) is not None or jax.default_backend() != "cpu":
            return self.times(x, reference, vectors)
        size = 16 * -(-n // (16 * count))
        count = -(-n // size)
        x, reference = (jnp.pad(a, [(0, count * size - n)] + [(0, 0)] * (a.ndim - 1), "edge") for a in (x, reference))
        x, reference = (a.reshape(count, size, *a.shape[1:]) for a in (x, reference))
        vectors = jnp.pad(vectors, ((0, count * size - n), (0, 0))).reshape(count, size, -1).mT

        @jax.checkpoint
        def both_ways(row: Array, column: Array) -> tuple[Array, Array]:
            tile = self.matrix(x[row], reference[column])
            return matmul(tile, vectors[column].T).T, matmul(vectors[row], tile) * (row != column)

        def step(total: Array, turn: Array) -> tuple[Array, None]:
            # Each tile row meets the next half of the others, counted round the end, so every pair meets once.
            row, column = turn % count, (turn + turn // count) % count
            ours, theirs = both_ways(row, column)
            return total.at[row].add(ours).at[column].add(theirs), None

        total = lax.scan(step, jnp.zeros_like(vectors), jnp.arange(count * (count + 1) // 2))[0]
        return total.mT.reshape(count * size, -1)[:n]

    def block_rows(self, y: Array) -> int:
        """How many rows to compare with `y` at a time."""
        return max(128, block_size(len(y), 2**21))

    def resolved(self, x: Array, weights: Array) -> Self:
        """The kernel with its defaults filled in from these rows."""
        return self

    def for_centering(self, x: Array, weights: Array) -> Self:
        """A resolved kernel with the same centred Gram matrices, from which centring cancels fewer digits."""
        return self.resolved(x, weights)

    def converted(self, dtype: Any) -> Self:
        """The kernel with its parameters checked and made arrays."""
        fields = (field for field in dataclasses.fields(self) if not field.metadata)
        given = {field.name: value for field in fields if (value := getattr(self, field.name)) is not None}
        return self.replace(**{name: as_option(name, value, dtype) for name, value in given.items()})

    def faults(self) -> Faults:
        """Check the values of the parameters."""
        return []


class Linear(Kernel):
    """k(u, v) = uᵀv.

    Attributes:
        origin: A row to subtract from both first. A fit sets it to the mean, which changes nothing but the rounding.
    """

    origin: Any = None

    def matrix(self, x: Array, y: Array) -> Array:
        return matmul(self._shifted(x), self._shifted(y).T)

    def times(self, x: Array, y: Array, vectors: Array) -> Array:
        return matmul(self._shifted(x), matmul(self._shifted(y).T, vectors))

    def gram_times(self, x: Array, vectors: Array) -> Array:
        return self.times(x, x, vectors)

    def for_centering(self, x: Array, weights: Array) -> Self:
        anchor = take_rows(x, jnp.argmax(weights))
        return self.replace(origin=lax.stop_gradient(anchor + matmul(weights, x - anchor[None]) / weights.sum()))

    def converted(self, dtype: Any) -> Self:
        return self if self.origin is None else self.replace(origin=jnp.asarray(self.origin, dtype))

    def _shifted(self, x: Array) -> Array:
        return x if self.origin is None else x - self.origin[None]


class _Radial(Kernel):
    bandwidth: Any = None

    def resolved(self, x: Array, weights: Array) -> Self:
        return self.replace(bandwidth=median_distance(x, weights)) if self.bandwidth is None else self

    def faults(self) -> Faults:
        return positive(bandwidth=self.bandwidth)


class RBF(_Radial):
    """The Gaussian kernel k(u, v) = exp(−‖u − v‖² / 2s²).

    Attributes:
        bandwidth: s; by default `median_bandwidth` of the data.
    """

    def matrix(self, x: Array, y: Array) -> Array:
        def careful() -> Array:
            return jnp.exp(careful_sq_distances(x, y) * (-0.5 / self.bandwidth**2))

        if x.shape[1] <= NARROW:
            return careful()
        center = typical_row(y)
        u, v = (x - center) / self.bandwidth, (y - center) / self.bandwidth
        u_norms, v_norms = (u * u).sum(1, keepdims=True), (v * v).sum(1, keepdims=True)
        # A pair cancels only if both its rows are far from the centre.
        far = jnp.minimum(u_norms.max(), v_norms.max()) > _QUICK_NORMS
        return lax.cond(batch_max(far), careful, lambda: jnp.exp(matmul(u, v.T) - u_norms / 2 - v_norms.T / 2))


class Laplace(_Radial):
    """k(u, v) = exp(−‖u − v‖ / s), with the Euclidean norm.

    Attributes:
        bandwidth: s; by default `median_bandwidth` of the data.
    """

    def matrix(self, x: Array, y: Array) -> Array:
        return jnp.exp(-safe_sqrt(careful_sq_distances(x, y)) / self.bandwidth)


class Polynomial(Kernel):
    """k(u, v) = (scale · uᵀv + offset)^degree.

    Attributes:
        degree: A whole number.
        scale: By default 1 over the mean ‖x‖² of the data.
        offset: The weight of the lower degrees.
    """

    degree: int = static(default=3)
    scale: Any = None
    offset: Any = 1.0

    def matrix(self, x: Array, y: Array) -> Array:
        return (self.scale * matmul(x, y.T) + self.offset) ** self.degree

    def resolved(self, x: Array, weights: Array) -> Self:
        if self.scale is not None:
            return self
        return self.replace(scale=safe_divide(weights.sum(), (weights * (x * x).sum(1)).sum()))

    def converted(self, dtype: Any) -> Self:
        return super().converted(dtype).replace(degree=as_count("degree", self.degree))


class Delta(Kernel):
    """k(u, v) = 1 if the rows are equal and 0 otherwise: the kernel of class labels."""

    def matrix(self, x: Array, y: Array) -> Array:
        return (x[:, None] == y[None]).all(2).astype(x.dtype)


class Precomputed(Kernel):
    """The data is its own n×n Gram matrix, and new rows are their m×n kernel values against the n rows."""

    def matrix(self, x: Array, y: Array) -> Array:
        return x[:, y]

    def reference(self, x: Array, chosen: Array | None = None) -> Array:
        return jnp.arange(x.shape[1]) if chosen is None else chosen

    def gram_times(self, x: Array, vectors: Array) -> Array:
        return self.times(x, self.reference(x), vectors)


class Function(Kernel):
    """A user's function of two rows, as a `jax.tree_util.Partial`."""

    function: Any

    def matrix(self, x: Array, y: Array) -> Array:
        return jax.vmap(jax.vmap(self.function, (None, 0)), (0, None))(x, y).astype(x.dtype)

    def block_rows(self, y: Array) -> int:
        return block_size(y.size, 2**22)

    def converted(self, dtype: Any) -> Self:
        return self
