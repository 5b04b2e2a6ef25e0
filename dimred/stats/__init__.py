"""Moments, scatter matrices, and measures of dependence and of divergence."""

from dimred.stats._dependence import hsic, rv
from dimred.stats._divergences import kl
from dimred.stats._mmd import mmd_squared
from dimred.stats._moments import Moments
from dimred.stats._reading import moments
from dimred.stats._scatter import Scatter, scatter

__all__ = ["Moments", "Scatter", "hsic", "kl", "mmd_squared", "moments", "rv", "scatter"]
