import numpy as np
import pytest

import dimred
from dimred import nn
from tests.nn.common import ANNEALED, KEY, error
from tests.oracles import normal

OPTIONS = {"hidden": (48,), "optimizer": ANNEALED, "epochs": 1500}
NOISE = normal(260, 12, seed=5)
PLANE = normal(260, 2) @ normal(2, 12, seed=1) + 0.01 * NOISE
SIDES, COINS = (PLANE[:, 0] > 0).astype(int), np.random.default_rng(0).integers(0, 2, 260)


def fitted(x, y, decay=0.0, supervision=0.0):
    penalties = {"decay": (decay, nn.WeightDecay()), "head": (supervision, nn.Supervised())}
    fit = dimred.autoencoder(KEY, x[:60], 2, y=y[:60], penalties=penalties, **OPTIONS)
    return fit, fit.diagnose(x[:60], (x[60:], y[60:]), y=y[:60])


def flags(report):
    return [name for name in ("memorization", "collapse", "label_leakage") if getattr(report, name)]


def test_a_healthy_model_is_not_flagged_and_its_numbers_are_right():
    fit, report = fitted(PLANE, SIDES, supervision=1.0)
    assert flags(report) == report.findings == []
    gap = (error(fit, PLANE[60:]) - error(fit, PLANE[:60])) / float(fit.model.scale) ** 2
    assert float(report.gap) == pytest.approx(gap, rel=1e-3)
    codes = np.asarray(fit.transform(PLANE[:60]))
    np.testing.assert_allclose(report.spectrum, np.linalg.eigvalsh(np.cov(codes.T, bias=True))[::-1], rtol=1e-3)
    assert report.rank == 2
    assert float(report.label_score) == pytest.approx(float(dimred.quality.knn_accuracy(codes, SIDES[:60], 5)))

    steps = 0.01 * np.eye(12)
    slopes, moves = (
        np.asarray(f(PLANE[60] + steps) - f(PLANE[60] - steps)) / 0.02 for f in (fit.transform, fit.reconstruct)
    )
    assert float(report.jacobian_norms[0]) == pytest.approx(np.linalg.norm(slopes), rel=0.01)
    assert 0 < report.stability[0] <= np.linalg.norm(moves, 2)


def test_memorisation():
    report = fitted(NOISE, COINS)[1]
    assert flags(report) == ["memorization"]
    assert "Memorisation" in report.findings[0]


def test_collapse():
    report = fitted(PLANE, SIDES, decay=5.0)[1]
    assert flags(report) == ["collapse"]
    assert report.rank < 2


def test_label_leakage():
    assert flags(fitted(PLANE + 0.3 * NOISE, COINS, supervision=300.0)[1]).count("label_leakage")
    assert not fitted(PLANE + 0.3 * NOISE, COINS)[1].label_leakage


def test_leakage_of_a_real_target():
    target = normal(260, seed=7)
    assert fitted(PLANE + 0.3 * NOISE, target, supervision=300.0)[1].label_leakage
    assert not fitted(PLANE, PLANE[:, 3], supervision=1.0)[1].label_leakage
