"""The linear maps that are fitted to labels or targets."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import jax
import numpy as np
from sklearn.utils import Tags

from dimred._core import as_count, one_of
from dimred.losses._kdr import DEFAULT_RIDGE
from dimred.metric_learning._kdr import kdr
from dimred.metric_learning._lmnn import lmnn
from dimred.metric_learning._nca import nca
from dimred.projection._gkdr import gkdr
from dimred.projection._pca import pca
from dimred.projection._rca import rca
from dimred.projection._roweis import double_supervised, roweis, supervised_pca
from dimred.sklearn._base import Transformer, Weighted
from dimred.sklearn._translate import key_of
from dimred.stats._repair import DEFAULT_FLOOR

LINEAR = {name: name for name in ("components", "mean", "eigenvalues")}
_DESCENDED = LINEAR | {"loss": "loss", "n_iter": "n_steps"}


class _Labelled(Transformer, Weighted):
    """A linear map whose parameters are the keywords of `_function`."""

    _function: ClassVar[Any]
    _published: ClassVar = LINEAR

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        return type(self)._function(x, y, weights=weights, **self._options())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _Targeted(_Labelled):
    """One whose `y` may also be real targets, one or several a row."""

    def _targets(self, y: np.ndarray) -> np.ndarray:
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if y.dtype == object and y.ndim == 1 and all(isinstance(value, float) for value in y):
            y = y.astype(np.float64)
        # Whole floats may be classes or counts, which the fit asks about. With two values, that is all one.
        is_binary = y.ndim == 1 and y.dtype.kind == "f" and len(np.unique(y)) <= 2 and not (y % 1).any()
        return y.astype(np.int64) if is_binary and self.kernel_y is None else y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class RCA(_Labelled):
    """`dimred.rca`: `y` is each row's chunklet. The attributes are those of `DCA`."""

    n_components: int | None = None
    _: KW_ONLY
    unassigned: Any = -1
    shrinkage: float | str = 0.0
    floor: float = DEFAULT_FLOOR

    _function: ClassVar = rca


class SupervisedPCA(_Targeted):
    """`dimred.supervised_pca`: `y` is classes or real targets. The attributes are those of `DCA`."""

    n_components: int = 2
    _: KW_ONLY
    kernel_y: Any = None
    whiten: bool = False
    floor: float = DEFAULT_FLOOR

    _function: ClassVar = supervised_pca


class Roweis(_Targeted):
    """`dimred.roweis`: `y` is classes or real targets. The attributes are those of `DCA`."""

    n_components: int = 2
    _: KW_ONLY
    r1: float | None = None
    r2: float | None = None
    kernel_y: Any = None
    numerator: Any = None
    denominator: Any = None
    floor: float = DEFAULT_FLOOR

    _function: ClassVar = roweis


class DoubleSupervised(_Targeted):
    """`dimred.double_supervised`. The attributes are those of `DCA`."""

    n_components: int | None = None
    _: KW_ONLY
    kernel_y: Any = None
    floor: float = DEFAULT_FLOOR

    _function: ClassVar = double_supervised


class GKDR(_Targeted):
    """`dimred.gkdr`: `y` is classes or real targets. The attributes are those of `DCA`."""

    n_components: int = 2
    _: KW_ONLY
    kernel: Any = None
    kernel_y: Any = None
    ridge: float = 1e-5
    n_landmarks: int | None = None

    _function: ClassVar = gkdr


class KDR(_Targeted):
    """`dimred.kdr`: `y` is classes or real targets. `tol`, `max_iter` and the attributes are those of `LMNN`."""

    n_components: int = 2
    _: KW_ONLY
    kernel: Any = None
    kernel_y: Any = None
    ridge: float = DEFAULT_RIDGE
    criterion: str = "trace"
    n_landmarks: int | None = None
    init: Any = None
    tol: float | None = None
    max_iter: int | None = None

    _function: ClassVar = kdr
    _published: ClassVar = _DESCENDED


class LMNN(_Labelled):
    """`dimred.lmnn`, whose `tolerance` and `max_steps` are `tol` and `max_iter`.

    Attributes:
        components_: d×p: `transform(X)` is `(X - mean_) @ components_.T`.
        mean_: The mean row.
        eigenvalues_: One for each component.
        loss_: The loss at the end.
        n_iter_: The evaluations that were spent.
    """

    n_components: int | None = None
    _: KW_ONLY
    n_neighbors: int | None = None
    push: float = 1.0
    smoothing: float = 0.01
    ridge: float = 0.0
    init: Any = None
    tol: float | None = None
    max_iter: int | None = None

    _function: ClassVar = lmnn
    _published: ClassVar = _DESCENDED


class NeighborhoodComponentsAnalysis(_Labelled):
    """`dimred.nca`, with scikit-learn's parameters. Its codes are centred, and its attributes are those of `LMNN`.

    Args:
        n_components: By default all columns.
        init: `"auto"` and `"lda"` are the directions in which the classes differ most. Or `"pca"`, `"identity"`,
            `"random"` or a d×p matrix.
        warm_start: Whether a further fit starts from `components_`.
        max_iter: The limit on the evaluations; by default that of `dimred.nca`.
        tol: Its `tolerance`.
        objective: As for `dimred.nca`.
        ridge: As for `dimred.nca`. scikit-learn has none.
        random_state: For `init="random"`.
        verbose: No effect: a long fit shows a progress bar on a terminal.
    """

    n_components: int | None = None
    _: KW_ONLY
    init: Any = "auto"
    warm_start: bool = False
    max_iter: int | None = None
    tol: float | None = None
    objective: str = "accuracy"
    ridge: float | None = None
    random_state: Any = None
    verbose: int = 0

    _published: ClassVar = _DESCENDED

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        options = self._options("init", "warm_start", "random_state", "verbose")
        return nca(x, y, weights=weights, init=self._start(x, weights), **options)

    def _start(self, x: Any, weights: np.ndarray | None) -> Any:
        if self.warm_start and hasattr(self, "components_"):
            return self.components_
        if not isinstance(self.init, str):
            return self.init
        if one_of("init", self.init, "auto", "lda", "pca", "identity", "random") in ("auto", "lda"):
            return None
        p = x.shape[1]
        d = p if self.n_components is None else as_count("n_components", self.n_components, p, "the number of columns")
        if self.init == "pca":
            return pca(x, self.n_components, weights=weights)
        return np.eye(d, p) if self.init == "identity" else jax.random.normal(key_of(self.random_state), (d, p))
