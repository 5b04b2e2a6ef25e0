import numpy as np
import pandas as pd
import pytest

import dimred
from dimred.sensitivity import jacobian, propagate
from tests.oracles import central_difference, normal

X = normal(60, 3) * np.float32([3, 2, 1])


@pytest.mark.parametrize("method", [dimred.kernel_pca, dimred.laplacian_eigenmaps, dimred.tsne])
def test_jacobians_agree_with_finite_differences(method, float64):
    fit, new = method(np.float64(X), 2), np.float64(normal(5, 3, seed=1))
    expected = np.stack([central_difference(fit.transform, new, axis) for axis in np.eye(3)], 2)
    np.testing.assert_allclose(jacobian(fit, new), expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_ellipses_hold_the_spread_of_noisy_rows():
    fit, mixing = dimred.kernel_pca(X, 2), 0.02 * normal(3, 3, seed=2)
    found = propagate(fit, X[:1], covariance=mixing.T @ mixing)
    codes = np.asarray(fit.transform(X[:1] + normal(20_000, 3, seed=3) @ mixing))
    np.testing.assert_allclose(found.covariances[0], np.cov(codes.T), atol=0.03 * codes.var(0).max())
    np.testing.assert_allclose(found.radii[0], (codes @ np.asarray(found.axes[0])).std(0), rtol=0.03)


def test_noise_is_matched_by_name():
    frame, deviation = pd.DataFrame(X, columns=list("abc")), pd.Series([1.0, 2.0, 3.0], list("abc"))
    fit, backwards = dimred.pca(frame, 2), frame[list("cba")]
    a = np.asarray(fit.components)
    variances = pd.DataFrame(np.diag([9.0, 4.0, 1.0]), list("cba"), list("cba"))
    for noise in ({"deviation": deviation[::-1]}, {"deviation": 0 * backwards + [3, 2, 1]}, {"covariance": variances}):
        np.testing.assert_allclose(propagate(fit, backwards, **noise).covariances[7], a * [1, 4, 9] @ a.T, atol=1e-5)


def test_bad_noise_is_named():
    fit = dimred.pca(X, 2)
    for noise, message in [
        ({}, "either"),
        ({"deviation": -1}, "`deviation` must be finite and at least 0"),
        ({"deviation": [1, 2]}, "must have shape"),
        ({"covariance": -np.eye(3)}, "indefinite"),
    ]:
        with pytest.raises(ValueError, match=message):
            propagate(fit, X, **noise)
