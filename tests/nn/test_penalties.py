import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import dimred
from dimred import nn
from tests.nn.common import ANNEALED, AXES, EIGENVALUES, KEY, ROWS, assert_trees_close, member
from tests.oracles import normal

WEIGHTS = normal(5, 3)
CODES = special.expit(ROWS @ WEIGHTS)
CONTEXT = nn.Context(key=KEY, x=ROWS, codes=jnp.asarray(CODES), encode=lambda x: jax.nn.sigmoid(x @ WEIGHTS))
SLOPES = (CODES * (1 - CODES))[:, :, None] * WEIGHTS.T[None]
LABELS = (ROWS @ AXES[:, 3] > 0).astype(int)  # along an axis that two codes would otherwise drop


def value(term, context=CONTEXT):
    return float(jax.jit(lambda: term(context))())


def test_the_penalties_equal_their_formulas():
    params = {"kernel": jnp.full((2, 3), 2.0), "bias": jnp.ones(3)}
    assert [value(nn.WeightDecay(biases), nn.Context(params=params)) for biases in (False, True)] == [24, 27]
    assert value(nn.L1Sparsity(), nn.Context(codes=ROWS)) == pytest.approx(np.abs(ROWS).sum(1).mean())
    means = CODES.mean(0)
    expected = (special.rel_entr(0.1, means) + special.rel_entr(0.9, 1 - means)).sum()
    assert value(nn.KLSparsity(0.1)) == pytest.approx(expected, rel=1e-4)
    assert value(nn.Contractive()) == pytest.approx((SLOPES**2).sum((1, 2)).mean(), rel=1e-4)
    assert value(nn.Contractive(n_probes=100)) == pytest.approx((SLOPES**2).sum((1, 2)).mean(), rel=0.02)
    excess = np.maximum(np.linalg.norm(SLOPES, 2, (1, 2)) - 0.4, 0)
    assert value(nn.Lipschitz(0.4)) == pytest.approx((excess**2).mean(), rel=1e-3)


def test_penalties_have_finite_gradients_at_their_edges():
    saturated = jax.grad(lambda codes: nn.KLSparsity()(nn.Context(codes=codes)))
    assert np.isfinite(jax.jit(saturated)(jnp.array([[0.0, 1.0]]))).all()
    tied = jax.jit(jax.grad(lambda a: nn.Lipschitz(0.5)(nn.Context(x=ROWS, encode=lambda x: x @ a))))
    assert np.isfinite([tied(jnp.eye(5, 2)), tied(jnp.zeros((5, 2)))]).all()


def test_unlabelled_rows_do_not_count():
    term, labeled = nn.Supervised(), np.arange(200) < 50
    context = CONTEXT.replace(y=LABELS, labeled=labeled, n_classes=2)
    own = term.init(KEY, context)
    logs = special.log_softmax(CODES @ np.asarray(own["layer_0"]["kernel"]), 1)
    assert value(term, context.replace(own=own)) == pytest.approx(-logs[np.arange(50), LABELS[:50]].mean(), rel=1e-5)
    assert value(term, context.replace(own=own, labeled=np.zeros(200, bool))) == 0


def test_a_missing_field_is_named():
    with pytest.raises(ValueError, match="needs `encode`"):
        nn.Contractive()(nn.Context(codes=CODES))


def test_weight_decay_shrinks_each_principal_direction():
    options = {"hidden": (), "optimizer": ANNEALED, "epochs": 1500, "batch_size": 200, "standardize": False}
    fit = dimred.autoencoder(KEY, ROWS, 5, penalties={"decay": (0.6, nn.WeightDecay())}, **options)
    factors = AXES.T @ np.asarray(fit.reconstruct(AXES.T)).T
    np.testing.assert_allclose(factors, np.diag(np.maximum(0, 1 - 0.6 / EIGENVALUES)), atol=2e-3)


TERMS = {
    "decay": (0.1, nn.WeightDecay()),
    "l1": (1.0, nn.L1Sparsity()),
    "contractive": (1.0, nn.Contractive()),
    "probed": (1.0, nn.Contractive(1)),
    "lipschitz": (10.0, nn.Lipschitz(0.3)),
    "mmd": (30.0, nn.MMD()),
    "adversarial": (3.0, nn.Adversarial(critic=nn.Critic(hidden=(16,)))),
    "supervised": (10.0, nn.Supervised()),
    "fisher": (10.0, nn.OnCodes(dimred.losses.fisher)),
}
OPTIONS = {"hidden": (), "optimizer": ANNEALED, "epochs": 750, "batch_size": 100}


@pytest.fixture(scope="module")
def sweep():
    """One fit for each penalty alone, and a last one with none."""

    def fit(switches):
        penalties = {
            name: (on * weight, term) for on, (name, (weight, term)) in zip(switches, TERMS.items(), strict=True)
        }
        return dimred.autoencoder(KEY, ROWS, 2, y=LABELS, penalties=penalties, **OPTIONS)

    fits = jax.vmap(fit)(np.eye(len(TERMS) + 1, len(TERMS), dtype=np.float32))
    return {name: member(fits, index) for index, name in enumerate([*TERMS, "none"])}


def kernel(fit):
    return fit.params["encoder"]["layer_0"]["kernel"]


def distance_from_the_prior(fit):
    """By the moments, which are all that a linear encoder can move. A KS statistic of so few rows is half noise."""
    codes = np.asarray(fit.transform(ROWS))
    return np.linalg.norm(codes.mean(0)) + np.linalg.norm(np.cov(codes.T, bias=True) - np.eye(2))


def unexplained_labels(fit):
    return 1.01 - float(dimred.lda(fit.transform(ROWS), LABELS).score(fit.transform(ROWS), LABELS))


MEASURES = {
    "decay": lambda fit: (
        sum((side["layer_0"]["kernel"] ** 2).sum() for side in map(fit.params.get, ("encoder", "decoder"))) - 3.5
    ),
    "l1": lambda fit: np.abs(fit.transform(ROWS)).mean(),
    "contractive": lambda fit: (kernel(fit) ** 2).sum(),
    "probed": lambda fit: (kernel(fit) ** 2).sum(),
    "lipschitz": lambda fit: np.linalg.norm(kernel(fit), 2),
    "mmd": distance_from_the_prior,
    "adversarial": distance_from_the_prior,
    "supervised": unexplained_labels,
    "fisher": unexplained_labels,
}


@pytest.mark.parametrize("name", TERMS)
def test_each_penalty_moves_what_it_is_for(sweep, name):
    assert sweep[name].ok
    assert MEASURES[name](sweep[name]) < 0.6 * MEASURES[name](sweep["none"])


def test_the_history_has_every_term_and_their_weighted_sum(sweep):
    history = sweep["l1"].history
    assert set(history) == {"loss", "reconstruction", "adversarial/own", *TERMS}
    np.testing.assert_allclose(history["loss"], history["reconstruction"] + history["l1"], rtol=1e-5)


def test_the_critic_of_equal_laws_loses_two_log_two(sweep):
    assert sweep["adversarial"].history["adversarial/own"][-100:].mean() == pytest.approx(2 * np.log(2), abs=0.02)
    assert sweep["l1"].history["adversarial/own"][-100:].mean() < 1


def test_weight_zero_is_the_plain_autoencoder(sweep):
    plain = dimred.autoencoder(KEY, ROWS, 2, **OPTIONS)
    assert_trees_close(sweep["none"].params["encoder"], plain.params["encoder"], 1e-3)


def test_kl_sparsity_brings_the_mean_activation_to_its_target():
    def fit(weight, encoder):
        penalties = {"sparse": (weight, nn.KLSparsity(0.1))}
        return dimred.autoencoder(KEY, ROWS, 4, encoder=encoder, penalties=penalties, optimizer=ANNEALED, epochs=300)

    assert fit(0.0, nn.Shallow(4)).transform(ROWS).mean() > 0.3
    np.testing.assert_allclose(fit(30.0, nn.Shallow(4)).transform(ROWS).mean(0), 0.1, atol=0.02)
    with pytest.raises(ValueError, match=r"needs codes in \[0, 1\]"):
        fit(1.0, nn.Linear(4))
