"""How each row's codes respond to its features, under any fit that has `transform`."""

from dimred.sensitivity._jacobian import jacobian
from dimred.sensitivity._noise import Ellipses, propagate

__all__ = ["Ellipses", "jacobian", "propagate"]
