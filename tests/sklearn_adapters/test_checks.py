"""scikit-learn's own checks, for every estimator."""

import jax
import pytest
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import dimred.sklearn as estimators

QUICK = {"hidden": (), "epochs": 2}

# The checks have as few as 10 rows. Estimators that share programs are in one family.
FAMILIES = {
    "moments": [
        estimators.LinearDiscriminantAnalysis(),
        estimators.QuadraticDiscriminantAnalysis(),
        estimators.DCA(),
        estimators.RobustFisher(),
        estimators.RCA(),
        estimators.SupervisedPCA(),
        estimators.Roweis(),
        estimators.DoubleSupervised(),
    ],
    "principal": [estimators.PCA(2), estimators.KMeans(2)],
    "kernels": [estimators.KernelPCA(2, kernel="rbf"), estimators.KernelLDA()],
    "dependence": [estimators.GKDR(), estimators.KDR()],
    "metrics": [estimators.NeighborhoodComponentsAnalysis(), estimators.LMNN()],
    "spectral": [estimators.SpectralEmbedding(), estimators.SpectralClustering(2)],
    "maps": [kind(perplexity=2, max_iter=20) for kind in (estimators.TSNE, estimators.SymmetricSNE, estimators.SNE)],
    "autoencoders": [estimators.Autoencoder(**QUICK), estimators.VAE(**QUICK)],
    "encoders": [estimators.Encoder(**QUICK), estimators.ParametricTSNE(perplexity=2, **QUICK)],
}
ESTIMATORS = [estimator for family in FAMILIES.values() for estimator in family]


WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
ORDER = "check_methods_sample_order_invariance"
ROUNDING = "Two ways to the same numbers must agree to 1e-7, which is below the rounding of float32."
BASIN = "The check shuffles the rows, so other starts are drawn, and they may end in another local minimum."
PLACEMENT = "A fitted row that is placed anew has itself as a neighbour, so it lands near its own code, not on it."


def expected_failures(estimator):
    failures = {}
    if has_fit_parameter(estimator, "sample_weight"):
        failures |= {WEIGHTS: ROUNDING, "check_sample_weight_equivalence_on_sparse_data": ROUNDING}
    if isinstance(estimator, (estimators.KernelPCA, estimators.KernelLDA)):
        failures[ORDER] = ROUNDING
    if isinstance(estimator, estimators.KMeans):
        failures[WEIGHTS] = BASIN
    if isinstance(estimator, (estimators.SpectralEmbedding, *map(type, FAMILIES["maps"]))):
        failures |= dict.fromkeys(["check_transformer_general", "check_transformer_data_not_an_array"], PLACEMENT)
    return failures


@pytest.fixture(scope="module")
def compiled():
    return set()


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_checks(estimator, check, compiled):
    family = next(name for name, members in FAMILIES.items() if type(estimator) in map(type, members))
    if family not in compiled:
        jax.clear_caches()  # the programs of all families together would exhaust the process's memory maps
        compiled.add(family)
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [each for each in ESTIMATORS if expected_failures(each).get(WEIGHTS) == ROUNDING], ids=repr
)
def test_what_rounding_excuses_holds_in_float64(estimator, float64):
    for check in (getattr(estimator_checks, name) for name in expected_failures(estimator)):
        if "sparse" not in check.__name__ or get_tags(estimator).input_tags.sparse:
            check(type(estimator).__name__, estimator)
