"""Build the API reference from the docstrings, in build/reference. Any warning is an error."""

import warnings
from pathlib import Path

import pdoc

import dimred

if __name__ == "__main__":
    vars(dimred).update({name: getattr(dimred, name) for name in dimred.__all__})  # pdoc does not see lazy names
    warnings.filterwarnings("error", module="pdoc")
    pdoc.render.configure(docformat="google")
    pdoc.pdoc("dimred", "dimred.plot", "dimred.sklearn", output_directory=Path("build/reference"))
