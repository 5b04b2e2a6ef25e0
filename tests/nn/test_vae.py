import flax.linen as linen
import jax
import numpy as np
import optax
import pytest
from scipy import stats
from sklearn.datasets import load_iris

import dimred
from dimred import nn
from tests.nn.common import KEY, digits, error
from tests.oracles import normal

IRIS = load_iris().data
LINEAR = {"hidden": (), "optimizer": optax.adam(optax.cosine_decay_schedule(0.03, 6000)), "batch_size": 150}


@pytest.fixture(scope="module")
def early():
    return dimred.vae(KEY, IRIS, 2, epochs=300, **LINEAR)


@pytest.fixture(scope="module")
def converged(early):
    return early.resume(IRIS, 5700)


def closed_form(fit):
    """log p(x) and KL(q‖p(z|x)) of each row, for a linear decoder."""
    outputs, sigma = np.asarray(fit.inverse_transform(np.eye(3, 2, -1)), np.float64), float(fit.sigma)
    mu, w = outputs[0], (outputs[1:] - outputs[0]).T
    precision = np.eye(2) + w.T @ w / sigma**2
    mean, log_variance = (np.asarray(part, np.float64) for part in fit.posterior(IRIS))
    offsets = mean - (IRIS - mu) @ w @ np.linalg.inv(precision) / sigma**2
    traces = np.exp(log_variance) @ np.diag(precision) + (offsets @ precision * offsets).sum(1)
    gaps = (traces - 2 - log_variance.sum(1) - np.linalg.slogdet(precision)[1]) / 2
    return stats.multivariate_normal.logpdf(IRIS, mu, w @ w.T + sigma**2 * np.eye(4)), gaps


def test_sigma_starts_from_that_of_probabilistic_pca():
    assert float(dimred.vae(KEY, IRIS, 2, epochs=0, **LINEAR).sigma) ** 2 == pytest.approx(0.0506821, rel=1e-3)


def test_the_linear_vae_reaches_the_likelihood_of_probabilistic_pca(converged):
    likelihoods, gaps = closed_form(converged)
    assert (likelihoods - gaps).mean() == pytest.approx(-2.699752, abs=2e-3)
    assert gaps.mean() < 2e-3
    assert float(converged.sigma) ** 2 == pytest.approx(0.0506821, rel=0.02)
    assert float(converged.history["loss"][-500:].mean()) == pytest.approx(2.699752, abs=0.02)


def test_the_elbo_falls_short_by_the_gap_which_importance_weights_close(early):
    likelihoods, gaps = closed_form(early)
    assert gaps.mean() > 0.05
    np.testing.assert_allclose(early.elbo(KEY, IRIS, 4000), likelihoods - gaps, atol=0.15)
    assert float(early.log_likelihood(KEY, IRIS, 4000).mean()) == pytest.approx(likelihoods.mean(), abs=0.01)
    one = jax.vmap(lambda key: early.log_likelihood(key, IRIS, 1))(jax.random.split(KEY, 200))
    assert float(one.mean()) == pytest.approx((likelihoods - gaps).mean(), abs=0.02)
    np.testing.assert_allclose(
        early.elbo_terms(KEY, IRIS, 4000)[1], nn.prior_kl(*early.posterior(IRIS)).sum(1), rtol=1e-5
    )


def test_samples_follow_the_model(converged):
    values, vectors = np.linalg.eigh(np.cov(IRIS.T, bias=True))
    values[:2] = values[:2].mean()
    for mean, spectrum in ((False, values), (True, values - values[0])):
        samples = np.asarray(converged.sample(KEY, 50_000, mean=mean))
        np.testing.assert_allclose(samples.mean(0), IRIS.mean(0), atol=0.03)
        np.testing.assert_allclose((samples @ vectors).var(0), spectrum, rtol=0.06, atol=1e-3)


def test_an_interpolation_joins_two_reconstructions(converged, full_precision):
    expected = np.linspace(*np.asarray(converged.reconstruct(IRIS))[[0, 140]], 5)
    np.testing.assert_allclose(converged.interpolate(IRIS[0], IRIS[140:141], 5), expected, atol=1e-4)


def test_beta_and_its_warm_up():
    def fit(beta):
        return dimred.vae(KEY, IRIS, 2, sigma=0.3, beta=beta, warmup=100, epochs=400, **LINEAR)

    mild, harsh = fit(1.0), fit(300.0)
    history = harsh.history
    weights = (history["loss"] - history["reconstruction"]) / history["kl"]
    np.testing.assert_allclose(weights, 300 * np.minimum(np.arange(400) / 100, 1), rtol=1e-2)
    assert float(mild.sigma) == pytest.approx(0.3)

    healthy, collapsed = (each.diagnose(IRIS[::2], IRIS[1::2]) for each in (mild, harsh))
    assert healthy.findings == []
    assert healthy.kl_per_latent.max() > 1
    assert collapsed.collapse
    assert collapsed.kl_per_latent.max() < 0.01


def test_the_density_changes_with_the_units_by_the_jacobian_alone():
    x = normal(64, 20)
    plain, raw = (dimred.vae(KEY, factor * x, 3, hidden=(8,), epochs=5) for factor in (1, 255))
    np.testing.assert_allclose(raw.history["loss"], plain.history["loss"] + 20 * np.log(255), rtol=1e-5)


def test_a_bernoulli_vae_of_digits():
    x = (digits()[0] > 8).astype(np.float32)
    seen, unseen = x[:1400], x[1400:]
    fit = dimred.vae(
        KEY, seen, 6, hidden=(48,), likelihood="bernoulli", epochs=60, learning_rate=5e-3, validation=unseen
    )
    independent = stats.bernoulli.logpmf(unseen, np.clip(seen.mean(0), 1e-3, 1)).sum(1).mean()
    elbo = float(fit.elbo(KEY, unseen, 100).mean())
    assert independent + 3 < elbo < fit.log_likelihood(KEY, unseen).mean() < 0
    assert -np.nanmin(fit.history["validation"]) == pytest.approx(elbo, abs=0.3)
    assert error(fit, unseen) < 0.5 * unseen.var(0).sum()
    assert set(np.unique(fit.sample(KEY, 5, mean=False))) == {0, 1}
    with pytest.raises(ValueError, match=r"needs `x` in \[0, 1\]"):
        fit.elbo(KEY, unseen - 1, 100)


def test_the_encoder_must_give_a_variance():
    with pytest.raises(ValueError, match=r"must return `\(mean, log_variance\)`"):
        dimred.vae(KEY, IRIS, 2, encoder=linen.Dense(2))
