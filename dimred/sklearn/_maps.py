"""The SNE family."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from dimred._core import as_count, one_of
from dimred.graph._perplexity import DEFAULT_PERPLEXITY
from dimred.neighbor_embedding._fits import sne, symmetric_sne, tsne
from dimred.neighbor_embedding._schedule import default_steps
from dimred.sklearn._base import Embedder
from dimred.sklearn._translate import key_of, metric_of, optional_key

_METHODS = {"auto": "auto", "barnes_hut": "auto", "exact": "exact", "grid": "grid"}


class _Map(Embedder):
    """The parameters that the three maps share."""

    n_components: int = 2
    _: KW_ONLY
    perplexity: Any = DEFAULT_PERPLEXITY
    n_neighbors: int | None = None
    metric: Any = "euclidean"
    init: Any = "auto"
    early_exaggeration: float = 4.0
    early_exaggeration_iter: int | None = None
    exaggeration: float | None = None
    learning_rate: float | str = "auto"
    max_iter: int | None = None
    method: str = "auto"
    converge: bool = False
    random_state: Any = None
    verbose: int = 0
    n_jobs: int | None = None

    _published: ClassVar = {"embedding": "embedding", "kl_divergence": "kl", "n_iter": "n_steps"}

    def _keywords(self, init: Any) -> dict[str, Any]:
        if isinstance(init, str):
            name = one_of("init", init, "auto", "pca", "spectral", "random")
            init = key_of(self.random_state) if name == "random" else None if name == "auto" else name
        rate = self.learning_rate
        return {
            **{name: getattr(self, name) for name in ("n_components", "perplexity", "n_neighbors", "converge")},
            "metric": metric_of(self.metric),
            "init": init,
            "early_exaggeration": self.early_exaggeration,
            "early_steps": self.early_exaggeration_iter,
            "exaggeration": 1.0 if self.exaggeration is None else self.exaggeration,
            # scikit-learn's rate multiplies the whole gradient, and dimred's a quarter of it.
            "learning_rate": None if isinstance(rate, str) and one_of("learning_rate", rate, "auto") else 4 * rate,
            "n_steps": self.max_iter,
            "method": _METHODS[one_of("method", self.method, *_METHODS)],
            "key": optional_key(self.random_state),
        }


class TSNE(_Map):
    """`dimred.tsne`, with the parameters of scikit-learn and of openTSNE. `transform` places new rows on the map.

    Args:
        n_components: The dimension of the map.
        perplexity: One, or a tuple of them.
        n_neighbors: As for `dimred.tsne`.
        metric: `"euclidean"`, `"cosine"`, `"manhattan"`, `"chebyshev"`, `"precomputed"` or a JAX function of two rows.
        init: `"pca"`, `"spectral"`, `"random"` or an array. `"auto"` is `"pca"`, or `"spectral"` without rows.
        early_exaggeration: The factor on the attraction in the early phase.
        early_exaggeration_iter: The length of that phase; by default as for `dimred.tsne`.
        exaggeration: The factor after it; 1 by default.
        learning_rate: The step on the whole gradient, as in scikit-learn. openTSNE's is four times this.
        max_iter: All steps, the early ones included; by default as for `dimred.tsne`.
        method: `"exact"` or `"grid"` for the repulsion. `"auto"` and `"barnes_hut"` choose by the number of rows.
        converge: As for `dimred.tsne`.
        random_state: For the approximate search and the start.
        dof: The degrees of freedom of the map's kernel, 1 in any dimension.
        initialization: openTSNE's name for `init`.
        n_iter: As in openTSNE, the steps after the early phase; in place of `max_iter`.
        verbose: No effect: a long fit shows a progress bar on a terminal.
        n_jobs: No effect: JAX uses all cores.
        angle: No effect: there is no tree.
        n_iter_without_progress: No effect: all steps are taken.
        min_grad_norm: No effect, likewise.

    Attributes:
        embedding_: The n×d map.
        kl_divergence_: Its cost.
        n_iter_: The steps taken.
    """

    _: KW_ONLY
    early_exaggeration: float = 12.0
    dof: float = 1.0
    initialization: Any = None
    n_iter: int | None = None
    angle: float = 0.5
    n_iter_without_progress: int = 300
    min_grad_norm: float = 1e-7

    def _fit(self, x: Any, y: None, weights: Any) -> Any:
        if self.initialization is not None and not (isinstance(self.init, str) and self.init == "auto"):
            raise ValueError("`initialization` is another name for `init`. Give only one of them.")
        keywords = self._keywords(self.init if self.initialization is None else self.initialization)
        if self.n_iter is not None:
            if self.max_iter is not None:
                raise ValueError("`n_iter` counts the steps after the early phase, and `max_iter` all. Give only one.")
            early = default_steps(len(x))[0] if self.early_exaggeration_iter is None else self.early_exaggeration_iter
            keywords |= {"early_steps": early, "n_steps": early + as_count("n_iter", self.n_iter, least=0)}
        return tsne(x, dof=self.dof, **keywords)


class SymmetricSNE(_Map):
    """`dimred.symmetric_sne`. The parameters and attributes are those of `TSNE`."""

    def _fit(self, x: np.ndarray, y: None, weights: Any) -> Any:
        return symmetric_sne(x, **self._keywords(self.init))


class SNE(_Map):
    """`dimred.sne`. The parameters and attributes are those of `TSNE`."""

    def _fit(self, x: np.ndarray, y: None, weights: Any) -> Any:
        return sne(x, **self._keywords(self.init))
