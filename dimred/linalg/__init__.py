"""Dense and matrix-free symmetric eigenproblems, with one derivative rule; Procrustes alignment."""

from dimred.linalg._dense import eigh
from dimred.linalg._eigenpairs import Eigenpairs
from dimred.linalg._floor import floor_eigenvalues
from dimred.linalg._iterative import eigh_operator
from dimred.linalg._procrustes import Alignment, procrustes

__all__ = ["Alignment", "Eigenpairs", "eigh", "eigh_operator", "floor_eigenvalues", "procrustes"]
