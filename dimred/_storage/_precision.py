"""Files of 64-bit numbers, in a process that has only 32."""

from typing import Any

import jax
import numpy as np

_EPS = float(np.finfo(np.float32).eps)
_TOLERATED = 0.05  # of the data's spread, for a bound on the rounding that is several times its deviation
_ROWS = {"Source": "rows", "KernelPCA": "reference", "KernelLDA": "reference", "KMeans": "centers"}


def narrowed(array: np.ndarray) -> np.ndarray | None:
    """The array in the type that JAX would give it, or `None` if its values do not fit that."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(dtype)
    fits = np.isfinite(narrow) == np.isfinite(array) if array.dtype.kind in "fc" else narrow == array
    return narrow if fits.all() else None


def blurred(name: str, fields: dict[str, Any]) -> bool:
    """Whether rounding rows like this fit's own to float32 would visibly change what it makes of them."""

    def field(name: str) -> np.ndarray:
        return np.asarray(fields[name], np.float64)

    if name in _ROWS and np.ndim(fields[_ROWS[name]]) >= 2 and np.shape(fields[_ROWS[name]])[-2] > 1:
        rows = field(_ROWS[name])
        return _exceeds(np.abs(rows).max((-2, -1)), rows.std(-2).max(-1))
    if name == "QDA":
        return _exceeds(_magnitudes(field("whiteners"), field("means")), 1)
    if name == "training/Model":
        return _exceeds(np.abs(field("mean")).reshape(*field("scale").shape, -1).max(-1), field("scale"))
    if "components" not in fields:
        return False
    components = field("components")
    if name == "PCA":
        components, spreads = components / field("scale")[..., None, :], np.sqrt(field("eigenvalues"))
    elif "deviations" in fields:
        spreads = np.abs(components @ field("deviations").mT).max(-1)
    else:  # a learned metric has codes of unit size, unless its kernel says otherwise
        bandwidth = np.asarray(getattr(fields.get("kernel"), "bandwidth", 1.0))
        spreads = np.broadcast_to(bandwidth[..., None], components.shape[:-1])
    return bool(spreads.any()) and _exceeds(_magnitudes(components, field("mean")).max(-1), spreads.max(-1))


def _magnitudes(matrix: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The size of the terms in each entry of `matrix @ row`."""
    return np.linalg.norm(matrix * row[..., None, :], axis=-1)


def _exceeds(size: Any, spread: Any) -> bool:
    return bool(np.any(_EPS * size > _TOLERATED * spread))
