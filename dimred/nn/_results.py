"""What a trained encoder and a trained autoencoder can do."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Classes,
    Faults,
    Names,
    Status,
    as_count,
    as_new_rows,
    checked,
    is_concrete,
)
from dimred.nn._data import like
from dimred.nn._denoising import GaussianNoise, denoising_score
from dimred.nn._diagnostics import Diagnosis, diagnose
from dimred.nn._fitting import Training, survey, survey_faults
from dimred.nn._network import Network
from dimred.nn._supervised import Supervised


class TrainedEncoder(Training):
    """A trained encoder z = f(x)."""

    @property
    def feature_names(self) -> Names:
        """The columns of the frame that was fitted, or `None`."""
        return self.model.schema.feature_names

    @property
    def classes(self) -> Classes | None:
        """The sorted classes of `y`, or `None`."""
        return self.model.schema.classes

    def transform(self, x: Any) -> Array:
        """The n×d codes of the samples `x`; for a VAE, the means of the posteriors."""
        return self._network("transform").on_samples(Network.encode, x)

    def predict_head(self, x: Any) -> Array:
        """What the head of the `Supervised` penalty gives: n×J log probabilities, or targets in their own units."""
        terms = {name: term for name, (_, term) in self.trainer.objective.penalties.items()}
        heads = [name for name, term in terms.items() if isinstance(term, Supervised)]
        if len(heads) != 1:
            raise ValueError(f"A prediction needs one `Supervised` penalty, but this fit has {len(heads)}.")
        network = self._network("predict_head")
        return network.on_samples(_predict, x, terms[heads[0]], self.params["penalties"][heads[0]])

    def predict_index(self, x: Any) -> Array:
        """The place in `classes` of each row's likeliest class. Unlike `predict`, it always traces."""
        if self.classes is None:
            raise ValueError("This fit has no classes. `predict` gives real targets.")
        return self.predict_head(x).argmax(1)

    def predict(self, x: Any) -> Any:
        """The head's likeliest classes as they were given, or its real targets."""
        if self.classes is None:
            return self.predict_head(x)
        indices = self.predict_index(x)
        return (
            np.asarray(self.classes)[np.asarray(indices)] if is_concrete(indices) else jnp.array(self.classes)[indices]
        )

    def resume(self, x: Any, epochs: int, *, y: Any = None, validation: Any = None) -> Self:
        """Train for more epochs from `params`, with the same units and the optimiser's state, and extend the history.

        On the same data and without `validation`, the result is that of one unbroken training.
        """
        self._require_single("resume")
        data, epochs = like(self.model.schema, x, y), as_count("epochs", epochs, least=0)
        held_out, surveys = survey(self.trainer.objective, data, validation)
        trainer = self.trainer.replace(batch_size=min(self.trainer.batch_size, data.n_rows))
        return _check(self.replace(trainer=trainer), surveys)._advanced(data, held_out, epochs)

    def diagnose(self, x: Any, validation: Any, *, y: Any = None, key: Array | None = None) -> Diagnosis:
        """Compare the fit on its training samples `x` with held-out ones, and flag the usual failures.

        Args:
            x: The training samples, or a few thousand of them.
            validation: Held-out samples, or `(samples, labels)`.
            y: The labels of `x`. Label leakage is looked for only if both sets have labels.
            key: For the draws; a fixed one by default.
        """
        return diagnose(self._network("diagnose"), self.trainer.objective, x, validation, y, key)

    def _network(self, method: str) -> Network:
        self._require_single(method)
        return Network(self.model, self._variables, status=self.status)


class Autoencoder(TrainedEncoder):
    """A trained encoder z = f(x) with its decoder r = g(z). Samples go in and come out in the data's own units."""

    def inverse_transform(self, z: Any) -> Array:
        """The samples that the n×d codes stand for; under the Bernoulli loss, their probabilities."""
        network, model = self._network("inverse_transform"), self.model
        if model.skips:
            raise ValueError("Skips bypass this encoder's codes, so codes alone cannot be decoded. Use `reconstruct`.")
        return network.on_rows(Network.decode, "z", as_new_rows("z", z, model.n_components, model.schema.dtype))

    def reconstruct(self, x: Any) -> Array:
        """g(f(x)), which for a fit with `noise` is the denoised `x`."""
        return self._network("reconstruct").on_samples(Network.reconstruct, x)

    def denoising_score(self, x: Any) -> Array:
        """(r(x) − x)/σ², which estimates ∇log p_σ(x) after a fit with Gaussian noise and the squared loss."""
        objective = self.trainer.objective
        if not isinstance(objective.noise, GaussianNoise) or objective.loss not in ("squared", "bernoulli"):
            raise ValueError("The score needs an autoencoder with Gaussian `noise` and the squared or Bernoulli loss.")
        x = self.model.schema.samples("x", x)
        return denoising_score(x, self.reconstruct(x), objective.noise.sigma)


def _predict(network: Network, x: Array, term: Supervised, own: Any) -> Array:
    model, codes = network.model, network.encode(x)
    if model.schema.classes is not None:
        return jax.nn.log_softmax(term.outputs(own, codes, len(model.schema.classes)))
    outputs = term.outputs(own, codes, len(model.target_mean))
    return (model.target_mean[None] + model.target_scale[None] * outputs).reshape(-1, *model.schema.target_shape or ())


@checked()
def _check(fit: Any, surveys: Any) -> tuple[Any, Faults]:
    return fit.replace(status=fit.status & ~int(Status.NOT_CONVERGED)), survey_faults(surveys)
