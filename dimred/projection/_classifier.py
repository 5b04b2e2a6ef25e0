"""What every fit to classes can do."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dimred._core import (
    Classes,
    Faults,
    Result,
    as_known_labels,
    as_weights,
    block_size,
    checked,
    inherited,
    is_concrete,
    look_up,
    map_blocks,
    map_shards,
    map_windows,
    non_finite,
    on_host,
    or_ones,
    static,
    weight_faults,
)
from dimred.pairwise._distances import direct_sq_distances


class Classifier(Result):
    """A fit that gives each row the class of the highest score. A class without weight is never given.

    Attributes:
        classes: The sorted labels, or `None` after a fit to real targets, which cannot classify.
    """

    classes: Classes | None = static(kw_only=True)

    def class_scores(self, x: Any) -> Array:
        """The n×J scores of the rows `x`, in the order of `classes`."""
        self._require_single("class_scores")
        if self.classes is None:
            raise ValueError("This fit has no classes to predict, because its `y` was a real target.")
        names = getattr(self, "feature_names", None)
        return map_windows(lambda rows: _class_scores(self, self._new_rows(rows)), "x", x, names)

    def predict_index(self, x: Any) -> Array:
        """Each row's place in `classes`. It can always be traced; invalid input then gives −1."""
        return _best(self.class_scores(x))

    def predict(self, x: Any) -> Any:
        """Each row's label, as the labels were given. Strings cannot be traced; `predict_index` can."""
        index = self.predict_index(x)
        if is_concrete(index):
            return np.asarray(self.classes)[on_host(index)]
        return look_up(jnp.asarray(self._numeric_classes()), index)

    def score(self, x: Any, y: Any, weights: Any = None) -> Array:
        """The weighted share of the rows `x` that get their label `y`. A label that the fit never saw is a miss."""
        scores = self.class_scores(x)
        if is_concrete(y):
            codes = as_known_labels("y", y, len(scores), self.classes or ())
        elif jnp.shape(y) == scores.shape[:1]:
            matches = y[:, None] == self._numeric_classes()[None]
            codes = jnp.where(matches.any(1), matches.argmax(1), -1)
        else:
            raise ValueError(f"`y` must have one label a row, shape {scores.shape[:1]}, but has shape {jnp.shape(y)}.")
        return _accuracy(scores, codes, as_weights(weights, scores))

    def _numeric_classes(self) -> np.ndarray:
        classes = np.asarray(self.classes)
        if classes.dtype.kind not in "biuf":
            raise ValueError("These classes are not numbers, so labels cannot be traced. Use `predict_index`.")
        return classes

    def _new_rows(self, x: Any) -> Array:
        raise NotImplementedError

    def _scores(self, x: Array) -> Array:
        raise NotImplementedError


class Probabilistic(Classifier):
    """A classifier whose scores are log posteriors, up to a constant in each row."""

    def predict_log_proba(self, x: Any) -> Array:
        """The n×J log posteriors. That of a class without weight is hugely negative but finite, so 0 times it is 0."""
        return _log_softmax(self.class_scores(x))


def possible(scores: Float[Array, "n classes"], shares: Float[Array, " classes"]) -> Array:
    """The scores, with those of the classes that have no share ruled out."""
    return jnp.where(shares[None] == 0, jnp.finfo(scores.dtype).min / 4, scores)


def nearest_mean_scores(codes: Float[Array, "n d"], centers: Float[Array, "classes d"], counts: Array) -> Array:
    """−½ the squared distance from each code to each class's mean code."""
    return possible(-0.5 * direct_sq_distances(codes, centers), counts)


@checked(per_row=True)
def _class_scores(fit: Classifier, x: Array) -> tuple[Array, Faults]:
    size = max(256, block_size(x.shape[1] + len(fit.classes or ())))
    scores = map_shards(lambda x, fit: map_blocks(fit._scores, x, size), x, fit)
    return scores, [*inherited("fit", fit), *non_finite(x=x)]


@jax.jit
def _best(scores: Array) -> Array:
    return jnp.where(jnp.isnan(scores[:, 0]), -1, scores.argmax(1)).astype(jnp.int32)


_log_softmax = jax.jit(jax.nn.log_softmax)


@checked()
def _accuracy(scores: Array, codes: Array, weights: Array | None) -> tuple[Array, Faults]:
    counts = or_ones(weights, scores)
    hits = jnp.where(jnp.isnan(scores[:, 0]), jnp.nan, (scores.argmax(1) == codes).astype(scores.dtype))
    return (counts * hits).sum() / counts.sum(), weight_faults(weights)
