"""The estimators that classify."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from dimred._core import one_of
from dimred.projection._dca import dca
from dimred.projection._kernel_lda import kernel_lda
from dimred.projection._lda import lda
from dimred.projection._qda import qda
from dimred.projection._robust_fisher import robust_fisher
from dimred.sklearn._base import Classifier, Embedder, Probabilistic, Transformer, to_numpy
from dimred.sklearn._supervised import LINEAR
from dimred.sklearn._translate import kernel_of, optional_key
from dimred.stats import moments
from dimred.stats._repair import DEFAULT_FLOOR


class LinearDiscriminantAnalysis(Transformer, Probabilistic):
    """`dimred.lda`, with scikit-learn's parameters.

    Args:
        solver: No effect: one solver offers shrinkage and `transform` alike.
        shrinkage: A number shrinks Σ_W towards a multiple of I in the data's units, as scikit-learn does. `"auto"`
            estimates it for the standardised columns.
        priors: For the classifier; the components do not depend on them.
        n_components: By default min(J − 1, p).
        store_covariance: No effect: `covariance_` is always there.
        tol: No effect: `floor` deals with a singular Σ_W.
        floor: As for `dimred.lda`.
        criterion: As for `dimred.lda`.

    Attributes:
        coef_: J×p, or 1×p for two classes: `decision_function(X)` is `X @ coef_.T + intercept_`.
        intercept_: One for each row of `coef_`.
        covariance_: Σ_W, shrunk.
        explained_variance_ratio_: Each component's share of the variance between the classes.
        means_: J×p.
        priors_: Those in use.
        scalings_: p×d: `transform(X)` is `(X - xbar_) @ scalings_`.
        xbar_: The mean row.
    """

    solver: str = "svd"
    shrinkage: float | str | None = None
    priors: Any = None
    n_components: int | None = None
    store_covariance: bool = False
    tol: float = 1e-4
    _: KW_ONLY
    floor: float = DEFAULT_FLOOR
    criterion: str = "ratio_trace"

    _published: ClassVar = {"priors": "priors", "xbar": "mean"}

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        one_of("solver", self.solver, "svd", "lsqr", "eigen")
        summary, repair = moments(x, y, weights=weights), _repair(self.shrinkage, self.floor)
        fit = lda(summary, None, self.n_components, priors=self.priors, criterion=self.criterion, **repair)

        fields = fit.mean, fit.deviations, fit.slopes, fit.components, summary.spreads, fit.priors, fit.counts
        mean, deviations, slopes, components, (within,), priors, counts = map(np.asarray, fields)
        with np.errstate(divide="ignore"):  # a class may have the prior 0
            intercepts = np.log(priors) - (slopes * (mean + deviations / 2)).sum(1)
        self.coef_, self.intercept_ = (
            np.diff(array, axis=0) if len(array) == 2 else array.copy() for array in (slopes, intercepts)
        )
        self.means_, self.scalings_ = mean + deviations, components.T.copy()

        shares, shrinkage = counts / counts.sum(), float(fit.shrinkage)
        units = within.diagonal() + shares @ deviations**2 if repair["standardize"] else np.ones_like(mean)
        level = (within.diagonal()[units > 0] / units[units > 0]).mean() if units.any() else 0
        self.covariance_ = (1 - shrinkage) * within + shrinkage * level * np.diag(units)
        between = shares @ (deviations @ components.T) ** 2
        total = shares @ (slopes * deviations).sum(1) if self.criterion == "ratio_trace" else shares @ deviations**2
        self.explained_variance_ratio_ = between / (total.sum() or 1)
        return fit


class QuadraticDiscriminantAnalysis(Probabilistic):
    """`dimred.qda`, with scikit-learn's parameters. A class with a singular covariance needs none of them.

    Args:
        solver: No effect.
        shrinkage: As for `LinearDiscriminantAnalysis`, for each class.
        priors: By default the classes' shares.
        reg_param: r in (1 − r)Σ_j + rI, in the data's units.
        store_covariance: No effect: `covariance_` is always there.
        tol: No effect: `floor` deals with a singular Σ_j.
        floor: As for `dimred.qda`.

    Attributes:
        means_: J×p.
        priors_: Those in use.
    """

    _: KW_ONLY
    solver: str = "svd"
    shrinkage: float | str | None = None
    priors: Any = None
    reg_param: float = 0.0
    store_covariance: bool = False
    tol: float = 1e-4
    floor: float = DEFAULT_FLOOR

    _published: ClassVar = {"means": "means", "priors": "priors"}

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        one_of("solver", self.solver, "svd", "eigen")
        if not 0 <= self.reg_param <= 1:
            raise ValueError(f"`reg_param` must lie in [0, 1], but is {self.reg_param}.")
        summary = moments(x, y, weights=weights, per_class=True)
        if share := float(self.reg_param):
            identity = np.eye(x.shape[1], dtype=summary.spreads.dtype)[None]
            summary = summary.replace(spreads=(1 - share) * summary.spreads + share * identity)
        return qda(summary, priors=self.priors, **_repair(self.shrinkage, self.floor))

    @property
    def covariance_(self) -> np.ndarray:
        """J×p×p, the covariances that the classifier uses."""
        roots = np.linalg.pinv(np.asarray(self.result_.whiteners, np.float64))
        return roots @ roots.mT

    @property
    def scalings_(self) -> np.ndarray:
        """J×p, their eigenvalues, the largest first."""
        return np.linalg.eigh(self.covariance_).eigenvalues[:, ::-1]

    @property
    def rotations_(self) -> np.ndarray:
        """J×p×p, their eigenvectors, as columns."""
        return np.linalg.eigh(self.covariance_).eigenvectors[:, :, ::-1]


class KernelLDA(Embedder, Classifier):
    """`dimred.kernel_lda`. It classifies by the nearest class mean of the codes.

    `kernel`, `gamma`, `degree` and `coef0` are as for `KernelPCA`, but the default is the Gaussian kernel: of that
    `gamma` if it is given, otherwise of the median bandwidth.

    Attributes:
        eigenvalues_: One for each component.
    """

    n_components: int | None = None
    _: KW_ONLY
    kernel: Any = None
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1
    ridge: float | None = None
    method: str = "auto"
    n_landmarks: int | None = None
    random_state: Any = None

    _published: ClassVar = {"eigenvalues": "eigenvalues"}

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        name = "rbf" if self.kernel is None and self.gamma is not None else self.kernel
        kernel = kernel_of(name, 1 / x.shape[1] if self.gamma is None else self.gamma, self.degree, self.coef0)
        options = self._options("kernel", "gamma", "degree", "coef0", "random_state")
        return kernel_lda(x, y, kernel=kernel, weights=weights, key=optional_key(self.random_state), **options)


class DCA(Transformer, Classifier):
    """`dimred.dca`. It classifies by the nearest class mean of the codes.

    Attributes:
        components_: d×p: `transform(X)` is `(X - mean_) @ components_.T`.
        mean_: The mean row.
        eigenvalues_: One for each component.
    """

    n_components: int | None = None
    _: KW_ONLY
    between: str = "pairwise"
    cannot_link: Any = None
    within: str = "pooled"
    shrinkage: float | str = 0.0
    floor: float = DEFAULT_FLOOR

    _published: ClassVar = LINEAR

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        return dca(x, y, weights=weights, **self._options())


class RobustFisher(Transformer, Classifier):
    """`dimred.robust_fisher`, for two classes. The other attributes are those of `DCA`.

    Attributes:
        ratio_: Fisher's ratio in the worst case.
    """

    _: KW_ONLY
    mean_radius: Any = 1.0
    covariance_radius: Any = 0.0
    mean_uncertainty: Any = None
    floor: float = DEFAULT_FLOOR

    _published: ClassVar = LINEAR

    def _fit(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        if len(self.classes_) > 2:
            raise ValueError(f"Only binary classification is supported. `y` has {len(self.classes_)} classes.")
        fit = robust_fisher(x, y, weights=weights, **self._options())
        self.ratio_ = to_numpy(fit.ratio)
        return fit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _repair(shrinkage: Any, floor: float) -> dict[str, Any]:
    """The options of `lda` and `qda` that give scikit-learn's shrinkage, which has the data's units if it is given."""
    return {"shrinkage": shrinkage or 0.0, "standardize": isinstance(shrinkage, str) or not shrinkage, "floor": floor}
