"""Neighbourhood components analysis as a loss on codes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    as_data,
    as_weights,
    checked,
    map_blocks,
    one_of,
    require_memory,
    static,
    weight_faults,
)
from dimred.losses._pair_sums import Labelled, as_labelled, over_pairs, pair_rows
from dimred.pairwise._distances import careful_sq_distances, row_faults

OBJECTIVES = "accuracy", "likelihood"


def nca(z: Any, y: Any, *, n_classes: int | None = None, weights: Any = None, objective: str = "accuracy") -> Array:
    """The expected leave-one-out error of a stochastic nearest neighbour, 1 − ∑ p_i / n (Goldberger et al., 2004).

    Row i picks j ≠ i with probability p_ij ∝ exp(−‖z_i − z_j‖²), and p_i is the chance that j has its class.
    Differentiable in the codes and the weights. The time is O(n²d), and the memory O(nd), backward too.

    Args:
        z: n×d codes. Their scale matters: it sets how many neighbours have a say.
        y: A label for each row.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row; 0 masks padding. A row of weight 2 has its own copy as a neighbour.
        objective: `"accuracy"`, or `"likelihood"` for −∑ log p_i / n, in which a row alone in its class counts as 0.

    >>> round(float(nca([[0.0], [0.0], [0.0], [0.0]], [0, 0, 1, 1])), 4)
    0.6667
    """
    codes, labels = as_labelled("z", z, y, n_classes, weights)
    return _nca(codes, NCALoss(labels, one_of("objective", objective, *OBJECTIVES)))


def nca_probabilities(z: Any, *, weights: Any = None) -> Array:
    """The n×n matrix of NCA's p_ij ∝ exp(−‖z_i − z_j‖²), j ≠ i, whose rows sum to 1.

    >>> nca_probabilities([[0.0], [1.0], [2.0]])[1].tolist()
    [0.5, 0.0, 0.5]
    """
    codes = as_data("z", z)
    require_memory(len(codes), len(codes), codes, "`losses.nca` needs no such matrix.", copies=2)
    return _probabilities(codes, as_weights(weights, codes))


class NCALoss(Record):
    """Maps centred codes to the loss and its gradient."""

    labels: Labelled
    objective: str = static()

    def __call__(self, z: Float[Array, "n d"], careful: bool = False) -> tuple[Array, Float[Array, "n d"]]:
        counts, codes = self.labels.counts(z), self.labels.codes
        shares = counts / counts.sum()

        def terms(squares: Array, own: Array) -> tuple[Array, Array]:
            logits, same = _logits(squares, own, self.labels.weights), codes[own][:, None] == codes[None]
            loss, kernel, rise, fall = (_errors if self.objective == "accuracy" else _surprises)(logits, same)
            return loss, kernel * jnp.where(same, (shares[own] * rise)[:, None], (-shares[own] * fall)[:, None])

        losses, gradient = over_pairs(terms, z, careful)
        return (shares * losses).sum(), gradient


def _errors(logits: Float[Array, "b n"], same: Array) -> tuple[Array, Array, Array, Array]:
    """1 − p_i; and its slope in the squared distances, as a kernel with a factor for its own class and for others."""
    kernel = jnp.exp(logits - lax.stop_gradient(logits.max(1, keepdims=True)))
    right, wrong = _sides(kernel, same)
    total = right + wrong
    return wrong / total, kernel, wrong / total**2, right / total**2


def _surprises(logits: Float[Array, "b n"], same: Array) -> tuple[Array, Array, Array, Array]:
    """The same for −log p_i. Each side has a shift of its own, so that p_i cannot underflow."""
    absent = _absent(logits)
    near, far = (lax.stop_gradient(jnp.where(side, logits, absent).max(1)) for side in (same, ~same))
    kernel = jnp.exp(logits - jnp.where(same, near[:, None], far[:, None]))
    right, wrong = _sides(kernel, same)
    wrong = jnp.maximum(wrong, 1 / 2)
    odds = far - near + jnp.log(wrong / right)
    loss, slope = (jnp.where(near > absent, f(odds), 0) for f in (jax.nn.softplus, jax.nn.sigmoid))
    return loss, kernel, slope / right, slope / wrong


def _sides(kernel: Float[Array, "b n"], same: Array) -> tuple[Array, Array]:
    """Each row's sum over its own class, and over the others. Taking one from the total would cancel."""
    return jnp.where(same, kernel, 0).sum(1), jnp.where(same, 0, kernel).sum(1)


def _absent(like: Array) -> float:
    """The logit of a row that is no neighbour: finite, so that differences of two are numbers."""
    return -float(jnp.finfo(like.dtype).max) / 4


def _logits(squares: Float[Array, "b n"], own: Array, weights: Array | None) -> Float[Array, "b n"]:
    itself = own[:, None] == jnp.arange(squares.shape[1])[None]
    if weights is None:
        return jnp.where(itself, _absent(squares), -squares)

    def log(counts: Array) -> Array:
        return jnp.where(counts > 0, jnp.log(jnp.where(counts > 0, counts, 1)), _absent(squares))

    return jnp.where(itself, log(weights[own] - 1)[:, None], log(weights)[None] - squares)


@checked()
def _nca(z: Array, loss: NCALoss) -> tuple[Array, Faults]:
    return loss(loss.labels.centered(z), careful=True)[0], [*row_faults(z=z), *loss.labels.faults()]


@checked()
def _probabilities(z: Array, weights: Array | None) -> tuple[Array, Faults]:
    def block(own: Array) -> Array:
        logits = _logits(careful_sq_distances(z[own], z, own), own, weights)
        return jnp.where(logits > _absent(z), jax.nn.softmax(logits), 0)

    return map_blocks(block, jnp.arange(len(z)), pair_rows(z)), [*row_faults(z=z), *weight_faults(weights)]
