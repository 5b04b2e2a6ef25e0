"""Each fit, `transform`, loss and score through each way in, on rows that nothing was tuned on."""

import argparse
import functools
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import dimred
from benchmarks import datasets
from benchmarks.timing import milliseconds, write_row
from dimred import losses, quality, stats

Call = Callable[[Any], Any]

_ROUTES = ["first call", "from NumPy", "from JAX", "jit", "vmap", "gradient", "tenfold rows"]
_WIDTH = 20
_CLASSES = 5
_BATCH = 4
_NO_GRADIENT = ("tsne", "sne", "symmetric_sne", "quality")


def main(arguments: list[str] | None = None) -> None:
    """Print a row of milliseconds for each call. Under `vmap` they are for one item of the batch."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.routes", description=__doc__)
    parser.add_argument("calls", nargs="*", help="the beginnings of their names; all by default")
    parser.add_argument("--rows", type=int, default=2003, help=f"of {_WIDTH} columns")
    parser.add_argument("--routes", nargs="+", default=_ROUTES, choices=_ROUTES, help="all by default")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", dimred.DimredWarning)
    write_row(["call", *options.routes], header=True)
    for name in calls(options.rows)[1]:
        if name.startswith(tuple(options.calls or [""])):
            write_row([f"`{name}`", *(_measure(name, options.rows, route) for route in options.routes)])


def _measure(name: str, n_rows: int, route: str) -> str:
    rows, prepare = calls(10 * n_rows if route == "tenfold rows" else n_rows)
    x, call = jnp.asarray(rows), prepare[name]()
    if route == "first call":
        jax.clear_caches()
        started = time.perf_counter()
        jax.block_until_ready(call(x))
        return f"{1000 * (time.perf_counter() - started):,.0f}"
    if route == "gradient" and name.startswith(_NO_GRADIENT) and not name.endswith("transform"):
        return ""
    function, given = {
        "from NumPy": (call, rows),
        "jit": (jax.jit(call), x),
        "vmap": (jax.jit(jax.vmap(call)), jnp.stack([jnp.roll(x, shift, 1) for shift in range(_BATCH)])),
        "gradient": (jax.jit(jax.grad(lambda x: jnp.sin(jax.tree.leaves(call(x))[0]).sum())), x),
    }.get(route, (call, x))
    return milliseconds(lambda: jax.block_until_ready(function(given)), _BATCH if route == "vmap" else 1)


@functools.cache
def calls(n_rows: int) -> tuple[np.ndarray, dict[str, Callable[[], Call]]]:
    """The rows, and by name what prepares each call on them."""
    rows, y = datasets.mixture(n_rows, _WIDTH, _CLASSES)
    key, graph = jax.random.key(0), functools.cache(lambda: dimred.graph.perplexity_graph(rows))

    def on(function: Any, *arguments: Any, columns: int | None = None, **options: Any) -> Call:
        return lambda x: function(x if columns is None else x[:, :columns], *arguments, **options)

    def fixed(*arguments: Any, **options: Any) -> Callable[[], Call]:
        return lambda: on(*arguments, **options)

    def with_graph(loss: Any) -> Callable[[], Call]:
        return lambda: on(loss, graph(), columns=2)

    def transform(name: str) -> Callable[[], Call]:
        return lambda: found[name]()(rows).transform

    labelled = ["lda", "qda", "rca", "dca", "kernel_lda"]
    sized = ["supervised_pca", "double_supervised", "gkdr", "kdr", "nca", "lmnn"]
    found = {
        **{name: fixed(getattr(dimred, name), 2) for name in ["pca", "kernel_pca", "laplacian_eigenmaps"]},
        **{name: fixed(getattr(dimred, name), y) for name in labelled},
        **{name: fixed(getattr(dimred, name), y, 2) for name in sized},
        **{name: fixed(getattr(dimred, name)) for name in ["tsne", "symmetric_sne", "sne"]},
        "roweis": fixed(dimred.roweis, y, 2, r1=0.5, r2=0.5),
        "robust_fisher": fixed(dimred.robust_fisher, y == 0, mean_radius=0.1, covariance_radius=0.1),
        "spectral_clustering": fixed(dimred.spectral_clustering, _CLASSES),
        "kmeans": fixed(functools.partial(dimred.kmeans, key), 8),
        "autoencoder": fixed(lambda x: dimred.autoencoder(key, x, 2, epochs=5).history),
        "vae": fixed(lambda x: dimred.vae(key, x, 2, epochs=5).history),
        **{f"{name}.transform": transform(name) for name in ["pca", "kernel_pca", "laplacian_eigenmaps", "tsne"]},
        **{
            f"losses.{name}": with_graph(getattr(losses, name)) for name in ["tsne", "symmetric_sne", "sne", "spectral"]
        },
        **{f"losses.{name}": fixed(getattr(losses, name), y, columns=2) for name in ["fisher", "nca", "kdr"]},
        "losses.lmnn": lambda: on(losses.lmnn, y, losses.target_neighbors(rows, y), columns=2),
        **{f"stats.{name}": fixed(getattr(stats, name), np.sin(rows)) for name in ["hsic", "rv", "mmd_squared"]},
        "pairwise.knn": fixed(lambda x: dimred.pairwise.knn(x, 15).distances),
        "graph.perplexity_graph": fixed(lambda x: dimred.graph.perplexity_graph(x).weights),
        "quality.trustworthiness": fixed(quality.trustworthiness, rows[:, :2], 5),
    }
    return rows, found


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    main()
