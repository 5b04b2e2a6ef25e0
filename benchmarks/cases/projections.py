"""The discriminants and the kernel fits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Arrays, Case, ours, peer

_RESAMPLES = 1000
_SCIKIT = "sklearn.discriminant_analysis"


def _split(x: np.ndarray, y: np.ndarray) -> Arrays:
    """All but the last seventh of the rows to fit, which for Fashion-MNIST is its own split."""
    cut = len(x) - len(x) // 7
    return {"x": x[:cut], "y": y[:cut], "new": x[cut:], "truth": y[cut:]}


def _accuracy(**arrays: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    return lambda predicted: {"accuracy": (predicted == arrays["truth"]).mean()}


def _predicted(result: Any) -> np.ndarray:
    fit, new = result
    return fit.predict(new)


def _classifiers(name: str, theirs: Callable[[Any], Any]) -> Any:
    return (
        ours(lambda dimred, x, y, new, truth: (getattr(dimred, name)(x, y), new), _predicted),
        peer(
            "scikit-learn", _SCIKIT, lambda module, x, y, new, truth: (theirs(module).fit(x, y), new), output=_predicted
        ),
    )


def _standardised_qda(module: Any) -> Any:
    """The default fails on a singular class covariance."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), module.QuadraticDiscriminantAnalysis(reg_param=1e-4, tol=0))


def _with_bandwidth(x: np.ndarray) -> Arrays:
    from scipy.spatial.distance import pdist

    return {"x": x, "bandwidth": np.float32(np.median(pdist(x[:1000])))}


def _kernel_error(x: np.ndarray, bandwidth: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    from sklearn.decomposition import KernelPCA

    truth = KernelPCA(10, kernel="rbf", gamma=0.5 / float(bandwidth) ** 2, eigen_solver="arpack").fit(np.float64(x))
    return lambda values: {"eigenvalue error": np.abs(values / (truth.eigenvalues_ / len(x)) - 1).max()}


def _scikit_kernel_pca(module: Any, x: np.ndarray, bandwidth: np.ndarray) -> np.ndarray:
    gamma = 0.5 / float(bandwidth) ** 2
    return module.KernelPCA(10, kernel="rbf", gamma=gamma, eigen_solver="arpack").fit(x).eigenvalues_ / len(x)


def _resampled_wine() -> Arrays:
    from sklearn.datasets import load_wine

    x, y = load_wine(return_X_y=True)
    counts = np.random.default_rng(0).multinomial(len(x), np.full(len(x), 1 / len(x)), _RESAMPLES)
    return {"x": np.float32(x), "y": y, "counts": counts}


def _our_bootstrap(dimred: Any, x: Any, y: Any, counts: Any) -> Any:
    import jax

    return jax.vmap(lambda weights: dimred.lda(x, y, weights=weights))(counts)


def _their_bootstrap(module: Any, x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    fits = (module.LinearDiscriminantAnalysis(solver="eigen").fit(x.repeat(c, 0), y.repeat(c)) for c in counts)
    return [fit.explained_variance_ratio_ for fit in fits]


def _bootstrap_error(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    from sklearn import discriminant_analysis

    truth = np.array(_their_bootstrap(discriminant_analysis, np.float64(x), y, counts))
    return lambda values: {"eigenvalue error": np.abs(values / values.sum(1, keepdims=True) / truth - 1).max()}


_LDA = _classifiers("lda", lambda module: module.LinearDiscriminantAnalysis(solver="eigen"))
_QDA = _classifiers("qda", _standardised_qda)
_KERNEL_PCA = (
    ours(
        lambda dimred, x, bandwidth: dimred.kernel_pca(x, 10, kernel=dimred.kernels.RBF(bandwidth)),
        lambda fit: fit.eigenvalues,
    ),
    peer("scikit-learn", "sklearn.decomposition", _scikit_kernel_pca),
)
_KERNEL_LDA = _classifiers("kernel_lda", lambda module: None)[:1]
_BOOTSTRAP = (ours(_our_bootstrap, lambda fits: fits.eigenvalues), peer("scikit-learn", _SCIKIT, _their_bootstrap))


def _fashion() -> Arrays:
    return _split(*datasets.fashion())


def _mixture() -> Arrays:
    return _split(*datasets.mixture(100_003, 157))


CASES = [
    Case("lda-fashion", "LDA, 60,000 of Fashion", _fashion, _LDA, _accuracy),
    Case("lda-mixture", "LDA, mixture 85,717 × 157", _mixture, _LDA, _accuracy),
    Case("lda-bootstrap", "1,000 bootstrap LDAs of wine", _resampled_wine, _BOOTSTRAP, _bootstrap_error),
    Case("qda-fashion", "QDA, 60,000 of Fashion", _fashion, _QDA, _accuracy),
    Case("qda-mixture", "QDA, mixture 85,717 × 157", _mixture, _QDA, _accuracy),
    Case(
        "kernel-pca-10k",
        "kernel PCA to 10, 10,000 of Fashion-50",
        lambda: _with_bandwidth(datasets.fashion_50()[:10_000]),
        _KERNEL_PCA,
        _kernel_error,
    ),
    Case(
        "kernel-pca-7k",
        "kernel PCA to 10, mixture 7,001 × 97",
        lambda: _with_bandwidth(datasets.mixture(7001, 97)[0]),
        _KERNEL_PCA,
        _kernel_error,
    ),
    Case("kernel-lda", "kernel LDA, 60,000 of Fashion", _fashion, _KERNEL_LDA, _accuracy),
]
