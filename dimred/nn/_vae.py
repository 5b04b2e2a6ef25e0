"""Variational autoencoders."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Faults, as_array, as_count, as_key, as_option, checked, inherited, non_finite, one_of
from dimred.nn._autoencoder import penalties_for
from dimred.nn._convolutional import UNetEncoder
from dimred.nn._data import as_data_source
from dimred.nn._denoising import as_noise
from dimred.nn._dense import GaussianEncoder, Mirrored
from dimred.nn._evidence import Evidence, surprisal
from dimred.nn._fitting import begin
from dimred.nn._linear import Orthogonal
from dimred.nn._losses import bernoulli_fault, latent_kl, outside_unit_interval, posterior_codes
from dimred.nn._model import Model, as_modules
from dimred.nn._network import Network
from dimred.nn._results import Autoencoder


class VAE(Autoencoder):
    """A trained VAE. Densities are in nats, for the data in its own units, and always with β = 1."""

    @property
    def sigma(self) -> Array | None:
        """The deviation of a Gaussian decoder, in the data's units; `None` for a Bernoulli one."""
        objective: Any = self.trainer.objective
        return objective.sigma(self.params)

    def posterior(self, x: Any) -> tuple[Array, Array]:
        """The mean and the log variance of q(z|x), each n×d."""
        return self._network("posterior").on_samples(Network.posterior, x)

    def elbo(self, key: Array, x: Any, n_samples: int = 1) -> Array:
        """E_q log p(x|z) − KL(q‖prior) for each row, from `n_samples` draws of its codes."""
        expected, kl = self.elbo_terms(key, x, n_samples)
        return expected - kl

    def elbo_terms(self, key: Array, x: Any, n_samples: int = 1) -> tuple[Array, Array]:
        """E_q log p(x|z) and KL(q‖prior) for each row."""
        return self._bounds("elbo", key, x, n_samples)[:2]

    def log_likelihood(self, key: Array, x: Any, n_samples: int = 100) -> Array:
        """log mean_s p(x, z_s)/q(z_s|x) for each row. More draws take its mean from the ELBO to log p(x)."""
        return self._bounds("log_likelihood", key, x, n_samples)[2]

    def sample(self, key: Array, n: int, *, mean: bool = True) -> Array:
        """Decode n draws from the prior: to the decoder's mean, or with `mean=False` to draws from p(x|z)."""
        self._require_single("sample")
        first, second = jax.random.split(as_key(key))
        dtype = self.model.schema.dtype
        means = self.inverse_transform(jax.random.normal(first, (as_count("n", n), self.model.n_components), dtype))
        if mean:
            return means
        if self.sigma is None:
            return jax.random.bernoulli(second, means) + 0 * means
        return means + self.sigma * jax.random.normal(second, means.shape, dtype)

    def interpolate(self, start: Any, end: Any, n: int = 10) -> Array:
        """Decode n even steps along the line from the code of one sample to that of another."""
        ends = self._one_code("start", start), self._one_code("end", end)
        return self.inverse_transform(jnp.linspace(*ends, as_count("n", n, least=2)))

    def _one_code(self, name: str, sample: Any) -> Array:
        schema = self.model.schema
        if hasattr(sample, "to_frame"):  # a row of a frame, whose entries are matched by name
            sample = sample.to_frame().T
        elif not hasattr(sample, "columns") and (array := as_array(name, sample, schema.dtype)).shape == schema.shape:
            sample = array[None]
        if len(rows := schema.samples(name, sample)) != 1:
            raise ValueError(f"`{name}` must be one sample, but holds {len(rows)}.")
        return self._network("interpolate").on_rows(Network.encode, name, rows)[0]

    def _bounds(self, method: str, key: Array, x: Any, n_samples: int) -> tuple[Array, Array, Array]:
        network, x = self._network(method), self.model.schema.samples("x", x)
        return _bounds(network, as_key(key), x, self.sigma, as_count("n_samples", n_samples))


def vae(
    key: Array,
    x: Any,
    n_components: int,
    *,
    y: Any = None,
    encoder: Any = None,
    decoder: Any = None,
    hidden: Any = None,
    likelihood: str = "gaussian",
    sigma: Any = None,
    beta: Any = 1.0,
    warmup: Any = 0.0,
    noise: Any = None,
    penalties: Any = None,
    optimizer: Any = None,
    learning_rate: Any = None,
    epochs: int | None = None,
    batch_size: int = 128,
    validation: Any = None,
    patience: int | None = 10,
    standardize: bool = True,
    n_classes: int | None = None,
) -> VAE:
    """Train q(z|x) = N(m, diag v) and p(x|z) to maximise the mean of E_q log p(x|z) − β·KL(q‖N(0, I)).

    With β = 1 that is the ELBO, and the history's `"loss"` is its negative. The method is that of Kingma and Welling
    (2014). The arguments not listed here are those of `autoencoder`.

    Args:
        encoder: A Linen module that returns `(mean, log_variance)`, or a built-in encoder, which is then wrapped in
            an `nn.GaussianEncoder`.
        likelihood: `"gaussian"`, or `"bernoulli"` for data in [0, 1], where the decoder gives logits.
        sigma: The deviation of the Gaussian decoder, in the data's units. By default it is learned, starting from that
            of probabilistic PCA.
        beta: β.
        warmup: The epochs over which the weight of the KL rises from 0 to β. No early stop happens within them.

    >>> x = jax.random.uniform(jax.random.key(1), (64, 5))
    >>> vae(jax.random.key(0), x, 2, hidden=(), likelihood="bernoulli", epochs=2).sample(jax.random.key(2), 3).shape
    (3, 5)
    """
    n_components = as_count("n_components", n_components)
    logits = one_of("likelihood", likelihood, "gaussian", "bernoulli") == "bernoulli"
    if logits and sigma is not None:
        raise ValueError('`sigma` belongs to `likelihood="gaussian"` only.')
    if isinstance(encoder, UNetEncoder | Orthogonal):
        raise ValueError("The `encoder` of a VAE can have neither skips nor a gauge: its prior sets the codes' scale.")
    data = as_data_source(x, y, n_classes, flat=encoder is None)
    schema, dtype = data.schema, data.schema.dtype
    encoder, decoder = as_modules(encoder, decoder, hidden, n_components, schema.shape)
    if isinstance(encoder, Mirrored) and not isinstance(encoder, GaussianEncoder):
        encoder = GaussianEncoder(encoder)
    objective = Evidence(
        Model(encoder, decoder, schema, n_components, logits),
        penalties_for(schema, penalties),
        as_noise(noise, dtype),
        None if sigma is None else as_option("sigma", sigma, dtype),
        likelihood,
        as_option("beta", beta, dtype),
        as_option("warmup", warmup, dtype),
    )
    fit, held_out, epochs = begin(
        VAE, key, data, objective, optimizer, learning_rate, epochs, batch_size, validation, patience, standardize
    )
    return fit._advanced(data, held_out, epochs)


@checked("n_samples")
def _bounds(network: Network, key: Array, x: Array, sigma: Any, n_samples: int) -> tuple[Any, Faults]:
    model = network.model

    def block(rows: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        x, numbers = rows
        mean, log_variance = network.posterior(x)

        def draw(key: Array) -> tuple[Array, Array]:
            noise = jax.random.normal(key, mean.shape, mean.dtype)
            codes = posterior_codes(mean, log_variance, noise)
            fit = -surprisal(model, x, model.decode(network.variables, codes)[0], sigma)
            return fit, fit + (noise**2 + log_variance - codes**2).sum(1) / 2

        fits, ratios = lax.map(draw, jax.random.split(jax.random.fold_in(key, numbers[0]), n_samples))
        return fits.mean(0), latent_kl(mean, log_variance).sum(1), jax.nn.logsumexp(ratios, 0, 1 / n_samples)

    faults = [*non_finite(x=x), *inherited("fit", network)]
    if model.logits:
        faults.append(bernoulli_fault("x", outside_unit_interval(x)))
    return network.in_blocks(block, (x, jnp.arange(len(x)))), faults
