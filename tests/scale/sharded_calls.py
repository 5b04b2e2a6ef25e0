"""Calls that keep their rows sharded. Each maps rows, label codes and weights to a tuple of float arrays."""

import jax
import jax.numpy as jnp
import numpy as np

import dimred
from dimred import kernels, pairwise, stats

N, WIDTH = 1208, 11  # over 1,000 rows, so that the bandwidth and the first pass of the moments take a sample
_RANDOM = np.random.default_rng(0)
LABELS = np.sort(_RANDOM.integers(0, 3, N)).astype(np.int32)  # sorted, so that some shards lack some classes
ROWS = np.float32(_RANDOM.standard_normal((N, WIDTH)) * 0.8 ** np.arange(WIDTH) + 3 * np.eye(WIDTH)[LABELS] + 10)
WEIGHTS = np.float32(_RANDOM.integers(0, 3, N) * (np.arange(N) >= N // 4))  # none in the first shard


def moments(x, y, w):
    found = stats.moments(x, y, n_classes=3, weights=w, per_class=True)
    return found.covariances, found.means, stats.moments(x).covariance


def pca(method):
    def call(x, y, w):
        fit = dimred.pca(x, 2, weights=w, method=method, scale=True, whiten=True)
        return fit.eigenvalues, fit.inverse_transform(fit.transform(x))

    return call


def supervised(name, **options):
    def call(x, y, w):
        return (getattr(dimred, name)(x, y, n_classes=3, weights=w, **options).transform(x),)

    return call


def lda(x, y, w):
    fit = dimred.lda(x, y, n_classes=3, weights=w)
    return fit.transform(x), fit.predict_log_proba(x), fit.score(x, y, w), fit.predict(x).astype(np.float32)


def qda(x, y, w):
    return (dimred.qda(x, y, n_classes=3, weights=w).predict_log_proba(x),)


def real_target(x, y, w):
    return (dimred.supervised_pca(x, x[:, 0] ** 2, 1, weights=w).components,)


def robust(x, y, w):
    return (dimred.robust_fisher(x, y % 2, n_classes=2, weights=w).components,)


def kernel_pca(**options):
    def call(x, y, w):
        fit = dimred.kernel_pca(x, 2, weights=w, **options)
        return fit.eigenvalues, fit.embedding, fit.transform(x), fit.transform(ROWS[:5])

    return call


def kmeans(n_restarts):
    def call(x, y, w):
        fit = dimred.kmeans(jax.random.key(0), x, 3, weights=w, n_restarts=n_restarts)
        return fit.centers, fit.inertia, fit.labels.astype(np.float32), fit.predict(x).astype(np.float32)

    return call


def manhattan(u, v):
    return jnp.abs(u - v).sum()


def knn(**options):
    def call(x, y, w):
        found = pairwise.knn(x, 3, **options)
        return found.distances, found.indices.astype(np.float32)

    return call


CALLS = {
    "moments": moments,
    "pca": pca("covariance"),
    "pca/iterative": pca("iterative"),
    "lda": lda,
    "qda": qda,
    "dca": supervised("dca"),
    "rca": supervised("rca"),
    "roweis": supervised("roweis", n_components=2),
    "supervised_pca": real_target,
    "robust_fisher": robust,
    "kernel_pca": kernel_pca(),
    "kernel_pca/nystrom": kernel_pca(n_landmarks=20),
    "kernel_lda": supervised("kernel_lda", n_landmarks=20, ridge=1e-3),
    "kmeans": kmeans(1),
    "kmeans/restarts": kmeans(2),
    "knn": knn(),
    "knn/queries": knn(queries=ROWS[:7] + 0.1, metric="cosine"),
    "knn/function": knn(metric=manhattan),
    "hsic": lambda x, y, w: (stats.hsic(x, y, weights=w, unbiased=True, normalized=True),),
    "mmd": lambda x, y, w: (stats.mmd_squared(x, 1.1 * ROWS[:9], weights_x=w),),
    "rv": lambda x, y, w: (stats.rv(x, y, weights=w),),
    "product": lambda x, y, w: (kernels.product(kernels.Laplace(), x, w),),
}
