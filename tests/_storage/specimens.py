"""One of everything that a file can hold, and the command that writes them as the sample of the current format.

python -m tests._storage.specimens
"""

import argparse
import datetime as dt
import decimal
import fractions
import functools
import pathlib
import uuid
import zoneinfo
from collections import OrderedDict

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import dimred
from dimred import kernels, nn, save
from dimred._storage._versions import current_version
from dimred.sensitivity import propagate
from tests.compiling import quickly
from tests.oracles import normal

SAMPLES = pathlib.Path(__file__).parent / "samples"
CODES = np.arange(12) % 2
X = normal(12, 4) + CODES[:, None].astype(np.float32)
Y = np.array(["no", "sí"])[CODES]
NEW = normal(3, 4, seed=1)

NAMES = (
    "größe",
    7,
    2**70,
    -1.5,
    float("inf"),
    1j,
    True,
    None,
    b"\xff\x00",
    ("price", ("low", 2024)),
    frozenset([3]),
    np.int64(8),
    np.float32(0.1),
    np.str_("text"),
    np.datetime64("2024-02-29T12:00:00.000000001"),
    decimal.Decimal("1.10"),
    fractions.Fraction(1, 3),
    pathlib.Path("a/b"),
    uuid.UUID(int=5),
    dt.date(2024, 2, 29),
    dt.time(23, 59, 1, 5),
    dt.timedelta(-1, 2, 3),
    dt.datetime(2024, 2, 29, 1, 2, 3, 4),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
    pd.Timestamp("2024-02-29 12:00:00.000000001"),
    pd.Timestamp("2024-10-27 01:30", tz="UTC").tz_convert("Europe/Paris"),
    pd.Timestamp("2024-01-01 00:00+05:30"),
    pd.Timedelta(1, "ns"),
    pd.Period("2024Q1"),
    pd.Interval(0.5, 2.0, "left"),
    pd.NA,
    pd.NaT,
)


def values():
    """What needs no fit."""
    modules = [nn.ConvDecoder((4, 4, 1)), nn.ConvEncoder(2), nn.UNetEncoder(2), nn.Head(2), nn.Shallow(2)]
    return {
        "names": NAMES,
        "containers": OrderedDict(b=[1, {("type", 1): "array"}], a={"fields": None}),
        "keys": [jax.random.key(3), jax.random.key(4, impl="rbg"), jax.random.PRNGKey(5)],
        "arrays": [
            jnp.asarray(1.5),
            jnp.full(2, 3),
            jnp.full(2, 1.5, jnp.bfloat16),
            np.zeros((0, 2)),
            Y.astype(object),
        ],
        "kernels": [kernels.Delta(), kernels.Laplace(2.0), kernels.Linear(), kernels.Precomputed()],
        "modules": [*modules, nn.Linear(2, output=jax.nn.relu), nn.Residual(2), nn.Orthogonal(2), nn.Whitened(2)],
        "penalties": [nn.Adversarial(), nn.MMD(), nn.Contractive(), nn.KLSparsity(), nn.Lipschitz(), nn.WeightDecay()],
        "lists": dimred.pairwise.Neighbors(np.array([[1], [0]]), np.ones((2, 1))),
    }


def product(u, v, power):
    return (u * v).sum() ** power


def spread(context):
    return context.codes.var()


@functools.cache
def results():
    """A result of each class, made afresh."""
    key, frame = jax.random.key(0), pd.DataFrame(X, columns=["a", "b", "c", "d"])
    pca, moments = dimred.pca(frame, 2, whiten=True), dimred.stats.moments(X, Y, per_class=True)
    neighbors = dimred.pairwise.knn(X, 11)
    graph, tsne = dimred.graph.knn_graph(neighbors, 11), dimred.tsne(X, perplexity=3.0)
    penalties = {"head": (1.0, nn.Supervised()), "sparse": (0.1, nn.L1Sparsity()), "own": (0.1, spread)}
    autoencoder = dimred.autoencoder(
        key, X, 2, y=Y, encoder=nn.MLP(2, (3,), "relu", batch_norm=True), decoder=nn.Tied(),
        noise=nn.MaskingNoise(0.1), penalties=penalties, epochs=2,
    )  # fmt: skip
    terms, quick = {"nca": (1.0, nn.OnCodes("nca"))}, {"hidden": (), "epochs": 2}
    return {
        "pca": pca,
        "batch": jax.vmap(lambda weights: dimred.pca(X, 2, weights=weights))(np.float32([CODES, 1 + CODES])),
        "projection": dimred.projection.Projection(pca.components, pca.mean, pca.eigenvalues, None),
        "moments": moments,
        "scatter": dimred.stats.scatter(X, Y),
        "lda": dimred.lda(moments),
        "trace_ratio": dimred.lda(moments, criterion="trace_ratio"),
        "qda": dimred.qda(moments),
        "dca": dimred.dca(moments),
        "rca": dimred.rca(moments),
        "robust_fisher": dimred.robust_fisher(moments, mean_radius=0.1),
        "kernel_pca": dimred.kernel_pca(X, 2, kernel=kernels.Polynomial(2)),
        "kernel_lda": dimred.kernel_lda(X, Y),
        "own_kernel": dimred.kernel_pca(X, 2, kernel=functools.partial(product, power=2)),
        "gkdr": dimred.gkdr(X, Y, 1),
        "kdr": dimred.kdr(X, Y, 1),
        "nca": dimred.nca(X, Y, 1),
        "lmnn": dimred.lmnn(X, Y, 1),
        "neighbors": neighbors,
        "graph": graph,
        "laplacian": dimred.graph.laplacian(graph),
        "eigenpairs": dimred.linalg.eigh(moments.covariance, k=2),
        "alignment": dimred.linalg.procrustes(X, X[::-1]),
        "ellipses": propagate(pca, NEW, 0.1),
        "eigenmap": dimred.laplacian_eigenmaps(X, 1),
        "clustering": dimred.spectral_clustering(X, 2),
        "kmeans": dimred.kmeans(key, X, 2, init=X[:2]),
        "tsne": tsne,
        "start": dimred.neighbor_embedding.start(X),
        "autoencoder": autoencoder,
        "vae": dimred.vae(key, X, 2, noise=0.1, **quick),
        "encoder": (encoder := nn.train_encoder(key, X, 2, terms, y=Y, **quick)),
        "parametric_tsne": nn.parametric_tsne(key, X, perplexity=3.0, **quick),
        "diagnosis": encoder.diagnose(X, (X[::-1], Y[::-1]), y=Y),
    }


@functools.cache
def template():
    """The code that the results hold, at its place among them. Its power is another: that comes from the file."""
    return {"results": {"own_kernel": dimred.kernel_pca(X, 2, kernel=functools.partial(product, power=1))}}


def outputs(results):
    """What the results make of new rows, by their name and method."""
    calls = {
        f"{name}.{method}": functools.partial(getattr(result, method), NEW)
        for name, result in results.items()
        for method in ("transform", "class_scores", "reconstruct")
        if hasattr(result, method) and name != "batch"
    }
    calls |= {
        "batch.transform": lambda: jax.vmap(lambda one: one.transform(NEW))(results["batch"]),
        "pca.inverse_transform": lambda: results["pca"].inverse_transform(NEW[:, :2]),
        "moments.covariances": lambda: results["moments"].merge(results["moments"]).covariances,
        "graph.to_dense": results["graph"].to_dense,
        "laplacian.to_dense": results["laplacian"].to_dense,
        "kmeans.predict": lambda: results["kmeans"].predict(NEW),
        "clustering.predict": lambda: results["clustering"].predict(NEW),
        "tsne.resume": lambda: results["tsne"].resume(2).embedding,
        "autoencoder.predict_head": lambda: results["autoencoder"].predict_head(NEW),
        "vae.resume": lambda: results["vae"].resume(X, 2).transform(NEW),
    }
    return {name: np.asarray(call()) for name, call in calls.items()}


def everything():
    return {"values": values(), "results": results(), "outputs": outputs(results())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="replace the sample of a format not yet released")
    path = SAMPLES / f"format-{current_version()}.dimred"
    if not parser.parse_args().unreleased and path.exists():
        parser.error(f"{path.name} stands for the files that users have. Add a migration, which makes a new format.")
    with quickly():
        save(path, everything())
