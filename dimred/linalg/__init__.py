"""Dense and matrix-free symmetric eigenproblems, with one derivative rule."""

from dimred.linalg._dense import eigh
from dimred.linalg._eigenpairs import Eigenpairs
from dimred.linalg._iterative import IterativeEigenpairs, eigh_operator

__all__ = ["Eigenpairs", "IterativeEigenpairs", "eigh", "eigh_operator"]
