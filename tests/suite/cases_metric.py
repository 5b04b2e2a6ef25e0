"""The cases of metric learning and sufficient dimension reduction."""

import jax.numpy as jnp
import numpy as np

import dimred
from dimred import losses
from dimred._core import as_data
from tests.suite.case import LABELS, ROWS, Case

TARGETS = (np.arange(len(ROWS))[:, None] + np.array([[3, 6]])) % len(ROWS)


def fit_case(name, variant="", power=0, frequencies=True, **options):
    def weighted(x, y, weights, new=ROWS):
        fit = getattr(dimred, name)(x, y, 2, n_classes=3, weights=weights, **options)
        return fit.transform(new)

    def call(x):
        return weighted(x, LABELS, None, x)

    return Case(f"{name}/{variant}", call, power=power, weighted=weighted if frequencies else None)


def loss_case(name, variant="", power=None, frequencies=True, **options):
    def weighted(z, y=LABELS, weights=None):
        return getattr(losses, name)(z, y, n_classes=3, weights=weights, **options)

    return Case(f"losses.{name}/{variant}", weighted, "z", power=power, weighted=weighted if frequencies else None)


def lmnn_loss(z, y, weights):
    targets = losses.target_neighbors(z, y, n_classes=3, weights=weights)
    return losses.lmnn(z, y, targets, n_classes=3, weights=weights)


def target_neighbors(x):
    found = losses.target_neighbors(x, LABELS, 2)
    return jnp.where(found.ok, found.indices, jnp.nan).astype(as_data("x", x).dtype)


CASES = [
    fit_case("nca", ridge=0.02, tolerance=0.0),
    fit_case("lmnn", smoothing=1.0, tolerance=0.0),
    fit_case("kdr", power=1, ridge=0.01, tolerance=0.0),
    fit_case("gkdr", power=1, ridge=0.01),
    fit_case("gkdr", "landmarks", power=1, frequencies=False, ridge=0.01, n_landmarks=12),
    loss_case("nca"),
    loss_case("kdr", power=0),
    loss_case("kdr", "landmarks", power=0, frequencies=False, n_landmarks=12, criterion="hilbert_schmidt"),
    Case("losses.lmnn", lambda z: losses.lmnn(z, LABELS, TARGETS, smoothing=0.5), "z", weighted=lmnn_loss),
    Case("losses.nca_probabilities", losses.nca_probabilities, "z", order=(0, 1)),
    Case("losses.target_neighbors", target_neighbors, power=0, derivative="zero"),
]
