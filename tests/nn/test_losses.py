import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial.distance import cdist

from dimred import nn
from tests.nn.common import KEY
from tests.oracles import normal


@given(st.integers(0, 1000), st.floats(0.1, 3))
def test_the_losses_sum_over_coordinates_and_average_over_samples(seed, width):
    x, r = special.expit(normal(6, 3, 2, seed=seed)), 3 * normal(6, 3, 2, seed=seed + 1)
    entries = {
        "squared": (x - r) ** 2,
        "l1": np.abs(x - r),
        "huber": special.huber(width, x - r),
        "bernoulli": -special.xlogy(x, special.expit(r)) - special.xlogy(1 - x, special.expit(-r)),
        "gaussian": -stats.norm.logpdf(x, r, width),
    }
    for loss, expected in entries.items():
        rows = nn.reconstruction_loss(x, r, loss, width=width, per_row=True)
        np.testing.assert_allclose(rows, expected.sum((1, 2)), rtol=1e-5, atol=1e-5)
    assert float(nn.reconstruction_loss(x, r)) == pytest.approx(entries["squared"].sum((1, 2)).mean(), rel=1e-5)


def test_the_tuned_bernoulli_loss_equals_the_plain_one_at_extreme_logits():
    x, logits = np.float32([[0, 1, 0.5, 1, 0, 0.3]]), np.float32([[-1e4, 1e4, 0, -1e4, 90, 1e-9]])
    ours = jax.value_and_grad(lambda t: nn.reconstruction_loss(x, t, "bernoulli"))(logits)
    plain = jax.value_and_grad(lambda t: optax.losses.sigmoid_binary_cross_entropy(t, x).sum())(logits)
    for actual, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("n", [1, 7])
def test_sums_and_means_are_not_mixed(n):
    np.testing.assert_allclose(nn.prior_kl(np.ones((n, 4)), np.zeros((n, 4))).sum(1), 2)
    loss = nn.reconstruction_loss(np.ones((n, 10)), np.zeros((n, 10)), "bernoulli")
    assert float(loss) == pytest.approx(10 * np.log(2))


def test_bernoulli_data_must_be_probabilities():
    with pytest.raises(ValueError, match=r"needs `x` in \[0, 1\]"):
        nn.reconstruction_loss([[0.0, 2.0]], [[0.0, 0.0]], "bernoulli")


def test_the_kl_is_the_mean_log_ratio_of_the_draws():
    mean, log_variance = np.full((100_000, 1), 0.7), np.full((100_000, 1), -1.2)
    z = np.asarray(nn.reparameterize(KEY, mean, log_variance))
    ratios = stats.norm.logpdf(z, 0.7, np.exp(-0.6)) - stats.norm.logpdf(z)
    assert float(nn.prior_kl(mean[:1], log_variance[:1])[0, 0]) == pytest.approx(ratios.mean(), abs=0.01)


def test_the_noises_have_their_levels():
    x = np.full((400, 50), 3, np.float32)
    assert float((nn.GaussianNoise(0.5)(KEY, x) - x).std()) == pytest.approx(0.5, rel=0.02)
    values, counts = np.unique(nn.MaskingNoise(0.25)(KEY, x), return_counts=True)
    assert values.tolist() == [0, 3]
    assert counts[0] / x.size == pytest.approx(0.25, abs=0.01)


@given(st.integers(0, 1000), st.floats(0.3, 3))
def test_the_exact_denoiser_gives_the_score_of_the_noisy_density(seed, sigma):
    x, noisy, step = normal(9, 2, seed=seed), 2 * normal(5, 2, seed=seed + 1).astype(np.float64), 1e-5 * np.eye(2)

    def log_density(points):
        return special.logsumexp(-cdist(points, x, "sqeuclidean") / (2 * sigma**2), axis=1)

    expected = np.stack([(log_density(noisy + h) - log_density(noisy - h)) / 2e-5 for h in step], 1)
    score = nn.denoising_score(noisy, nn.exact_denoiser(x, noisy, sigma), sigma)
    np.testing.assert_allclose(score, expected, atol=1e-3)


def test_the_exact_denoiser_sends_a_far_row_to_its_nearest():
    np.testing.assert_array_equal(nn.exact_denoiser([[0.0], [1.0]], [[1e4], [-1e4]], 1e-3), [[1], [0]])
