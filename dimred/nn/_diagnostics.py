"""One report on a trained model, which flags memorisation, collapse and label leakage."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Faults,
    Result,
    add_up,
    as_key,
    checked,
    inherited,
    is_concrete,
    non_finite,
    safe_divide,
    safe_sqrt,
)
from dimred.nn._dense import flatten
from dimred.nn._evidence import Evidence
from dimred.nn._losses import latent_kl
from dimred.nn._network import Network
from dimred.nn._objective import Objective
from dimred.nn._regularizers import jacobians
from dimred.nn._samples import Rows
from dimred.pairwise import knn
from dimred.projection._pca import pca
from dimred.stats import moments

_VISIBLE = 0.05  # of the data's variance: a smaller difference between two errors flags nothing
_OVERFIT = 2.0  # the held-out error over the training error
_SILENT = 1e-3  # of the largest eigenvalue of the codes
_LEAST_VARIANCE = 1e-8  # of a code, from standardised data
_LEAST_KL = 0.01  # nats
_LEAKED = 0.15  # in accuracy or R², beyond two standard errors
_VOTERS = 5
_NUDGE = 0.01  # of the data's deviation, in each coordinate

_FINDINGS = {
    "memorization": "Memorisation: held-out rows are reconstructed far worse than training rows. Use a narrower model, "
    "noise, weight decay or `validation`.",
    "collapse": "Collapse: some codes carry nothing, at a cost to the fit. Lower the penalties' weights or β.",
    "label_leakage": "Label leakage: the codes separate the training labels far better than held-out ones. Lower the "
    "supervised weight.",
}


class Diagnosis(Result):
    """What `fit.diagnose` found. A field that does not apply to the fit is `None`.

    Attributes:
        memorization: Whether the held-out error is over twice the training error, and 0.05 above it.
        collapse: Whether the rank is below d, and the training error 0.05 above that of PCA with d components.
        label_leakage: Whether `held_out_label_score` is clearly more than 0.15 below `label_score`.
        loss: The fit's own loss on the training rows, without noise or penalties; for a VAE, −ELBO.
        held_out_loss: The same on the held-out rows.
        error: The squared reconstruction error of the training rows, as a share of their variance.
        held_out_error: That of the held-out rows, in the same unit.
        spectrum: The eigenvalues of the covariance of the training codes, largest first.
        rank: How many are above 1e-3 of the largest; for a VAE, how many latents have a KL above 0.01.
        jacobian_norms: ‖∂f/∂x‖_F at each held-out row, in the data's units.
        stability: ‖r(x + δ) − r(x)‖/‖δ‖ at each held-out row, for a small random δ.
        kl_per_latent: The mean KL of each latent of a VAE, on the training rows.
        label_score: How well the 5 nearest other training codes predict a training label: accuracy, or R².
        held_out_label_score: How well they predict a held-out one.
    """

    memorization: Array
    collapse: Array
    label_leakage: Array
    loss: Array | None
    held_out_loss: Array | None
    error: Array | None
    held_out_error: Array | None
    spectrum: Array
    rank: Array
    jacobian_norms: Array
    stability: Array | None
    kl_per_latent: Array | None
    label_score: Array | None
    held_out_label_score: Array | None

    @property
    def gap(self) -> Array | None:
        """The generalisation gap, `held_out_loss − loss`."""
        return None if self.held_out_loss is None or self.loss is None else self.held_out_loss - self.loss

    @property
    def findings(self) -> list[str]:
        """A sentence with a remedy for each failure that was flagged. The report must be concrete."""
        self._require_single("findings")
        return [text for name, text in _FINDINGS.items() if getattr(self, name)]


def diagnose(network: Network, objective: Objective, x: Any, validation: Any, y: Any, key: Any) -> Diagnosis:
    """Convert the arguments of `fit.diagnose`."""
    schema = network.model.schema
    if not schema.has_labels:
        schema = schema.with_labels(y, len(x), None)
    seen, unseen = schema.rows("x", x, y), schema.held_out(validation)
    if (seen.y is None) != (unseen.y is None):
        raise ValueError("To look for label leakage give both `y` and `validation=(rows, labels)`; otherwise neither.")
    if len(seen.x) < 2:
        raise ValueError("`x` must have at least two rows.")
    labeled = None if seen.y is None else (_labeled(seen), _labeled(unseen))
    if labeled is not None and (len(labeled[0]) < 2 or not len(labeled[1])):
        raise ValueError("Label leakage needs two labelled rows in `x`, and one in `validation`.")
    plain = objective.replace(penalties={}, noise=None)
    return _diagnose(network, plain, seen, unseen, labeled, as_key(key))


def _labeled(rows: Rows) -> Any:
    return np.flatnonzero(np.asarray(rows.labeled)) if is_concrete(rows.labeled) else np.arange(len(rows.x))


@checked()
def _diagnose(
    network: Network, objective: Objective, seen: Rows, unseen: Rows, labeled: Any, key: Array
) -> tuple[Diagnosis, Faults]:
    model, d = network.model, network.model.n_components
    ours, theirs = (_measure(network, objective, key, rows.x) for rows in (seen, unseen))
    spectrum = jnp.maximum(jnp.linalg.eigvalsh(moments(ours["codes"]).covariance)[::-1], 0)
    kl = ours["kl"].mean(0) if "kl" in ours else None
    active = spectrum > jnp.maximum(_SILENT * spectrum[0], _LEAST_VARIANCE) if kl is None else kl > _LEAST_KL
    memorization, collapse, leakage = jnp.bool_(False), active.sum() < d, jnp.bool_(False)

    nothing: tuple[Any, Any] = None, None
    losses = errors = scores = nothing
    if model.decoder is not None:
        linear = pca(flatten(seen.x), min(d, len(seen.x), math.prod(model.schema.shape)))
        losses = ours["loss"].mean(), theirs["loss"].mean()
        shares = safe_divide(jnp.stack([ours["error"].mean(), theirs["error"].mean()]), linear.total_variance)
        errors = shares[0], shares[1]
        memorization = errors[1] > jnp.maximum(_OVERFIT * errors[0], errors[0] + _VISIBLE)
        collapse &= errors[0] > 1 - linear.explained_variance_ratio.sum() + _VISIBLE
    if labeled is not None:
        known, asked = (Rows(side["codes"], rows.y) for side, rows in ((ours, seen), (theirs, unseen)))
        known, asked = known.take(labeled[0]), asked.take(labeled[1])
        hits = _hits(known, None), _hits(known, asked)
        scores = hits[0].mean(), hits[1].mean()
        leakage = scores[0] - scores[1] > _LEAKED + 2 * safe_sqrt(add_up(each.var() / len(each) for each in hits))

    norms, stability = _sensitivities(network, key, unseen.x)
    report = Diagnosis(
        memorization, collapse, leakage, *losses, *errors, spectrum, active.sum(), norms, stability, kl, *scores
    )
    return report, [*non_finite(x=seen.x, validation=unseen.x), *inherited("fit", network)]


def _measure(network: Network, objective: Objective, key: Array, x: Array) -> dict[str, Array]:
    """For each row its codes, and where they apply its loss, its squared error and the KL of its latents."""

    def block(rows: tuple[Array, Array]) -> dict[str, Array]:
        x, numbers = rows
        codes, extra = network.posterior(x)
        found = {"codes": codes} | ({"kl": latent_kl(codes, extra)} if isinstance(objective, Evidence) else {})
        if network.model.decoder is None:
            return found
        draws = objective.draw(jax.random.fold_in(key, numbers[0]), len(x), False)
        done = objective.forward(network.variables, x, objective.inputs(x), draws)
        return found | {"loss": add_up(done.terms.values()), "error": flatten((network.reconstruct(x) - x) ** 2).sum(1)}

    return network.in_blocks(block, (x, jnp.arange(len(x))))


def _sensitivities(network: Network, key: Array, x: Array) -> tuple[Array, Array | None]:
    def norms(rows: Array) -> Array:
        return safe_sqrt((flatten(rows) ** 2).sum(1))

    def block(rows: tuple[Array, Array]) -> tuple[Array, Array | None]:
        x, nudges = rows
        slopes = norms(jacobians(network.encode, x))
        if network.model.decoder is None:
            return slopes, None
        return slopes, norms(network.reconstruct(x + nudges) - network.reconstruct(x)) / norms(nudges)

    nudges = _NUDGE * safe_sqrt(x.var(0).mean()) * jax.random.normal(key, x.shape, x.dtype)
    return network.in_blocks(block, (x, nudges), network.model.n_components)


def _hits(known: Rows, asked: Rows | None) -> Array:
    """How well each row's nearest known codes predict its label: 1 or 0 for a class, its share of R² for a target."""
    labels: Any = known.y
    truth: Any = labels if asked is None else asked.y
    found = knn(known.x, min(_VOTERS, len(labels) - 1), queries=None if asked is None else asked.x)
    voters = labels[found.indices]
    if labels.ndim == 2:
        return 1 - safe_divide((voters.mean(1) - truth) ** 2, labels.var(0)[None]).mean(1)
    winners = (voters[:, :, None] == voters[:, None]).sum(2).argmax(1, keepdims=True)
    return (jnp.take_along_axis(voters, winners, 1)[:, 0] == truth).astype(known.x.dtype)
