"""The neural fits. Flax is imported when one is first fitted."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import jax
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

import dimred
from dimred.graph._perplexity import DEFAULT_PERPLEXITY
from dimred.sklearn._base import Transformer, to_numpy
from dimred.sklearn._translate import key_of, metric_of


class _Trained(Transformer):
    """The parameters of the encoder and of its training."""

    n_components: int = 2
    _: KW_ONLY
    encoder: Any = None
    hidden: Any = None
    optimizer: Any = None
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int = 128
    random_state: Any = None

    _published: ClassVar = {"n_iter": "n_epochs"}

    @property
    def loss_curve_(self) -> np.ndarray:
        """The training loss of each epoch that ran."""
        return np.array(self.result_.history["loss"])[: self.n_iter_]

    @property
    def _n_features_out(self) -> int:
        return self.result_.model.n_components


class _Validated(_Trained):
    """One that can hold out rows, to stop early."""

    _: KW_ONLY
    noise: Any = None
    validation_fraction: float | None = None
    patience: int | None = 10
    standardize: bool = True

    def _train(self, function: Any, x: Any, y: np.ndarray | None, *adapted: str, **more: Any) -> Any:
        key, validation = key_of(self.random_state), None
        if self.validation_fraction is not None:
            if not 0 < self.validation_fraction < 1:
                raise ValueError(f"`validation_fraction` must lie in (0, 1), but is {self.validation_fraction}.")
            split = {"test_size": self.validation_fraction, "random_state": int(jax.random.bits(key, (), np.uint32))}
            if y is None:
                x, validation = train_test_split(x, **split)
            else:
                x, held_out, y, held_out_y = train_test_split(x, y, **split)
                validation = held_out, held_out_y
        options = self._options("random_state", "validation_fraction", *adapted)
        return function(key, x, y=y, validation=validation, **options, **more)


class _Decoded(_Validated):
    """One with a decoder."""

    _: KW_ONLY
    decoder: Any = None
    penalties: Any = None
    supervised: bool = False

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the codes `X` stand for."""
        check_is_fitted(self)
        return to_numpy(self.result_.inverse_transform(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = bool(self.supervised)
        return tags


class Autoencoder(_Decoded):
    """`dimred.autoencoder`. The parameters not listed here are its keywords.

    Args:
        supervised: Whether to use `y`, which a pipeline passes to every step.
        validation_fraction: If given, that share of the rows is held out, and the fit keeps its best epoch on them.
        random_state: For the start, the order of the rows and the noise.

    Attributes:
        n_iter_: The epochs that ran.
    """

    _: KW_ONLY
    loss: str = "squared"
    delta: float | None = None
    pretrain_epochs: int = 0

    def _fit(self, x: Any, y: np.ndarray | None, weights: Any) -> Any:
        return self._train(dimred.autoencoder, x, y, "supervised")

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance from a row of `X` to its reconstruction."""
        rows = self._rows(X)
        return -float(((np.asarray(self.result_.reconstruct(rows), np.float64) - rows) ** 2).sum(1).mean())


class VAE(_Decoded):
    """`dimred.vae`. The parameters are its keywords, and those of `Autoencoder`. The codes are the posterior means."""

    _: KW_ONLY
    likelihood: str = "gaussian"
    sigma: float | None = None
    beta: float = 1.0
    warmup: float = 0.0

    def _fit(self, x: Any, y: np.ndarray | None, weights: Any) -> Any:
        return self._train(dimred.vae, x, y, "supervised")

    def score(self, X: Any, y: Any = None) -> float:
        """The mean ELBO of the rows `X`, in nats, from a fixed draw."""
        rows = self._rows(X)
        return float(np.mean(np.asarray(self.result_.elbo(jax.random.key(0), rows), np.float64)))


class Encoder(_Validated):
    """`dimred.nn.train_encoder`, fitted to `y`. The other parameters are its keywords, and those of `Autoencoder`.

    Args:
        terms: By default the loss of a linear head that predicts `y` from the codes.
    """

    _: KW_ONLY
    terms: Any = None

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """Whole floats may be classes or a real target, but two distinct ones are classes."""
        return y.astype(int) if y.dtype.kind == "f" and y.ndim == 1 and type_of_target(y) == "binary" else y

    def _fit(self, x: Any, y: np.ndarray, weights: Any) -> Any:
        terms = {"supervised": (1.0, dimred.nn.Supervised())} if self.terms is None else self.terms
        return self._train(dimred.nn.train_encoder, x, y, "terms", terms=terms)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


class ParametricTSNE(_Trained):
    """`dimred.nn.parametric_tsne`. The parameters are its keywords; `metric` is as for `TSNE`.

    Attributes:
        embedding_: The codes of the fitted rows.
        kl_divergence_: Their cost.
        n_iter_: The epochs that ran.
    """

    _: KW_ONLY
    perplexity: Any = DEFAULT_PERPLEXITY
    n_neighbors: int | None = None
    metric: Any = "euclidean"
    dof: float = 1.0
    early_exaggeration: float = 4.0
    batch_size: int = 256

    _published: ClassVar = {"embedding": "embedding", "kl_divergence": "kl", "n_iter": "n_epochs"}

    def _fit(self, x: Any, y: None, weights: Any) -> Any:
        options = self._options("metric", "random_state")
        return dimred.nn.parametric_tsne(key_of(self.random_state), x, metric=metric_of(self.metric), **options)
