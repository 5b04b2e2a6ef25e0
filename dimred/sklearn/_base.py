"""The one base of the estimators, and what those that transform or classify add to it."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dimred._core import is_large_file, is_sparse
from dimred.kernels import Precomputed


@dataclass_transform(eq_default=False)
class Estimator(BaseEstimator):
    """Validates as scikit-learn does, calls one of dimred's fits, and publishes its fields as NumPy values.

    A subclass lists its parameters as the fields of a dataclass, and defines `_fit`.

    Attributes:
        result_: The fit itself, for `dimred.save`, for `jit` and `grad`, and for all that only dimred offers.
    """

    # The fitted attributes, less their underscore, and the fields of the result that they copy.
    _published: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclasses.dataclass(repr=False, eq=False)(cls)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the rows `X`. An unsupervised estimator ignores `y`."""
        return self._fitted(X, y, None)

    def _fitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self.__dict__.pop("result_", None)  # a fit that fails must not leave the old one beside the new columns
        tags = self.__sklearn_tags__()
        options = {"accept_sparse": tags.input_tags.sparse and "csr", "ensure_min_samples": 2}
        if tags.target_tags.required:
            rows, y = validate_data(self, X, y, multi_output=tags.target_tags.multi_output, **options)
            y = self._targets(y)
        else:
            rows, y = validate_data(self, X, **options), None
        if tags.input_tags.pairwise and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"A precomputed `X` must be square, but has shape {rows.shape}.")
        weights = as_sample_weight(sample_weight, rows)
        # A frame goes as it is, so that the result knows its columns, and so does a file, to be read in windows.
        as_given = is_large_file(X) or (hasattr(self, "feature_names_in_") and hasattr(X, "columns"))
        result = self._fit(X if as_given and not is_sparse(rows) else rows, y, weights)
        for attribute, field in self._published.items():
            setattr(self, f"{attribute}_", to_numpy(getattr(result, field)))
        self.result_ = result
        return self

    def _fit(self, x: Any, y: Any, weights: np.ndarray | None) -> Any:
        """The result for validated data. It may set fitted attributes that are not plain copies."""
        raise NotImplementedError

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """The validated `y` as the fit takes it."""
        return y

    def _options(self, *adapted: str) -> dict[str, Any]:
        """The parameters, less those `adapted`, as keywords of the fit. A limit of `None` is left to the fit."""
        options = {name: value for name, value in self.get_params(deep=False).items() if name not in adapted}
        for theirs, ours in {"max_iter": "max_steps", "tol": "tolerance"}.items():
            if (limit := options.pop(theirs, None)) is not None:
                options[ours] = limit
        return options

    def _call(self, method: str, X: Any) -> Any:
        """A method of the result, on further rows."""
        # Validation would double the time of a small call, and the result checks the values of plain rows itself.
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.size and not hasattr(self, "feature_names_in_")
        rows = X if plain and self.__sklearn_is_fitted__() and X.shape[1:] == (self.n_features_in_,) else self._rows(X)
        return to_numpy(getattr(self.result_, method)(rows))

    def _rows(self, X: Any) -> Any:
        """Validate further rows."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, accept_sparse=self.__sklearn_tags__().input_tags.sparse and "csr")
        return X if is_large_file(X) else rows

    def __sklearn_is_fitted__(self) -> bool:
        return "result_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = any(self._precomputed())
        return tags

    def _precomputed(self) -> Iterator[bool]:
        for name in ("kernel", "metric", "affinity"):
            value = getattr(self, name, None)
            yield isinstance(value, Precomputed) or (isinstance(value, str) and value == "precomputed")


class Weighted(Estimator):
    """An estimator whose fit takes weights."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows `X`. The weights are frequencies: 2 repeats a row and 0 deletes it."""
        return self._fitted(X, y, sample_weight)


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """An estimator that maps rows to codes."""

    def transform(self, X: Any) -> np.ndarray:
        """The codes of the rows `X`."""
        return self._call("transform", X)

    @property
    def _n_features_out(self) -> int:
        return len(self.result_.components)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"] if jax.enable_x64.value else ["float32"]
        return tags


class Embedder(Transformer):
    """A transformer whose fit gives the codes of its own rows."""

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit, and give the codes that the fit found for `X`."""
        return to_numpy(self.fit(X, y, **fit_params).result_.embedding)

    @property
    def _n_features_out(self) -> int:
        return self.result_.embedding.shape[1]


class Classifier(ClassifierMixin, Weighted):
    """An estimator that gives each row the class of the highest score.

    Attributes:
        classes_: The sorted labels.
    """

    def _targets(self, y: np.ndarray) -> np.ndarray:
        if y.dtype.kind not in "biu":
            check_classification_targets(y)
        self.classes_ = np.unique(y)
        return y

    def decision_function(self, X: Any) -> np.ndarray:
        """The n×J scores; for two classes, that of the second less that of the first."""
        scores = self._call("class_scores", X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label."""
        best = self._call("class_scores", X).argmax(1)
        return self.classes_[best]


class Probabilistic(Classifier):
    """A classifier with posteriors."""

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The n×J log posteriors."""
        return self._call("predict_log_proba", X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The n×J posteriors."""
        return np.exp(self.predict_log_proba(X))


def to_numpy(array: Any) -> Any:
    """A Python number, or an array of the caller's own that can be written to."""
    return np.array(array) if np.ndim(array) else np.asarray(array).item()


def as_sample_weight(sample_weight: Any, rows: Any) -> np.ndarray | None:
    """Validate optional weights: one for each of `rows`, or one for all."""
    if sample_weight is None:
        return None
    n = rows.shape[0]
    given = np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != (n,):
        raise ValueError(f"`sample_weight` must have one entry a row, shape {(n,)}, but has shape {weights.shape}.")
    if not weights.any():
        raise ValueError("The entries of `sample_weight` are all zero, so nothing counts.")
    return weights


def total_weight(x: Any, weights: np.ndarray | None) -> float:
    """The number of rows that `x` stands for."""
    return float(x.shape[0] if weights is None else weights.sum(dtype=np.float64))
