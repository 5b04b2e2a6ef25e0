"""Supervised PCA and the Roweis family: eigenproblems of weighted sums of scatters."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    add_up,
    as_count,
    as_option,
    checked,
    inherited,
    is_concrete,
    non_finite,
    one_of,
    weight_faults,
    within,
)
from dimred.projection._discriminant import Discriminant, discriminant, n_discriminants, solve
from dimred.projection._label_scatter import Supervision, supervision
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair

Mixture = dict[str, Array]


def supervised_pca(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    kernel_y: Any = None,
    whiten: bool = False,
    floor: Any = DEFAULT_FLOOR,
) -> Discriminant:
    """Supervised PCA: the top eigenvectors of Q = XᵀHK_yHX, which maximise HSIC with `y` (Barshan and others, 2011).

    Differentiable in `x`, real `y`, `weights` and the kernel. Classes take O(np²) time; another kernel on the
    labels takes O(n²p), in linear memory.

    Args:
        x: n×p rows, or their `stats.moments` by class.
        y: Class labels (strings or integers), or real targets (floats; n of them or n rows).
        n_components: d, which must be given. J classes define only J − 1 directions.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        kernel_y: Gives K_y: by default `Delta()` for classes and `RBF()` for real targets.
        whiten: If true, solve (Q/n)a = λΣ_T a instead, which gives uncorrelated codes and is a different method.
        floor: For Σ_T when whitening, as in `lda`.

    >>> x = [[0.0, 9.0], [0.0, -9.0], [1.0, 9.0], [1.0, -9.0]]
    >>> supervised_pca(x, ["a", "a", "b", "b"], 1).components.round(3).tolist()
    [[1.0, 0.0]]
    """
    data = supervision(x, y, n_classes, weights, kernel_y)
    if whiten:
        return _fit(data, {"label": 1 / data.moments.count}, {"total": 1}, n_components, floor)
    return _fit(data, {"label": 1}, {"identity": 1}, n_components, floor)


def double_supervised(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    kernel_y: Any = None,
    floor: Any = DEFAULT_FLOOR,
) -> Discriminant:
    """Double supervised discriminant analysis, Qa = λS_W a: `roweis` at r1 = r2 = 1, with J − 1 components by default.

    >>> double_supervised([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]).eigenvalues.round(3).tolist()
    [8.0]
    """
    data = supervision(x, y, n_classes, weights, kernel_y)
    if n_components is None and data.moments.classes:
        n_components = n_discriminants(None, data.moments.classes, len(data.label_scatter))
    return _fit(data, {"label": 1}, {"within": data.moments.count}, n_components, floor)


def roweis(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    r1: Any = None,
    r2: Any = None,
    n_classes: int | None = None,
    weights: Any = None,
    kernel_y: Any = None,
    numerator: Mapping[str, Any] | None = None,
    denominator: Mapping[str, Any] | None = None,
    floor: Any = DEFAULT_FLOOR,
) -> Discriminant:
    """Roweis discriminant analysis: R₁a = λR₂a, with R₁ = r₁Q + (1 − r₁)S_T and R₂ = r₂S_W + (1 − r₂)I.

    The corners (r₁, r₂) are PCA (0, 0), supervised PCA (1, 0), LDA (0, 1) and double supervised analysis (1, 1).
    As in Ghojogh, Karray and Crowley (2019), S = nΣ are undivided sums, so what an r between the corners means depends
    on n and on the data's units. The other arguments are those of `supervised_pca`. Differentiable in r₁ and r₂ too.

    Args:
        r1: The supervision in the numerator, in [0, 1]; 0.5 by default.
        r2: That in the denominator; 0.5 by default. Real targets have no S_W, so for them it is 0.
        numerator: In place of `r1`, any weighted sum: a mapping from `"total"` (Σ_T), `"between"` (Σ_B), `"within"`
            (Σ_W), `"label"` (Q) and `"identity"` to their weights.
        denominator: Likewise in place of `r2`, with no negative weight.

    >>> x, y = [[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]
    >>> roweis(x, y, 1, r1=0, r2=1).eigenvalues.round(3).tolist()
    [5.0]
    """
    if (r1 is not None and numerator is not None) or (r2 is not None and denominator is not None):
        raise ValueError("`numerator` replaces `r1` and `denominator` replaces `r2`. Give only one of each pair.")
    data = supervision(x, y, n_classes, weights, kernel_y)
    n = data.moments.count
    unsupervised = data.moments.classes is None and is_concrete(r2) and not r2
    shares = {name: as_option(name, 0.5 if r is None else r, n.dtype) for name, r in (("r1", r1), ("r2", r2))}
    r1, r2 = _valid_shares(shares).values()
    if numerator is None:
        numerator = {"label": r1, "total": (1 - r1) * n}
    if denominator is None:
        denominator = {"identity": 1} if unsupervised else {"within": r2 * n, "identity": 1 - r2}
    return _fit(data, numerator, denominator, n_components, floor)


@checked()
def _valid_shares(shares: Mixture) -> tuple[Mixture, Faults]:
    return shares, within(0, 1, **shares)


def _fit(data: Supervision, numerator: Any, denominator: Any, n_components: int | None, floor: Any) -> Discriminant:
    if n_components is None:
        raise ValueError("`n_components` must be given: this method has no natural number of them.")
    k = as_count("n_components", n_components, len(data.label_scatter), "the number of columns")
    dtype = data.label_scatter.dtype

    def converted(name: str, mixture: Any) -> Mixture:
        if not isinstance(mixture, Mapping) or not mixture:
            raise ValueError(f'`{name}` must map names of scatters to weights, like {{"total": 1.0}}.')
        for term in mixture:
            one_of(name, term, "total", "between", "within", "label", "identity")
            if term in ("between", "within") and data.moments.classes is None:
                raise ValueError(f"`y` is a real target, so it has no {term}-class scatter. Give classes, or `r2=0`.")
        return {term: as_option(name, weight, dtype) for term, weight in mixture.items()}

    return _solve(
        data, converted("numerator", numerator), converted("denominator", denominator), as_repair(dtype, floor), k
    )


@checked("k", brief=True)
def _solve(
    data: Supervision, numerator: Mixture, denominator: Mixture, repair: Repair, k: int
) -> tuple[Discriminant, Faults]:
    moments = data.moments
    scatters = {
        "total": moments.covariance,
        "between": moments.between,
        "within": moments.within,
        "label": data.label_scatter,
        "identity": jnp.eye(len(moments.origin), dtype=moments.origin.dtype),
    }
    above, below = (
        add_up(weight * scatters[term] for term, weight in side.items()) for side in (numerator, denominator)
    )
    # The floor is relative to what the denominator would be if each class scatter were the total one.
    sizes = {
        term: jnp.diag(scatters[term]) if term in ("label", "identity") else moments.variances for term in scatters
    }
    variances = add_up(weight * sizes[term] for term, weight in denominator.items())
    pairs, faults = solve(above, repair(below, variances, moments.count), k)
    options = [
        *non_finite(numerator=jnp.stack(list(numerator.values()))),
        *weight_faults(jnp.stack(list(denominator.values())), "denominator"),
    ]
    return discriminant(moments, pairs, [*inherited("x", data), *options, *repair.faults(), *faults])
