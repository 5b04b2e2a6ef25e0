"""The large-margin nearest-neighbour objective as a loss on codes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import Faults, Record, add_up, as_option, checked, eps, within
from dimred.losses._lmnn_targets import Targets, as_targets
from dimred.losses._pair_sums import Labelled, Terms, as_labelled, over_pairs
from dimred.pairwise._distances import listed_sq_distances, row_faults

# From the n×k squared distances to the targets: each row's push, its slopes in them, and the rest of its gradient.
Push = Callable[[Array], tuple[tuple[Array, Array], Array]]


def lmnn(
    z: Any,
    y: Any,
    targets: Any,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    push: Any = 1.0,
    smoothing: Any = 0.0,
) -> Array:
    """∑_i ∑_{targets j} (d_ij + C ∑_{l of another class} max(0, 1 + d_ij − d_il)) / n, with d_ij = ‖z_i − z_j‖².

    Every triplet counts (Weinberger and Saul, 2009). Differentiable in the codes, the weights and both options. The
    time is O(n²(d + k)), and the memory O(n(d + k)), backward too.

    Args:
        z: n×d codes.
        y: A label for each row.
        targets: From `target_neighbors`, or an n×k array of the numbers of rows in the same class.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row; 0 masks padding. Give the same to `target_neighbors`.
        push: C.
        smoothing: The width over which a parabola rounds the hinge's corner, which raises it by an eighth of that.

    >>> float(lmnn([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1], [[1], [0], [3], [2]]))
    1.5
    """
    codes, labels = as_labelled("z", z, y, n_classes, weights)
    options = as_option("push", push, codes.dtype), as_option("smoothing", smoothing, codes.dtype)
    return _lmnn(codes, LMNNLoss(labels, as_targets(targets, len(codes)), *options))


class LMNNLoss(Record):
    """Maps centred codes to the loss and its gradient."""

    labels: Labelled
    targets: Targets
    push: Array
    smoothing: Array

    def __call__(self, z: Float[Array, "n d"], careful: bool = False) -> tuple[Array, Float[Array, "n d"]]:
        return self.total(z, lambda reach: over_pairs(self.terms(reach), z, careful))

    def total(self, z: Float[Array, "n d"], push: Push) -> tuple[Array, Float[Array, "n d"]]:
        """The loss and its gradient, given some way to sum the hinges."""
        reach, backward = jax.vjp(self.reach, z)
        (pushed, slopes), gradient = push(reach)
        shares = self._shares(reach)
        return (shares * reach).sum() + pushed.sum(), gradient + backward(shares + slopes)[0]

    def reach(self, z: Float[Array, "n d"]) -> Float[Array, "n k"]:
        """The squared distances to the targets."""
        return listed_sq_distances(z, z, jnp.clip(self.targets.indices, 0, len(z) - 1))

    def terms(self, reach: Float[Array, "n k"], others: Array | None = None) -> Terms:
        """The hinges against all rows, or against the n×m rows `others`."""
        width, codes = jnp.maximum(self.smoothing, eps(reach)), self.labels.codes
        edges, costs = 1 + reach + width / 2, self.push * self._shares(reach)

        def of_others(values: Array) -> Array:
            return values[None] if others is None else values[others]

        def hinges(squares: Array, own: Array) -> tuple[tuple[Array, Array], Array]:
            counted = (codes[own][:, None] != of_others(codes)).astype(squares.dtype)
            if self.labels.weights is not None:
                counted *= of_others(self.labels.counts(reach))
            depths = [edge[:, None] - squares for edge in edges[own].T]
            slopes = [jnp.clip(depth * (1 / width), 0, 1) for depth in depths]
            forces = [cost[:, None] * slope for cost, slope in zip(costs[own].T, slopes, strict=True)]
            values = add_up(f * (d - s * (width / 2)) for f, d, s in zip(forces, depths, slopes, strict=True))
            by_target = jnp.stack([(counted * force).sum(1) for force in forces], axis=1)
            return ((counted * values).sum(1), by_target), -counted * add_up(forces)

        return hinges

    def faults(self) -> Faults:
        """Check the labels, the weights, the targets and the options."""
        options = within(0, jnp.inf, push=self.push, smoothing=self.smoothing)
        return [*self.labels.faults(), *self.targets.faults(self.labels), *options]

    def _shares(self, reach: Array) -> Float[Array, "n k"]:
        counts = self.labels.counts(reach)
        present = self.targets.present & (counts[self.targets.indices] > 0)
        return jnp.where(present, (counts / counts.sum())[:, None], 0)


@checked()
def _lmnn(z: Array, loss: LMNNLoss) -> tuple[Array, Faults]:
    return loss(loss.labels.centered(z), careful=True)[0], [*row_faults(z=z), *loss.faults()]
