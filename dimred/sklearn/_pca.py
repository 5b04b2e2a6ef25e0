"""PCA and kernel PCA."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dimred._core import is_sparse, one_of
from dimred.projection._kernel_pca import kernel_pca
from dimred.projection._pca import pca
from dimred.sklearn._base import Embedder, Transformer, Weighted, to_numpy, total_weight
from dimred.sklearn._translate import kernel_of, optional_key


class PCA(Transformer, Weighted):
    """`dimred.pca`, with scikit-learn's divisor n − 1 in the variances and in whitening.

    Args:
        n_components: A count, or a share of the variance between 0 and 1; all by default.
        whiten: Whether to give the codes unit variance.
        svd_solver: `"full"` and `"covariance_eigh"` rule out the iterative route. The others leave the choice open.
        random_state: For the start of the iterative route.
        copy: No effect: `X` is never changed.
        tol: No effect: the iterative route runs until it is as exact as the others.
        iterated_power: No effect, likewise.

    Attributes:
        components_: d×p, orthonormal.
        explained_variance_: The variance of each code.
        explained_variance_ratio_: Its share of the total.
        singular_values_: Those of the centred rows.
        mean_: The mean row.
        n_components_: d.
        n_samples_: n.
        noise_variance_: The mean of the eigenvalues that were dropped.
    """

    n_components: int | float | None = None
    _: KW_ONLY
    whiten: bool = False
    svd_solver: str = "auto"
    random_state: Any = None
    copy: bool = True
    tol: float = 0.0
    iterated_power: int | str = "auto"

    _published: ClassVar = {name: name for name in ("components", "mean")}

    def _fit(self, x: Any, y: None, weights: np.ndarray | None) -> Any:
        solver = one_of("svd_solver", self.svd_solver, "auto", "full", "covariance_eigh", "arpack", "randomized")
        direct = "covariance" if is_sparse(x) or x.shape[0] >= x.shape[1] else "gram"
        method = direct if solver in ("full", "covariance_eigh") else "auto"
        size: Any = self.n_components
        is_share = isinstance(size, float | np.floating) and 0 < size < 1
        key = optional_key(self.random_state)
        fit = pca(x, None if is_share else size, weights=weights, whiten=self.whiten, method=method, key=key)
        fit = fit.truncate(fit.n_components_for(size)) if is_share else fit

        n, values, total = total_weight(x, weights), to_numpy(fit.eigenvalues), float(fit.total_variance)
        unbiased = n / (n - 1) if n >= 2 else 1.0  # weights that sum to less are not counts
        dropped = min(x.shape) - len(values)
        self.n_samples_, self.n_components_ = x.shape[0], len(values)
        self.explained_variance_, self.singular_values_ = unbiased * values, np.sqrt(n * values)
        self.explained_variance_ratio_ = values / (total or 1)
        self.noise_variance_ = dropped and unbiased * max(total - float(values.sum(dtype=np.float64)), 0) / dropped
        return fit if fit.whitening is None else fit.replace(whitening=fit.whitening * unbiased**-0.5)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes `X` stand for."""
        check_is_fitted(self)
        return to_numpy(self.result_.inverse_transform(X))

    def get_covariance(self) -> np.ndarray:
        """The p×p covariance of probabilistic PCA: the variances along the components, and the noise elsewhere."""
        check_is_fitted(self)
        components, excess = self.components_, np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        return (components.T * excess) @ components + self.noise_variance_ * np.eye(components.shape[1])

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`."""
        return np.linalg.inv(self.get_covariance())

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density under probabilistic PCA; −∞ if its covariance is singular."""
        rows = self._rows(X)
        centered = (rows.toarray() if is_sparse(rows) else rows) - self.mean_.astype(np.float64)
        codes = centered @ self.components_.T
        n_others = centered.shape[1] - self.n_components_
        variances = np.maximum(self.explained_variance_, self.noise_variance_, dtype=np.float64)
        if not variances.all() or (n_others and not self.noise_variance_):
            return np.full(len(codes), -np.inf)
        surprise = (codes**2 / variances + np.log(2 * np.pi * variances)).sum(1)
        if n_others:
            surprise += ((centered - codes @ self.components_) ** 2).sum(1) / self.noise_variance_
            surprise += n_others * np.log(2 * np.pi * self.noise_variance_)
        return -surprise / 2

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KernelPCA(Embedder, Weighted):
    """`dimred.kernel_pca`, with scikit-learn's kernels and their defaults.

    Args:
        n_components: By default all that have variance.
        kernel: `"linear"`, `"rbf"`, `"poly"`, `"sigmoid"`, `"cosine"`, `"laplacian"` or `"precomputed"`; one of
            `dimred.kernels`, such as `RBF()` for the median bandwidth; or a JAX function of two rows.
        gamma: For a named kernel; 1/p by default.
        degree: For `"poly"`.
        coef0: For `"poly"` and `"sigmoid"`.
        eigen_solver: `"dense"` rules out the iterative route. The others leave the choice open.
        remove_zero_eig: Whether to drop the components without variance, even if `n_components` is given.
        n_landmarks: If given, approximate the kernel through that many rows, in linear time.
        random_state: For the landmarks or the iterative start.
        n_jobs: No effect: JAX uses all cores.

    Attributes:
        eigenvalues_: Those of the centred Gram matrix, which are n times the variances of the codes.
        eigenvectors_: n×d, its eigenvectors; 0 for a component without variance.
        gamma_: The `gamma` in use.
    """

    n_components: int | None = None
    _: KW_ONLY
    kernel: Any = "linear"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1
    eigen_solver: str = "auto"
    remove_zero_eig: bool = False
    n_landmarks: int | None = None
    random_state: Any = None
    n_jobs: int | None = None

    def _fit(self, x: Any, y: None, weights: np.ndarray | None) -> Any:
        dense = one_of("eigen_solver", self.eigen_solver, "auto", "dense", "arpack", "randomized") == "dense"
        self.gamma_ = 1 / x.shape[1] if self.gamma is None else self.gamma
        most = min(len(x), self.n_landmarks or len(x))
        fit = kernel_pca(
            x,
            most if self.n_components is None else min(self.n_components, len(x)),
            kernel=kernel_of(self.kernel, self.gamma_, self.degree, self.coef0),
            weights=weights,
            method="dense" if dense and self.n_landmarks is None else "auto",
            n_landmarks=self.n_landmarks,
            key=optional_key(self.random_state),
        )
        has_variance = np.count_nonzero(fit.coefficients, axis=0) > 0
        if self.n_components is None or self.remove_zero_eig:
            has_variance = has_variance[: max(1, has_variance.sum())]
            by_component = ("embedding", "eigenvalues", "coefficients", "offset")
            fit = fit.replace(**{name: getattr(fit, name)[..., : len(has_variance)] for name in by_component})
        self.eigenvalues_ = np.where(has_variance, total_weight(x, weights) * np.asarray(fit.eigenvalues), 0)
        self.eigenvectors_ = np.asarray(fit.embedding) / np.sqrt(np.where(has_variance, self.eigenvalues_, 1))
        return fit
