"""Every case, by name. A new feature adds a module with a list `CASES`; it imports libraries only inside functions."""

import importlib
import pkgutil

CASES = {
    case.name: case
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for case in importlib.import_module(module.name).CASES
}
