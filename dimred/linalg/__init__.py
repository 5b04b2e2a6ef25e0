"""Dense and matrix-free symmetric eigenproblems, with one derivative rule."""

from dimred.linalg._dense import eigh
from dimred.linalg._eigenpairs import Eigenpairs
from dimred.linalg._floor import floor_eigenvalues
from dimred.linalg._iterative import eigh_operator

__all__ = ["Eigenpairs", "eigh", "eigh_operator", "floor_eigenvalues"]
