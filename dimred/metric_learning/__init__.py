"""Linear maps found by descent. The functions are `dimred.nca`, `dimred.lmnn` and `dimred.kdr`."""

from dimred.metric_learning._fit import Metric
from dimred.metric_learning._kdr import KDR
from dimred.metric_learning._lmnn import LMNN

__all__ = ["KDR", "LMNN", "Metric"]
