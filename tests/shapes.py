"""Checks the shapes in the library's signatures, and leaves the other annotations to mypy."""

import functools
import inspect

from jaxtyping import AbstractArray


def check(function):
    signature = inspect.signature(function)
    hints = {
        name: hint
        for name, hint in inspect.get_annotations(function).items()
        if isinstance(hint, type) and issubclass(hint, AbstractArray)
    }

    @functools.wraps(function)
    def checked(*args, **kwargs):
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            if name in hints and not isinstance(value, hints[name]):
                raise TypeError(f"{name} is not {hints[name]}")
        result = function(*args, **kwargs)
        if "return" in hints and not isinstance(result, hints["return"]):
            raise TypeError(f"the result is not {hints['return']}")
        return result

    return checked
