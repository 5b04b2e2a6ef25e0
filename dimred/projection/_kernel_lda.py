"""Kernel discriminant analysis."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Classes,
    Faults,
    Status,
    as_data,
    as_labels,
    as_option,
    as_weights,
    checked,
    column_names,
    eps,
    fault,
    inherited,
    label_fault,
    matmul,
    one_of,
    positive,
    require_memory,
    safe_sqrt,
    take_rows,
)
from dimred.kernels._gram import as_kernel, centered, unbounded
from dimred.kernels._subset import subset
from dimred.linalg._dense import generalized
from dimred.projection._classifier import Classifier, nearest_mean_scores
from dimred.projection._discriminant import n_discriminants
from dimred.projection._kernel_projection import (
    DEFAULT_LANDMARKS,
    PER_ROW,
    KernelProjection,
    Sample,
    projection,
    route,
    sample,
)
from dimred.projection._linear import no_variance
from dimred.stats._moments import measure


class KernelLDA(KernelProjection, Classifier):
    """Kernel discriminants. It classifies by the nearest class mean of the codes.

    Attributes:
        centers: J×d, the mean code of each class.
        counts: The total weight of each class.
        epsilon: ε, the ridge in the units of N.
    """

    centers: Array = dataclasses.field(repr=False)
    counts: Array = dataclasses.field(repr=False)
    epsilon: Array = dataclasses.field(repr=False)

    def _scores(self, x: Array) -> Array:
        return nearest_mean_scores(self._encode(x), self.centers, self.counts)


def kernel_lda(
    x: Any,
    y: Any,
    n_components: int | None = None,
    *,
    kernel: Any = None,
    n_classes: int | None = None,
    weights: Any = None,
    ridge: Any = None,
    method: str = "auto",
    n_landmarks: int | None = None,
    key: Array | None = None,
) -> KernelLDA:
    """Kernel LDA: the top solutions of Bα = λ(N + εI)α (Mika and others, 1999).

    B and N are the between-class and within-class covariances of the rows of the centred Gram matrix HKH.
    Differentiable in `x`, the kernel, `ridge` and the positive `weights`.

    Args:
        x: n×p rows, or their n×n Gram matrix with `kernels.Precomputed()`.
        y: A label for each row.
        n_components: d; J − 1 by default.
        kernel: A kernel or a function of two rows; `RBF()` with the median bandwidth by default.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row. A row of weight 0 is placed like a new one.
        ridge: ε as a share of Tr(B + N). By default n^−2.5, kept between 1e-11 and 1e-3, so that more rows
            resolve finer detail.
        method: `"dense"` takes O(n³) time. `"nystrom"` keeps only the columns of K that belong to m landmarks, and
            takes O(nm²). `"auto"` takes landmarks above 2,000 rows, or if their number is given.
        n_landmarks: m; 2,000 by default.
        key: Draws the landmarks; a fixed draw by default.

    >>> x = [[-3.0], [-2.5], [-0.2], [0.3], [2.4], [3.0]]
    >>> kernel_lda(x, ["out", "out", "in", "in", "out", "out"]).predict([[0.0], [2.7]]).tolist()
    ['in', 'out']
    """
    rows = as_data("x", x)
    n, method = len(rows), one_of("method", method, "auto", "dense", "nystrom")
    codes, classes = as_labels("y", y, n, n_classes)
    method, m = route(method, n_landmarks, n, "dense" if n <= DEFAULT_LANDMARKS else "nystrom")
    k = n_discriminants(n_components, classes, m)
    require_memory(n + 6 * m, m, rows, "Use fewer landmarks, with `n_landmarks`.", copies=2)
    data = sample(rows, as_kernel("kernel", kernel, "x", rows), as_weights(weights, rows), column_names(x))
    ridge = None if ridge is None else as_option("ridge", ridge, rows.dtype)
    return _kernel_lda(data, codes, ridge, key, classes, k, m, method)


@checked("classes", "k", "m", "method", per_row=PER_ROW, brief=True)
def _kernel_lda(
    data: Sample, codes: Array, ridge: Array | None, key: Array | None, classes: Classes, k: int, m: int, method: str
) -> tuple[KernelLDA, Faults]:
    chosen, counts = subset(data.counts, m, key)
    reference, shares = data.kernel.reference(data.x, chosen), counts / counts.sum()
    gram = data.kernel.matrix(take_rows(data.x, chosen), reference)
    roots = safe_sqrt(counts)[:, None]  # a row of weight 2 stands for two equal columns of the Gram matrix
    vectors, factors = _balanced_basis(roots * centered(gram, gram, shares) * roots.T)
    basis = roots * vectors * factors[None]
    basis -= shares[:, None] * basis.sum(0, keepdims=True)

    means = matmul(shares[None], gram)
    features = data.features(reference, lambda values, means, basis: matmul(values - means, basis), means, basis)
    moments, _ = measure(features, codes, data.counts, classes)
    total = (jnp.diag(moments.covariance) / factors**2).sum()
    epsilon = total * (jnp.clip(moments.count**-2.5, 1e-11, 1e-3) if ridge is None else ridge)
    penalty = jnp.diag(jnp.where(total > 0, epsilon * factors**2, 1))
    pairs, definite = generalized(moments.between, moments.within + penalty, k)

    fit, faults = projection(data, reference, matmul(basis, pairs.vectors), pairs.values, method)
    centers = measure(fit.embedding, codes, data.counts, classes)[0].means
    return KernelLDA(**vars(fit), centers=centers, counts=moments.counts, epsilon=epsilon, classes=classes), [
        *faults,
        label_fault("y", codes, len(classes)),
        *positive(ridge=ridge),
        *unbounded("kernel", total),
        fault(Status.NOT_POSITIVE_DEFINITE, ~definite, f"`ridge` is too small for {gram.dtype}. Raise it."),
        *inherited("x", pairs),
        no_variance(total),
    ]


def _balanced_basis(gram: Array) -> tuple[Array, Array]:
    """Orthonormal vectors and factors on them that even out the variances of the kernel's columns.

    N has the square of the Gram matrix's condition number, so float32 would lose all but its leading directions.
    The solution does not depend on the basis, which therefore needs no derivative.
    """
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(gram))
    largest = jnp.abs(values).max()
    return vectors, jnp.where(largest > 0, 1 / (jnp.abs(values) + eps(gram) ** 0.75 * largest), 1)
