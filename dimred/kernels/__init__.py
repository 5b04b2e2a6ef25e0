"""Kernels, Gram matrices, and kernel products that never store one."""

from dimred.kernels._gram import center, gram, median_bandwidth, product, resolve
from dimred.kernels._kernels import RBF, Delta, Kernel, Laplace, Linear, Polynomial, Precomputed

__all__ = [
    "RBF",
    "Delta",
    "Kernel",
    "Laplace",
    "Linear",
    "Polynomial",
    "Precomputed",
    "center",
    "gram",
    "median_bandwidth",
    "product",
    "resolve",
]
