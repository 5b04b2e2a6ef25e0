"""The classes and functions that a file may name. Loading builds nothing else.

The names are part of the format and never change. Where a class lives is not, so it may move.
"""

import dataclasses
import importlib
from typing import Any

import jax
import jax.numpy as jnp


def _in(module: str, prefix: str, *names: str) -> dict[str, str]:
    return {f"{prefix}{name}": f"dimred.{module}.{name}" for name in names}


CLASSES = {
    **_in("linalg._eigenpairs", "", "Eigenpairs"),
    **_in("linalg._procrustes", "", "Alignment"),
    **_in("pairwise._neighbors", "", "Neighbors"),
    **_in("sensitivity._noise", "", "Ellipses"),
    **_in("kernels._kernels", "kernel/", "Delta", "Function", "Laplace", "Linear", "Polynomial", "Precomputed", "RBF"),
    **_in("stats._moments", "", "Moments"),
    **_in("stats._scatter", "", "Scatter"),
    **_in("graph._graph", "", "Graph"),
    **_in("graph._laplacian", "", "Laplacian"),
    **_in("graph._source", "", "Source"),
    **_in("losses._lmnn_targets", "", "Targets"),
    **_in("projection._discriminant", "", "Discriminant"),
    **_in("projection._gkdr", "", "GKDR"),
    **_in("projection._kernel_lda", "", "KernelLDA"),
    **_in("projection._kernel_pca", "", "KernelPCA"),
    **_in("projection._lda", "", "LDA", "TraceRatioLDA"),
    **_in("projection._linear", "", "Projection"),
    **_in("projection._pca", "", "PCA"),
    **_in("projection._qda", "", "QDA"),
    **_in("projection._rca", "", "Whitening"),
    **_in("projection._robust_fisher", "", "RobustFisher"),
    **_in("spectral._clustering", "", "SpectralClustering"),
    **_in("spectral._eigenmaps", "", "Eigenmap"),
    **_in("spectral._kmeans", "", "KMeans"),
    **_in("metric_learning._fit", "", "Metric"),
    **_in("metric_learning._kdr", "", "KDR"),
    **_in("metric_learning._lmnn", "", "LMNN"),
    **_in("neighbor_embedding._embedding", "", "Embedding"),
    **_in("neighbor_embedding._descent", "map/", "State"),
    **_in("neighbor_embedding._run", "map/", "Settings"),
    **_in("neighbor_embedding._schedule", "map/", "Schedule"),
    **_in("losses._costs", "map/", "Cost"),
    **_in("nn._diagnostics", "", "Diagnosis"),
    **_in("nn._parametric", "", "ParametricTSNE"),
    **_in("nn._results", "", "Autoencoder", "TrainedEncoder"),
    **_in("nn._vae", "", "VAE"),
    **_in("nn._denoising", "training/", "GaussianNoise", "MaskingNoise"),
    **_in("nn._evidence", "training/", "Evidence"),
    **_in("nn._model", "training/", "Model"),
    **_in("nn._objective", "training/", "Objective"),
    **_in("nn._samples", "training/", "Schema"),
    **_in("nn._trainer", "training/", "Trainer"),
    "penalty/Function": "dimred.nn._context._Function",
    **_in("nn._matching", "penalty/", "Adversarial", "MMD"),
    **_in("nn._parametric", "penalty/", "SampledTSNE"),
    **_in("nn._regularizers", "penalty/", "Contractive", "KLSparsity", "L1Sparsity", "Lipschitz", "WeightDecay"),
    **_in("nn._supervised", "penalty/", "OnCodes", "Supervised"),
    **_in("nn._convolutional", "module/", "ConvDecoder", "ConvEncoder", "UNetEncoder"),
    **_in("nn._dense", "module/", "Critic", "GaussianEncoder", "Head", "Linear", "MLP", "Residual", "Shallow", "Tied"),
    **_in("nn._linear", "module/", "Orthogonal", "Whitened"),
}

_ACTIVATIONS = ("celu", "elu", "gelu", "leaky_relu", "relu", "selu", "sigmoid", "silu", "softmax", "softplus")
FUNCTIONS = {name: getattr(jax.nn, name) for name in _ACTIVATIONS} | {"sin": jnp.sin, "tanh": jnp.tanh}

# The fields whose functions only a further training calls, so that a fit is of use without them.
FOR_TRAINING = {
    ("training/Trainer", "optimizer"),
    ("training/Objective", "noise"),
    ("training/Evidence", "noise"),
    ("penalty/Function", "function"),
    ("penalty/OnCodes", "loss"),
    ("penalty/MMD", "prior"),
    ("penalty/MMD", "kernel"),
    ("penalty/Adversarial", "prior"),
}

_NAMES = {place: name for name, place in CLASSES.items()}


def name_of(kind: type) -> str | None:
    """What files call this class, if it is one of ours. A user's subclass is not."""
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


def class_named(name: str) -> Any:
    """The class that files call `name`. Flax is imported only for a neural one."""
    module, _, attribute = CLASSES[name].rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def saved_fields(kind: Any) -> list[str]:
    """The fields of a dataclass that a file holds. Flax adds `parent` to each module, to bind it during a call."""
    skipped = "parent" if hasattr(kind, "lazy_init") else None
    return [field.name for field in dataclasses.fields(kind) if field.init and field.name != skipped]
