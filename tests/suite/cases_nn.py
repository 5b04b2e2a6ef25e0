"""The cases of `nn`. Its modules follow JAX's default precision of products, so the fits are run under the highest."""

import jax
import jax.numpy as jnp

import dimred
from dimred import nn
from tests.suite.case import ROWS, Case, product

KEY = jax.random.key(0)
QUICK = {"hidden": (), "epochs": 1, "learning_rate": 0.01}
TERMS = {"sparse": (1.0, nn.L1Sparsity())}


def fit_case(name, output, power=0):
    def call(x):
        with jax.default_matmul_precision("highest"):
            return output(x)

    return Case(name, call, power=power)


def centered_map(x):
    """The cost ignores a translation, so rounding alone moves the last bias."""
    z = nn.parametric_tsne(KEY, x, perplexity=5.0, **QUICK).embedding
    return z - z.mean(0, keepdims=True)


def covariance(x):
    return product(x.T, x) / len(x)


def denoised(x, y=None, weights=None):
    return nn.exact_denoiser(x, ROWS[:5] + 1, 2.0, weights=weights)


CASES = [
    # In one batch of all the centred rows the biases' gradient is only rounding, which Adam would magnify.
    fit_case("autoencoder", lambda x: dimred.autoencoder(KEY, x, 2, batch_size=16, **QUICK).transform(x)),
    fit_case("vae", lambda x: dimred.vae(KEY, x, 4, **QUICK).transform(x)),
    fit_case("nn.train_encoder", lambda x: nn.train_encoder(KEY, x, 2, TERMS, **QUICK).transform(x)),
    fit_case("nn.parametric_tsne", centered_map),
    Case("nn.reconstruction_loss", lambda x: nn.reconstruction_loss(x, ROWS[::-1], "huber"), raw=False),
    Case("nn.prior_kl", lambda x: nn.prior_kl(x, x / 4), "mean", raw=False),
    Case("nn.reparameterize", lambda x: nn.reparameterize(KEY, x, x / 4), "mean", raw=False),
    Case("nn.best_decoder", lambda x: nn.best_decoder(ROWS[:2], covariance(x)), "covariance", raw=False),
    Case("nn.linear_risk", lambda x: nn.linear_risk(ROWS[:2], ROWS[2:4].T, covariance(x)), "covariance", raw=False),
    Case("nn.exact_denoiser", denoised, order=(), weighted=denoised),
    Case("nn.denoising_score", lambda x: nn.denoising_score(x, jnp.sin(x), 0.5), "noisy", raw=False),
]
