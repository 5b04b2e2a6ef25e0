"""The optional dependencies."""

import importlib.util

# Each extra: the package that it brings, as it is imported and as it is known.
_EXTRAS = {"sklearn": ("sklearn", "scikit-learn"), "plot": ("matplotlib", "matplotlib")}


def require_extra(extra: str) -> None:
    """Raise an error that gives the command to install what `dimred.<extra>` needs, if that is missing."""
    module, package = _EXTRAS[extra]
    if importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(
            f'`dimred.{extra}` needs {package}. In your clone of dimred, run: pip install ".[{extra}]"', name=module
        )
