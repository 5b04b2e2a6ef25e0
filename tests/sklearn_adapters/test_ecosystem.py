"""The estimators among scikit-learn's other parts, and beside the fits that they adapt."""

import inspect
import pickle
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import dimred
import dimred.sklearn as ours
from dimred import load, save
from tests.oracles import normal
from tests.sklearn_adapters.test_checks import ESTIMATORS

Y = np.arange(60) % 3
X = normal(60, 4) + 4 * np.eye(4, dtype=np.float32)[Y]
QUICK = {"hidden": (), "epochs": 3}

FITS = {
    ours.PCA: dimred.pca,
    ours.KernelPCA: dimred.kernel_pca,
    ours.LinearDiscriminantAnalysis: dimred.lda,
    ours.QuadraticDiscriminantAnalysis: dimred.qda,
    ours.KernelLDA: dimred.kernel_lda,
    ours.DCA: dimred.dca,
    ours.RobustFisher: dimred.robust_fisher,
    ours.RCA: dimred.rca,
    ours.SupervisedPCA: dimred.supervised_pca,
    ours.Roweis: dimred.roweis,
    ours.DoubleSupervised: dimred.double_supervised,
    ours.GKDR: dimred.gkdr,
    ours.KDR: dimred.kdr,
    ours.NeighborhoodComponentsAnalysis: dimred.nca,
    ours.LMNN: dimred.lmnn,
    ours.KMeans: dimred.kmeans,
    ours.SpectralEmbedding: dimred.laplacian_eigenmaps,
    ours.SpectralClustering: dimred.spectral_clustering,
    ours.TSNE: dimred.tsne,
    ours.SymmetricSNE: dimred.symmetric_sne,
    ours.SNE: dimred.sne,
    ours.Autoencoder: dimred.autoencoder,
    ours.VAE: dimred.vae,
    ours.Encoder: dimred.nn.train_encoder,
    ours.ParametricTSNE: dimred.nn.parametric_tsne,
}


def test_every_fit_has_an_estimator_that_is_checked():
    functions = {member for name in dimred.__all__ if inspect.isfunction(member := getattr(dimred, name))}
    assert functions - {save, load} <= set(FITS.values())
    assert set(FITS) == {getattr(ours, name) for name in ours.__all__} == set(map(type, ESTIMATORS))


@pytest.mark.parametrize("kind", FITS, ids=lambda kind: kind.__name__)
def test_a_default_is_that_of_the_fit(kind):
    translated = {"n_components", "init", "perplexity", "exaggeration", "learning_rate", "terms", "n_clusters"}
    translated |= {"kernel", "shrinkage"} if kind.__name__.endswith(("PCA", "Analysis")) else set()
    defaults, keywords = kind().get_params(), inspect.signature(FITS[kind]).parameters
    shared = set(defaults) & set(keywords) - translated
    assert {name: defaults[name] for name in shared} == {name: keywords[name].default for name in shared}


def test_a_missing_extra_gives_the_command():
    code = "import sys; sys.modules['sklearn'] = None; import dimred.sklearn"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr
    assert 'needs scikit-learn. In your clone of dimred, run: pip install ".[sklearn]"' in error


def test_a_search_over_a_pipeline_of_frames():
    frame, labels = pd.DataFrame(X, columns=list("abcd"), index=range(100, 160)), np.array(["x", "y", "z"])[Y]
    pipeline = make_pipeline(ours.PCA(), ours.LinearDiscriminantAnalysis()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 2]}, cv=2, error_score="raise").fit(frame, labels)
    assert search.best_params_ == {"pca__n_components": 2}
    best = pickle.loads(pickle.dumps(search)).best_estimator_
    assert best.score(frame, labels) > 0.95
    assert best.transform(frame).index.equals(frame.index)
    assert best[-1].feature_names_in_.tolist() == ["pca0", "pca1"]


@pytest.mark.parametrize(
    "estimator",
    [
        ours.PCA(2),
        ours.KernelPCA(2),
        ours.LinearDiscriminantAnalysis(),
        ours.KMeans(2),
        ours.SpectralEmbedding(),
        ours.TSNE(perplexity=2, max_iter=20),
        ours.Autoencoder(**QUICK),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_feature_names_and_frames(estimator):
    """The checks that scikit-learn applies to its own transformers only, on one of each kind."""
    name = type(estimator).__name__
    estimator_checks.check_get_feature_names_out_error(name, estimator)
    estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
    estimator_checks.check_set_output_transform_pandas(name, estimator)


def test_columns_are_checked_by_every_method():
    for estimator in (ours.PCA(2), ours.LinearDiscriminantAnalysis()):
        estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_precomputed_kernel_is_split_both_ways():
    def scores(kernel, x):
        return cross_val_score(make_pipeline(ours.KernelPCA(2, kernel=kernel), KNeighborsClassifier()), x, Y, cv=2)

    np.testing.assert_array_equal(scores("precomputed", X @ X.T), scores("linear", X))
    np.testing.assert_array_equal(scores(dimred.kernels.Precomputed(), X @ X.T), scores("linear", X))


def test_the_result_is_saved_with_its_columns(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    pca = ours.PCA(2, whiten=True).fit(frame)
    save(tmp_path / "fit", pca.result_)
    np.testing.assert_array_equal(load(tmp_path / "fit").transform(frame.iloc[:, ::-1]), pca.transform(frame))
    with pytest.raises(TypeError, match="Save its `result_`"):
        save(tmp_path / "fit", pca)


@given(st.lists(st.integers(0, 3), min_size=60, max_size=60).filter(lambda counts: np.count_nonzero(counts) > 5))
def test_weights_are_frequencies_in_the_variances(counts):
    expected = np.linalg.eigvalsh(np.cov(X.T, fweights=counts))[::-1]
    np.testing.assert_allclose(ours.PCA().fit(X, sample_weight=counts).explained_variance_, expected, atol=1e-4)


def test_a_failed_fit_leaves_no_old_result():
    pca = ours.PCA(2).fit(X)
    with pytest.raises(ValueError, match="at most 1"):
        pca.fit(X[:, :1])
    with pytest.raises(NotFittedError):
        pca.transform(X[:, :1])


def test_seeds():
    def start(random_state):
        return ours.TSNE(perplexity=5, init="random", max_iter=0, random_state=random_state).fit_transform(X).tobytes()

    assert start(3) == start(jax.random.key(3)) != start(2**32 - 1)
    assert start(np.random.RandomState(0)) == start(np.random.RandomState(0))
    assert start(None) != start(None)


@pytest.mark.parametrize(
    "y", [X[:, 3], X[:, 3:], X[:, 3].astype(object), X[:, [3, 3]]], ids=["vector", "column", "objects", "two"]
)
def test_real_targets(y):
    assert np.abs(ours.SupervisedPCA(1, whiten=True).fit(X, y).components_[0]).argmax() == 3


def test_whole_floats_as_targets_must_be_declared():
    with pytest.raises(ValueError, match="kernel_y="):
        ours.SupervisedPCA().fit(X, Y.astype(float))
    declared = clone(ours.SupervisedPCA(kernel_y=dimred.kernels.Delta())).fit(X, Y.astype(float))
    np.testing.assert_allclose(declared.components_, ours.SupervisedPCA().fit(X, Y).components_, atol=1e-6)


def test_an_autoencoder_uses_labels_only_if_told_to():
    expected = dimred.autoencoder(jax.random.key(1), X, 2, **QUICK)
    plain = ours.Autoencoder(random_state=1, **QUICK).fit(X, Y)
    np.testing.assert_array_equal(
        plain.inverse_transform(plain.transform(X)), expected.inverse_transform(expected.transform(X))
    )
    assert plain.score(X) == pytest.approx(-float(((expected.reconstruct(X) - X) ** 2).sum(1).mean()), rel=1e-5)
    supervised = clone(plain).set_params(supervised=True, validation_fraction=0.25).fit(X, Y)
    assert supervised.result_.classes == (0, 1, 2)
    assert len(supervised.loss_curve_) == len(supervised.result_.history["validation/supervised"]) == 3


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ours.PCA("mle"), "`n_components` must be a whole number"),
        (ours.PCA(svd_solver="best"), "`svd_solver` must be one of"),
        (ours.KernelPCA(kernel="rbf", gamma=-1), "`gamma` must be a positive number"),
        (ours.KernelPCA(kernel="precomputed"), "must be square"),
        (ours.QuadraticDiscriminantAnalysis(reg_param=2), "`reg_param` must lie in"),
        (ours.SpectralEmbedding(affinity="precomputed_nearest_neighbors"), "`affinity` must be one of"),
        (ours.TSNE(metric="hamming"), "`metric` must be one of"),
        (ours.TSNE(learning_rate="warn"), "`learning_rate` must be one of"),
        (ours.VAE(validation_fraction=1), "`validation_fraction` must lie in"),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_wrong_parameter_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)
