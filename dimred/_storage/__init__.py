"""Results in files: `save` and `load`."""

from dimred._storage._files import load, save

__all__ = ["load", "save"]
