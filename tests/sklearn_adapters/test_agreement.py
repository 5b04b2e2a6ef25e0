"""Changing the import gives scikit-learn's numbers."""

import numpy as np
import pytest
import scipy.sparse
from sklearn import cluster, decomposition, discriminant_analysis, manifold, neighbors
from sklearn.metrics import adjusted_rand_score, pairwise

import dimred
import dimred.sklearn as ours
from tests.oracles import normal

Y = np.arange(60) % 3
X = ((normal(60, 4) + 1.5 * np.eye(4)[Y]) * [[3, 2, 1, 0.5]]).astype(np.float64)
NEW = X[:10] + normal(10, 4, seed=1)
BLOBS = (normal(60, 4) + 3 * np.eye(4)[Y]).astype(np.float64)


def close(actual, expected, name="", tolerance=5e-4):
    expected = np.asarray(expected)
    assert np.shape(actual) == expected.shape, name
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), err_msg=name)


def compare(kind, options, attributes="", methods="", unsigned="", x=X, y=Y, new=NEW):
    mine, theirs = getattr(ours, kind.__name__)(**options).fit(x, y), kind(**options).fit(x, y)
    for name in attributes.split():
        close(getattr(mine, name), getattr(theirs, name), name)
    for name in methods.split():
        close(getattr(mine, name)(new), getattr(theirs, name)(new), name)
    for name in unsigned.split():
        actual, expected = (getattr(each, name) for each in (mine, theirs))
        actual, expected = (actual(new), expected(new)) if callable(actual) else (actual, expected)
        close(actual * np.sign((actual * expected).sum(0)), expected, name)
    return mine, theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_components": 2, "svd_solver": "randomized"},
        {"n_components": 0.9, "svd_solver": "full"},
        {"n_components": 2, "whiten": True},
    ],
    ids=str,
)
def test_pca(options):
    attributes = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_ n_components_ "
    whitened = options.get("whiten")  # scikit-learn's density is then that of no model of the rows
    methods = "transform" if whitened else "transform score score_samples"
    mine, theirs = compare(decomposition.PCA, options, attributes + "n_samples_ noise_variance_", methods)
    codes = theirs.transform(NEW)
    close(mine.inverse_transform(codes), theirs.inverse_transform(codes))
    if not whitened:
        close(mine.get_covariance(), theirs.get_covariance())
        close(mine.get_precision(), theirs.get_precision())


def test_pca_of_sparse_rows():
    sparse = scipy.sparse.csr_array(X * (X > 0))
    compare(decomposition.PCA, {"n_components": 2}, "explained_variance_", "transform", x=sparse, new=sparse)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_components": 2, "kernel": "rbf"},
        {"n_components": 2, "kernel": "rbf", "gamma": 0.03},
        {"n_components": 2, "kernel": "poly", "degree": 2.0, "coef0": 3},
        {"n_components": 2, "kernel": "sigmoid", "gamma": 0.01, "coef0": 0.5},
        {"n_components": 2, "kernel": "cosine"},
        {"n_components": 2, "kernel": "precomputed"},
    ],
    ids=str,
)
def test_kernel_pca(options):
    gram = {"x": X @ X.T, "new": NEW @ X.T} if options.get("kernel") == "precomputed" else {}
    compare(decomposition.KernelPCA, options, "eigenvalues_ eigenvectors_ gamma_", "transform", **gram)


@pytest.mark.parametrize("y", [Y, np.array(["b", "a", "a"])[Y]], ids=["three", "two"])
def test_lda(y):
    attributes = "coef_ intercept_ means_ priors_ xbar_ covariance_ explained_variance_ratio_"
    methods = "decision_function predict_proba predict_log_proba"
    kind = discriminant_analysis.LinearDiscriminantAnalysis
    mine, theirs = compare(kind, {"store_covariance": True}, attributes, methods, "transform scalings_", y=y)
    np.testing.assert_array_equal(mine.predict(NEW), theirs.predict(NEW))


def test_lda_with_options():
    kind = discriminant_analysis.LinearDiscriminantAnalysis
    compare(kind, {"solver": "lsqr", "shrinkage": 0.3}, "covariance_", "predict_proba")
    compare(kind, {"priors": [0.2, 0.3, 0.5]}, "priors_", "predict_proba")
    compare(kind, {"n_components": 1}, "explained_variance_ratio_", unsigned="transform")


@pytest.mark.parametrize(
    "options", [{}, {"reg_param": 0.3}, {"priors": [0.2, 0.3, 0.5]}, {"solver": "eigen", "shrinkage": 0.3}], ids=str
)
def test_qda(options):
    kind, attributes = discriminant_analysis.QuadraticDiscriminantAnalysis, "means_ priors_ covariance_ scalings_"
    mine, theirs = compare(kind, options | {"store_covariance": True}, attributes, "decision_function predict_proba")
    close(np.abs(mine.rotations_), np.abs(theirs.rotations_))


def test_kmeans():
    options = {"n_clusters": 3, "init": X[:3], "n_init": 1}
    mine, theirs = compare(cluster.KMeans, options, "cluster_centers_ labels_ inertia_", "predict transform score")
    close(mine.score(NEW, sample_weight=np.arange(10)), theirs.score(NEW, sample_weight=np.arange(10)))
    for init in ("k-means++", "random"):
        compare(cluster.KMeans, {"n_clusters": 3, "init": init, "n_init": 10, "random_state": 0}, "inertia_", x=BLOBS)


@pytest.mark.parametrize(
    "affinity", ["rbf", "precomputed", pairwise.laplacian_kernel], ids=["rbf", "matrix", "function"]
)
def test_spectral_embedding(affinity):
    x = scipy.sparse.csr_array(pairwise.rbf_kernel(BLOBS)) if affinity == "precomputed" else BLOBS
    mine, _ = compare(manifold.SpectralEmbedding, {"affinity": affinity, "random_state": 0}, unsigned="embedding_", x=x)
    with pytest.raises(ValueError, match="nearest_neighbors"):
        mine.transform(x)


@pytest.mark.parametrize("options", [{"gamma": 0.3}, {"affinity": "laplacian", "assign_labels": "cluster_qr"}], ids=str)
def test_spectral_clustering(options):
    mine, theirs = compare(cluster.SpectralClustering, {"n_clusters": 3, "random_state": 0} | options, x=BLOBS)
    assert adjusted_rand_score(mine.labels_, Y) >= adjusted_rand_score(theirs.labels_, Y) > 0.9
    close(mine.affinity_matrix_.toarray(), theirs.affinity_matrix_ - np.eye(60))


@pytest.mark.parametrize("options", [{}, {"metric": "manhattan", "init": "random", "learning_rate": 10}], ids=str)
def test_tsne(options):
    options = {"perplexity": 10, "method": "exact", "random_state": 0} | options
    mine, theirs = compare(manifold.TSNE, options, x=BLOBS)
    assert mine.kl_divergence_ < 1.15 * theirs.kl_divergence_
    assert neighbors.KNeighborsClassifier().fit(mine.embedding_, Y).score(mine.transform(BLOBS + 0.01), Y) > 0.9


def test_the_names_of_opentsne():
    start, shared = normal(60, 2), {"perplexity": 10, "dof": 0.7, "exaggeration": 2.0}
    mine = ours.TSNE(initialization=start, n_iter=7, early_exaggeration_iter=5, learning_rate=3, **shared)
    expected = dimred.tsne(BLOBS, init=start, n_steps=12, early_steps=5, learning_rate=12, **shared)
    np.testing.assert_array_equal(mine.fit_transform(BLOBS), expected.embedding)
    assert mine.n_iter_ == 12
    for clash in ({"init": "pca"}, {"max_iter": 10}):
        with pytest.raises(ValueError, match="Give only one"):
            ours.TSNE(**mine.get_params() | clash).fit(BLOBS)


@pytest.mark.parametrize("init", ["auto", "pca", "identity", "random"])
def test_nca(init):
    x = BLOBS * [[1, 1, 1, 20]]  # the last column is noise
    mine = ours.NeighborhoodComponentsAnalysis(4, init=init, random_state=0).fit(x, Y)
    close(mine.transform(x), (x - mine.mean_) @ mine.components_.T)
    assert neighbors.KNeighborsClassifier().fit(mine.transform(x), Y).score(mine.transform(x), Y) > 0.9
    assert mine.n_iter_ > mine.set_params(warm_start=True).fit(x, Y).n_iter_
