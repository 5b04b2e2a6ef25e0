"""Moments and divergences."""

from dimred.stats._divergences import kl
from dimred.stats._moments import Moments, moments

__all__ = ["Moments", "kl", "moments"]
