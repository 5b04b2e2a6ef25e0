"""The class priors of the Gaussian classifiers."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, as_array, safe_divide, weight_faults
from dimred.projection._classifier import possible
from dimred.stats import Moments


def as_priors(priors: Any, moments: Moments) -> Array | None:
    """Convert priors: one for each class in order, or a mapping from the labels."""
    if priors is None:
        return None
    classes = moments.classes or ()
    if hasattr(priors, "keys"):
        if missing := [label for label in classes if label not in priors]:
            raise ValueError(f"`priors` lacks the classes {missing}.")
        priors = [priors[label] for label in classes]
    array = as_array("priors", priors, moments.counts.dtype)
    if array.shape != (len(classes),):
        raise ValueError(
            f"`priors` must have one entry for each of the {len(classes)} classes, not shape {array.shape}."
        )
    return array


def normalized_priors(priors: Array | None, moments: Moments) -> tuple[Array, Faults]:
    """Priors that sum to 1 over the classes that have weight; by default their shares of it."""
    if priors is None:
        return moments.shares, []
    present = jnp.where(moments.counts > 0, priors, 0)
    return safe_divide(present, present.sum()), [*weight_faults(priors, "priors"), *weight_faults(present, "priors")]


def with_priors(log_likelihoods: Array, priors: Array) -> Array:
    """Add the log priors, ruling out the classes whose prior is 0."""
    return possible(log_likelihoods + jnp.log(jnp.where(priors == 0, 1, priors))[None], priors)
