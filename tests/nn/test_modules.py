import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dimred
from dimred import nn
from dimred.nn._convolutional import _by_patches
from tests.nn.common import COVARIANCE, EIGENVALUES, KEY, ROWS, error
from tests.oracles import normal


@given(st.integers(1, 13), st.integers(1, 13), st.sampled_from([(), (1,), (3,)]), st.booleans(), st.booleans())
def test_images_come_back_at_their_own_size(height, width, colors, residual, skips):
    encoder = (nn.UNetEncoder if skips else nn.ConvEncoder)(3, (2, 4), residual=residual)
    shape = (height, width, *colors)

    def round_trip(x):
        output = encoder.init_with_output(KEY, x)[0]
        return encoder.mirror(shape).init_with_output(KEY, *(output if skips else (output,)))[0]

    assert jax.eval_shape(round_trip, jax.ShapeDtypeStruct((2, *shape), jnp.float32)).shape == (2, *shape)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_convolution_by_patches_equals_the_plain_one(stride):
    x, kernel, strides = normal(2, 5, 6, 3), normal(3, 3, 3, 4, seed=1), (stride, stride)
    plain = jax.lax.conv_general_dilated(x, kernel, strides, [(1, 1)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    np.testing.assert_allclose(jax.jit(_by_patches, static_argnums=2)(x, kernel, strides), plain, atol=1e-5)


def test_skips_bypass_the_bottleneck():
    images = normal(64, 5, 7)
    options = {"epochs": 150, "learning_rate": 0.02}
    unet = dimred.autoencoder(KEY, images, 1, encoder=nn.UNetEncoder(1, (8,), residual=True), **options)
    assert unet.reconstruct(images).shape == images.shape
    assert error(unet, normal(64, 5, 7, seed=1)) < 0.2 * 35  # new white noise, which one code could not carry
    with pytest.raises(ValueError, match="Skips bypass"):
        unet.inverse_transform(unet.transform(images))


def test_a_residual_encoder_beats_pca_on_a_curve():
    angles = np.linspace(0, 5, 128, dtype=np.float32)
    arc = np.stack([np.cos(angles), np.sin(angles)], 1)
    fit = dimred.autoencoder(KEY, arc, 1, encoder=nn.Residual(1, 16, 1), epochs=500, learning_rate=0.01)
    assert error(fit, arc) < 0.1 * np.linalg.eigvalsh(np.cov(arc.T))[0]


@pytest.mark.parametrize("cap", [None, 0.5])
def test_layer_norms_and_slopes_bound_the_jacobian(cap):
    module = nn.MLP(2, (6,), "sigmoid", max_norm=cap)
    kernels = 3 * normal(5, 6), 3 * normal(6, 2, seed=1)
    params = {f"layer_{i}": {"kernel": kernel, "bias": 0 * kernel[0]} for i, kernel in enumerate(kernels)}
    slopes = jax.jit(jax.vmap(jax.jacrev(lambda row: module.apply({"params": params}, row[None])[0])))(0.05 * ROWS)
    bound = np.prod([cap or np.linalg.norm(kernel, 2) for kernel in kernels]) / 4
    assert 0.3 * bound < np.linalg.norm(slopes, 2, (1, 2)).max() <= bound


def test_a_gaussian_encoder_does_not_overflow_on_raw_pixels():
    x, encoder = normal(64, 20) * 255, nn.GaussianEncoder(nn.Linear(4))

    def loss(params):
        mean, log_variance = encoder.apply(params, x)
        return nn.prior_kl(mean, log_variance).sum() + (nn.reparameterize(KEY, mean, log_variance) ** 2).sum()

    found = jax.jit(lambda: jax.value_and_grad(loss)(encoder.init(KEY, x)))()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))


@given(st.integers(0, 1000))
def test_the_best_decoder_is_the_least_squares_fit(seed):
    a = normal(2, 5, seed=seed)
    expected = np.linalg.lstsq(ROWS @ a.T, ROWS)[0].T
    b = nn.best_decoder(a, COVARIANCE)
    np.testing.assert_allclose(b, expected, atol=2e-4 * np.abs(expected).max())
    risk = float(nn.linear_risk(a, b, COVARIANCE))
    assert risk == pytest.approx(((ROWS - ROWS @ a.T @ expected.T) ** 2).sum(1).mean(), rel=1e-4)
    assert risk >= EIGENVALUES[2:].sum()


def test_the_best_risk_is_that_of_pca_in_any_gauge():
    a = normal(2, 2) @ np.linalg.eigh(COVARIANCE)[1][:, -2:].T
    assert float(nn.linear_risk(a, nn.best_decoder(a, COVARIANCE), COVARIANCE)) == pytest.approx(1.4, rel=1e-4)
    with pytest.raises(ValueError, match="linearly dependent"):
        nn.best_decoder(a[[0, 0]], COVARIANCE)
