import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq, minimize
from scipy.spatial.distance import cdist
from scipy.special import entr, logsumexp, softmax
from sklearn.datasets import load_digits

import dimred
from dimred import sensitivity
from dimred.quality import knn_accuracy
from tests.oracles import normal

X, Y = load_digits(return_X_y=True)
CLOUD, NEW = normal(60, 3), normal(8, 3, seed=1)


@pytest.mark.parametrize("name", ["sne", "tsne"])
def test_each_row_is_at_a_minimum_of_its_own_cost(name):
    fit = getattr(dimred, name)(CLOUD, perplexity=8)
    z, places = np.float64(fit.embedding), np.float64(fit.transform(NEW))
    for squares, place in zip(cdist(NEW, CLOUD, "sqeuclidean"), places, strict=True):
        p = softmax(-brentq(lambda b, s=squares: entr(softmax(-b * s)).sum() - np.log(8), 0, 1e3) * squares)

        def cost(y, p=p):
            logs = -((z - y) ** 2).sum(1) if name == "sne" else -np.log1p(((z - y) ** 2).sum(1))
            return logsumexp(logs) - p @ logs

        np.testing.assert_allclose(minimize(cost, place, tol=1e-9).x, place, atol=2e-3)
    np.testing.assert_allclose(fit.transform(NEW[3:4]), places[3:4], atol=1e-3)


def test_new_digits_land_among_their_kind_on_the_grid_as_without_it():
    fit = dimred.tsne(X[:1400], method="grid")
    exact = fit.replace(settings=fit.settings.replace(method="exact"))
    places = fit.transform(X[1400:])
    assert knn_accuracy(fit.embedding, Y[:1400], 5, queries=places, query_labels=Y[1400:]) > 0.93
    assert np.quantile(np.linalg.norm(places - exact.transform(X[1400:]), axis=1), 0.95) < 0.02
    ours, theirs = (np.asarray(sensitivity.jacobian(each, X[1400:])) for each in (fit, exact))
    assert np.median(np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))) < 0.02


def test_every_form_of_data_places_new_rows():
    fit, lists = (
        dimred.tsne(pd.DataFrame(CLOUD, columns=list("abc")), perplexity=8),
        dimred.pairwise.knn(CLOUD, 59, queries=NEW),
    )
    expected = fit.transform(NEW)
    np.testing.assert_allclose(fit.transform(pd.DataFrame(NEW[:, ::-1], columns=list("cba"))), expected, atol=1e-6)
    np.testing.assert_allclose(fit.transform(lists), expected, atol=1e-6)
    same = dimred.tsne(fit.graph, init=fit.embedding, fixed=np.ones(60, bool))
    np.testing.assert_allclose(same.transform(lists, perplexity=8), expected, atol=0.2)
    with pytest.raises(ValueError, match="`Neighbors` of the new rows"):
        same.transform(NEW)
    with pytest.raises(ValueError, match="`data` contains NaN"):
        fit.transform(NEW * np.nan)


def test_a_new_class_forms_a_cluster_beside_a_fixed_map():
    x, y = X[:700], Y[:700]
    old, start = y != 4, np.zeros((700, 2), np.float32)
    start[old] = dimred.tsne(x[old]).embedding
    fit = dimred.tsne(x, init=start, fixed=old)
    np.testing.assert_array_equal(fit.embedding[old], start[old])
    np.testing.assert_array_equal(fit.resume(5).embedding[old], start[old])
    nearest = np.asarray(dimred.pairwise.knn(fit.embedding, 10).indices)[~old]
    assert (y[nearest] == 4).mean() > 0.95


def test_free_rows_follow_fixed_ones():
    fixed, start = np.arange(60) < 40, dimred.tsne(CLOUD, perplexity=8, converge=True).embedding

    def shifted(t):
        return dimred.tsne(CLOUD, perplexity=8, init=start + t, fixed=fixed, converge=True).embedding

    np.testing.assert_allclose(jax.jacfwd(shifted)(0.0), 1, atol=1e-3)


def test_a_wrong_mask_is_named():
    with pytest.raises(ValueError, match="`fixed` needs an array"):
        dimred.tsne(CLOUD, fixed=np.ones(60, bool))
    with pytest.raises(ValueError, match="must be 60 booleans"):
        dimred.tsne(CLOUD, init=CLOUD[:, :2], fixed=[0, 1, 2])
