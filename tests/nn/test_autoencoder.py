import jax
import numpy as np
import pytest
from sklearn.decomposition import PCA

import dimred
from dimred import nn
from tests.nn.common import ANNEALED, AXES, COVARIANCE, EIGENVALUES, KEY, ROWS, digits, error
from tests.oracles import normal

RISK = EIGENVALUES[2:].sum()
FULL = {"optimizer": ANNEALED, "epochs": 1500, "batch_size": 200}


@pytest.mark.parametrize("gauge", ["free", "tied", "orthogonal", "whitened"])
def test_the_linear_net_reaches_the_risk_of_pca(gauge):
    encoder = {"orthogonal": nn.Orthogonal, "whitened": nn.Whitened}.get(gauge, nn.Linear)(2)
    fit = dimred.autoencoder(KEY, ROWS + 5, 2, encoder=encoder, decoder=nn.Tied() if gauge == "tied" else None, **FULL)
    assert error(fit, ROWS + 5) == pytest.approx(RISK, rel=1e-3)

    steps = float(fit.model.scale) * np.eye(6, 5, -1)
    codes, outputs = np.asarray(fit.transform(5 + steps)), np.asarray(fit.inverse_transform(np.eye(3, 2, -1)))
    a, b = (codes[1:] - codes[0]).T, (outputs[1:] - outputs[0]).T / float(fit.model.scale)
    np.testing.assert_allclose(a @ AXES[:, 2:], 0, atol=5e-3)
    np.testing.assert_allclose(b, nn.best_decoder(a, COVARIANCE), atol=5e-3)
    if gauge == "tied":
        np.testing.assert_allclose(b, a.T, atol=1e-5)
    if gauge == "orthogonal":
        np.testing.assert_allclose(a @ a.T, np.eye(2), atol=1e-5)
    if gauge == "whitened":
        z = np.asarray(fit.transform(ROWS + 5))
        np.testing.assert_allclose(z.T @ z / len(z), np.eye(2), atol=1e-4)


def test_a_shallow_net_with_a_linear_output_cannot_beat_pca():
    assert RISK <= error(dimred.autoencoder(KEY, ROWS, 2, encoder=nn.Shallow(2), **FULL), ROWS) < 1.1 * RISK


def test_linear_layers_pretrained_in_turn_reach_the_risk_of_pca():
    encoder = nn.MLP(2, (4, 3), activation=None)
    stack = dimred.autoencoder(KEY, ROWS, 2, encoder=encoder, **FULL | {"epochs": 0, "pretrain_epochs": 1500})
    # A layer's codes are in an arbitrary gauge, which fine-tuning must make up for.
    assert RISK <= error(stack, ROWS) < 0.6 * EIGENVALUES.sum()
    assert error(stack.resume(ROWS, 1500), ROWS) == pytest.approx(RISK, rel=1e-3)


def test_the_defaults_beat_pca_on_digits_in_any_units():
    x = digits()[0]
    seen, unseen = x[:1400], x[1400:]
    linear = PCA(2).fit(seen)
    baseline = ((linear.inverse_transform(linear.transform(unseen)) - unseen) ** 2).sum(1).mean()
    for factor in (1, 1000):
        fit = dimred.autoencoder(KEY, factor * seen, 2)
        assert error(fit, factor * unseen) < 0.7 * factor**2 * baseline
    assert fit.diagnose(factor * seen, factor * unseen).findings == []


def test_the_denoiser_of_gaussian_data_is_the_wiener_filter():
    sigma = 0.8
    fit = dimred.autoencoder(KEY, ROWS, 5, hidden=(), noise=sigma, **FULL)
    jacobian = np.asarray(fit.reconstruct(np.eye(5))).T
    np.testing.assert_allclose(jacobian, COVARIANCE @ np.linalg.inv(COVARIANCE + sigma**2 * np.eye(5)), atol=0.02)
    risk = fit.history["reconstruction"][-300:].mean() * fit.model.scale**2
    assert float(risk) == pytest.approx(error(fit, ROWS) + sigma**2 * (jacobian**2).sum(), rel=0.02)


def test_a_trained_denoiser_recovers_the_score_of_a_mixture():
    centers, spread, sigma = np.float32([[-2, 0], [2, 1], [0, -2]]), 0.4, 0.6
    x = centers[np.arange(6000) % 3] + spread * normal(6000, 2)
    fit = dimred.autoencoder(KEY, x, 8, hidden=(32,), noise=sigma, optimizer=ANNEALED, epochs=125, batch_size=500)
    noisy = x[:500] + sigma * normal(500, 2, seed=1)
    variance = spread**2 + sigma**2
    shares = np.asarray(jax.nn.softmax(-((noisy[:, None] - centers) ** 2).sum(2) / (2 * variance)))
    expected = (shares @ centers - noisy) / variance
    assert ((fit.denoising_score(noisy) - expected) ** 2).mean() < 0.02 * (expected**2).mean()


def test_masking_teaches_one_column_to_stand_in_for_another():
    x = 1000 + normal(200, 1) + 0.01 * normal(200, 5, seed=1)
    fit = dimred.autoencoder(KEY, x, 5, hidden=(), noise=nn.MaskingNoise(0.2), **FULL)
    masked = np.where(np.arange(5) == 0, x.mean(0), x)
    assert ((fit.reconstruct(masked) - x)[:, 0] ** 2).mean() < 0.02


@pytest.mark.parametrize(("loss", "delta", "expected"), [("l1", None, 0), ("huber", 5.0, 5 / 9)])
def test_robust_losses_resist_outliers(loss, delta, expected):
    x = np.float32([[0]] * 9 + [[100]])
    blind = {"loss": loss, "delta": delta, "noise": lambda key, x: 0 * x + 10}
    fit = dimred.autoencoder(KEY, x, 1, hidden=(), **blind, **FULL)
    assert float(fit.reconstruct([[10.0]])[0, 0]) == pytest.approx(expected, abs=0.01)


def test_the_bernoulli_loss_reconstructs_probabilities():
    x = np.tile(np.float32([[0, 1, 0.3], [1, 0, 0.3]]), (10, 1))
    np.testing.assert_allclose(
        dimred.autoencoder(KEY, x, 1, hidden=(), loss="bernoulli", **FULL).reconstruct(x), x, atol=0.01
    )
    with pytest.raises(ValueError, match=r"needs `x` in \[0, 1\]"):
        dimred.autoencoder(KEY, 16 * x, 1, hidden=(), loss="bernoulli", **FULL)
